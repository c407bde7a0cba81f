package series

import (
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/schema"
)

// addRegular is the fast path, and changes no result. It takes the samples from i
// on that came on time and with little doubt, so that each step between them is
// an interval of its own. It returns the index of the first sample left.
func (b *Builder) addRegular(run *Run, i int) int {
	shortestNs, spreadNs := max(b.pace.IntervalNs/2, 1), b.pace.IntervalNs
	if spreadNs == 0 { // at an unknown pace, no read is late
		shortestNs, spreadNs = max((run.TimeNs[len(run.TimeNs)-1]-run.TimeNs[0])/int64(2*len(run.TimeNs)), 1), math.MaxInt64/2
	}
	mostDoubtNs := shortestNs / doubtFactor
	plain := b.refreshNs == 0 && b.series.Kind != schema.Gauge
	if len(b.suspects) > 0 || b.pace.isChanging() || plain && (b.start.Ns != b.last.Ns || b.start.doubtNs > mostDoubtNs) {
		return i
	}
	end := run.regularUntil(i, regularity{shortestNs, spreadNs, b.pace.UsualReadNs + mostDoubtNs})
	for i < end {
		if len(b.suspects) > 0 {
			b.add(b.sample(run, i))
			i++
			continue
		}
		if flat := run.countEqual(i, end, int64(b.last.Value)); flat > 0 {
			i += flat
			b.step(b.sample(run, i-1))
		} else if rising := b.addRising(run.TimeNs[i:end], run.valuesFrom(i)); rising > 0 {
			i += rising
			b.restart(b.sample(run, i-1))
		} else {
			b.add(b.sample(run, i))
			i++
			continue
		}
		b.newest = b.last.Reading
	}
	return end
}

// A regularity bounds the step to a regular sample, and its read.
type regularity struct{ shortestNs, spreadNs, longestReadNs int64 }

// A Timing remembers which of some times and reads are irregular, so that the
// series of one stream look only once. The zero value knows nothing.
type Timing struct {
	by        regularity
	irregular []int
}

// Forget makes it ready for other times.
func (t *Timing) Forget() { t.by = regularity{} }

// regularUntil returns the index of the first irregular sample from i on, or the run's length.
func (run *Run) regularUntil(i int, by regularity) int {
	scan := func(i int) int {
		return i + countRegular(run.TimeNs[i:], run.ReadNs[i:], run.TimeNs[i-1], by.shortestNs, by.spreadNs, by.longestReadNs)
	}
	t := run.Timing
	if t == nil {
		return scan(i)
	}
	if t.by != by {
		t.by, t.irregular = by, t.irregular[:0]
		for at := 0; at < len(run.TimeNs); {
			at = scan(at + 1)
			t.irregular = append(t.irregular, at)
		}
	}
	at, _ := slices.BinarySearch(t.irregular, i)
	return t.irregular[at]
}

func (run *Run) countEqual(from, to int, value int64) int {
	switch {
	case len(run.Value) > 1:
		return countEqual(run.Value[from:to], value)
	case run.Value[0] == value:
		return to - from
	}
	return 0
}

// countRegular counts the leading samples that came shortestNs to shortestNs+spreadNs after the one before.
// Inlined, its loop runs out of registers.
//
//go:noinline
func countRegular(times, reads []int64, lastNs, shortestNs, spreadNs, longestReadNs int64) int {
	reads = reads[:len(times)]
	for i, ns := range times {
		if uint64(ns-lastNs-shortestNs) >= uint64(spreadNs) || reads[i] > longestReadNs {
			return i
		}
		lastNs = ns
	}
	return len(times)
}

//go:noinline
func countEqual(values []int64, to int64) int {
	i := 0
	for ; i+4 <= len(values); i += 4 {
		if four := values[i : i+4]; (four[0]^to)|(four[1]^to)|(four[2]^to)|(four[3]^to) != 0 {
			break
		}
	}
	for i < len(values) && values[i] == to {
		i++
	}
	return i
}

// addRising makes an interval of each leading sample that is above the one before, and counts them.
func (b *Builder) addRising(times, values []int64) int {
	if b.refreshNs > 0 || b.series.Kind == schema.Gauge || b.series.Overflow == schema.Sticks {
		return 0
	}
	times = times[:min(len(times), len(values))]
	had := len(b.out.Intervals)
	intervals := slices.Grow(b.out.Intervals, len(times))
	added := fillRising(intervals[had:had+len(times)], times, values, b.last.Reading, b.counter.mostPlainRise(b.series))
	b.out.Intervals = intervals[:had+added]
	return added
}

//go:noinline
func fillRising(intervals []Interval, times, values []int64, last Reading, most uint64) int {
	times, values, most = times[:len(intervals)], values[:len(intervals)], min(most, math.MaxInt64)
	for i := range intervals {
		ns, value := times[i], uint64(values[i])
		if value <= last.Value || value-last.Value > most {
			return i
		}
		// This is Rate, for an increase that fits a signed number, which converts faster.
		v, increase := &intervals[i], value-last.Value
		v.StartNs, v.EndNs, v.Increase, v.Rate = last.Ns, ns, increase, float64(int64(increase))*1e9/float64(ns-last.Ns)
		last = Reading{ns, value}
	}
	return len(intervals)
}
