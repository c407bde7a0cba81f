package query

import (
	"math"
	"math/big"
	"slices"
	"sort"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/query/internal/burst"
	"github.com/rdmarec/rdmarec/query/internal/interval"
	"github.com/rdmarec/rdmarec/query/internal/scan"
	"github.com/rdmarec/rdmarec/query/internal/stats"
	"github.com/rdmarec/rdmarec/schema"
)

// A hunt reads the series whose bursts are sought in step with their witnesses:
// the congestion and error counters of their ports.
type hunt struct {
	plan      *plan
	read      []*track
	totals    []*burstTotals
	quarries  []*quarry
	quarryOf  map[*scan.Member]*quarry
	witnessOf map[*scan.Member]*witness
}

// A quarry is a recorded series whose bursts are sought.
type quarry struct {
	burst.Finder
	totals    *burstTotals
	witnesses []*witness
}

type witness struct {
	series *schema.Series
	// moved holds the intervals in which it rose, and that the finders have not seen.
	moved []interval.Interval
}

type burstTotals struct {
	BurstSummary
	ratedNs, burstNs int64
	delta            stats.Total
	burstDelta       big.Int
}

type recordedPort struct {
	recording *capture.Recording
	device    string
}

// portOf returns the member's device, or the port of a per-QP set.
func portOf(m *scan.Member) recordedPort {
	for _, port := range m.Recording.Ports {
		if port.Device == m.Series.Device && port.QPSet != nil {
			return recordedPort{m.Recording, port.QPSet.Port}
		}
	}
	return recordedPort{m.Recording, m.Series.Device}
}

func newHunt(p *plan, tracks []*track, thresholds []float64, below bool) *hunt {
	h := &hunt{plan: p, quarryOf: map[*scan.Member]*quarry{}, witnessOf: map[*scan.Member]*witness{}}
	candidates := map[recordedPort][]*scan.Member{}
	for _, t := range p.sortedTracks() {
		for _, m := range t.members {
			if port := (recordedPort{m.Recording, t.Device}); isWitness(t.Kind, t.Group) {
				candidates[port] = append(candidates[port], m)
			}
		}
	}
	for i, t := range tracks {
		totals := &burstTotals{BurstSummary: BurstSummary{Series: &t.Series, Threshold: thresholds[i]}}
		h.totals = append(h.totals, totals)
		for _, m := range t.members {
			if !math.IsNaN(totals.Threshold) {
				h.addQuarry(m, &quarry{Finder: burst.Finder{Threshold: totals.Threshold, Below: below}, totals: totals}, candidates[portOf(m)])
			}
		}
	}
	for _, t := range p.tracks {
		if slices.ContainsFunc(t.members, func(m *scan.Member) bool { return h.quarryOf[m] != nil || h.witnessOf[m] != nil }) {
			h.read = append(h.read, t)
		}
	}
	return h
}

func (h *hunt) addQuarry(m *scan.Member, q *quarry, witnesses []*scan.Member) {
	q.SlackNs = max(m.Sampling.IntervalNs, m.Series.RefreshNs)
	for _, w := range witnesses {
		if w == m {
			continue
		}
		if h.witnessOf[w] == nil {
			h.witnessOf[w] = &witness{series: &w.Series}
		}
		q.witnesses = append(q.witnesses, h.witnessOf[w])
	}
	h.quarries, h.quarryOf[m] = append(h.quarries, q), q
}

func (h *hunt) take(m *scan.Member, b *interval.Batch) {
	if q := h.quarryOf[m]; q != nil {
		h.plan.time.Share(b.Intervals, func(_ int, part []interval.Interval, whole bool) {
			var rates stats.Rates
			rates.Add(part, whole)
			q.totals.ratedNs += rates.Ns
			q.totals.delta.Add(part...)
			q.Add(part, whole && m.Series.Kind != schema.Gauge)
		})
	}
	if w := h.witnessOf[m]; w != nil {
		for _, v := range b.Intervals {
			if v.Increase > 0 {
				w.moved = append(w.moved, v)
			}
		}
	}
}

// endingBy counts the intervals of moved that end by ns.
func (w *witness) endingBy(ns int64) int {
	return sort.Search(len(w.moved), func(i int) bool { return w.moved[i].EndNs > ns })
}

// settle yields the bursts of which all is known, once every series has been read beyond ns.
func (h *hunt) settle(ns int64, yield func(Burst) error) error {
	var found []Burst
	for _, q := range h.quarries {
		knownNs := ns
		for i, w := range q.witnesses {
			seen := w.endingBy(ns)
			q.Witness(i, w.moved[:seen])
			if seen < len(w.moved) {
				knownNs = min(knownNs, w.moved[seen].StartNs)
			}
		}
		for _, b := range q.Take(knownNs) {
			found = append(found, h.describe(q, &b))
			q.totals.add(&found[len(found)-1])
		}
	}
	for _, w := range h.witnessOf {
		w.moved = slices.Delete(w.moved, 0, w.endingBy(ns))
	}
	slices.SortStableFunc(found, func(a, b Burst) int { return a.Start.Compare(b.Start) })
	for _, b := range found {
		if err := yield(b); err != nil {
			return err
		}
	}
	return nil
}

func (h *hunt) describe(q *quarry, found *burst.Burst) Burst {
	b := Burst{
		Series: q.totals.Series, Start: time.Unix(0, found.StartNs), End: time.Unix(0, found.EndNs),
		Phase:     h.plan.phases.during(found.StartNs, found.EndNs),
		Threshold: q.Threshold, Peak: found.Rates.Max(), Mean: found.Rates.Mean(),
	}
	if q.Below {
		b.Peak = found.Rates.Min()
	}
	if b.Series.Kind != schema.Gauge {
		b.Delta = found.Increase.Int()
	}
	slices.SortFunc(found.Moves, func(a, b burst.Move) int { return a.Witness - b.Witness })
	for _, move := range found.Moves {
		if series := q.witnesses[move.Witness].series; move.During.IsZero() {
			b.Near = append(b.Near, Movement{series.Counter, series.Unit, move.Near.Int()})
		} else {
			b.Moved = append(b.Moved, Movement{series.Counter, series.Unit, move.During.Int()})
		}
	}
	return b
}

func (t *burstTotals) add(b *Burst) {
	length := b.End.Sub(b.Start)
	if t.Count == 0 || length < t.Shortest {
		t.Shortest = length
	}
	t.Count, t.Longest, t.burstNs = t.Count+1, max(t.Longest, length), t.burstNs+int64(length)
	if b.Delta != nil {
		t.burstDelta.Add(&t.burstDelta, b.Delta)
	}
}

func (h *hunt) summaries() []BurstSummary {
	var summaries []BurstSummary
	for _, t := range h.totals {
		part, _ := t.burstDelta.Float64()
		whole, _ := t.delta.Int().Float64()
		t.Mean = time.Duration(t.burstNs / max(t.Count, 1))
		t.TimeShare, t.DeltaShare = float64(t.burstNs)/float64(t.ratedNs), part/whole
		summaries = append(summaries, t.BurstSummary)
	}
	return summaries
}
