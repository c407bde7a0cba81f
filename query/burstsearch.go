package query

import (
	"math"
	"math/big"
	"slices"
	"sort"
	"time"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/query/internal/axis"
	"github.com/rdmarec/rdmarec/query/internal/scan"
	"github.com/rdmarec/rdmarec/schema"
)

// A burstSearch reads the searched series in step with their related counters:
// the congestion and error counters of their ports.
type burstSearch struct {
	plan       *plan
	options    BurstOptions
	read       []*track
	totals     []*burstTotals
	searched   []*searchedSeries
	searchedOf map[*scan.Member]*searchedSeries
	relatedOf  map[*scan.Member]*relatedCounter
}

// A searchedSeries is a recorded series whose bursts are sought.
type searchedSeries struct {
	series.BurstFinder
	missed  missedReads
	totals  *burstTotals
	related []*relatedCounter
	// resampler and joiner are set if rates are taken over steps, until endNs. unrounded is the increase that the windows' whole numbers have left out.
	resampler *axis.Resampler
	joiner    *axis.Joiner
	endNs     int64
	unrounded float64
}

type relatedCounter struct {
	series *schema.Series
	// moved holds the intervals in which it rose, and that the finders have not seen.
	moved []series.Interval
}

type burstTotals struct {
	BurstSummary
	ratedNs, burstNs int64
	delta            series.Total
	burstDelta       big.Int
}

type recordedPort struct {
	recording *samples.Recording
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

func newBurstSearch(p *plan, tracks []*track, thresholds []float64, options BurstOptions) *burstSearch {
	threshold := options.Threshold
	h := &burstSearch{plan: p, options: options, searchedOf: map[*scan.Member]*searchedSeries{}, relatedOf: map[*scan.Member]*relatedCounter{}}
	candidates := map[recordedPort][]*scan.Member{}
	for _, t := range p.sortedTracks() {
		for _, m := range t.members {
			if port := (recordedPort{m.Recording, t.Device}); t.IsTrouble() {
				candidates[port] = append(candidates[port], m)
			}
		}
	}
	for i, t := range tracks {
		totals := &burstTotals{BurstSummary: BurstSummary{Series: &t.Series, Threshold: thresholds[i]}}
		h.totals = append(h.totals, totals)
		for _, m := range t.members {
			if !math.IsNaN(totals.Threshold) {
				h.addSearched(m, &searchedSeries{BurstFinder: series.BurstFinder{Threshold: totals.Threshold, Below: threshold.Below, Share: threshold.shareOfLink(t), Link: t.link}, totals: totals}, candidates[portOf(m)])
			}
		}
	}
	for _, t := range p.tracks {
		if slices.ContainsFunc(t.members, func(m *scan.Member) bool { return h.searchedOf[m] != nil || h.relatedOf[m] != nil }) {
			h.read = append(h.read, t)
		}
	}
	return h
}

func (h *burstSearch) addSearched(m *scan.Member, q *searchedSeries, related []*scan.Member) {
	q.SlackNs, q.JoinNs = max(m.IntervalNs, m.Series.RefreshNs), int64(h.options.Join)
	if h.options.Step > 0 {
		q.resampler = axis.NewResampler(h.grid(), axis.Axis{{StartNs: m.StartNs, EndNs: m.EndNs}}, false)
		q.joiner, q.endNs = &axis.Joiner{StepNs: int64(h.options.Step), Take: q.addWindows}, m.EndNs
	}
	for _, w := range related {
		if w == m {
			continue
		}
		if h.relatedOf[w] == nil {
			h.relatedOf[w] = &relatedCounter{series: w.Series}
		}
		q.related = append(q.related, h.relatedOf[w])
	}
	h.searched, h.searchedOf[m] = append(h.searched, q), q
}

func (h *burstSearch) grid() axis.Grid {
	return axis.Grid{Axis: h.plan.time, StepNs: int64(h.options.Step)}
}

func (h *burstSearch) take(m *scan.Member, b *series.Batch) {
	if q := h.searchedOf[m]; q != nil {
		q.missed.add(b.Events)
		h.plan.time.Share(b.Intervals, func(_ int, part []series.Interval, whole bool) {
			var rates series.Rates
			rates.Add(part, whole)
			q.totals.ratedNs += rates.Ns
			q.totals.delta.Add(part...)
			if q.resampler == nil {
				q.Add(part, whole && m.Series.Kind != schema.Gauge)
			}
		})
		if q.resampler != nil {
			q.resampler.Add(b.Intervals)
		}
	}
	if w := h.relatedOf[m]; w != nil {
		for _, v := range b.Intervals {
			if v.Increase > 0 {
				w.moved = append(w.moved, v)
			}
		}
	}
}

// endingBy counts the intervals of moved that end by ns.
func (w *relatedCounter) endingBy(ns int64) int {
	return sort.Search(len(w.moved), func(i int) bool { return w.moved[i].EndNs > ns })
}

// settle yields the bursts of which all is known, once every series has been read beyond ns.
func (h *burstSearch) settle(ns int64, yield func(Burst) error) error {
	if h.options.Step > 0 {
		ns = h.searchWindows(h.grid().Floor(ns))
	}
	return h.yieldUntil(ns-int64(h.options.Join), yield)
}

// finish yields the rest.
func (h *burstSearch) finish(yield func(Burst) error) error {
	if h.options.Step > 0 {
		h.searchWindows(axis.MaxNs)
	}
	return h.yieldUntil(axis.MaxNs+1, yield)
}

// searchWindows gives the finders the steps that end by ns, but for those that a sliver may
// yet be joined to. It returns the time until which all finders have theirs.
func (h *burstSearch) searchWindows(ns int64) (searchedNs int64) {
	var windows []series.Interval
	searchedNs = ns
	for _, q := range h.searched {
		windows = q.resampler.Flush(ns, windows[:0])
		q.joiner.Add(windows)
		if ns >= q.endNs {
			q.joiner.Finish()
		}
		searchedNs = min(searchedNs, q.joiner.HeldNs())
	}
	return searchedNs
}

func (q *searchedSeries) addWindows(windows []series.Interval) {
	for i, w := range windows {
		if w.Rate > 0 && q.totals.Series.Kind != schema.Gauge {
			q.unrounded += w.Rate * float64(w.Ns()) / 1e9
			windows[i].Increase = uint64(max(math.Round(q.unrounded), 0))
			q.unrounded -= float64(windows[i].Increase)
		}
		q.Add(windows[i:i+1], false) // one by one, as there may be time between them that is not selected
	}
}

func (h *burstSearch) yieldUntil(ns int64, yield func(Burst) error) error {
	var found []Burst
	for _, q := range h.searched {
		knownNs := ns
		for i, w := range q.related {
			seen := w.endingBy(ns)
			q.AddRelated(i, w.moved[:seen])
			if seen < len(w.moved) {
				knownNs = min(knownNs, w.moved[seen].StartNs)
			}
		}
		for _, b := range q.Take(knownNs) {
			if b.EndNs-b.StartNs >= int64(h.options.MinLength) {
				found = append(found, h.describe(q, &b))
				q.totals.add(&found[len(found)-1])
			}
		}
		q.missed.forgetUntil(min(knownNs, q.PendingNs()))
	}
	for _, w := range h.relatedOf {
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

func (h *burstSearch) describe(q *searchedSeries, found *series.Burst) Burst {
	b := Burst{
		Series: q.totals.Series, Start: time.Unix(0, found.StartNs), End: time.Unix(0, found.EndNs),
		Phase:     h.plan.phases.during(found.StartNs, found.EndNs),
		Uncertain: q.missed.dominate(found.StartNs, found.EndNs),
		Threshold: found.Threshold, Peak: found.Rates.Max(), Mean: found.Rates.Mean(),
	}
	if q.Below {
		b.Peak = found.Rates.Min()
	}
	if b.Series.Kind != schema.Gauge {
		b.Delta = found.Increase.Int()
	}
	slices.SortFunc(found.Moves, func(a, b series.Move) int { return a.Related - b.Related })
	for _, move := range found.Moves {
		if facts := q.related[move.Related].series; move.During.IsZero() {
			b.Near = append(b.Near, Movement{facts.Counter, facts.Unit, move.Near.Int()})
		} else {
			b.Moved = append(b.Moved, Movement{facts.Counter, facts.Unit, move.During.Int()})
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

func (h *burstSearch) summaries() []BurstSummary {
	var summaries []BurstSummary
	for _, t := range h.totals {
		part, _ := t.burstDelta.Float64()
		whole, _ := t.delta.Int().Float64()
		t.Mean = time.Duration(t.burstNs / max(t.Count, 1))
		t.TimeShare, t.DeltaShare = float64(t.burstNs)/float64(t.ratedNs), part/whole
		t.Idle = t.Series.Kind != schema.Gauge && t.ratedNs > 0 && t.delta.IsZero()
		summaries = append(summaries, t.BurstSummary)
	}
	return summaries
}
