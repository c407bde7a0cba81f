package series

import (
	"math"
	"math/bits"
)

// An Interval is a stretch of time with one rate.
type Interval struct {
	StartNs, EndNs int64
	Increase       uint64
	// Rate is in units a second, or a gauge's value. It is NaN if there is none.
	Rate float64
}

// HasRate reports whether the rate is known.
func (v Interval) HasRate() bool { return !math.IsNaN(v.Rate) }

// Ns returns the length.
func (v Interval) Ns() int64 { return v.EndNs - v.StartNs }

// Cut returns the part between two times, which must overlap the interval.
// The increases of parts that tile an interval add up to its own.
func (v Interval) Cut(fromNs, toNs int64) Interval {
	fromNs, toNs = max(fromNs, v.StartNs), min(toNs, v.EndNs)
	return Interval{fromNs, toNs, v.increaseUntil(toNs) - v.increaseUntil(fromNs), v.Rate}
}

func (v Interval) increaseUntil(ns int64) uint64 {
	high, low := bits.Mul64(v.Increase, uint64(ns-v.StartNs))
	low, carry := bits.Add64(low, uint64(v.Ns())/2, 0)
	share, _ := bits.Div64(high+carry, low, uint64(v.Ns()))
	return share
}

// From returns the intervals from a time on. It changes the one that it has to cut.
func From(intervals []Interval, ns int64) []Interval {
	for len(intervals) > 0 && intervals[0].EndNs <= ns {
		intervals = intervals[1:]
	}
	if len(intervals) > 0 && intervals[0].StartNs < ns {
		intervals[0] = intervals[0].Cut(ns, intervals[0].EndNs)
	}
	return intervals
}

// Flags say what happened between two samples.
type Flags uint8

// The flags.
const (
	Wrapped Flags = 1 << iota
	Reset
	Saturated
	Gap
	// Lapse is a short run of missed reads, as any busy machine has now and then.
	Lapse
	// FalseReading covers readings that were left out, as a [Counter] tells them.
	FalseReading
	// Unrated covers an increase whose rate is unknown.
	Unrated
)

// An Event is a stretch of time to which flags apply.
type Event struct {
	StartNs, EndNs int64
	Flags          Flags
}

// A Batch is what some samples gave. Its intervals and samples are in time order.
type Batch struct {
	Intervals []Interval
	Events    []Event
	// SampleNs are the times of the samples, without repeats.
	// They may share the memory of the run that they came from.
	SampleNs []int64

	distinct []int64
}

// Clear empties the batch and keeps its memory.
func (b *Batch) Clear() { b.Intervals, b.Events, b.SampleNs = b.Intervals[:0], b.Events[:0], nil }

func (b *Batch) add(v Interval) {
	if v.Increase > 0 && !v.HasRate() {
		b.flag(v.StartNs, v.EndNs, Unrated)
	}
	if n := len(b.Intervals); n > 0 && v.Increase == 0 {
		if last := &b.Intervals[n-1]; last.Increase == 0 && math.Float64bits(last.Rate) == math.Float64bits(v.Rate) {
			last.EndNs = v.EndNs
			return
		}
	}
	b.Intervals = append(b.Intervals, v)
}

func (b *Batch) flag(startNs, endNs int64, flags Flags) {
	if n := len(b.Events); n > 0 && b.Events[n-1].EndNs == startNs && b.Events[n-1].Flags == flags {
		b.Events[n-1].EndNs = endNs
		return
	}
	b.Events = append(b.Events, Event{startNs, endNs, flags})
}

// Rate returns an increase over a time, in units a second.
func Rate(increase uint64, ns int64) float64 { return float64(increase) * 1e9 / float64(ns) }
