package series

import (
	"math"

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
	end := i + countRegular(run.TimeNs[i:], run.ReadNs[i:], b.last.Ns, shortestNs, spreadNs, b.pace.UsualReadNs+mostDoubtNs)
	for i < end {
		if len(b.suspects) > 0 {
			b.add(b.sample(run, i))
			i++
			continue
		}
		if flat := countEqual(run.Value[i:end], int64(b.last.Value)); flat > 0 {
			i += flat
			b.step(b.sample(run, i-1))
		} else if rising := b.addRising(run.TimeNs[i:end], run.Value[i:end]); rising > 0 {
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
	intervals, lastNs, lastValue, most := b.out.Intervals, b.last.Ns, b.last.Value, b.counter.mostPlainRise(b.series)
	values = values[:len(times)]
	for i, ns := range times {
		value := uint64(values[i])
		if value <= lastValue || value-lastValue > most {
			break
		}
		intervals = append(intervals, Interval{lastNs, ns, value - lastValue, Rate(value-lastValue, ns-lastNs)})
		lastNs, lastValue = ns, value
	}
	added := len(intervals) - len(b.out.Intervals)
	b.out.Intervals = intervals
	return added
}
