package series

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
)

// A Speed is what a link can carry from a time on.
type Speed struct {
	FromNs int64
	// BitsPerSecond is 0 if it is unknown.
	BitsPerSecond int64
	Down          bool
}

// A Link is a port's speeds in time order. The first also holds for all time before it.
type Link []Speed

// With returns the link with a later speed. A port that is down claims some
// default, such as 40 Gb/s, so it keeps the speed that it had.
func (l Link) With(next Speed) Link {
	if len(l) == 0 {
		return Link{next}
	}
	last := l[len(l)-1]
	if next.Down {
		next.BitsPerSecond = last.BitsPerSecond
	}
	if next.Down == last.Down && next.BitsPerSecond == last.BitsPerSecond {
		return l
	}
	next.FromNs = max(next.FromNs, last.FromNs)
	return append(l, next)
}

// At returns the speed at a time.
func (l Link) At(ns int64) Speed {
	if len(l) == 0 {
		return Speed{}
	}
	return l[l.search(ns)]
}

func (l Link) search(ns int64) int {
	return max(sort.Search(len(l), func(i int) bool { return l[i].FromNs > ns })-1, 0)
}

// Within yields each speed between two times, and for how many nanoseconds it held.
func (l Link) Within(fromNs, toNs int64) iter.Seq2[Speed, int64] {
	return func(yield func(Speed, int64) bool) {
		for i, ns := l.search(fromNs), fromNs; i < len(l) && ns < toNs; i++ {
			endNs := toNs
			if i+1 < len(l) {
				endNs = min(endNs, l[i+1].FromNs)
			}
			if endNs > ns && !yield(l[i], endNs-ns) {
				return
			}
			ns = endNs
		}
	}
}

// Exceeded reports whether any of the intervals, which count bytes, is faster than the link was in its time.
func (l Link) Exceeded(intervals []Interval) bool {
	return slices.ContainsFunc(intervals, func(v Interval) bool {
		if !Exceeds(v.Rate, l.At(v.StartNs).BitsPerSecond) {
			return false
		}
		for speed := range l.Within(v.StartNs, v.EndNs) {
			if !Exceeds(v.Rate, speed.BitsPerSecond) {
				return false
			}
		}
		return true
	})
}

// NsAbove returns the time in which intervals, which count bytes, were above a share of the link's speed at their start.
func (l Link) NsAbove(share float64, intervals []Interval) (ns int64) {
	limit := share * float64(l.At(0).BitsPerSecond) / 8
	for i := range intervals {
		v := &intervals[i]
		if len(l) > 1 {
			limit = share * float64(l.At(v.StartNs).BitsPerSecond) / 8
		}
		if v.Rate > limit && limit > 0 {
			ns += v.Ns()
		}
	}
	return ns
}

// Exceeds reports whether a rate is above a known speed, by more than rounding.
func Exceeds(bytesPerSecond float64, bitsPerSecond int64) bool {
	return bitsPerSecond > 0 && bytesPerSecond*8 > float64(bitsPerSecond)*(1+1e-9)
}

// SumLinks returns what several links can carry together. That is unknown while any one's speed is.
func SumLinks(links []Link) Link {
	if len(links) == 1 {
		return links[0]
	}
	sum := Link{{FromNs: math.MinInt64}}
	for _, l := range links {
		sum = append(sum, l[min(1, len(l)):]...)
	}
	slices.SortFunc(sum, func(a, b Speed) int { return cmp.Compare(a.FromNs, b.FromNs) })
	for i := range sum {
		total, known := Speed{FromNs: sum[i].FromNs, Down: true}, true
		for _, l := range links {
			one := l.At(total.FromNs)
			total.BitsPerSecond, total.Down, known = total.BitsPerSecond+one.BitsPerSecond, total.Down && one.Down, known && one.BitsPerSecond > 0
		}
		if sum[i] = total; !known {
			sum[i].BitsPerSecond = 0
		}
	}
	return sum
}

// A MeanSpeed averages a link's speed over the time in which it was up, or else over all time.
type MeanSpeed struct {
	up, down struct{ ns, bits float64 }
}

// Add takes the link's speeds between two times.
func (m *MeanSpeed) Add(l Link, fromNs, toNs int64) {
	for speed, ns := range l.Within(fromNs, toNs) {
		sum := &m.up
		if speed.Down {
			sum = &m.down
		}
		if speed.BitsPerSecond > 0 {
			sum.ns, sum.bits = sum.ns+float64(ns), sum.bits+float64(ns)*float64(speed.BitsPerSecond)
		}
	}
}

// BitsPerSecond returns the mean, or 0 if it is unknown.
func (m *MeanSpeed) BitsPerSecond() int64 {
	sum := cmp.Or(m.up, m.down)
	return int64(math.Round(sum.bits / max(sum.ns, 1)))
}
