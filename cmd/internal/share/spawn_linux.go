package share

import (
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/cmd/internal/option"
)

// spawn starts the recorder in a session of its own, out of reach of the
// terminal and of signals to the rank's group. Its standard input is the
// listener, if any, and its standard error the connection that spawn returns.
func spawn(args []string, listener *net.UnixListener) (*net.UnixConn, error) {
	recorder := &exec.Cmd{Args: args, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if listener != nil {
		defer listener.Close()
		file, err := listener.File()
		if err != nil {
			return nil, err
		}
		defer file.Close()
		recorder.Stdin = file
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "wrapper"), os.NewFile(uintptr(ends[1]), "recorder")
	defer ours.Close()
	defer theirs.Close()
	recorder.Stderr = theirs
	// These are meant for the command.
	recorder.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return name == "GOMAXPROCS" || name == "GOGC" || name == "GOMEMLIMIT"
	})
	if recorder.Path, err = os.Executable(); err != nil {
		return nil, err
	}
	if err := startUnbound(recorder); err != nil {
		return nil, err
	}
	return connOf(ours)
}

// startUnbound frees the process of the rank's cores and priority before its
// runtime counts the CPUs.
func startUnbound(process *exec.Cmd) error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the command cannot inherit from this thread
		unbind()
		err := process.Start()
		started <- err
		if err == nil {
			_ = process.Wait() // the connection tells how it ended
		}
	}()
	return <-started
}

// unbind moves the thread off its cores, and then allows it all that the
// cpuset has, but for isolated ones. What the kernel refuses stays as it was.
func unbind() {
	var bound, all unix.CPUSet
	_ = unix.SchedGetaffinity(0, &bound)
	all.Fill()
	list, _ := os.ReadFile("/sys/devices/system/cpu/isolated")
	isolated, _ := option.CPUs(strings.TrimSpace(string(list)))
	for _, cpu := range isolated {
		all.Clear(cpu)
	}
	others := all
	for i := range others {
		others[i] &^= bound[i]
	}
	_ = unix.SchedSetaffinity(0, &others)
	_ = unix.SchedSetaffinity(0, &all)

	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy != unix.SCHED_NORMAL {
		_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: attr.Nice}, 0)
	}
}

// closeInherited closes what the launcher gave the rank, but for the descriptor
// that keep names, as in /dev/fd/63. A launcher waits until its pipes are closed.
func closeInherited(keep string) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, err := strconv.Atoi(entry.Name())
		if err != nil || fd <= syscall.Stderr || strings.HasSuffix(keep, "/fd/"+entry.Name()) {
			continue
		}
		// All that this process has opened itself closes on exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
}
