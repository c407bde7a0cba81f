package wrap

import (
	"io"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file keeps up with a flood of output. A terminal gives 4 KiB at a time, and a kernel thread refills it after each read.

// So many bytes at once mean that more are on their way.
const floodBytes = 2 << 10

// readAvailable fills the buffer as far as it can without waiting. The reads
// are raw, as telling Go's scheduler of each costs a sixth more CPU.
func readAvailable(fd int, buffer []byte) (filled int, err error) {
	for filled < len(buffer) {
		n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&buffer[filled])), uintptr(len(buffer)-filled))
		if errno != 0 {
			return filled, errno
		}
		if n == 0 {
			return filled, io.EOF
		}
		if filled += int(n); filled >= floodBytes && filled < len(buffer) {
			awaitInput(fd)
		}
	}
	return filled, nil
}

// awaitInput spins for a moment, since a read that comes before the refill goes to sleep.
func awaitInput(fd int) {
	var waiting int32
	for start := time.Now(); waiting == 0 && time.Since(start) < 40*time.Microsecond; {
		_, _, _ = unix.RawSyscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCINQ, uintptr(unsafe.Pointer(&waiting)))
	}
}

// A batchMode keeps the calling goroutine's thread from preempting others, such as the one that
// refills the terminal. It is on only in a flood, as it would delay the time of a line.
type batchMode struct{ before *unix.SchedAttr }

func (b *batchMode) set(on bool) {
	switch {
	case on && b.before == nil:
		runtime.LockOSThread()
		attr, err := unix.SchedGetAttr(0, 0)
		if err != nil || attr.Policy != unix.SCHED_NORMAL {
			runtime.UnlockOSThread()
			return
		}
		b.before = new(*attr)
		attr.Policy = unix.SCHED_BATCH
		_ = unix.SchedSetAttr(0, attr, 0)
	case !on && b.before != nil:
		_ = unix.SchedSetAttr(0, b.before, 0)
		b.before = nil
		runtime.UnlockOSThread()
	}
}
