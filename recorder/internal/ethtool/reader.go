//go:build linux

package ethtool

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// Names are checked at every read of the default rate, and whenever their count changes.
const nameCheckInterval = int64(defaultInterval / 2)

var errChanging = errors.New("the interface's statistics are being changed")

type reader struct {
	*statistics
	clock *clock.Clock
	// wanted gives a name's place in a sample.
	wanted map[string]int
	// positions holds, for each place in a sample, the kernel's, or -1.
	positions []int
	count     int
	nextCheck int64
}

func newReader(c *clock.Clock, stats *statistics, chosen []source.Counter) *reader {
	r := &reader{statistics: stats, clock: c, wanted: map[string]int{}, positions: make([]int, len(chosen))}
	for i, counter := range chosen {
		r.wanted[strings.TrimPrefix(counter.Counter, catalog.EthtoolPrefix)] = i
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
	for i, position := range r.positions {
		if position < 0 {
			sample.SetAbsent(i)
		} else {
			sample.SetTimed(i, binary.NativeEndian.Uint64(values[8*position:]), start, end)
		}
	}
	return nil
}

func (r *reader) locate() error {
	names, err := r.fetchNames()
	r.count = len(names) / nameBytes
	for i := range r.positions {
		r.positions[i] = -1
	}
	for position := range r.count {
		if i, ok := r.wanted[string(nameAt(names, position))]; ok && r.positions[i] < 0 {
			r.positions[i] = position
		}
	}
	return err
}
