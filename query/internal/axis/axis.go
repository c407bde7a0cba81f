// Package axis cuts time into ranges, phases and windows, and shares intervals among them.
package axis

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
)

// MaxNs is later than any sample. No sample is before 0.
const MaxNs = samples.MaxNs

// A Span is the time from StartNs up to, but without, EndNs.
type Span struct {
	StartNs, EndNs int64
	// Slot is the same for spans that are summed up together, as those of one phase are.
	Slot int
}

// An Axis is the time that matters: spans in order, which do not overlap.
type Axis []Span

// Union returns the time that any of the spans covers. It reorders them.
func Union(spans []Span) Axis {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.StartNs, b.StartNs) })
	var union Axis
	for _, s := range spans {
		if n := len(union); n > 0 && s.StartNs <= union[n-1].EndNs {
			union[n-1].EndNs = max(union[n-1].EndNs, s.EndNs)
		} else if s.EndNs > s.StartNs {
			union = append(union, s)
		}
	}
	return union
}

// Search returns the index of the first span that ends after ns.
func (a Axis) Search(ns int64) int {
	return sort.Search(len(a), func(i int) bool { return a[i].EndNs > ns })
}

// holding returns the slot of the span that holds all of a time, if one does.
func (a Axis) holding(fromNs, toNs int64) (slot int, ok bool) {
	if i := a.Search(fromNs); i < len(a) && a[i].StartNs <= fromNs && fromNs < toNs && toNs <= a[i].EndNs {
		return a[i].Slot, true
	}
	return 0, false
}

// Within yields the parts of the spans that lie between two times.
func (a Axis) Within(fromNs, toNs int64) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for i := a.Search(fromNs); fromNs < toNs && i < len(a) && a[i].StartNs < toNs; i++ {
			if !yield(Span{max(a[i].StartNs, fromNs), min(a[i].EndNs, toNs), a[i].Slot}) {
				return
			}
		}
	}
}

// During returns the parts of the spans that lie in other.
func (a Axis) During(other Axis) (parts Axis) {
	for _, s := range other {
		parts = slices.AppendSeq(parts, a.Within(s.StartNs, s.EndNs))
	}
	return parts
}

// Overlaps reports whether any span lies between two times.
func (a Axis) Overlaps(fromNs, toNs int64) bool {
	i := a.Search(fromNs)
	return fromNs < toNs && i < len(a) && a[i].StartNs < toNs
}

// Share hands intervals, which are in order, to the spans that they lie in.
// One that crosses an edge is cut, and its parts are handed over as not whole.
func (a Axis) Share(intervals []series.Interval, take func(slot int, part []series.Interval, whole bool)) {
	if len(intervals) == 0 {
		return
	}
	startNs, endNs := intervals[0].StartNs, intervals[len(intervals)-1].EndNs
	if slot, ok := a.holding(startNs, endNs); ok {
		take(slot, intervals, true)
		return
	}
	for s := range a.Within(startNs, endNs) {
		intervals = intervals[sort.Search(len(intervals), func(i int) bool { return intervals[i].EndNs > s.StartNs }):]
		inside := intervals[:sort.Search(len(intervals), func(i int) bool { return intervals[i].StartNs >= s.EndNs })]
		if len(inside) > 0 && inside[0].StartNs < s.StartNs {
			take(s.Slot, []series.Interval{inside[0].Cut(s.StartNs, s.EndNs)}, false)
			inside = inside[1:]
		}
		whole := len(inside)
		if whole > 0 && inside[whole-1].EndNs > s.EndNs {
			whole--
		}
		if whole > 0 {
			take(s.Slot, inside[:whole], true)
		}
		if whole < len(inside) {
			take(s.Slot, []series.Interval{inside[whole].Cut(s.StartNs, s.EndNs)}, false)
		}
	}
}

// Count tells each span how many of the times, which are in order, lie in it.
func (a Axis) Count(times []int64, take func(slot, count int)) {
	if len(times) == 0 {
		return
	}
	startNs, endNs := times[0], times[len(times)-1]+1
	if slot, ok := a.holding(startNs, endNs); ok {
		take(slot, len(times))
		return
	}
	for s := range a.Within(startNs, endNs) {
		first, _ := slices.BinarySearch(times, s.StartNs)
		end, _ := slices.BinarySearch(times, s.EndNs)
		if end > first {
			take(s.Slot, end-first)
		}
	}
}
