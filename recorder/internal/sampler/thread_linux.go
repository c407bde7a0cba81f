package sampler

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"time"
	_ "unsafe" // for go:linkname

	"golang.org/x/sys/unix"
)

// A thread is the one that a worker has to itself. It ends with the worker,
// and its settings with it. One that checkIn leaves keeps only the timer slack.
type thread struct {
	id        int
	realtime  bool
	checkInNs int64
	// cpuNs is the thread's CPU time at the last call of cpuUsed.
	cpuNs int64
	// preemptions is their count at the last call of wasPreempted.
	preemptions int64
}

// claimThread locks the calling goroutine to its thread, and makes that wake on time.
func claimThread(realtime bool) thread {
	runtime.LockOSThread()
	_ = tune(realtime) // CheckRealtime has told of any refusal
	return thread{id: unix.Gettid(), realtime: realtime, cpuNs: ThreadCPU()}
}

// ThreadCPU returns the nanoseconds of CPU time that the calling thread has used.
func ThreadCPU() int64 {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // every Linux has this clock
	return used.Nano()
}

// cpuUsed returns the nanoseconds of CPU time since its last call.
func (t *thread) cpuUsed() int64 {
	before := t.cpuNs
	t.cpuNs = ThreadCPU()
	return t.cpuNs - before
}

// wasPreempted reports whether the thread has had to give up its CPU since the last call.
func (t *thread) wasPreempted() bool {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_THREAD, &usage) // it fails only for a bad address
	before := t.preemptions
	t.preemptions = int64(usage.Nivcsw) //nolint:unconvert // it has 32 bits on some machines
	return t.preemptions != before
}

// isRunnable reports whether a thread runs or waits for a CPU, and so not for a device.
func isRunnable(id int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/stat", id))
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" R"))
}

func tune(realtime bool) error {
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
		result <- tune(true)
	}()
	return <-result
}

// goyield is runtime.Gosched without waking another thread. The runtime keeps
// it for packages that link to it: go.dev/issue/67401.
//
//go:linkname goyield runtime.goyield
func goyield()

// yield is a variable for BenchmarkYield, which shows what goyield saves.
var yield = goyield

// checkInEvery and longestRawSleep add up to under the 10 ms after which the runtime preempts a goroutine.
const checkInEvery = int64(4 * time.Millisecond)

// checkIn passes through the Go scheduler, which takes well under a microsecond.
// Being preempted instead would take a signal and two changes of thread.
func (t *thread) checkIn(now int64) {
	if now < t.checkInNs {
		return
	}
	t.checkInNs = now + checkInEvery
	runtime.UnlockOSThread()
	yield()
	runtime.LockOSThread()
	if id := unix.Gettid(); id != t.id { // rare: the old thread found other work first
		if t.realtime {
			_ = unix.SchedSetAttr(t.id, &unix.SchedAttr{Policy: unix.SCHED_NORMAL, Flags: unix.SCHED_FLAG_RESET_ON_FORK}, 0)
		}
		t.id, t.cpuNs, _ = id, ThreadCPU(), tune(t.realtime)
	}
}
