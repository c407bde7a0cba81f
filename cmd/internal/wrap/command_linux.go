package wrap

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
)

// A StartError says why a command cannot run.
type StartError struct {
	Name string
	Err  error
}

func (e *StartError) Error() string {
	if e.Status() == statusNotFound {
		return e.Name + ": command not found"
	}
	return fmt.Sprintf("%s: cannot run: %v", e.Name, e.Err)
}

// The statuses that a shell gives.
const (
	statusCannotRun = 126
	statusNotFound  = 127
	statusSignalled = 128
)

// Status returns the exit status that a shell would give.
func (e *StartError) Status() int {
	if errors.Is(e.Err, exec.ErrNotFound) || errors.Is(e.Err, fs.ErrNotExist) {
		return statusNotFound
	}
	return statusCannotRun
}

// A Command is a program that was found, with its arguments.
type Command struct {
	path string
	args []string
}

// Find looks for args[0] as a shell would. Its error is a [StartError].
func Find(args []string) (*Command, error) {
	path, err := exec.LookPath(args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return nil, &StartError{args[0], errors.Unwrap(err)}
	}
	return &Command{path, args}, nil
}

// Run runs the command to its end, and returns its exit status, or 128 + N
// after signal N. Its error is a [StartError]. Signals stay caught afterwards,
// so that a late one does not cost the status.
func (c *Command) Run(env []string) (status int, err error) {
	// The signal mask and the signal at a parent's death belong to a thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	ignored := ignoredSignals()
	relay := newRelay()
	defer relay.witness.dismiss()
	for _, sig := range ignored { // a child inherits a caught signal as the default
		signal.Ignore(sig)
	}
	pid, err := c.start(env)
	if err != nil {
		return 0, &StartError{c.args[0], err}
	}
	ended := relay.serve(pid)
	if ended.Signaled() {
		return statusSignalled + int(ended.Signal()), nil
	}
	return ended.ExitStatus(), nil
}

// start leaves alone all that a child inherits: other descriptors, affinity,
// scheduling and timer slack. ForkExec restores the limit on open files.
func (c *Command) start(env []string) (pid int, err error) {
	attr := &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{0, 1, 2},
		// The wrapper cannot pass SIGKILL on by itself.
		Sys: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	pid, err = syscall.ForkExec(c.path, c.args, attr)
	if errors.Is(err, syscall.ENOEXEC) { // a script without #!, as in execvp
		return syscall.ForkExec("/bin/sh", append([]string{"sh", c.path}, c.args[1:]...), attr)
	}
	return pid, err
}
