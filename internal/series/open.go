package series

import (
	"math"

	"github.com/rdmarec/rdmarec/schema"
)

// This file holds what a builder does with its open interval.

// skip goes to s by an interval without a rate, and starts afresh there.
func (b *Builder) skip(s sample, increase uint64, why Flags) {
	b.flush()
	b.out.add(Interval{b.last.Ns, s.Ns, increase, math.NaN()})
	b.out.flag(b.last.Ns, s.Ns, why)
	b.restart(s)
}

func (b *Builder) restart(s sample) {
	b.last, b.start, b.end = s, s, s
	b.refresh = refreshState{changedNs: s.Ns, first: true}
}

func (b *Builder) extend(s sample, increase uint64) {
	if b.increase+increase < increase {
		b.closeWithoutRate()
	}
	b.end = s
	b.increase += increase
}

// shortestNs returns the least length at which the open interval has a rate. A
// late read may be followed at once by one on time, and a counter that moves in
// lumps would make a spike between them, so it is at least half the interval.
func (b *Builder) shortestNs() int64 {
	return max(b.refreshNs, b.pace.fastNs/2, b.doubtNs())
}

func (b *Builder) doubtNs() int64 { return doubtFactor * (b.start.doubtNs + b.end.doubtNs) / 2 }

func (b *Builder) closeIfSure() {
	if ns := b.end.Ns - b.start.Ns; ns >= b.shortestNs() {
		b.close(Rate(b.increase, ns))
	}
}

func (b *Builder) closeWithoutRate() { b.close(math.NaN()) }

func (b *Builder) close(rate float64) {
	if b.end.Ns > b.start.Ns {
		b.out.add(Interval{b.start.Ns, b.end.Ns, b.increase, rate})
	}
	b.start, b.increase = b.end, 0
}

// flush closes the open interval at the last sample, where it is too short for a rate of its own.
func (b *Builder) flush() {
	if b.refreshNs > 0 {
		b.wake(b.refreshNs)
		b.settleIdle(b.last.Ns)
	}
	b.end = b.last
	switch {
	case b.refreshNs > 0:
		b.closeWithoutRate()
	case b.increase == 0:
		b.close(0) // no doubt about its length can change that
	case b.end.Ns-b.start.Ns < b.pace.fastNs/2:
		b.joinPrevious()
	default:
		b.closeWithoutRate()
	}
}

// joinPrevious closes the open interval together with the one before it.
func (b *Builder) joinPrevious() {
	previous := b.takeBack()
	ns := previous.Ns() + b.end.Ns - b.start.Ns
	if previous.Ns() > 0 && ns >= b.doubtNs() && previous.Increase+b.increase >= b.increase {
		b.start.Ns, b.increase = previous.StartNs, previous.Increase+b.increase
		b.close(Rate(b.increase, ns))
		return
	}
	if previous.Ns() > 0 {
		b.out.add(previous)
	}
	b.closeWithoutRate()
}

// takeBack removes from the output the interval that the open one could be joined
// to, and returns it. Of a stretch in which nothing moved, it takes one sampling interval.
func (b *Builder) takeBack() (previous Interval) {
	n := len(b.out.Intervals)
	if n == 0 || b.pace.fastNs == 0 || b.refreshNs > 0 || b.series.Kind == schema.Gauge {
		return Interval{}
	}
	last := &b.out.Intervals[n-1]
	if !last.HasRate() || last.EndNs != b.start.Ns {
		return Interval{}
	}
	if previous = *last; last.Increase == 0 && last.Ns() > b.pace.fastNs {
		last.EndNs -= b.pace.fastNs
		previous.StartNs = last.EndNs
	} else {
		b.out.Intervals = b.out.Intervals[:n-1]
	}
	return previous
}
