package drain

import (
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A block holds the reads that are being drained.
type block struct {
	reads []read
	// plain is set if no value is marked as absent and the wall clock has not stepped.
	plain                  bool
	tickNs, timeNs, readNs []int64
}

func (b *block) clear() {
	*b = block{b.reads[:0], true, b.tickNs[:0], b.timeNs[:0], b.readNs[:0]}
}

func (b *block) add(r read) {
	b.reads, b.plain = append(b.reads, r), b.plain && !r.holes && r.stepNs == 0
	b.tickNs, b.timeNs, b.readNs = append(b.tickNs, r.tickNs), append(b.timeNs, r.timeNs), append(b.readNs, r.readNs)
}

// gather copies one word of each slot. Nearly every load misses the cache, and
// only in a loop this bare do the misses overlap.
func (b *block) gather(into []int64, word int) {
	reads := b.reads[:len(into)]
	for i := range into {
		into[i] = int64(reads[i].slot[word])
	}
}

// appendPlain is the fast path of appendValues, and gives the same rows. It
// adds none, and returns false, unless each read makes one that follows the last.
func (c *column) appendPlain(out *rows, b *block) bool {
	if !b.plain || c.optional || !c.follows() {
		return false
	}
	in, start, end := &c.inputs[0], out.count, out.count+len(b.reads)
	times, values, deltas := out.timeNs[start:end], out.value[start:end], out.delta[start:end]
	switch in.timing {
	case source.PerRead:
		copy(times, b.timeNs)
		copy(out.readNs[start:end], b.readNs)
	case source.PerValue:
		b.gather(times, in.time)
		b.gather(out.readNs[start:end], in.took)
	case source.ByDriver:
		b.gather(times, in.time)
		clear(out.readNs[start:end])
	}
	b.gather(values, in.value)
	clear(deltas)

	lastNs, last, increase := c.timeNs, c.value, c.increase
	for i, timeNs := range times {
		if timeNs < lastNs {
			return false
		}
		if value := uint64(values[i]); value != last {
			delta, _ := c.facts.Increase(last, value, timeNs-lastNs)
			deltas[i], last, increase = int64(delta), value, increase+delta
		}
		lastNs = timeNs
	}
	copy(out.tickNs[start:end], b.tickNs)
	c.timeNs, c.value, c.increase, out.count = lastNs, last, increase, end
	return true
}
