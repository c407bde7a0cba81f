package diagnose

import (
	"math"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// uneven finds a job that waits long in most steps, each time for another host.
func (s *subject) uneven(found []Finding) []Finding {
	if len(s.groups) == 0 || len(s.ordinary) < 5 || hasKind(found, LateHost, SlowLink) {
		return nil
	}
	waits := make([]float64, len(s.Steps))
	var spreads []float64
	for _, g := range s.groups {
		values := lists.Map(g.workers, func(w *worker) []float64 {
			spreads = append(spreads, stat.Spread(pick(w.own, s.ordinary))/g.usual)
			if s.Pipeline != nil {
				return s.passage(w, done)
			}
			return w.own
		})
		// What a worker always takes longer is no unevenness.
		usual := lists.Map(values, func(v []float64) float64 { return stat.Median(pick(v, s.ordinary)) })
		for _, k := range s.ordinary {
			var times []float64
			for i, v := range values {
				if !math.IsNaN(v[k]) {
					times = append(times, v[k]-usual[i])
				}
			}
			waits[k] = max(waits[k], stat.Quantile(times, 1)-stat.Mean(times))
		}
	}
	least, wait := threshold.uneven, stat.Mean(pick(waits, s.ordinary))
	// The longest of n times varies by a known share of its lead over their mean. Steps that vary less show that this wait is noise.
	workers := float64(len(s.groups[0].workers))
	wait = min(wait, (1+1.4*math.Log(max(workers/2, 1)))*stat.Spread(s.lengths(s.ordinary)))
	if s.Varies || s.Pipeline == nil && s.Roles > 1 {
		least = threshold.unevenBytes
	}
	if s.Pipeline != nil && stat.Median(spreads) > 2*threshold.late {
		// Within a pipeline the slowest stage sets the pace. The quickest steps are those in which none was slow.
		lengths := s.lengths(s.ordinary)
		wait = max(wait, stat.Mean(lengths)-stat.Quantile(lengths, 0.15))
	}
	if wait-s.Bin < least*s.Period || stat.Median(spreads) < threshold.late/2 || s.Pipeline == nil && stat.Median(pick(waits, s.ordinary)) < wait/2 {
		return nil
	}
	f := s.finding(Uneven, s.Span, wait*float64(len(s.Steps)))
	f.Job.Steps, f.Job.Amount, f.CostAtLeast = len(s.Steps), duration(wait), true
	return []Finding{f}
}

// slowdown finds steps that became longer, for which no other finding accounts.
func (s *subject) slowdown(found []Finding) []Finding {
	few := threshold.slowdownSteps
	if len(s.ordinary) < 2*few || hasKind(found, Uneven) {
		return nil
	}
	lengths := s.lengths(s.ordinary)
	usual := stat.Median(lengths[:max(few, len(lengths)/5)])
	from, to := stat.MaxSubarray(lists.Map(lengths, func(length float64) float64 {
		return math.Copysign(1, length-(1+threshold.slowdown)*usual-s.Bin) - 0.5
	}))
	if from < few/2 || to-from < few {
		return nil
	}
	steps, longer := s.ordinary[from:to], stat.Median(lengths[from:to])-stat.Median(lengths[:from])
	f := s.finding(Slowdown, s.spanOf(steps), longer*float64(len(steps)))
	f.Job.Steps, f.Job.Amount = len(steps), duration(longer)
	explained := 0.0
	for _, other := range found {
		if other.Kind != Stall && other.Kind != Hang && other.Start.Before(f.End) && other.End.After(f.Start) {
			explained += other.Job.Lost.Seconds()
		}
	}
	if longer < threshold.slowdown*usual || explained > f.Job.Lost.Seconds()/2 {
		return nil
	}
	return []Finding{f}
}
