package sampler

import (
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
