package wrap

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A groupProbe is an idle process in the wrapper's group, with all signals
// blocked. A signal does not say whether it was sent to one process or to many;
// but if the probe has it too, so has the command. A nil probe sees nothing.
type groupProbe struct {
	pid, socket int
}

const (
	probeName = "signal-probe\x00"
	// Slurm and systemd signal a job's processes one after the other.
	probeWait    = 20 * time.Millisecond
	probeTimeout = time.Second
)

// startProbe returns nil if it cannot fork. The thread must be locked.
func startProbe() *groupProbe {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(ends[1])
	timeout := unix.NsecToTimeval(int64(probeTimeout))
	_ = unix.SetsockoptTimeval(ends[0], unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout)
	wait := unix.NsecToTimespec(int64(probeWait))

	mask := maskThread(unix.SIG_SETMASK, ^signalSet(0))
	pid, errno := forkProbe(uintptr(ends[0]), uintptr(ends[1]), &wait)
	maskThread(unix.SIG_SETMASK, mask)
	if errno != 0 {
		unix.Close(ends[0])
		return nil
	}
	return &groupProbe{int(pid), ends[0]}
}

// forkProbe forks without exec, since a new Go program would unblock the
// signals. The child has no runtime: it may only make raw system calls.
//
//go:nosplit
//go:norace
//go:nocheckptr
func forkProbe(parentsEnd, socket uintptr, wait *unix.Timespec) (pid uintptr, errno syscall.Errno) {
	pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, parentsEnd, 0, 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0, 0)

	// Under the wrapper's name, pkill would make its signal look like the group's.
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(unsafe.StringData(probeName))), 0, 0, 0, 0)
	for _, arg := range os.Args {
		clear(unsafe.Slice(unsafe.StringData(arg), len(arg)))
	}

	for {
		var asked signalSet
		if n, _, _ := syscall.RawSyscall6(unix.SYS_READ, socket, uintptr(unsafe.Pointer(&asked)), signalSetSize, 0, 0, 0); n != signalSetSize {
			_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
		}
		_, _, errno = syscall.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&asked)), 0, uintptr(unsafe.Pointer(wait)), signalSetSize, 0, 0)
		answer := [2]signalSet{asked, signalSet(errno)}
		_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, socket, uintptr(unsafe.Pointer(&answer)), 2*signalSetSize, 0, 0, 0)
	}
}

// received reports whether the probe got sig since it was last asked.
func (p *groupProbe) received(sig syscall.Signal) bool {
	asked := only(sig)
	if p == nil || unix.Send(p.socket, (*[signalSetSize]byte)(unsafe.Pointer(&asked))[:], unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT) != nil {
		return false
	}
	for {
		var answer [2]signalSet
		n, err := unix.Read(p.socket, (*[2 * signalSetSize]byte)(unsafe.Pointer(&answer))[:])
		switch {
		case errors.Is(err, unix.EINTR):
		case n <= 0:
			return false
		case answer[0] == asked: // any other is late, to an earlier question
			return answer[1] == 0
		}
	}
}

func (p *groupProbe) resume() {
	if p != nil {
		_ = unix.Kill(p.pid, unix.SIGCONT)
	}
}

func (p *groupProbe) stop() {
	if p != nil {
		_ = unix.Kill(p.pid, unix.SIGKILL)
		_, _ = unix.Wait4(p.pid, nil, 0, nil)
		unix.Close(p.socket)
	}
}
