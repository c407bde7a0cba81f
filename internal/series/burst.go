package series

import (
	"cmp"
	"math"
	"slices"
)

// A Burst is a run of intervals beyond the threshold.
type Burst struct {
	StartNs, EndNs int64
	// Threshold is the one at its start.
	Threshold float64
	Rates     Rates
	Increase  Total
	// Moves are in the order in which they were first seen.
	Moves []Move
}

// A Move says how a related counter, such as the port's pauses, moved with a burst.
type Move struct {
	// Related is the number that the counter was added with.
	Related int
	// During is what it rose by in the burst, and Near in intervals that reach too far beyond it to tell.
	During, Near Total
}

// A BurstFinder finds the bursts of one series of one recording.
type BurstFinder struct {
	Threshold float64
	Below     bool
	// If Share is set and the speed of Link changes, the threshold is that share of the speed at each time.
	Share float64
	Link  Link
	// SlackNs is how far a related counter's interval may reach beyond a burst that it belongs to.
	SlackNs int64
	// JoinNs is the longest dip that does not end a burst. A dip is part of its burst; time with no rate is no dip.
	JoinNs int64

	// bursts are in order. The last is open if the last interval was beyond the threshold.
	bursts []Burst
	// dip is what has followed the last burst, as long as another may still join it.
	dip []Interval
}

func (f *BurstFinder) threshold(v *Interval) float64 {
	if f.Share == 0 || len(f.Link) < 2 {
		return f.Threshold
	}
	return cmp.Or(f.Share*float64(f.Link.At(v.StartNs).BitsPerSecond)/8, f.Threshold)
}

// PendingNs returns the start of the first burst that has not been taken, or the latest time if there is none.
func (f *BurstFinder) PendingNs() int64 {
	if len(f.bursts) == 0 {
		return math.MaxInt64
	}
	return f.bursts[0].StartNs
}

func (f *BurstFinder) isBeyond(v *Interval) bool {
	if f.Below {
		return v.Rate < f.threshold(v)
	}
	return v.Rate > f.threshold(v)
}

// Add takes the next intervals, which are whole as in [Rates.Add].
func (f *BurstFinder) Add(intervals []Interval, whole bool) {
	for i := 0; i < len(intervals); i++ {
		first := i
		for i < len(intervals) && f.isBeyond(&intervals[i]) {
			i++
		}
		if i > first {
			f.extend(intervals[first:i], whole)
		}
		if f.JoinNs > 0 && i < len(intervals) && len(f.bursts) > 0 {
			f.addToDip(intervals[i])
		}
	}
}

// extend takes a run of intervals beyond the threshold.
func (f *BurstFinder) extend(run []Interval, whole bool) {
	if len(f.bursts) == 0 || f.reachNs() != run[0].StartNs {
		f.bursts, f.dip = append(f.bursts, Burst{StartNs: run[0].StartNs, Threshold: f.threshold(&run[0])}), f.dip[:0]
	}
	b := &f.bursts[len(f.bursts)-1]
	b.EndNs = run[len(run)-1].EndNs
	b.Rates.Add(f.dip, false)
	b.Rates.Add(run, whole)
	b.Increase.Add(f.dip...)
	b.Increase.Add(run...)
	f.dip = f.dip[:0]
}

// reachNs returns the end of the last burst and its dip.
func (f *BurstFinder) reachNs() int64 {
	if n := len(f.dip); n > 0 {
		return f.dip[n-1].EndNs
	}
	return f.bursts[len(f.bursts)-1].EndNs
}

func (f *BurstFinder) addToDip(v Interval) {
	if v.HasRate() && v.StartNs == f.reachNs() && v.EndNs-f.bursts[len(f.bursts)-1].EndNs <= f.JoinNs {
		f.dip = append(f.dip, v)
	}
}

// AddRelated takes intervals, in order, in which a related counter moved. The finder must
// have been given its own series' intervals until JoinNs after their end.
func (f *BurstFinder) AddRelated(related int, moved []Interval) {
	bursts := f.bursts
	for _, v := range moved {
		for len(bursts) > 0 && bursts[0].EndNs <= v.StartNs {
			bursts = bursts[1:]
		}
		for i := 0; i < len(bursts) && bursts[i].StartNs < v.EndNs; i++ {
			b, middleNs := &bursts[i], v.StartNs+v.Ns()/2
			switch {
			case max(b.StartNs-v.StartNs, 0)+max(v.EndNs-b.EndNs, 0) > f.SlackNs:
				b.move(related).Near.Add(v)
			case middleNs >= b.StartNs && middleNs < b.EndNs:
				b.move(related).During.Add(v)
			}
		}
	}
}

func (b *Burst) move(related int) *Move {
	i := slices.IndexFunc(b.Moves, func(m Move) bool { return m.Related == related })
	if i < 0 {
		i, b.Moves = len(b.Moves), append(b.Moves, Move{Related: related})
	}
	return &b.Moves[i]
}

// Take removes and returns the bursts that end before ns.
func (f *BurstFinder) Take(ns int64) []Burst {
	n := 0
	for n < len(f.bursts) && f.bursts[n].EndNs < ns {
		n++
	}
	taken := f.bursts[:n:n]
	f.bursts = f.bursts[n:]
	return taken
}
