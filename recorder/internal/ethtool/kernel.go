//go:build linux

package ethtool

import (
	"bytes"
	"encoding/binary"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxStatistics = 1 << 16
	// statisticsSet is ETH_SS_STATS, and nameBytes ETH_GSTRING_LEN.
	statisticsSet = 1
	nameBytes     = 32
	// The sizes of struct ethtool_stats and struct ethtool_gstrings. Each ends
	// in the count of the elements that follow it.
	valuesHeader = 8
	namesHeader  = 12
)

// A link runs ethtool commands on one interface.
type link interface {
	// run passes the command to the kernel, which answers in place.
	run(command []byte) error
	Close() error
}

// ifreq mirrors struct ifreq. Its union holds ifr_ifindex, or ifr_data, which
// needs no Go pointer as commands lie in mapped memory.
type ifreq struct {
	name  [unix.IFNAMSIZ]byte
	union [24]byte
}

// A kernelLink goes by the interface's index, which outlasts a renaming.
type kernelLink struct {
	request ifreq
	fd      int
	index   uint32
}

// openLink also returns the interface's bus driver.
func openLink(name string) (link, string, error) {
	lookup, err := unix.NewIfreq(name)
	if err != nil {
		return nil, "", err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, "", err
	}
	info, err := unix.IoctlGetEthtoolDrvinfo(fd, name)
	if err == nil {
		err = unix.IoctlIfreq(fd, unix.SIOCGIFINDEX, lookup)
	}
	if err != nil {
		unix.Close(fd)
		return nil, "", err
	}
	return &kernelLink{fd: fd, index: lookup.Uint32()}, unix.ByteSliceToString(info.Driver[:]), nil
}

func (l *kernelLink) run(command []byte) error {
	binary.NativeEndian.PutUint32(l.request.union[:], l.index)
	if err := l.ioctl(unix.SIOCGIFNAME); err != nil {
		return err
	}
	*(*uintptr)(unsafe.Pointer(&l.request.union)) = uintptr(unsafe.Pointer(&command[0]))
	return l.ioctl(unix.SIOCETHTOOL)
}

func (l *kernelLink) ioctl(request uintptr) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(unsafe.Pointer(&l.request))); errno != 0 {
		return errno
	}
	return nil
}

func (l *kernelLink) Close() error { return unix.Close(l.fd) }

// statistics fetches an interface's names and values.
type statistics struct {
	link          link
	names, values []byte
}

func newStatistics(l link) (*statistics, error) {
	s := &statistics{link: l}
	var err error
	if s.names, err = guardedBuffer(namesHeader + maxStatistics*nameBytes); err == nil {
		s.values, err = guardedBuffer(valuesHeader + maxStatistics*8)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// guardedBuffer maps memory that ends in a page which cannot be written. The
// kernel writes as many elements as the driver has by then, whatever room it
// was told of. Untouched pages cost nothing.
func guardedBuffer(size int) ([]byte, error) {
	page := os.Getpagesize()
	size = (size + page - 1) / page * page
	buffer, err := unix.Mmap(-1, 0, size+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	return buffer, unix.Mprotect(buffer[size:], unix.PROT_NONE)
}

// fetchNames returns the names, nameBytes apiece. They last until the next call.
func (s *statistics) fetchNames() ([]byte, error) {
	binary.NativeEndian.PutUint32(s.names, unix.ETHTOOL_GSTRINGS)
	binary.NativeEndian.PutUint32(s.names[4:], statisticsSet)
	return s.fetch(s.names, namesHeader, nameBytes)
}

// fetchValues returns the values, 8 bytes apiece. They last until the next call.
func (s *statistics) fetchValues() ([]byte, error) {
	binary.NativeEndian.PutUint32(s.values, unix.ETHTOOL_GSTATS)
	return s.fetch(s.values, valuesHeader, 8)
}

func (s *statistics) fetch(buffer []byte, header, elementBytes int) ([]byte, error) {
	// Newer kernels answer with nothing if they are given another count than theirs or 0.
	count := buffer[header-4 : header]
	clear(count)
	if err := s.link.run(buffer); err != nil {
		return nil, err
	}
	n := binary.NativeEndian.Uint32(count)
	if n > maxStatistics {
		return nil, unix.E2BIG
	}
	return buffer[header:][:int(n)*elementBytes], nil
}

func (s *statistics) Close() error {
	for _, buffer := range [][]byte{s.names, s.values} {
		if buffer != nil {
			_ = unix.Munmap(buffer)
		}
	}
	return s.link.Close()
}

// nameAt returns a name, which need not end in a NUL, and may be indented.
func nameAt(names []byte, position int) []byte {
	name, _, _ := bytes.Cut(names[position*nameBytes:][:nameBytes], []byte{0})
	return bytes.TrimSpace(name)
}
