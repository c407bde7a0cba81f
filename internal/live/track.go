package live

import (
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

const second = int64(time.Second)

// A track is the recent past of one counter of one port, through all its recordings.
type track struct {
	query.Series
	// port is nil once the track has been forgotten.
	port *port
	// owner is the recording that fed it last.
	owner *feed
	// Its intervals cover the time from firstNs to endNs. lastNs is the time of the last sample.
	firstNs, endNs, lastNs int64
	// slots are in time order. Time that none of them covers had a rate of 0, so an idle counter takes no room.
	slots       []slot
	saturatedNs int64

	totals Totals
	// The last of the checkpoints was made when endNs was checkpointNs.
	checkpoints  []checkpoint
	checkpointNs int64

	// lane is set if the track's bytes count in the search for steps, as they have since laneNs.
	lane   *lane
	laneNs int64
}

// A slot sums up the intervals, or parts of them, that lie in one second of the clock.
type slot struct {
	second int64
	// ns is their length, with or without a rate.
	ns       int64
	increase float64
	rates    series.Rates
}

// patience is how long after a sample the track goes stale.
func (t *track) patience() time.Duration { return staleAfter + 2*t.Resolution }

// add takes a batch, of which the time from countFromNs on counts in the totals. It keeps the last keepNs.
func (t *track) add(batch *series.Batch, countFromNs, keepNs int64) {
	for _, event := range batch.Events {
		if event.Flags&series.Saturated != 0 {
			t.saturatedNs = event.EndNs
		}
	}
	// Time that another recording has covered does not count twice.
	intervals := after(batch.Intervals, t.endNs)
	if len(intervals) == 0 {
		return
	}
	startNs, endNs := intervals[0].StartNs, intervals[len(intervals)-1].EndNs
	if t.endNs == 0 {
		t.firstNs = startNs
	} else if t.endNs < startNs {
		t.keep([]series.Interval{{StartNs: t.endNs, EndNs: startNs, Rate: math.NaN()}}, endNs-keepNs)
	}
	t.count(intervals, countFromNs)
	t.keep(intervals, endNs-keepNs)
	t.endNs = endNs
	t.slots = slices.Delete(t.slots, 0, t.slotsBefore((endNs-keepNs)/second))
}

// after returns the intervals from a time on. It changes the one that it has to cut.
func after(intervals []series.Interval, ns int64) []series.Interval {
	for len(intervals) > 0 && intervals[0].EndNs <= ns {
		intervals = intervals[1:]
	}
	if len(intervals) > 0 && intervals[0].StartNs < ns {
		intervals[0] = intervals[0].Cut(ns, intervals[0].EndNs)
	}
	return intervals
}

func (t *track) count(intervals []series.Interval, fromNs int64) {
	var full float64
	if t == t.port.tx || t == t.port.rx {
		full = float64(t.port.linkBitsPerSecond) / 8
	}
	for _, v := range intervals {
		if v.EndNs <= fromNs {
			continue
		}
		if v.StartNs < fromNs {
			v = v.Cut(fromNs, v.EndNs)
		}
		t.totals.Increase += float64(v.Increase)
		for i := 0; full > 0 && i < len(BusyShares) && v.Rate > BusyShares[i]*full; i++ {
			t.totals.BusySeconds[i] += float64(v.Ns()) / 1e9
		}
	}
}

// keep adds the intervals from the second that holds oldestNs on to the slots and the lane. It changes them.
func (t *track) keep(intervals []series.Interval, oldestNs int64) {
	if intervals = after(intervals, oldestNs/second*second); len(intervals) == 0 {
		return
	}
	if t.lane != nil {
		t.laneNs = min(t.laneNs, intervals[0].StartNs)
		t.lane.add(intervals)
	}
	for len(intervals) > 0 {
		first := intervals[0]
		number := first.StartNs / second
		endNs, whole := (number+1)*second, 0
		for whole < len(intervals) && intervals[whole].EndNs <= endNs {
			whole++
		}
		if whole > 0 {
			t.addToSlot(number, intervals[:whole], t.Kind != schema.Gauge)
			intervals = intervals[whole:]
		} else {
			t.addToSlot(number, []series.Interval{first.Cut(first.StartNs, endNs)}, false)
			intervals = after(intervals, endNs)
		}
	}
}

func (t *track) addToSlot(number int64, intervals []series.Interval, whole bool) {
	if len(intervals) == 1 && intervals[0].Rate == 0 {
		return
	}
	if n := len(t.slots); n == 0 || t.slots[n-1].second != number {
		t.slots = append(t.slots, slot{second: number})
	}
	s := &t.slots[len(t.slots)-1]
	s.ns += intervals[len(intervals)-1].EndNs - intervals[0].StartNs
	s.rates.Add(intervals, whole)
	for i := range intervals {
		s.increase += float64(intervals[i].Increase)
	}
}

func (t *track) slotsBefore(number int64) int {
	n, _ := slices.BinarySearchFunc(t.slots, number, func(s slot, number int64) int { return int(s.second - number) })
	return n
}

// figures sums up the track's last stretch of some length, and the rest of the second in which that starts.
func (t *track) figures(length time.Duration) Figures {
	first := (t.endNs - int64(length)) / second
	f := t.between(first, t.endNs/second+1)
	f.Saturated = t.saturatedNs > max(first*second, 0)
	return f
}

// between sums up the seconds from one number up to another.
func (t *track) between(from, to int64) Figures {
	coveredNs := max(min(to*second, t.endNs)-max(from*second, t.firstNs), 0)
	f, idleNs, unrated := Figures{}, coveredNs, false
	var all series.Rates
	for i := t.slotsBefore(from); i < len(t.slots) && t.slots[i].second < to; i++ {
		s := &t.slots[i]
		f.Increase, idleNs, unrated = f.Increase+s.increase, idleNs-s.ns, unrated || s.rates.Ns < s.ns
		if s.rates.Ns > 0 {
			// The second interval has no length, and only brings the peak.
			all.Add([]series.Interval{{EndNs: s.rates.Ns, Rate: s.rates.Mean()}, {Rate: s.rates.Max()}}, false)
		}
	}
	if idleNs > 0 {
		all.Add([]series.Interval{{EndNs: idleNs}}, false)
	}
	f.Mean, f.Peak, f.Seconds = all.Mean(), all.Max(), float64(all.Ns)/1e9
	if unrated && all.Miss(f.Increase, float64(coveredNs)) {
		f.Mean, f.Peak = math.NaN(), math.NaN()
	}
	return f
}

// history returns the mean rate of each second of the minute before a second.
func (t *track) history(before int64) []float64 {
	rates := make([]float64, Minute/time.Second)
	for i := range rates {
		number := before - int64(len(rates)-i)
		rates[i] = t.between(number, number+1).Mean
	}
	return rates
}
