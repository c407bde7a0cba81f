package series

import (
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/schema"
)

const (
	// If a read takes 2 ms longer than usual, its value could be from any moment of
	// that time: its doubt. A rate is taken over at least this many times the mean
	// doubt of its two ends, so the error stays under 10%.
	doubtFactor = 10
	// maxDoubtNs keeps a foreign file's read_ns from overflowing.
	maxDoubtNs = 1 << 56
)

// A Run is some samples of one series in time order, which follow those of its last run.
// The columns are those of a [schema.Batch], but that Value may hold a single value that stands for all.
type Run struct {
	// Break is set if no interval may lead to the first sample:
	// a file is missing or damaged, or the counter restarted.
	Break                 bool
	TimeNs, ReadNs, Value []int64
	Pace                  Pace
	// Runs with equal TimeNs and ReadNs may share one Timing, which saves work.
	Timing *Timing
}

// After returns the samples that are later than a time.
func (run *Run) After(ns int64) *Run {
	i, _ := slices.BinarySearch(run.TimeNs, ns+1)
	return &Run{TimeNs: run.TimeNs[i:], ReadNs: run.ReadNs[i:], Value: run.valuesFrom(i), Pace: run.Pace}
}

// ValueAt returns the value of a sample.
func (run *Run) ValueAt(i int) uint64 { return uint64(run.valuesFrom(i)[0]) }

func (run *Run) valuesFrom(i int) []int64 { return run.Value[min(i, len(run.Value)-1):] }

type sample struct {
	Reading
	doubtNs int64
	// missed is set if a read was missed just before it, and flags if many were.
	missed bool
	flags  Flags
}

// A Builder makes the intervals of one series of one recording.
type Builder struct {
	series *schema.Series
	// refreshNs is 0 unless the rule for slow refreshes applies.
	refreshNs int64
	pace      pacer

	started, broken, repeated bool
	firstNs                   int64
	// newest is the last sample given, and last the last one used. Those
	// after last wait in suspects, until it is known whether they were false.
	newest   Reading
	last     sample
	counter  Counter
	suspects []sample

	// The open interval runs from start to end, and has gathered an increase.
	start, end sample
	increase   uint64
	// previous is the interval before it, held back in case the open one ends too short.
	previous Interval
	refresh  refreshState
	out      *Batch
}

// NewBuilder returns a builder that has seen no sample.
func NewBuilder(series *schema.Series) *Builder {
	return &Builder{series: series, refreshNs: RefreshNs(series)}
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
func LeadNs(series *schema.Series, intervalNs int64) int64 {
	const forStalls = 5e9
	return forStalls + 3*intervalNs + 2*refreshesPerEpoch*RefreshNs(series)
}

// SettledNs returns the time up to which all intervals have been given out.
func (b *Builder) SettledNs() int64 { return b.start.Ns - b.previous.Ns() }

// Add takes the series' next run, and appends to out what is settled by it.
// It passes over samples that are no later than the last.
func (b *Builder) Add(run *Run, out *Batch) {
	if len(run.TimeNs) == 0 {
		return
	}
	b.resume(out)
	if run.Break && b.started {
		b.acceptSuspects()
		b.broken = true
	}
	b.pace.set(run.Pace, run.TimeNs[0])
	before, repeats := int64(math.MinInt64), false
	if b.started {
		before = b.newest.Ns
	}
	for i := 0; i < len(run.TimeNs); {
		if b.started && run.TimeNs[i] <= b.newest.Ns {
			b.repeated, repeats = true, true
			i++
			continue
		}
		b.add(b.sample(run, i))
		i = b.addRegular(run, i+1)
	}
	if b.refreshNs > 0 {
		b.settleIdle(b.last.Ns - idleRefreshes*b.refreshNs)
	}
	b.previous = b.takeBack()
	out.SampleNs = run.TimeNs
	if repeats {
		out.distinct = appendRising(out.distinct[:0], run.TimeNs, before)
		out.SampleNs = out.distinct
	}
}

// Finish appends to out what is left once the series has ended.
func (b *Builder) Finish(out *Batch) {
	b.resume(out)
	b.acceptSuspects()
	// A series that is shorter than half its interval has no neighbour to join.
	if b.start.Ns == b.firstNs && b.last.Ns > b.firstNs && b.refreshNs == 0 {
		b.pace.fastNs = 0
		b.closeIfSure()
	}
	b.flush()
	// A gauge's only value stands for a nanosecond.
	if b.series.Kind == schema.Gauge && b.started && b.last.Ns == b.firstNs {
		out.add(Interval{b.last.Ns, b.last.Ns + 1, 0, float64(int64(b.last.Value))})
	}
}

func (b *Builder) resume(out *Batch) {
	if b.out = out; b.previous.Ns() > 0 {
		out.add(b.previous)
	}
	b.previous = Interval{}
}

func appendRising(rising, times []int64, after int64) []int64 {
	for _, ns := range times {
		if ns > after {
			rising, after = append(rising, ns), ns
		}
	}
	return rising
}

func (b *Builder) sample(run *Run, i int) sample {
	doubtNs := min(max(run.ReadNs[i], b.pace.UsualReadNs)-b.pace.UsualReadNs, maxDoubtNs)
	return sample{Reading: Reading{run.TimeNs[i], run.ValueAt(i)}, doubtNs: doubtNs}
}

// add takes any sample that is no repeat.
func (b *Builder) add(s sample) {
	switch {
	case !b.started:
		b.firstNs = s.Ns
		b.restart(s)
	case b.broken:
		b.skip(s, 0, Gap)
	default:
		intervalNs := b.pace.slowNs
		if b.series.DriverTime && intervalNs > 0 {
			intervalNs = max(intervalNs, b.series.RefreshNs)
		}
		// After a repeat it was the driver's time that stood still, not the reader.
		if !b.repeated && !b.pace.Guessed {
			s.missed, s.flags = missed(s.Ns-b.newest.Ns, intervalNs)
		}
		b.screen(s)
		b.pace.settle(b.newest.Ns, s.Ns)
	}
	b.newest, b.started, b.broken, b.repeated = s.Reading, true, false, false
}

// screen keeps false readings from becoming intervals.
func (b *Builder) screen(s sample) {
	increase, undone := b.counter.Next(b.series, b.newest, s.Reading)
	switch {
	case undone && len(b.suspects) == 0: // too late: they were taken for a reset
		b.skip(s, increase, FalseReading)
		return
	case undone:
		b.suspects, s.missed = b.suspects[:0], true
		b.out.flag(b.last.Ns, s.Ns, FalseReading)
	case len(b.suspects) > 0 && !b.counter.suspects(b.suspects[0].Ns, s.Ns):
		b.stepThroughSuspects()
	}
	if b.counter.suspects(s.Ns, s.Ns) {
		b.suspects = append(b.suspects, s)
	} else {
		b.step(s)
	}
}

func (b *Builder) stepThroughSuspects() {
	for _, s := range b.suspects {
		b.step(s)
	}
	b.suspects = nil
}

// acceptSuspects is for where no later sample can undo them.
func (b *Builder) acceptSuspects() {
	b.counter.Release()
	b.stepThroughSuspects()
}

// step goes from the last sample to s.
func (b *Builder) step(s sample) {
	if s.flags != 0 {
		b.out.flag(b.last.Ns, s.Ns, s.flags)
	}
	if s.missed {
		// A refresh may have come at any time while reads were missed. That
		// error lies all on one side, so it weighs twice as much as a stall.
		s.doubtNs += 2 * min(s.Ns-b.last.Ns, b.refreshNs)
	}
	if b.series.Kind == schema.Gauge {
		b.hold(s)
		return
	}
	increase, change := b.series.Increase(b.last.Value, s.Value, s.Ns-b.last.Ns)
	switch change {
	case schema.Reset:
		b.skip(s, increase, Reset)
		return
	case schema.Saturated:
		b.skip(s, increase, Saturated)
		return
	case schema.Wrapped:
		b.out.flag(b.last.Ns, s.Ns, Wrapped)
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
	middleNs := b.last.Ns + (s.Ns-b.last.Ns)/2
	if middleNs > b.last.Ns {
		b.out.add(Interval{b.last.Ns, middleNs, 0, float64(int64(b.last.Value))})
	}
	b.out.add(Interval{middleNs, s.Ns, 0, float64(int64(s.Value))})
	b.last, b.start, b.end = s, s, s
}
