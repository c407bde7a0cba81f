package diagnose

import (
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
)

// A stage holds the usual figures of a pipeline's stage, from the fastest of its copies: a slow copy is a late host.
type stage struct{ own, again, sends, moving float64 }

func (s *subject) stageOf(g *group) stage {
	usual := func(values func(*worker) []float64) float64 {
		medians := lists.Map(stat.Sample(g.workers, 32), func(w *worker) float64 { return stat.Median(pick(values(w), s.ordinary)) })
		return stat.Quantile(medians, 0.5)
	}
	of := func(figure func(timeline.Passage) float32) float64 {
		return usual(func(w *worker) []float64 { return s.passage(w, figure) })
	}
	return stage{
		own: usual(func(w *worker) []float64 { return w.own }), again: of(again),
		sends:  of(func(p timeline.Passage) float32 { return p.Sends }),
		moving: of(func(p timeline.Passage) float32 { return p.Moving }),
	}
}

// A pace says how long each stage of a pipeline takes for a forward pass, at least and at most. What is unknown is 0.
type pace struct {
	least, most []float64
	// passes is how many forward passes take as long as both together.
	passes float64
	// interleaved is set if the last stage's output goes round to the first.
	interleaved bool
}

// paceOf takes three stages. The first and the last do other things between their transfers, so only one in the middle shows a plain pass.
func (s *subject) paceOf(stages []stage) pace {
	last, middle := len(stages)-1, stages[1:len(stages)-1]
	own := func(st stage) float64 { return st.own }
	// A backward pass takes twice a forward one, or up to four times if the forward one is computed again.
	backward := slices.Min(lists.Map(middle, func(st stage) float64 { return st.again / st.own }))
	p := pace{lists.Map(stages, own), lists.Map(stages, own), 1 + min(max(backward, 2), 4), stages[last].sends >= 0.65*middle[0].sends}
	if !p.interleaved { // the last stage answers after both passes
		p.least[last], p.most[last] = stages[last].own/p.passes, stages[last].own/(1+min(backward, 2))
	}
	// The first stage's second microbatch may have waited until the next stage had passed the first one on.
	first, transfer := min(stages[0].own, stages[0].again), middle[0].moving/middle[0].sends/2
	p.least[0], p.most[0] = first, first
	if first < 1.05*(middle[0].own+transfer) {
		p.least[0], p.most[0] = 0, 0
	}
	for i := range last {
		if s.wasWaiting(s.groups[i].workers[0], s.ordinary) {
			p.least[i], p.most[i] = 0, 0
		}
	}
	return p
}

// slowStage finds the stage of a pipeline that computes for longer than every other.
func (s *subject) slowStage(found []Finding) []Finding {
	if s.Pipeline == nil || s.Roles < 3 || len(s.ordinary) < 3 {
		return nil
	}
	stages := lists.Map(s.groups, s.stageOf)
	if slices.ContainsFunc(stages, func(st stage) bool { return st.own <= 0 }) {
		return nil
	}
	for _, m := range s.Members {
		s.judged[m.Host].Lateness = true
	}
	p := s.paceOf(stages)
	heaviest := slices.Index(p.least, slices.Max(p.least))
	forward, usual := p.least[heaviest], slices.Max(slices.Delete(p.most, heaviest, heaviest+1))
	spread := stat.MedianOf(s.groups[1:len(stages)-1], func(g *group) float64 { return stat.Spread(pick(g.workers[0].own, s.ordinary)) })
	byChance := threshold.sigmas * 1.25 * max(spread, s.Bin/4) / math.Sqrt(float64(len(s.ordinary)))
	if usual == 0 || forward-usual < max(threshold.heavyStage*usual, byChance) || hasKind(found, SlowLink) {
		return nil
	}
	longer := p.passes * (forward - usual)
	if st := stages[heaviest]; heaviest > 0 && st.own == forward && stat.Near(st.again, (p.passes-1)*forward, 0.25) {
		longer = forward + st.again - p.passes*usual
	}
	// Each microbatch takes the stage that much longer, but for the time that it had to spare. An
	// end of the pipeline has fewer transfers to wait for, unless those overlap the computing.
	lost := stages[1].sends / 2 * longer
	if !p.interleaved {
		lost -= max(stages[1].moving-stages[heaviest].moving, 0)
	}
	if lost < 2*threshold.cost*s.Period || lost > s.Period {
		return nil
	}
	f := s.finding(SlowStage, s.Span, lost*float64(len(s.Steps)))
	f.Job.Steps, f.Job.Stage, f.Job.Amount, f.Job.Usual = len(s.Steps), heaviest+1, duration(longer), duration(p.passes*usual)
	s.blame(&f, s.membersOf(s.groups[heaviest].workers...))
	return []Finding{f}
}

// lateCopy finds a copy of a pipeline that always finishes last, though none of its stages is always slow with the
// first microbatch. Waiting spreads to all of them, so the finding may name them all.
func (s *subject) lateCopy(found []Finding) []Finding {
	if s.Pipeline == nil || len(s.ordinary) < 5 || hasKind(found, LateHost, SlowLink) {
		return nil
	}
	var late []*worker
	var lags []float64
	for _, g := range s.groups {
		finishes := lists.Map(g.workers, func(w *worker) []float64 { return s.passage(w, done) })
		usual := make([]float64, len(s.Steps))
		for _, k := range s.ordinary {
			usual[k] = stat.MedianOf(finishes, func(finish []float64) float64 { return finish[k] })
		}
		for i, w := range g.workers {
			behind := lists.Map(s.ordinary, func(k int) float64 { return finishes[i][k] - usual[k] })
			if stat.Quantile(behind, 0.1) > threshold.late/2*s.Period && stat.Median(behind) > 2*stat.Spread(behind) {
				late, lags = append(late, w), append(lags, stat.Median(behind))
			}
		}
	}
	if len(late) < s.Roles || stat.Median(lags) < threshold.late*s.Period {
		return nil
	}
	// A host that is throttled in bursts is slow with some microbatches, and the others with none.
	slowAtTimes := lists.Filter(late, func(w *worker) bool {
		return stat.Quantile(pick(w.excess, s.ordinary), 0.75) > max(threshold.veryLate*stat.Median(pick(w.own, s.ordinary)), s.Bin)
	})
	if len(slowAtTimes) == 1 && !s.wasWaiting(slowAtTimes[0], s.ordinary) {
		late = slowAtTimes
	}
	f := s.finding(LateHost, s.Span, stat.Median(lags)*float64(len(s.Steps)))
	f.Job.Steps, f.Job.Amount = len(s.ordinary), duration(stat.Median(lags))
	s.blame(&f, s.membersOf(late...))
	return []Finding{f}
}
