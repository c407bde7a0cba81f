package wrap

import (
	"errors"
	"fmt"
	"io"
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
	// Watch, if set, is called for standard output and for standard error. All
	// that the command prints there is also written to the writer that it returns.
	Watch func() io.Writer
	// Running, if set, is told the command's pid once it has started. It must not wait.
	Running func(pid int)
	// Terminating, if set, is called when the wrapper gets SIGTERM. It must not wait.
	Terminating func()
	// Warn is told if the output cannot be watched or passed on.
	Warn func(string)

	path string
	args []string
}

// Find looks for args[0] as a shell would. Its error is a [StartError].
func Find(args []string) (*Command, error) {
	path, err := exec.LookPath(args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return nil, &StartError{args[0], errors.Unwrap(err)}
	}
	return &Command{path: path, args: args}, nil
}

// Run runs the command to its end, and returns its exit status, or 128 + N
// after signal N. Its error is a [StartError]. Signals stay caught afterwards,
// so that a late one does not cost the status.
func (c *Command) Run(env []string) (status int, err error) {
	// The signal mask and the signal at a parent's death belong to a thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	if c.Watch != nil && needsLineBuffering() {
		env = withLineBuffering(env)
	}
	ignored := ignoredSignals()
	var outputs *outputs
	relay := newRelay(func(sig syscall.Signal) {
		switch {
		case sig == syscall.SIGTERM && c.Terminating != nil:
			c.Terminating()
		case sig == syscall.SIGWINCH:
			outputs.resize()
		}
	})
	defer func() { relay.probe.stop() }()
	for _, sig := range ignored { // a child inherits a caught signal as the default
		signal.Ignore(sig)
	}
	// Only now, or the probe would hold the command's terminal open.
	threads := plainThreads
	if c.Watch != nil {
		threads = watchingThreads
		if outputs, err = openOutputs(c.Watch, c.Warn); err != nil {
			c.Warn("the command's output is not watched: " + err.Error())
		}
	}
	runtime.GOMAXPROCS(runningThreads)
	reserveThreads(threads)
	pid, err := c.start(env, outputs.descriptors())
	outputs.start()
	if err != nil {
		return 0, &StartError{c.args[0], err}
	}
	if c.Running != nil {
		c.Running(pid)
	}
	ended := relay.serve(pid)
	if err := outputs.finish(relay.signals, ended.Signaled() || relay.askedToEnd); err != nil {
		c.Warn(err.Error())
	}
	if ended.Signaled() {
		return statusSignalled + int(ended.Signal()), nil
	}
	return ended.ExitStatus(), nil
}

// start leaves alone all that a child inherits: other descriptors, affinity,
// scheduling and timer slack. ForkExec restores the limit on open files.
func (c *Command) start(env []string, files []uintptr) (pid int, err error) {
	attr := &syscall.ProcAttr{
		Env:   env,
		Files: files,
		// The wrapper cannot pass SIGKILL on by itself.
		Sys: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	pid, err = syscall.ForkExec(c.path, c.args, attr)
	if errors.Is(err, syscall.ENOEXEC) { // a script without #!, as in execvp
		return syscall.ForkExec("/bin/sh", append([]string{"sh", c.path}, c.args[1:]...), attr)
	}
	return pid, err
}
