package drain

import (
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A read is a slot with its header unpacked, which all its series share.
type read struct {
	slot                   []uint64
	tickNs, timeNs, readNs int64
	stepNs, intervalNs     int64
	// holes is set if a value is marked as absent.
	holes bool
}

func unpack(slot []uint64, layout source.Layout) read {
	start, end := int64(slot[sampler.StartWord]), int64(slot[sampler.EndWord])
	r := read{slot: slot, tickNs: int64(slot[sampler.TickWord]), timeNs: start + (end-start)/2, readNs: end - start, stepNs: int64(slot[sampler.StepWord])}
	r.intervalNs = int64(slot[sampler.IntervalWord])
	for _, word := range slot[layout.Absent:layout.Values] {
		r.holes = r.holes || word != 0
	}
	return r
}

// An input says where in a slot one counter lies.
type input struct {
	timing                    source.Timing
	absent, value, time, took int
	absentBit                 uint64
}

func newInput(layout source.Layout, timing source.Timing, i int) input {
	return input{timing, layout.Absent + i/64, layout.Values + i, layout.Times + i, layout.Took + i, 1 << (i % 64)}
}

// when returns the time of the read's value, which is 0 if it has none.
func (in *input) when(r *read) (timeNs, readNs int64) {
	switch {
	case r.holes && r.slot[in.absent]&in.absentBit != 0:
		return 0, 0
	case in.timing == source.PerRead:
		return r.timeNs, r.readNs
	case in.timing == source.PerValue:
		readNs = int64(r.slot[in.took])
	}
	return int64(r.slot[in.time]), readNs
}

// A column makes one series' rows from a stream's reads.
type column struct {
	*seriesState
	inputs []input
	// sum is set for a portable counter, and values is then room for its parts.
	sum    *sum
	values []uint64
	// An optional counter starts anew when it has been off.
	optional, off bool
	onSwitch      func(c *column, timeNs int64)
	onWrongTime   func(c *column, atNs int64, fault string, claimedNs int64)
}

// appendTo adds a row for each of the block's reads that has a value.
func (c *column) appendTo(out *rows, b *block) {
	out.begin(c.seriesState)
	if c.sum != nil {
		c.appendSums(out, b)
	} else if !c.appendPlain(out, b) {
		c.appendValues(out, b)
	}
	if b.last {
		out.finish(c.seriesState, b.lastTickNs)
	}
	out.end(c.seriesState)
}

func (c *column) appendValues(out *rows, b *block) {
	in, s := &c.inputs[0], c.seriesState
	for i := range b.reads {
		r := &b.reads[i]
		timeNs, readNs := in.when(r)
		if c.optional && c.off != (timeNs == 0) {
			c.off, s.broken = !c.off, true
			c.onSwitch(c, r.timeNs)
		}
		if timeNs == 0 {
			continue
		}
		value := r.slot[in.value]
		if timeNs, readNs = c.rowTime(r, b.grain, timeNs, readNs, value != s.value); timeNs != 0 {
			out.add(s, r.tickNs, timeNs, readNs, value)
		} else {
			c.repeat(out, r)
		}
	}
}

func (c *column) appendSums(out *rows, b *block) {
	for i := range b.reads {
		r := &b.reads[i]
		timeNs, readNs, changed := c.gatherParts(r)
		if timeNs == 0 {
			continue
		}
		if timeNs, readNs = c.rowTime(r, b.grain, timeNs, readNs, changed); timeNs != 0 {
			out.add(c.seriesState, r.tickNs, timeNs, readNs, c.sum.next(c.seriesState, c.values, timeNs))
		} else {
			c.repeat(out, r)
		}
	}
}

// rowTime returns the time and duration to store for a value, or 0 if it is no newer than the last row.
func (c *column) rowTime(r *read, g grain, timeNs, readNs int64, changed bool) (int64, int64) {
	if c.inputs[0].timing == source.ByDriver {
		return c.driverTime(r, timeNs, changed)
	}
	if timeNs, readNs = g.round(timeNs, readNs); timeNs < c.timeNs {
		return 0, 0
	}
	return timeNs, readNs
}

// gatherParts sets c.values, and returns the middle and the doubt of their
// times, and whether any has changed.
func (c *column) gatherParts(r *read) (timeNs, readNs int64, changed bool) {
	var first, last int64
	for i := range c.inputs {
		in := &c.inputs[i]
		t, took := in.when(r)
		if t == 0 {
			return 0, 0, false
		}
		if i == 0 {
			first = t
		}
		first, last, readNs = min(first, t), max(last, t), max(readNs, took)
		c.values[i] = r.slot[in.value]
		changed = changed || c.values[i] != c.sum.parts[i].value
	}
	if c.inputs[0].timing == source.PerValue {
		readNs += last - first
	}
	return first + (last-first)/2, readNs, changed
}

// repeat stores the last sample again, as the driver has no newer one.
func (c *column) repeat(out *rows, r *read) {
	if c.follows() {
		out.add(c.seriesState, r.tickNs, c.timeNs, 0, c.value)
	}
}
