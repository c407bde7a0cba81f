//go:build linux

package ethtool

import (
	"encoding/binary"
	"errors"

	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// Names are checked at every read of the default rate, and whenever their count changes.
const nameCheckInterval = int64(defaultInterval / 2)

var errChanging = errors.New("the interface's statistics are being changed")

type reader struct {
	*statistics
	clock *clock.Clock
	// wanted gives each statistic's index in slots.
	wanted    map[string]int
	slots     []slot
	count     int
	nextCheck int64
}

// A slot holds a value's place in a sample, and its position in the kernel's list, or -1.
type slot struct{ place, position int }

// newReader takes each wanted statistic's place in a sample.
func newReader(c *clock.Clock, stats *statistics, places map[string]int) *reader {
	r := &reader{statistics: stats, clock: c, wanted: map[string]int{}}
	for name, place := range places {
		r.wanted[name], r.slots = len(r.slots), append(r.slots, slot{place: place})
	}
	return r
}

func (r *reader) Read(sample *source.Sample) error {
	start := r.clock.Now()
	values, err := r.fetchValues()
	end := r.clock.Now()
	if err == nil && (end >= r.nextCheck || len(values)/8 != r.count) {
		err = r.locate()
		r.nextCheck = end + nameCheckInterval
	}
	if err == nil && len(values)/8 != r.count {
		err = errChanging
	}
	if err != nil {
		r.nextCheck = 0
		return err
	}
	for _, s := range r.slots {
		if s.position < 0 {
			sample.SetAbsent(s.place)
		} else {
			sample.SetTimed(s.place, binary.NativeEndian.Uint64(values[8*s.position:]), start, end)
		}
	}
	return nil
}

func (r *reader) locate() error {
	names, err := r.fetchNames()
	r.count = len(names) / nameBytes
	for i := range r.slots {
		r.slots[i].position = -1
	}
	for position := range r.count {
		if i, ok := r.wanted[string(nameAt(names, position))]; ok && r.slots[i].position < 0 {
			r.slots[i].position = position
		}
	}
	return err
}
