package recent

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/schema"
)

// A chunk takes runs until it has this many rows, or spans this long. It is forgotten as a whole.
const chunkRows, chunkNs = 256, 10e9

// lingerNs is how much longer than its rows a recording's facts are kept, and the last rows of a series that fell silent.
const lingerNs = int64(10 * time.Minute)

// Rows holds those of one recording. The zero value is empty. Its methods must not
// run at once, but its snapshots may be read meanwhile.
type Rows struct {
	series []*kept
	byName map[[2]string]*kept
	// snapshots counts those that were taken.
	snapshots int
	thinned   series.Run
}

// kept holds the rows of one series.
type kept struct {
	facts *schema.Series
	// Snapshots share the full chunks, and copy the open one, whose data only grows.
	full []chunk
	open chunk
	last row
}

type row struct{ timeNs, readNs, value int64 }

// A chunk holds each row as three varints: its differences from the row before.
type chunk struct {
	samples.Span
	data      []byte
	pace      series.Pace
	thinnedNs int64
	broken    bool
	// snapshot is the number of the first snapshot that has all its rows.
	snapshot int
}

// Add takes the next run of a series. It passes over the samples that it has had.
func (r *Rows) Add(facts *schema.Series, run *series.Run) { r.add(r.keptOf(facts), run, 0) }

// AddThinned is like Add, but keeps what a recorder would have read once in everyNs.
// Of a stretch of equal values it keeps the ends.
func (r *Rows) AddThinned(facts *schema.Series, run *series.Run, everyNs int64) {
	k := r.keptOf(facts)
	run.Thin(&r.thinned, everyNs, k.last.timeNs)
	r.add(k, &r.thinned, everyNs)
}

func (r *Rows) keptOf(facts *schema.Series) *kept {
	name := [2]string{facts.Device, facts.Counter}
	k := r.byName[name]
	if k == nil {
		if r.byName == nil {
			r.byName = map[[2]string]*kept{}
		}
		k = &kept{facts: facts}
		r.byName[name], r.series = k, append(r.series, k)
	}
	return k
}

func (r *Rows) add(k *kept, run *series.Run, thinnedNs int64) {
	if len(run.TimeNs) > 0 && run.TimeNs[0] <= k.last.timeNs {
		run = run.After(k.last.timeNs)
	}
	if len(run.TimeNs) == 0 {
		return
	}
	c, before := &k.open, k.last
	if c.Rows == 0 || run.Break || c.Rows >= chunkRows || c.LastNs-c.FirstNs >= chunkNs || c.pace != run.Pace {
		// The last chunk's length is the best guess of this one's, so few bytes are spare.
		room := len(c.data) + len(c.data)/16
		if c.Rows > 0 {
			k.full = append(k.full, *c)
		}
		*c, before = chunk{data: make([]byte, 0, room), pace: run.Pace, thinnedNs: thinnedNs, broken: run.Break}, row{}
	}
	data := c.data
	for i, timeNs := range run.TimeNs {
		next := row{timeNs, run.ReadNs[i], int64(run.ValueAt(i))}
		data = binary.AppendVarint(data, next.timeNs-before.timeNs-c.pace.IntervalNs)
		data = binary.AppendVarint(data, next.readNs-before.readNs)
		data = binary.AppendVarint(data, next.value-before.value)
		before = next
	}
	c.data, c.snapshot, k.last = data, r.snapshots+1, before
	c.Extend(samples.Span{FirstNs: run.TimeNs[0], LastNs: before.timeNs, Rows: int64(len(run.TimeNs))})
}

// unpack fills a run with the chunk's rows.
func (c *chunk) unpack(run *series.Run) {
	run.Break, run.Pace = c.broken, c.pace
	run.TimeNs, run.ReadNs, run.Value = run.TimeNs[:0], run.ReadNs[:0], run.Value[:0]
	data := c.data
	next := func() int64 {
		if first := int64(data[0]); first < 0x80 { // as in all that did not change
			data = data[1:]
			return first>>1 ^ -(first & 1)
		}
		difference, size := binary.Varint(data)
		data = data[size:]
		return difference
	}
	var r row
	for range c.Rows {
		r.timeNs += next() + c.pace.IntervalNs
		r.readNs += next()
		r.value += next()
		run.TimeNs, run.ReadNs, run.Value = append(run.TimeNs, r.timeNs), append(run.ReadNs, r.readNs), append(run.Value, r.value)
	}
}

// Forget drops most of the rows before a time. Each series keeps the row that leads into the rest.
func (r *Rows) Forget(beforeNs int64) {
	r.series = slices.DeleteFunc(r.series, func(k *kept) bool {
		for len(k.full) > 0 && k.chunk(1).FirstNs <= beforeNs {
			// Snapshots still read the old list, and a shorter view of it would keep the chunk alive.
			k.full = slices.Clone(k.full[1:])
		}
		gone := k.open.LastNs+2*k.open.pace.IntervalNs < beforeNs-lingerNs
		if gone {
			delete(r.byName, [2]string{k.facts.Device, k.facts.Counter})
		}
		return gone
	})
}

// chunk returns one of the full chunks, or after those the open one.
func (k *kept) chunk(i int) *chunk {
	if i < len(k.full) {
		return &k.full[i]
	}
	return &k.open
}
