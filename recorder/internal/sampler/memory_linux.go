package sampler

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// allocate returns memory that is already paged in. It lies outside the Go
// heap, where it would let as much garbage pile up again.
func allocate(words int) (_ []uint64, free func(), _ error) {
	memory, err := unix.Mmap(-1, 0, words*8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, nil, err
	}
	// The drain reads across a thousand slots at once, which thrashes the TLB with small pages.
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 0
	}
	return unsafe.Slice((*uint64)(unsafe.Pointer(&memory[0])), words), func() { _ = unix.Munmap(memory) }, nil
}

// CheckMemory reports whether the process could have so many bytes more.
func CheckMemory(bytes int) error {
	var machine unix.Sysinfo_t
	if unix.Sysinfo(&machine) == nil && uint64(bytes) > uint64(machine.Totalram)*uint64(machine.Unit)/2 { //nolint:unconvert // it has 32 bits on some machines
		return errors.New("that is over half of this machine's")
	}
	memory, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	return unix.Munmap(memory)
}
