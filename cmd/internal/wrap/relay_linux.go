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

// endSignals are those with which a user or a launcher ends a job.
var endSignals = []syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM}

// uncatchable is glibc's SIGRTMIN, which Go leaves to musl. It would end the wrapper.
const uncatchable = syscall.Signal(34)

// A relay passes signals on to the command, and after SIGTSTP stops when the command does.
type relay struct {
	signals chan os.Signal
	probe   *groupProbe
	// notice is called with each signal, before it is passed on.
	notice func(syscall.Signal)
	pid    int
	// probedAt is when the probe last had each signal.
	probedAt [lastSignal + 1]time.Time
	// stopped is the command's state; suspending is set from SIGTSTP to SIGCONT.
	stopped, suspending bool
	// askedToEnd is set once one of endSignals has come.
	askedToEnd bool
}

func newRelay(notice func(syscall.Signal)) *relay {
	r := &relay{signals: make(chan os.Signal, lastSignal), notice: notice}
	r.catch()
	r.probe = startProbe()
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

// poll reaps every child, since orphans become the children of a container's first process.
func (r *relay) poll() (status unix.WaitStatus, ended bool) {
	for {
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED|unix.WCONTINUED, nil)
		gone := status.Exited() || status.Signaled()
		switch {
		case pid <= 0:
			return 0, false
		case pid == r.pid && gone:
			return status, true
		case pid == r.pid:
			r.stopped = status.Stopped()
		case gone && r.probe != nil && pid == r.probe.pid:
			r.probe = nil
		}
	}
}

// commandMovedOn reports whether the stopped command has gone on, or ended.
func (r *relay) commandMovedOn() bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, r.pid, &info, unix.WNOHANG|unix.WNOWAIT|unix.WCONTINUED|unix.WEXITED, nil)
	return err != nil || info.Signo != 0
}

func (r *relay) pass(sig syscall.Signal) {
	r.notice(sig)
	r.askedToEnd = r.askedToEnd || slices.Contains(endSignals, sig)
	switch sig {
	case unix.SIGCHLD:
		return
	case unix.SIGTSTP:
		r.suspending = true
	case unix.SIGCONT:
		r.suspending = false
		r.probe.resume()
	}
	// A stopped probe cannot be asked, and a second SIGCONT does no harm.
	if sig != unix.SIGCONT && r.wentToAll(sig) && r.sharesGroup() {
		return
	}
	_ = unix.Kill(r.pid, sig) // fails only if the command has become another user
}

// wentToAll also holds for a signal that closely follows one of its kind, since
// the kernel may have merged the probe's two. It merges no real-time signals.
func (r *relay) wentToAll(sig syscall.Signal) bool {
	merged := sig < uncatchable && time.Since(r.probedAt[sig]) < probeWait
	if r.probe.received(sig) {
		r.probedAt[sig] = time.Now()
		return true
	}
	return merged
}

func (r *relay) sharesGroup() bool {
	group, err := unix.Getpgid(r.pid)
	return err == nil && group == unix.Getpgrp()
}
