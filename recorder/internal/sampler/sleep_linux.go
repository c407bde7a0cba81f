package sampler

import (
	"math"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// From linux/futex.h.
const (
	futexWakePrivate       = 1 | 128
	futexWaitBitsetPrivate = 9 | 128
	futexBitsetMatchAny    = math.MaxUint32
)

// Up to this length a sleep bypasses the Go scheduler, whose monitor thread
// would otherwise wake for each one and triple the cost of sampling. The
// runtime's signal still ends such a sleep when the garbage collector must run.
const longestRawSleep = 5 * time.Millisecond

// A bell is a futex, so that one call sleeps to an absolute deadline, as
// clock_nanosleep does, and yet ends at once when the bell rings.
type bell struct{ rung atomic.Uint32 }

func (b *bell) count() uint32 { return b.rung.Load() }

func (b *bell) ring() {
	b.rung.Add(1)
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&b.rung)), futexWakePrivate, 1)
}

// sleep lasts until CLOCK_MONOTONIC shows the deadline, or less. It returns at
// once if the bell has rung since its count was taken.
func (b *bell) sleep(count uint32, deadline int64, length time.Duration) {
	until := unix.NsecToTimespec(deadline)
	if length <= longestRawSleep {
		_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&b.rung)), futexWaitBitsetPrivate, uintptr(count),
			uintptr(unsafe.Pointer(&until)), 0, futexBitsetMatchAny)
		return
	}
	b.sleepLong(count, &until)
}

// sleepLong hands its P back at once. Behind a plain system call, the monitor
// thread would wake some fifty times before it takes the P away.
//
//go:nosplit
//go:norace
func (b *bell) sleepLong(count uint32, until *unix.Timespec) {
	entersyscallblock()
	_, _, _ = syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&b.rung)), futexWaitBitsetPrivate, uintptr(count),
		uintptr(unsafe.Pointer(until)), 0, futexBitsetMatchAny)
	exitsyscall()
}

// The runtime keeps these two for other packages, as it does goyield.
//
//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
