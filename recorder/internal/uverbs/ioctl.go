//go:build linux

package uverbs

import (
	"fmt"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/recorder/internal/netlink"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// From rdma/rdma_user_ioctl_cmds.h and rdma/ib_user_ioctl_cmds.h.
const (
	verbsIoctl = 0xC0181B01

	objectDevice     = 0
	methodGetContext = 3
	attrDriverIn     = 0x1000
	attrDriverOut    = 0x1001

	objectCounters = 15
	methodCreate   = 0
	methodRead     = 2
	attrHandle     = 0
	attrValues     = 1

	// Without this flag, the kernel ignores an attribute that it does not know.
	mandatory = 1
)

// What read_counters_ex and the Slingshot driver add, as they were posted.
const (
	attrItems      = 3
	attrTimestamps = 4

	cassiniContextIn  = 8
	cassiniContextOut = 24
)

// header mirrors struct ib_uverbs_ioctl_hdr.
type header struct {
	length, object, method, count uint16
	_                             uint64
	driverID                      uint32
	_                             uint32
}

// attribute mirrors struct ib_uverbs_attr. An input of up to 8 bytes is data
// itself; for any other, and for every output, data is an address.
type attribute struct {
	id, length, flags, _ uint16
	data                 uint64
}

type request struct {
	header
	attributes [4]attribute
}

func newRequest(driverID uint32, object, method uint16, attributes ...attribute) *request {
	r := &request{header: header{object: object, method: method, count: uint16(len(attributes)), driverID: driverID}}
	r.length = uint16(unsafe.Sizeof(header{})) + r.count*uint16(unsafe.Sizeof(attribute{}))
	copy(r.attributes[:], attributes)
	return r
}

func (r *request) send(file File) error {
	return file.Ioctl(unsafe.Slice((*byte)(unsafe.Pointer(r)), r.length))
}

// addressOf is for memory that is mapped or on the heap, and so never moves.
// The caller must keep it alive.
func addressOf[T any](buffer []T) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(buffer))))
}

// A File is an open uverbs file.
type File interface {
	// Ioctl passes a request to the kernel, which answers in place.
	Ioctl(request []byte) error
	Close() error
}

// An Opener opens a port's uverbs file, and tells the number of its driver.
type Opener func(source.Port) (_ File, driverID uint32, _ error)

// OpenFile is the [Opener] of the running kernel.
func OpenFile(port source.Port) (File, uint32, error) {
	name, driverID, err := netlink.Chardev(port)
	if err != nil {
		return nil, 0, err
	}
	path := filepath.Join("/dev/infiniband", name)
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, 0, fmt.Errorf("cannot open %s (%w): check its mode, and in a container pass it in", path, err)
	}
	return descriptor(fd), driverID, nil
}

type descriptor int

func (d descriptor) Ioctl(request []byte) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(d), verbsIoctl, uintptr(unsafe.Pointer(&request[0]))); errno != 0 {
		return errno
	}
	return nil
}

func (d descriptor) Close() error { return unix.Close(int(d)) }
