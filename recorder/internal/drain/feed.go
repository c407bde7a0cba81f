package drain

import (
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	// Runs whose length is a multiple of blockReads make the encoded time columns
	// repeat byte for byte, which compresses severalfold better. So a remainder
	// waits in the ring, unless that would put more than mostWait at risk.
	blockReads = 128
	batchReads = 1024
	mostWait   = int64(250 * time.Millisecond)
	// A driver's wrong times make one event, until they have been right for quietSpell.
	quietSpell = int64(10 * time.Second)
)

// A feed is one sampler's way into a stream.
type feed struct {
	stream  *stream
	plan    *plan.Stream
	sampler *sampler.Sampler
	// columns and stillness are made when the feed is first drained.
	columns   []column
	stillness *stillness
	// counts covers the reads that have been drained.
	counts schema.Counts
	ended  bool
	// dueNs is when the ring must be drained, commit or not.
	dueNs int64
	// lastTickNs is that of the last read that was drained.
	lastTickNs int64
	pace       pace
	// wrongTimeNs is when the driver last gave a time that could not be true.
	wrongTimeNs int64
}

// drain writes what the ring holds.
func (d *Drain) drain(f *feed, committing, flushing bool) error {
	if f.columns == nil {
		d.makeColumns(f)
		f.stillness = newStillness(f.plan, f.sampler.Layout)
	}
	ring, now := f.sampler.Ring, d.clock.Now()
	f.dueNs = now + int64(f.plan.Nominal)*int64(ring.Size())/2

	counts, final := f.sampler.Counts()
	ready := int(counts.Reads - f.counts.Reads)
	left := ready % blockReads
	switch {
	case final || flushing || committing && left > 0 && f.isAtRisk(ring.Peek(ready-1), now):
		left = 0
	case committing && left > 0 && f.isAtRisk(ring.Peek(ready-left), now):
		left = 1 // it tells whether the one before it stood still
	}
	// A feed's end is written even if it has no reads, as a series may hold back an increase.
	for more := ready > left || final && !f.ended; more; more = ready > left {
		n := min(ready-left, batchReads)
		ready -= n
		if err := d.write(f, n, final && ready == 0); err != nil {
			return err
		}
		ring.Pop(n)
	}
	f.counts, f.ended = counts.Sub(schema.Counts{Deadlines: int64(left), Reads: int64(left)}), final
	return nil
}

// isAtRisk reports whether too much would be lost in a crash, if the reads from this one on were left in the ring.
func (f *feed) isAtRisk(slot []uint64, now int64) bool {
	return now-int64(slot[sampler.TickWord])+int64(slot[sampler.IntervalWord]) > mostWait
}

// write hands over the ring's oldest n reads, series by series.
func (d *Drain) write(f *feed, n int, last bool) error {
	b := &d.block
	b.clear()
	for i := range n {
		b.add(unpack(f.sampler.Ring.Peek(i), f.sampler.Layout))
	}
	if n > 0 {
		b.grain, f.lastTickNs = f.notePace(b.reads), b.tickNs[n-1]
		var following []uint64
		if f.sampler.Ring.Len() > n {
			following = f.sampler.Ring.Peek(n)
		}
		f.stillness.apply(b.reads, following)
	}
	b.last, b.lastTickNs = last, f.lastTickNs
	// Feeds share a batch, since each page has its cost. Long runs start a new one if their encoded blocks would not line up.
	for i := range f.columns {
		c := &f.columns[i]
		if d.rows.count+max(n, 1) > batchRows || i == 0 && n >= blockReads && d.rows.count%blockReads != 0 {
			if err := d.rows.flush(d.recording, d.writer); err != nil {
				return err
			}
		}
		if c.meter != nil {
			c.meter.pace = f.pace.latest
		}
		c.appendTo(d.rows, b)
	}
	return nil
}

func (d *Drain) makeColumns(f *feed) {
	onWrongTime := func(c *column, atNs int64, fault string, claimedNs int64) {
		if atNs-f.wrongTimeNs > quietSpell {
			d.Note(schema.Event{TimeNs: atNs, Kind: schema.DriverTimeWrong, Device: c.facts.Device, Detail: describeWrongTime(c.facts.Counter, fault, claimedNs-atNs)})
		}
		f.wrongTimeNs = max(f.wrongTimeNs, atNs)
	}
	for _, output := range f.plan.Outputs {
		first := f.plan.Counters[output.Inputs[0]]
		c := column{seriesState: d.seriesOf(output.Series, f.stream), optional: first.Optional, off: first.Off, onSwitch: d.noteSwitch}
		c.broken, c.onWrongTime = true, onWrongTime
		for _, i := range output.Inputs {
			c.inputs = append(c.inputs, newInput(f.sampler.Layout, f.plan.Timing, i))
		}
		if len(output.Parts) > 0 {
			c.sum, c.values = &sum{scale: max(output.Scale, 1)}, make([]uint64, len(output.Inputs))
			for _, i := range output.Inputs {
				c.sum.parts = append(c.sum.parts, part{facts: &f.plan.Counters[i].Series})
			}
		}
		f.columns = append(f.columns, c)
	}
}

func (d *Drain) seriesOf(facts schema.Series, stream *stream) *seriesState {
	key := seriesKey{facts.Device, facts.Counter}
	if d.series[key] == nil {
		facts.Stream = stream.ID
		d.series[key] = &seriesState{facts: facts}
		if !stream.isSet { // its port counts the same bytes
			d.traffic.watch(d.series[key])
		}
	}
	return d.series[key]
}

func (d *Drain) noteSwitch(c *column, timeNs int64) {
	state := "on"
	if c.off {
		state = "off"
	}
	d.Note(schema.Event{TimeNs: timeNs, Kind: schema.CountersChanged, Device: c.facts.Device, Detail: c.facts.Counter + " was switched " + state})
}
