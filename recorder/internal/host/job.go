//go:build linux

package host

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// A read looks at so many threads of each kind, and the others wait their turn. The kernel keeps
// their totals meanwhile, so a late look loses nothing.
const (
	mainsInRead = 128
	busyInRead  = 24
	quietInRead = 32
	bornInRead  = 32
)

// A job is some commands with their descendants.
type job struct {
	proc  string
	files *files
	note  func(schema.Event)
	// hasSchedules is set if the kernel counts how long threads run and wait.
	hasSchedules bool

	processes map[int]*process
	// handles counts those that have a pidfd.
	handles int
	// Each thread is in one queue: that of the processes' first threads, of those
	// that did much before the last look, or of the rest.
	mains, busy, quiet []*thread
	// turn holds the threads that this read looks at, and born the first threads of the processes that it has found.
	turn, born []*thread

	runNs, waitNs, blockedNs, majorFaults uint64
	lastReadNs                            int64
	// failures are those that this read has found. The last one that was noted was at failedNs.
	failures     []schema.Event
	failedNs     int64
	lastWasCrash bool
}

// showsOurChildren reports whether proc lists processes' children, by the numbers that we know them by.
func showsOurChildren(proc string) bool {
	self := strconv.Itoa(os.Getpid())
	target, _ := os.Readlink(proc + "/self")
	_, err := os.Stat(proc + "/self/task/" + self + "/children")
	return target == self && err == nil
}

func newJob(proc string, files *files, note func(schema.Event)) *job {
	own, _ := parseSchedule(files.read(proc + "/self/schedstat"))
	return &job{proc: proc, files: files, note: note, hasSchedules: own.turns > 0, processes: map[int]*process{}}
}

func (j *job) read(nowNs int64, values source.Values) {
	j.turn = j.turn[:0]
	j.takeTurn(&j.born, len(j.born)) // the commands
	j.takeTurn(&j.mains, mainsInRead)
	j.takeTurn(&j.busy, busyInRead)
	j.takeTurn(&j.quiet, quietInRead)
	blocked, known := false, len(j.turn)
	for i := 0; i < len(j.turn); i++ {
		t := j.turn[i]
		j.look(t, nowNs)
		blocked = blocked || t.state == blockedState
		// A child is looked at as soon as it is found, as it may be gone by the next read.
		j.takeTurn(&j.born, known+bornInRead-len(j.turn))
	}
	j.mains, j.born = append(j.mains, j.born...), j.born[:0]
	// The kernel times this only if root has switched it on, and only for local disks. So it is sampled.
	if blocked && j.lastReadNs != 0 {
		j.blockedNs += uint64(nowNs - j.lastReadNs)
	}
	j.lastReadNs = nowNs
	j.noteFirstFailure(nowNs)

	var stopped uint64
	for _, p := range j.processes {
		if p.stopped {
			stopped++
		}
	}
	values[hostsignal.Processes], values[hostsignal.Stopped] = uint64(len(j.processes)), stopped
	values[hostsignal.IOWait], values[hostsignal.MajorFaults] = j.blockedNs/1000, j.majorFaults
	if j.hasSchedules {
		values[hostsignal.CPUTime], values[hostsignal.CPUWait] = j.runNs/1000, j.waitNs/1000
	}
}

// takeTurn moves up to most threads from the front of a queue into this read's turn.
func (j *job) takeTurn(queue *[]*thread, most int) {
	n := min(most, len(*queue))
	j.turn = append(j.turn, (*queue)[:n]...)
	*queue = slices.Delete(*queue, 0, n)
}

// noteFirstFailure stores one failure of a series, as the others follow from it. Among those that
// one read has found, a process that was killed outright comes before one that was asked to end, or gave up.
func (j *job) noteFirstFailure(nowNs int64) {
	const quietSpellNs = 5e9
	if len(j.failures) == 0 {
		return
	}
	first := j.failures[max(0, slices.IndexFunc(j.failures, func(e schema.Event) bool { return hostsignal.IsCrash(e.Status) }))]
	j.failures = j.failures[:0]
	if nowNs-j.failedNs > quietSpellNs || hostsignal.IsCrash(first.Status) && !j.lastWasCrash {
		first.TimeNs, j.failedNs, j.lastWasCrash = nowNs, nowNs, hostsignal.IsCrash(first.Status)
		j.note(first)
	}
}

func (j *job) fail(p *process, status int) {
	j.failures = append(j.failures, schema.Event{
		Kind: schema.ProcessFailed, Device: hostsignal.Device, Status: status,
		Detail: fmt.Sprintf("%s (pid %d): exit status %d", source.AsText(p.name), p.pid, status),
	})
}

func (j *job) close() {
	for _, p := range j.processes {
		p.release()
	}
}
