package wrap

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const lastSignal = 64

// A signalSet is the kernel's sigset_t.
type signalSet uint64

const signalSetSize = unsafe.Sizeof(signalSet(0))

func only(sig syscall.Signal) signalSet { return 1 << (sig - 1) }

// ignoredSignals returns those that the launcher ignored and Go's runtime has
// left so: SIGHUP, SIGINT and those of job control. The runtime catches the
// others before main, and does not tell what they were.
func ignoredSignals() (signals []os.Signal) {
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		if swapAction(sig, nil)[0] == ignore {
			signals = append(signals, sig)
		}
	}
	return signals
}

// maskThread changes the thread's blocked signals, and returns the old ones.
func maskThread(how uintptr, set signalSet) (old signalSet) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, how, uintptr(unsafe.Pointer(&set)), uintptr(unsafe.Pointer(&old)), signalSetSize, 0, 0)
	return old
}

// An action is the kernel's struct sigaction. The zero value is SIG_DFL.
type action [4]uint64

const ignore = 1 // SIG_IGN

// swapAction goes past os/signal, which cannot give SIGTSTP its default back.
// With a nil action it changes nothing.
func swapAction(sig syscall.Signal, next *action) (old action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&old)), signalSetSize, 0, 0)
	return old
}

// suspendUnless stops the wrapper until SIGCONT. The stop is pending while
// needless is asked, and SIGCONT cancels a pending stop, so that none can slip
// in between. The thread must be locked.
func suspendUnless(needless func() bool) {
	mask := maskThread(unix.SIG_BLOCK, only(unix.SIGTSTP))
	caught := swapAction(unix.SIGTSTP, &action{})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
	if needless() {
		swapAction(unix.SIGTSTP, &action{ignore}) // discards it
	}
	maskThread(unix.SIG_UNBLOCK, only(unix.SIGTSTP))
	swapAction(unix.SIGTSTP, &caught)
	maskThread(unix.SIG_SETMASK, mask)
}
