package wrap

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// breakPipe sends SIGPIPE to whoever writes to the terminal next, as a pipe
// would. Closing the terminal only makes writes fail, which many programs never
// check; and the writer need not be the command itself, which may be a script.
//
// So it stops the terminal, and looks for up to a second for a process that waits to write to it.
func breakPipe(terminal string) {
	fd, err := unix.Open(terminal, unix.O_WRONLY|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	_ = unix.IoctlSetInt(fd, unix.TCXONC, unix.TCOOFF)
	for range 50 {
		time.Sleep(20 * time.Millisecond)
		if signalWriters(os.Getpid(), terminal) {
			return
		}
	}
}

// signalWriters searches a process and its descendants.
func signalWriters(pid int, terminal string) (found bool) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	for _, thread := range threads {
		var call, fd int
		state, _ := os.ReadFile(thread + "/syscall")
		if _, err := fmt.Sscan(string(state), &call, &fd); err == nil && (call == unix.SYS_WRITE || call == unix.SYS_WRITEV) {
			if file, _ := os.Readlink(fmt.Sprintf("%s/fd/%d", thread, fd)); file == terminal {
				found = unix.Kill(pid, unix.SIGPIPE) == nil || found
			}
		}
		children, err := os.Open(thread + "/children")
		if err != nil {
			continue
		}
		for child := 0; ; {
			if _, err := fmt.Fscan(children, &child); err != nil {
				break
			}
			found = signalWriters(child, terminal) || found
		}
		children.Close()
	}
	return found
}
