package interval

import (
	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/schema"
)

// addCalm is the fast path, and changes no result. It takes the samples from i
// on that came on time and with little doubt, so that each step between them is
// an interval of its own. It returns the index of the first sample left.
func (b *Builder) addCalm(run *capture.Run, i int) int {
	shortestNs := max(b.sampling.IntervalNs/2, 1)
	mostDoubtNs := shortestNs / doubtFactor
	plain := b.refreshNs == 0 && b.series.Kind != schema.Gauge
	if plain && (b.start.ns != b.last.ns || b.start.doubtNs > mostDoubtNs) {
		return i
	}
	end := i + countCalm(run.TimeNs[i:], run.ReadNs[i:], b.last.ns, shortestNs, b.sampling.IntervalNs, b.sampling.UsualReadNs+mostDoubtNs)
	for i < end {
		if flat := countEqual(run.Value[i:end], int64(b.last.value)); flat > 0 {
			i += flat
			b.step(b.sample(run, i-1))
			continue
		}
		if plain && b.series.Overflow != schema.Sticks {
			if rising := b.addRising(run.TimeNs[i:end], run.Value[i:end]); rising > 0 {
				i += rising
				b.restart(b.sample(run, i-1))
				continue
			}
		}
		b.step(b.sample(run, i))
		i++
	}
	return end
}

// countCalm counts the leading samples that came shortestNs to shortestNs+spreadNs after the one before.
// Inlined, its loop runs out of registers.
//
//go:noinline
func countCalm(times, reads []int64, lastNs, shortestNs, spreadNs, longestReadNs int64) int {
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
	intervals, lastNs, lastValue := b.out.Intervals, b.last.ns, b.last.value
	values = values[:len(times)]
	for i, ns := range times {
		value := uint64(values[i])
		if value <= lastValue {
			break
		}
		intervals = append(intervals, Interval{lastNs, ns, value - lastValue, rate(value-lastValue, ns-lastNs)})
		lastNs, lastValue = ns, value
	}
	added := len(intervals) - len(b.out.Intervals)
	b.out.Intervals = intervals
	return added
}
