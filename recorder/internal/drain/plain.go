package drain

import (
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A block holds the reads that are being drained.
type block struct {
	reads []read
	// plain is set if no value is marked as absent and the wall clock has not stepped.
	plain            bool
	tickNs, latestNs []int64
	// timeNs and readNs are the whole reads', rounded. They are made when first needed.
	timeNs, readNs      []int64
	grain               grain
	times, took, values tile
	// last is set if the feed has no reads after these, and lastTickNs is then that of its last.
	last       bool
	lastTickNs int64
}

func (b *block) clear() {
	b.reads, b.tickNs, b.latestNs, b.timeNs, b.readNs = b.reads[:0], b.tickNs[:0], b.latestNs[:0], b.timeNs[:0], b.readNs[:0]
	b.plain, b.grain = true, 1
	b.times.reads, b.took.reads, b.values.reads = 0, 0, 0
}

func (b *block) add(r read) {
	b.reads, b.plain = append(b.reads, r), b.plain && !r.holes && r.stepNs == 0
	b.tickNs, b.latestNs = append(b.tickNs, r.tickNs), append(b.latestNs, r.latestNs())
}

func (b *block) sharedTimes() (timeNs, readNs []int64) {
	for _, r := range b.reads[len(b.timeNs):] {
		t, took := b.grain.round(r.timeNs, r.readNs)
		b.timeNs, b.readNs = append(b.timeNs, t), append(b.readNs, took)
	}
	return b.timeNs, b.readNs
}

const tileWords = 16

// A tile holds some neighbouring words of each slot. Nearly every slot that is touched
// misses the cache, so several counters share each miss.
type tile struct {
	// It has the words from first on, of so many reads.
	first, reads int
	words        [batchReads][tileWords]uint64
}

// gather copies one word of each read's slot.
func (t *tile) gather(into []int64, reads []read, word int) {
	if t.reads == 0 || word < t.first || word >= t.first+tileWords {
		t.first, t.reads = word, len(reads)
		for i := range reads {
			copy(t.words[i][:], reads[i].slot[word:])
		}
	}
	rows, k := t.words[:len(into)], uint(word-t.first)%tileWords
	for i := range into {
		into[i] = int64(rows[i][k])
	}
}

// appendPlain is the fast path of appendValues, and gives the same rows. It
// adds none, and returns false, unless each read makes one that follows the last.
func (c *column) appendPlain(out *rows, b *block) bool {
	if !b.plain || c.optional || !c.follows() || len(b.reads) == 0 {
		return false
	}
	in, start, end := &c.inputs[0], out.count, out.count+len(b.reads)
	times, took, values, deltas := out.timeNs[start:end], out.readNs[start:end], out.value[start:end], out.delta[start:end]
	switch in.timing {
	case source.PerRead:
		sharedTimes, sharedTook := b.sharedTimes()
		copy(times, sharedTimes)
		copy(took, sharedTook)
	case source.PerValue:
		b.times.gather(times, b.reads, in.time)
		b.took.gather(took, b.reads, in.took)
		for i := range times {
			times[i], took[i] = b.grain.round(times[i], took[i])
		}
	case source.ByDriver:
		b.times.gather(times, b.reads, in.time)
		clear(took)
		if !b.areInThePast(times) {
			return false
		}
	}
	b.values.gather(values, b.reads, in.value)
	clear(deltas)

	last, counter, increase := series.Reading{Ns: c.timeNs, Value: c.value}, c.counter, c.increase
	holding := counter.Holding()
	for i, timeNs := range times {
		if timeNs < last.Ns {
			return false
		}
		if value := uint64(values[i]); value != last.Value || holding {
			if timeNs == last.Ns {
				return false
			}
			delta, _ := counter.Next(&c.facts, last, series.Reading{Ns: timeNs, Value: value})
			deltas[i], last.Value, increase, holding = int64(delta), value, increase+delta, counter.Holding()
		}
		last.Ns = timeNs
	}
	copy(out.tickNs[start:end], b.tickNs)
	c.timeNs, c.value, c.counter, c.increase, out.count = last.Ns, last.Value, counter, increase, end
	c.stamps = stamps{trueNs: last.Ns}
	return true
}

// areInThePast reports whether no driver's time lies after its read.
func (b *block) areInThePast(times []int64) bool {
	latest := b.latestNs[:len(times)]
	for i, timeNs := range times {
		if timeNs > latest[i] {
			return false
		}
	}
	return true
}
