//go:build linux

package netlink

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/nlsock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// roomForValues is more than a reply of two pages can hold.
const roomForValues = 8 << 10 / 24

// A reader parses a reply only if it differs from the last in more than its values.
type reader struct {
	nlsock.Query
	driver string
	isSet  bool
	// places gives a name's place in a sample.
	places map[string]int

	// last is the last reply, and values the offsets of all its values.
	last   []byte
	values []int
	// offsets holds the offset for each place in a sample, or -1.
	offsets []int
}

// newReader reads a per-QP set if it is given a first reply about it.
func newReader(query nlsock.Query, driver string, names []string, first nlsock.Attributes) *reader {
	r := &reader{
		Query: query, driver: driver, isSet: first != nil, places: map[string]int{},
		last: make([]byte, 0, nlsock.ReplyBytes), values: make([]int, 0, roomForValues), offsets: make([]int, len(names)),
	}
	for i, name := range names {
		r.places[name] = i
	}
	r.learn(first)
	return r
}

func (r *reader) Read(sample *source.Sample) error {
	reply, err := r.Ask()
	switch {
	case err != nil && r.isSet && errors.Is(err, unix.ENOENT):
		return source.ErrGone
	case err != nil:
		return err
	case r.updateLast(reply):
	case nlsock.Attributes(reply).Get(attrCounters) == nil:
		return nlsock.ErrMalformed
	case r.isSet && !sameSet(r.last, reply):
		return source.ErrGone
	default:
		r.learn(reply)
	}
	for i, offset := range r.offsets {
		if offset >= 0 {
			sample.Values[i] = binary.NativeEndian.Uint64(reply[offset:])
		}
		if offset < 0 || catalog.IsAbsent(r.driver, sample.Values[i]) {
			sample.SetAbsent(i)
		}
	}
	return nil
}

// updateLast copies the reply's values into the last one, and reports whether
// that has made them equal.
func (r *reader) updateLast(reply []byte) bool {
	if len(reply) != len(r.last) || len(reply) == 0 {
		return false
	}
	for _, offset := range r.values {
		*(*[8]byte)(r.last[offset:]) = [8]byte(reply[offset:])
	}
	return bytes.Equal(reply, r.last)
}

func (r *reader) learn(reply nlsock.Attributes) {
	r.last, r.values = append(r.last[:0], reply...), r.values[:0]
	for i := range r.offsets {
		r.offsets[i] = -1
	}
	for counter := range reply.Get(attrCounters).Each(attrCounter) {
		value := counter.Get(attrCounterValue)
		if len(value) != 8 {
			continue
		}
		// Both slices end where the reply's buffer does.
		offset := cap(reply) - cap(value)
		r.values = append(r.values, offset)
		if i, wanted := r.places[string(counter.Text(attrCounterName))]; wanted && r.offsets[i] < 0 {
			r.offsets[i] = offset
		}
	}
}

// sameSet tells a set from a later one that has been given its number.
func sameSet(was, is nlsock.Attributes) bool {
	if was.Uint(attrPID) != is.Uint(attrPID) || was.Uint(attrQPType) != is.Uint(attrQPType) {
		return false
	}
	before, now := was.Get(attrQPList), is.Get(attrQPList)
	// A set has no QP just after it is made and just before it goes.
	return len(before) == 0 || len(now) == 0 || shareQP(before, now)
}

// shareQP walks two lists of QPs side by side: the kernel sorts them by number.
func shareQP(a, b nlsock.Attributes) bool {
	for {
		_, qpA, restA := a.Next()
		_, qpB, restB := b.Next()
		switch numberA, numberB := qpA.Uint(attrQPNumber), qpB.Uint(attrQPNumber); {
		case qpA == nil || qpB == nil:
			return false
		case numberA == numberB:
			return true
		case numberA < numberB:
			a = restA
		default:
			b = restB
		}
	}
}
