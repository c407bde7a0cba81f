package interval

import (
	"math"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	// An interval is at least this many times the mean doubt of its ends.
	doubtFactor = 10
	// maxDoubtNs keeps a foreign file's read_ns from overflowing.
	maxDoubtNs = 1 << 56
	// A series has a lapse where it missed this many reads in a row, and a gap if that lasts gapNs.
	lapseReads = 3
	gapNs      = 100e6
)

// Sampling says how a series was read.
type Sampling struct {
	IntervalNs, UsualReadNs int64
	// Paced is set if IntervalNs was the reader's aim, and is not just the mean.
	Paced bool
	// Once is set for a gauge that has just one sample, which then stands for a nanosecond.
	Once bool
}

type sample struct {
	ns, doubtNs int64
	value       uint64
}

// A Builder makes the intervals of one series of one recording.
type Builder struct {
	series   *schema.Series
	sampling Sampling
	// refreshNs is 0 unless the rule for slow refreshes applies.
	refreshNs int64

	started, broken, repeated bool
	last                      sample
	// The open interval runs from start to end, and has gathered an increase.
	start, end sample
	increase   uint64
	refresh    refreshState
	out        *Batch
}

// NewBuilder returns a builder that has seen no sample.
func NewBuilder(series *schema.Series, sampling Sampling) *Builder {
	return &Builder{series: series, sampling: sampling, refreshNs: RefreshNs(series)}
}

// RefreshNs returns the series' refresh time if its intervals run from change to change, else 0.
func RefreshNs(series *schema.Series) int64 {
	if series.DriverTime || series.Kind == schema.Gauge {
		return 0
	}
	return max(series.RefreshNs, 0)
}

// LeadNs returns how many nanoseconds of samples a builder needs on either side
// of a range, to give it the intervals that it has in the whole series.
func LeadNs(series *schema.Series, sampling Sampling) int64 {
	const forStalls = 5e9
	return forStalls + 3*sampling.IntervalNs + 2*refreshesPerEpoch*RefreshNs(series)
}

// SettledNs returns the time up to which all intervals have been given out.
func (b *Builder) SettledNs() int64 { return b.start.ns }

// Add takes the series' next run, and appends to out what is settled by it.
func (b *Builder) Add(run *capture.Run, out *Batch) {
	b.out, b.broken = out, b.broken || run.Break
	before, repeats := int64(math.MinInt64), false
	if b.started {
		before = b.last.ns
	}
	for i := 0; i < len(run.TimeNs); {
		if b.started && run.TimeNs[i] <= b.last.ns {
			b.repeated, repeats = true, true
			i++
			continue
		}
		b.add(b.sample(run, i))
		i = b.addCalm(run, i+1)
	}
	if b.refreshNs > 0 {
		b.settleIdle(b.last.ns - idleRefreshes*b.refreshNs)
	}
	out.SampleNs = run.TimeNs
	if repeats {
		out.distinct = appendRising(out.distinct[:0], run.TimeNs, before)
		out.SampleNs = out.distinct
	}
}

// Finish appends to out what is left once the series has ended.
func (b *Builder) Finish(out *Batch) {
	b.out = out
	b.flush()
	if b.sampling.Once && b.started {
		out.add(Interval{b.last.ns, b.last.ns + 1, 0, float64(int64(b.last.value))})
	}
}

func appendRising(rising, times []int64, after int64) []int64 {
	for _, ns := range times {
		if ns > after {
			rising, after = append(rising, ns), ns
		}
	}
	return rising
}

func (b *Builder) sample(run *capture.Run, i int) sample {
	doubtNs := min(max(run.ReadNs[i], b.sampling.UsualReadNs)-b.sampling.UsualReadNs, maxDoubtNs)
	return sample{run.TimeNs[i], doubtNs, uint64(run.Value[i])}
}

// add takes any sample that is no repeat.
func (b *Builder) add(s sample) {
	switch {
	case !b.started:
		b.restart(s)
	case b.broken:
		b.skip(s, 0, Gap)
	default:
		elapsedNs, intervalNs := s.ns-b.last.ns, b.sampling.IntervalNs
		if b.series.DriverTime {
			intervalNs = max(intervalNs, b.series.RefreshNs)
		}
		// After a repeat it was the driver's time that stood still, not the reader.
		if b.sampling.Paced && !b.repeated && elapsedNs > intervalNs+intervalNs/2 {
			if lapsed := elapsedNs > lapseReads*intervalNs+intervalNs/2; lapsed && elapsedNs >= gapNs {
				b.out.flag(b.last.ns, s.ns, Gap)
			} else if lapsed {
				b.out.flag(b.last.ns, s.ns, Lapse)
			}
			// A refresh may have come at any time while reads were missed. That
			// error lies all on one side, so it weighs twice as much as a stall.
			s.doubtNs += 2 * min(elapsedNs, b.refreshNs)
		}
		b.step(s)
	}
	b.started, b.broken, b.repeated = true, false, false
}

// step goes from the last sample to s.
func (b *Builder) step(s sample) {
	if b.series.Kind == schema.Gauge {
		b.hold(s)
		return
	}
	increase, change := b.series.Increase(b.last.value, s.value, s.ns-b.last.ns)
	switch change {
	case schema.Reset:
		b.skip(s, increase, Reset)
		return
	case schema.Saturated:
		b.skip(s, increase, Saturated)
		return
	case schema.Wrapped:
		b.out.flag(b.last.ns, s.ns, Wrapped)
	}
	switch {
	case b.refreshNs == 0:
		b.extend(s, increase)
		b.closeIfSure()
	case increase > 0:
		b.refreshed(s, increase)
	}
	b.last = s
}

// hold lets each value of a gauge stand for the time that is nearest to it.
func (b *Builder) hold(s sample) {
	middleNs := b.last.ns + (s.ns-b.last.ns)/2
	if middleNs > b.last.ns {
		b.out.add(Interval{b.last.ns, middleNs, 0, float64(int64(b.last.value))})
	}
	b.out.add(Interval{middleNs, s.ns, 0, float64(int64(s.value))})
	b.last, b.start = s, s
}

// skip goes to s by an interval without a rate, and starts afresh there.
func (b *Builder) skip(s sample, increase uint64, why Flags) {
	b.flush()
	b.out.add(Interval{b.last.ns, s.ns, increase, math.NaN()})
	b.out.flag(b.last.ns, s.ns, why)
	b.restart(s)
}

func (b *Builder) restart(s sample) {
	b.last, b.start, b.end = s, s, s
	b.refresh = refreshState{changedNs: s.ns, first: true}
}

func (b *Builder) extend(s sample, increase uint64) {
	if b.increase+increase < increase {
		b.closeWithoutRate()
	}
	b.end = s
	b.increase += increase
}

// shortestNs returns the least length at which the open interval has a rate.
func (b *Builder) shortestNs() int64 {
	return max(b.refreshNs, doubtFactor*(b.start.doubtNs+b.end.doubtNs)/2)
}

func (b *Builder) closeIfSure() {
	if ns := b.end.ns - b.start.ns; ns >= b.shortestNs() {
		b.close(rate(b.increase, ns))
	}
}

func (b *Builder) closeWithoutRate() { b.close(math.NaN()) }

func (b *Builder) close(rate float64) {
	if b.end.ns > b.start.ns {
		b.out.add(Interval{b.start.ns, b.end.ns, b.increase, rate})
	}
	b.start, b.increase = b.end, 0
}

// flush closes the open interval at the last sample, where it is too short for a rate.
func (b *Builder) flush() {
	if b.refreshNs > 0 {
		b.wake(b.refreshNs)
		b.settleIdle(b.last.ns)
	}
	b.end = b.last
	if b.increase == 0 && b.refreshNs == 0 {
		b.close(0) // no doubt about its length can change that
	} else {
		b.closeWithoutRate()
	}
}
