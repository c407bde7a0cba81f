//go:build linux

package uverbs

import (
	"errors"
	"fmt"
	"runtime"
	"sort"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

var errUnsupported = errors.New("this kernel or driver lacks read_counters_ex: use --source auto, without --items")

// The places of the outputs among a read's attributes.
const (
	valuesAt = 1
	timesAt  = 3
)

// A reader is a COUNTERS object. Closing its file destroys it.
type reader struct {
	File
	driverID uint32
	handle   uint64
	// contextReply is room for the driver's answer to GET_CONTEXT.
	contextReply []byte

	items   []uint64
	request *request
	// trial is kept here so that it lies on the heap.
	trial *source.Sample
}

func (s *Source) openReader(port source.Port) (*reader, error) {
	file, driverID, err := s.open(port)
	if err != nil {
		return nil, err
	}
	r := &reader{File: file, driverID: driverID}
	if err := r.setUp(port.Driver); err != nil {
		file.Close()
		return nil, err
	}
	return r, nil
}

func (r *reader) setUp(driver string) error {
	// Without a context this fails anyway, but it tells whether the driver has
	// such objects at all before a context takes some of the device's resources.
	if errors.Is(r.create(), unix.EPROTONOSUPPORT) {
		return errUnsupported
	}
	if err := r.getContext(driver); err != nil {
		return fmt.Errorf("its driver refuses a verbs context (%w): use --source auto, without --items", err)
	}
	if err := r.create(); err != nil {
		return fmt.Errorf("cannot create a counters object: %w", err)
	}
	return nil
}

func (r *reader) getContext(driver string) error {
	r.contextReply = make([]byte, 256)
	attributes := []attribute{{id: attrDriverOut, length: uint16(len(r.contextReply)), data: addressOf(r.contextReply)}}
	if driver == catalog.Cassini {
		attributes[0].length = cassiniContextOut
		attributes = append(attributes, attribute{id: attrDriverIn, length: cassiniContextIn})
	}
	defer runtime.KeepAlive(r)
	return newRequest(r.driverID, objectDevice, methodGetContext, attributes...).send(r)
}

func (r *reader) create() error {
	request := newRequest(r.driverID, objectCounters, methodCreate, attribute{id: attrHandle, flags: mandatory})
	err := request.send(r)
	r.handle = request.attributes[0].data
	return err
}

// aim makes later reads fetch these items.
func (r *reader) aim(items []uint64) {
	length, list := uint16(8*len(items)), addressOf(items)
	if len(items) == 1 {
		list = items[0]
	}
	r.items, r.request = items, newRequest(r.driverID, objectCounters, methodRead,
		attribute{id: attrHandle, flags: mandatory, data: r.handle},
		attribute{id: attrValues, flags: mandatory, length: length},
		attribute{id: attrItems, flags: mandatory, length: length, data: list},
		attribute{id: attrTimestamps, flags: mandatory, length: length},
	)
}

// Read has the kernel write straight into the sample.
func (r *reader) Read(sample *source.Sample) error {
	r.request.attributes[valuesAt].data = addressOf(sample.Values)
	r.request.attributes[timesAt].data = addressOf(sample.Times)
	err := r.request.send(r.File)
	runtime.KeepAlive(sample)
	runtime.KeepAlive(r)
	return err
}

// check aims at the items, and says why they cannot be read, if ever.
func (r *reader) check(items []uint64) error {
	r.trial = source.NewSample(len(items), source.ByDriver)
	try := func(n int) error {
		r.aim(items[:n])
		return r.Read(r.trial)
	}
	switch err := try(len(items)); {
	case errors.Is(err, unix.EPROTONOSUPPORT):
		return errUnsupported
	case errors.Is(err, unix.EOPNOTSUPP):
		return errors.New("its driver lacks read_counters_ex, or it is a virtual function: use --source auto, without --items")
	case errors.Is(err, unix.EINVAL):
		// One unknown item fails the whole read, so look for the first.
		if n := sort.Search(len(items), func(i int) bool { return try(i+1) != nil }); n < len(items) {
			return usage.Errorf("its driver has no item %d: leave it out", items[n])
		}
		r.aim(items)
	}
	return nil // any other error may pass
}
