package sampler

import (
	"math"
	"sync/atomic"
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

// A stopFlag is a futex, so that one call sleeps to an absolute deadline, as
// clock_nanosleep does, and yet ends at once when the flag is raised.
type stopFlag struct{ word atomic.Uint32 }

func (f *stopFlag) raised() bool { return f.word.Load() != 0 }

func (f *stopFlag) raise() {
	f.word.Store(1)
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&f.word)), futexWakePrivate, 1)
}

// sleep lasts until CLOCK_MONOTONIC shows the deadline, or less.
func (f *stopFlag) sleep(deadline int64, length time.Duration) {
	until := unix.NsecToTimespec(deadline)
	if length <= longestRawSleep {
		_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&f.word)), futexWaitBitsetPrivate, 0,
			uintptr(unsafe.Pointer(&until)), 0, futexBitsetMatchAny)
		return
	}
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&f.word)), futexWaitBitsetPrivate, 0,
		uintptr(unsafe.Pointer(&until)), 0, futexBitsetMatchAny)
}
