package wrap

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// notRelayed are the signals that the wrapper's own work raises, and those
// with which a terminal stops a whole background group.
var notRelayed = []syscall.Signal{
	unix.SIGCHLD, unix.SIGPIPE, unix.SIGXFSZ, unix.SIGURG, unix.SIGPROF, unix.SIGTTIN, unix.SIGTTOU,
}

// uncatchable is glibc's SIGRTMIN, which Go leaves to musl. It would end the wrapper.
const uncatchable = syscall.Signal(34)

// A relay passes signals on to the command, and after SIGTSTP stops when the command does.
type relay struct {
	signals chan os.Signal
	witness *witness
	pid     int
	// witnessed is when the witness last had each signal.
	witnessed [lastSignal + 1]time.Time
	// stopped is the command's state; suspending is set from SIGTSTP to SIGCONT.
	stopped, suspending bool
}

func newRelay() *relay {
	r := &relay{signals: make(chan os.Signal, lastSignal)}
	r.catch()
	r.witness = startWitness()
	return r
}

func (r *relay) catch() {
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		if sig == unix.SIGCHLD || !slices.Contains(notRelayed, sig) {
			signal.Notify(r.signals, sig)
		}
	}
}

// serve returns when the process has ended. Only this goroutine reaps it, so
// no signal goes to a process id that is free again.
func (r *relay) serve(pid int) unix.WaitStatus {
	r.pid = pid
	r.catch() // again, for those that the command had to inherit as ignored
	swapAction(uncatchable, &action{ignore})
	for {
		if status, ended := r.poll(); ended {
			return status
		}
		if r.stopped && r.suspending {
			r.suspending = false
			suspendUnless(r.commandMovedOn)
		}
		r.pass((<-r.signals).(syscall.Signal))
	}
}

func (r *relay) poll() (status unix.WaitStatus, ended bool) {
	for {
		pid, _ := unix.Wait4(r.pid, &status, unix.WNOHANG|unix.WUNTRACED|unix.WCONTINUED, nil)
		if pid != r.pid {
			return 0, false
		}
		if status.Exited() || status.Signaled() {
			return status, true
		}
		r.stopped = status.Stopped()
	}
}

// commandMovedOn reports whether the stopped command has gone on, or ended.
func (r *relay) commandMovedOn() bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, r.pid, &info, unix.WNOHANG|unix.WNOWAIT|unix.WCONTINUED|unix.WEXITED, nil)
	return err != nil || info.Signo != 0
}

func (r *relay) pass(sig syscall.Signal) {
	switch sig {
	case unix.SIGCHLD:
		return
	case unix.SIGTSTP:
		r.suspending = true
	case unix.SIGCONT:
		r.suspending = false
		r.witness.resume()
	}
	// A stopped witness cannot be asked, and a second SIGCONT does no harm.
	if sig != unix.SIGCONT && r.wentToAll(sig) && r.sharesGroup() {
		return
	}
	_ = unix.Kill(r.pid, sig) // fails only if the command has become another user
}

// wentToAll also holds for a signal that closely follows one of its kind, since
// the kernel may have merged the witness's two. It merges no real-time signals.
func (r *relay) wentToAll(sig syscall.Signal) bool {
	merged := sig < uncatchable && time.Since(r.witnessed[sig]) < witnessPatience
	if r.witness.saw(sig) {
		r.witnessed[sig] = time.Now()
		return true
	}
	return merged
}

func (r *relay) sharesGroup() bool {
	group, err := unix.Getpgid(r.pid)
	return err == nil && group == unix.Getpgrp()
}
