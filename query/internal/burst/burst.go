// Package burst finds the runs of intervals beyond a threshold, and what else moved during them.
package burst

import (
	"slices"

	"github.com/rdmarec/rdmarec/query/internal/interval"
	"github.com/rdmarec/rdmarec/query/internal/stats"
)

// A Burst is a run of intervals beyond the threshold.
type Burst struct {
	StartNs, EndNs int64
	Rates          stats.Rates
	Increase       stats.Total
	// Moves are in the order in which they were first seen.
	Moves []Move
}

// A Move says how a witness, another counter of the port, moved with a burst.
type Move struct {
	Witness int
	// During is what it rose by in the burst, and Near in intervals that reach too far beyond it to tell.
	During, Near stats.Total
}

// A Finder finds the bursts of one series of one recording.
type Finder struct {
	Threshold float64
	Below     bool
	// SlackNs is how far a witness's interval may reach beyond a burst that it belongs to.
	SlackNs int64

	// bursts are in order. The last is open if the last interval was beyond the threshold.
	bursts []Burst
}

func (f *Finder) isBeyond(v *interval.Interval) bool {
	if f.Below {
		return v.Rate < f.Threshold
	}
	return v.Rate > f.Threshold
}

// Add takes the next intervals, which are whole as in [stats.Rates.Add].
func (f *Finder) Add(intervals []interval.Interval, whole bool) {
	for i := 0; i < len(intervals); i++ {
		first := i
		for i < len(intervals) && f.isBeyond(&intervals[i]) {
			i++
		}
		if i == first {
			continue
		}
		if n := len(f.bursts); n == 0 || f.bursts[n-1].EndNs != intervals[first].StartNs {
			f.bursts = append(f.bursts, Burst{StartNs: intervals[first].StartNs})
		}
		b := &f.bursts[len(f.bursts)-1]
		b.EndNs = intervals[i-1].EndNs
		b.Rates.Add(intervals[first:i], whole)
		b.Increase.Add(intervals[first:i]...)
	}
}

// Witness takes intervals, in order, in which a witness moved. The finder must
// have been given its own series' intervals until after their end.
func (f *Finder) Witness(witness int, moved []interval.Interval) {
	bursts := f.bursts
	for _, v := range moved {
		for len(bursts) > 0 && bursts[0].EndNs <= v.StartNs {
			bursts = bursts[1:]
		}
		for i := 0; i < len(bursts) && bursts[i].StartNs < v.EndNs; i++ {
			b, middleNs := &bursts[i], v.StartNs+v.Ns()/2
			switch {
			case max(b.StartNs-v.StartNs, 0)+max(v.EndNs-b.EndNs, 0) > f.SlackNs:
				b.move(witness).Near.Add(v)
			case middleNs >= b.StartNs && middleNs < b.EndNs:
				b.move(witness).During.Add(v)
			}
		}
	}
}

func (b *Burst) move(witness int) *Move {
	i := slices.IndexFunc(b.Moves, func(m Move) bool { return m.Witness == witness })
	if i < 0 {
		i, b.Moves = len(b.Moves), append(b.Moves, Move{Witness: witness})
	}
	return &b.Moves[i]
}

// Take removes and returns the bursts that end before ns.
func (f *Finder) Take(ns int64) []Burst {
	n := 0
	for n < len(f.bursts) && f.bursts[n].EndNs < ns {
		n++
	}
	taken := f.bursts[:n:n]
	f.bursts = f.bursts[n:]
	return taken
}
