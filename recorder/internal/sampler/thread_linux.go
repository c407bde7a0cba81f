package sampler

import (
	"math"
	"os"
	"runtime"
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

// tuneThread makes the calling thread wake on time.
func tuneThread(realtime bool) error {
	// The default slack lets the kernel add 50 µs to every sleep.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)
	if !realtime {
		return nil
	}
	// The lowest priority beats every ordinary thread, and none of the kernel's.
	return unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1, Flags: unix.SCHED_FLAG_RESET_ON_FORK}, 0)
}

// CheckRealtime reports whether samplers may run under SCHED_FIFO.
func CheckRealtime() error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- tuneThread(true)
	}()
	return <-result
}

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
