package query

import (
	"slices"
	"sort"
	"time"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/query/internal/axis"
	"github.com/rdmarec/rdmarec/schema"
)

const secondNs = int64(time.Second)

// A TailSeries is what a [Tail] has of one series. Its link speed is the latest.
type TailSeries struct {
	Series
	// Last is the time of its last sample. Its figures and totals reach to End, which is a little earlier while it runs.
	Last, End time.Time
	// Increase is the total since [TailOptions.Since]. For a port's bytes, BusySeconds has
	// the time since then above each of [TailOptions.BusyShares], once there is any.
	Increase    float64
	BusySeconds []float64

	host *TailHost
	link series.Link
	// isSignal is set for a series of the source host, which is read only for [Tail.Recent].
	isSignal bool
	// builder has had the samples of fedBy, the last at fedNs. Both are nil once that recording has no more to give.
	fedBy   *samples.Recording
	builder *series.Builder
	fedNs   int64
	// Its intervals cover the time from firstNs to endNs.
	firstNs, endNs int64
	// seconds are in time order. Time that they leave out had a rate of 0, so an idle counter takes no room.
	seconds []second
}

// A second tallies the intervals, or parts of them, that lie in one second of the clock.
type second struct {
	number int64
	// ns is their length, with or without a rate, and absentNs the time that no recording covers.
	ns, absentNs int64
	delta        series.Total
	rates        series.Rates
	flags        series.Flags
}

func (s *TailSeries) addRun(run *series.Run, batch *series.Batch) {
	batch.Clear()
	if run.TimeNs[0] <= s.fedNs { // a cursor may go back a little
		run = run.After(s.fedNs)
	}
	if len(run.TimeNs) == 0 {
		return
	}
	s.fedNs = run.TimeNs[len(run.TimeNs)-1]
	s.builder.Add(run, batch)
	s.add(batch)
}

// finish takes what the builder still holds.
func (s *TailSeries) finish() {
	if s.builder != nil {
		var batch series.Batch
		s.builder.Finish(&batch)
		s.add(&batch)
	}
	s.builder, s.fedBy, s.fedNs = nil, nil, 0
}

func (s *TailSeries) add(batch *series.Batch) {
	// A recording that takes over is read from a little before the other's end.
	intervals := series.From(batch.Intervals, s.endNs)
	if len(intervals) == 0 {
		return
	}
	startNs, endNs := intervals[0].StartNs, intervals[len(intervals)-1].EndNs
	if s.endNs == 0 {
		s.firstNs, s.endNs = startNs, startNs
	}
	oldest := (endNs - int64(s.host.tail.options.Keep)) / secondNs
	if idle := len(intervals) == 1 && intervals[0].Rate == 0; !idle || startNs > s.endNs {
		s.tally(secondsBetween(max(s.endNs, oldest*secondNs), endNs), intervals, batch.Events)
		s.count(series.From(intervals, s.host.sinceNs))
	}
	s.seconds = slices.Delete(s.seconds, 0, s.secondsBefore(oldest))
	s.endNs, s.End = endNs, time.Unix(0, endNs)
}

// secondsBetween cuts some time at the whole seconds. The slots count those from the first.
func secondsBetween(fromNs, toNs int64) (seconds axis.Axis) {
	for ns := fromNs; ns < toNs; ns = seconds[len(seconds)-1].EndNs {
		seconds = append(seconds, axis.Span{StartNs: ns, EndNs: min(ns-ns%secondNs+secondNs, toNs), Slot: len(seconds)})
	}
	return seconds
}

// tally adds intervals and events to the seconds that follow the series' end.
func (s *TailSeries) tally(seconds axis.Axis, intervals []series.Interval, events []series.Event) {
	at := func(slot int) *second {
		number := seconds[slot].StartNs / secondNs
		i := s.secondsBefore(number)
		if i == len(s.seconds) || s.seconds[i].number != number {
			s.seconds = slices.Insert(s.seconds, i, second{number: number})
		}
		return &s.seconds[i]
	}
	for absence := range seconds.Within(s.endNs, intervals[0].StartNs) {
		at(absence.Slot).absentNs += absence.EndNs - absence.StartNs
	}
	seconds.Share(intervals, func(slot int, part []series.Interval, whole bool) {
		if len(part) > 1 || part[0].Rate != 0 {
			one := at(slot)
			one.ns += part[len(part)-1].EndNs - part[0].StartNs
			one.delta.Add(part...)
			one.rates.Add(part, whole && s.Kind != schema.Gauge)
		}
	})
	for _, event := range events {
		for part := range seconds.Within(event.StartNs, event.EndNs) {
			at(part.Slot).flags |= event.Flags
		}
	}
}

// count adds intervals to the totals.
func (s *TailSeries) count(intervals []series.Interval) {
	var increase series.Total
	increase.Add(intervals...)
	s.Increase += increase.Float()
	shares := s.host.tail.options.BusyShares
	if s.Direction() == "" || len(shares) == 0 {
		return
	}
	if s.BusySeconds == nil {
		s.BusySeconds = make([]float64, len(shares))
	}
	for i, share := range shares {
		s.BusySeconds[i] += float64(s.link.NsAbove(share, intervals)) / 1e9
	}
}

func (s *TailSeries) secondsBefore(number int64) int {
	return sort.Search(len(s.seconds), func(i int) bool { return s.seconds[i].number >= number })
}

// Figures are those of a [Row] that a tail keeps.
type Figures struct {
	// Mean and Peak are NaN if they are unknown. Peak is at full resolution. For a gauge, they are of its values.
	Mean, Peak float64
	Increase   float64
	// Seconds is the time that has a rate.
	Seconds float64
	// Saturated is set if the counter was stuck at its top.
	Saturated bool
}

// Between sums up the whole seconds that some time touches.
func (s *TailSeries) Between(from, to time.Time) Figures {
	first, end := from.Unix(), to.Add(time.Second-1).Unix()
	coveredNs := max(min(end*secondNs, s.endNs)-max(first*secondNs, s.firstNs), 0)
	t, idleNs := tally{recordedNs: float64(coveredNs)}, coveredNs
	for i := s.secondsBefore(first); i < len(s.seconds) && s.seconds[i].number < end; i++ {
		one := &s.seconds[i]
		t.delta.Merge(one.delta)
		t.rates.Merge(one.rates)
		t.flags |= one.flags
		t.recordedNs -= float64(one.absentNs)
		idleNs -= one.ns + one.absentNs
	}
	if idleNs > 0 {
		t.rates.Rates.Add([]series.Interval{{EndNs: idleNs}}, false)
	}
	f := Figures{Increase: t.delta.Float(), Seconds: float64(t.rates.Ns) / 1e9, Saturated: t.flags&series.Saturated != 0}
	f.Mean, f.Peak = t.meanAndMax()
	return f
}
