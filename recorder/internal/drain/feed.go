package drain

import (
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	// Runs whose length is a multiple of blockReads make the encoded time columns
	// repeat byte for byte, which compresses severalfold better. So a remainder
	// waits in the ring, unless that would put more than mostWait at risk.
	blockReads = 128
	batchReads = 1024
	mostWait   = int64(250 * time.Millisecond)
)

// A feed is one sampler's way into a stream.
type feed struct {
	stream  *stream
	plan    *plan.Stream
	sampler *sampler.Sampler
	// columns is made when the feed is first drained.
	columns []column
	// counts covers the reads that have been drained.
	counts schema.Counts
	ended  bool
	// dueNs is when the ring must be drained, commit or not.
	dueNs     int64
	readTimes recent
}

// drain writes what the ring holds.
func (d *Drain) drain(f *feed, committing, flushing bool) error {
	if f.columns == nil {
		d.makeColumns(f)
	}
	ring, now := f.sampler.Ring, d.clock.Now()
	f.dueNs = now + int64(f.plan.Interval)*int64(ring.Size())/2

	counts, final := f.sampler.Counts()
	ready := int(counts.Reads - f.counts.Reads)
	left := ready % blockReads
	if final || flushing || committing && left > 0 && now-int64(ring.Peek(ready - left)[sampler.TickWord]) > mostWait {
		left = 0
	}
	for ready > left {
		n := min(ready-left, batchReads)
		if err := d.write(f, n); err != nil {
			return err
		}
		ring.Pop(n)
		ready -= n
	}
	f.counts, f.ended = counts.Sub(schema.Counts{Deadlines: int64(left), Reads: int64(left)}), final
	return nil
}

// write hands over the ring's oldest n reads, series by series.
func (d *Drain) write(f *feed, n int) error {
	d.block.clear()
	for i := range n {
		d.block.add(unpack(f.sampler.Ring.Peek(i), f.sampler.Layout))
	}
	f.noteReadTimes(d.block.reads)
	for i := range f.columns {
		if d.rows.count+n > batchRows {
			if err := d.rows.flush(d.recording, d.writer); err != nil {
				return err
			}
		}
		f.columns[i].appendTo(d.rows, &d.block)
	}
	return d.rows.flush(d.recording, d.writer)
}

func (d *Drain) makeColumns(f *feed) {
	for _, output := range f.plan.Outputs {
		first := f.plan.Counters[output.Inputs[0]]
		c := column{series: d.seriesOf(output.Series, f.stream.ID), optional: first.Optional, off: first.Off, onSwitch: d.noteSwitch}
		c.broken = true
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

func (d *Drain) seriesOf(facts schema.Series, stream int) *series {
	key := seriesKey{facts.Device, facts.Counter}
	if d.series[key] == nil {
		facts.Stream = stream
		d.series[key] = &series{facts: facts}
		d.traffic.watch(d.series[key])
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

// noteReadTimes keeps a few of the reads' durations, as their rows have them.
// Those of the trial would not do: a read is quicker straight after another.
func (f *feed) noteReadTimes(reads []read) {
	const most = 32
	for i := 0; i < len(reads); i += len(reads)/most + 1 {
		took := reads[i].readNs
		if f.plan.Timing == source.PerValue {
			in := newInput(f.sampler.Layout, source.PerValue, f.readTimes.count%len(f.plan.Counters))
			_, took = in.when(&reads[i])
		}
		f.readTimes.add(took)
	}
}

// recent holds the last few of some values.
type recent struct {
	values [128]int64
	count  int
}

func (r *recent) add(value int64) {
	r.values[r.count%len(r.values)] = value
	r.count++
}

func (r *recent) median() int64 {
	values := r.values
	sorted := values[:min(r.count, len(values))]
	slices.Sort(sorted)
	return sorted[(len(sorted)-1)/2]
}
