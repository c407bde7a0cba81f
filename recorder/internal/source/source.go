// Package source says what the recorder asks of a way to read counters.
//
// A [Finder] lists ports. For each selected port, each [Source] makes an
// [Offer] of counters. The recorder chooses among them, opens a [Reader] for
// each stream, times it, and calls it from one thread at a time.
// Selection, pace, deltas and portable counters are the recorder's business.
package source

import (
	"errors"
	"time"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/schema"
)

// Options is what every source is made from.
type Options struct {
	Clock   *clock.Clock
	Catalog *catalog.Catalog
	// SysfsRoot is the folder that holds class/. It is never empty.
	SysfsRoot string
	// Warn tells the user of something. A repeated line is shown once.
	// It must not be called from [Reader.Read].
	Warn func(format string, args ...any)
}

// A Port is anything that has counters and a name in the device column.
type Port struct {
	// Port holds the facts. [Finder.Find] need only set Device.
	schema.Port
	// Identity outlasts a renaming, and differs when the device is added anew.
	// It is unique among a finder's ports.
	Identity string
	// Class says which sources could read it.
	Class Class
	// Name is the kernel's name for the device, such as mlx5_0.
	Name string
	// Number counts a device's ports from 1. It is 0 for a whole device.
	Number int
	// Dir is the device's folder in sysfs, if it has one.
	Dir string
	// Index is the device's number in netlink, if HasIndex is set.
	Index    uint32
	HasIndex bool
	// Protocol is netlink's word for an RDMA device's kind, such as roce.
	Protocol string
	// SetID is the kernel's number for a per-QP counter set, and SetThread the thread that made its QPs.
	SetID     uint32
	SetThread int
	// OnRequest is set if the port is recorded only when it is named.
	OnRequest bool
	// Switchdev is set for the ports of a device that has one for every possible virtual port.
	Switchdev bool
}

// Vacant reports whether a described port only holds a place, and is passed over.
func (p Port) Vacant() bool { return p.Switchdev && p.Interface == "" }

// Class is a kind of [Port].
type Class int

// The classes of port.
const (
	// RDMA is a port of a device in class/infiniband, or that whole device.
	RDMA Class = iota
	// QPSet is a per-QP counter set of such a port.
	QPSet
	// CXI is a device in class/cxi.
	CXI
	// Interface is a network interface.
	Interface
	// Simulated is a port of the built-in NIC.
	Simulated
)

// A Finder is a [Source] that can list ports. If several list one Device, the
// first one's port is taken, with the Dir of any other. Each describes it, the
// first one last.
type Finder interface {
	// Find lists the ports there are now; having none is no error. It is called
	// twice a second, so it must be cheap and ask the hardware nothing.
	Find() ([]Port, error)
	// Describe sets the facts that it can tell of a port, whoever found it, and
	// leaves the rest. It is called for selected ports, every few seconds.
	Describe(*Port)
}

// A Source is one way to read counters. It is called for several ports at once.
type Source interface {
	// Offer lists the counters that it has for a described port. It opens no
	// counter's file. Its error says, without the port's or the source's name,
	// why the source is not to be had; or it is [ErrForeign].
	Offer(Port) (Offer, error)
}

// A Switcher is a [Source] that the user may ask to switch something on.
type Switcher interface {
	// SwitchOn is called with the selected ports, and later with each new one.
	SwitchOn([]Port) error
	// Restore takes back all that SwitchOn has done, even if that failed.
	Restore() error
}

// ErrForeign says that a source has nothing to do with that kind of port.
var ErrForeign = errors.New("not a port of this source")

// An Offer is what one source has for one port.
type Offer struct {
	// Counters holds each name once.
	Counters []Counter
	Timing   Timing
	// Interval, if set, is the shortest interval at which the source is read,
	// unless the user gives a rate for this very source.
	Interval time.Duration
	// HoldsLock is set if a read holds a kernel lock that all devices share.
	// Such reads are staggered, and together take at most a tenth of the time.
	HoldsLock bool
	// Open prepares to read some of Counters, in the order given. It may be
	// called several times. It warns of a single counter that cannot be read,
	// which its reader then always marks as absent.
	Open func([]Counter) (Reader, error)
}

// A Counter is one value on offer.
type Counter struct {
	// Series holds the name, with its prefix, and the catalogue's facts. The
	// recorder sets Device, Source, Stream and DriverTime.
	schema.Series
	// Key is for the source's own use: an item, a position, a kind of folder.
	Key int
	// Interval, if set, is the shortest interval at which the counter is read,
	// unless it is named.
	Interval time.Duration
	// OnRequest is set if the counter is recorded only when it is named.
	OnRequest bool
	// Optional is set if the counter can be switched on and off, and then starts
	// anew. Off is its state now.
	Optional, Off bool
}

// Timing says where a value's time comes from.
type Timing int

// The ways to time a value.
const (
	// PerRead gives all values the middle of the read.
	PerRead Timing = iota
	// PerValue leaves it to the reader, which calls [Sample.SetTimed].
	PerValue
	// ByDriver takes the driver's wall-clock times from [Sample.Times].
	ByDriver
)

// A Reader reads a fixed list of counters.
type Reader interface {
	// Read fills in every value, or marks it as absent. It must not allocate or
	// lock, and must make its system calls through the Go scheduler, never raw.
	// After an error the sample is discarded, and the next read is held back.
	Read(*Sample) error
	// Close is never called during a Read.
	Close() error
}

// A FileReader is a [Reader] of many files, which opens each for every read
// unless it may keep it open.
type FileReader interface {
	// Prepare is called once, before the first read. It may keep up to n
	// descriptors open, and returns how many it does.
	Prepare(n int) int
}

// ErrGone is the error of a read whose port is gone for good. Whatever then
// has the same identity is a new port.
var ErrGone = errors.New("it is gone")
