//go:build linux

package host

import (
	"bytes"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// mostHandles bounds the descriptors that are kept to learn how processes end.
	mostHandles = 32
	// A thread is busy if it ran or waited for one part in busyParts of the time.
	busyParts = 50
)

// A thread's states, as its stat has them.
const (
	runningState = 'R'
	asleepState  = 'S'
	blockedState = 'D'
	stoppedState = 'T'
	tracedState  = 't'
	zombieState  = 'Z'
)

type process struct {
	pid  int
	dir  string
	name string
	// isCommand is set if a wrapper has started it, and tells how it ends.
	isCommand bool
	threads   map[int]*thread
	// listedNs is when its threads were last listed.
	listedNs int64
	stopped  bool
	// handle is a pidfd, or -1.
	handle int
}

type thread struct {
	process *process
	id      int
	// The paths of its files.
	schedstat, stat, children string

	schedule
	majorFaults uint64
	state       byte
	lookedNs    int64
}

// add follows a process, unless it is known.
func (j *job) add(pid int, isCommand bool) {
	if j.processes[pid] != nil {
		return
	}
	p := &process{pid: pid, dir: j.proc + "/" + strconv.Itoa(pid), isCommand: isCommand, threads: map[int]*thread{}, handle: -1}
	j.processes[pid] = p
	j.born = append(j.born, p.addThread(pid))
}

func (p *process) addThread(id int) *thread {
	dir := p.dir + "/task/" + strconv.Itoa(id)
	p.threads[id] = &thread{process: p, id: id, schedstat: dir + "/schedstat", stat: dir + "/stat", children: dir + "/children"}
	return p.threads[id]
}

// look counts what a thread has done since the last look, and queues it for the next.
func (j *job) look(t *thread, nowNs int64) {
	p, was := t.process, t.schedule
	if j.processes[p.pid] != p || !j.update(t, nowNs) {
		t.state = 0
		delete(p.threads, t.id)
		return
	}
	activeNs := int64(t.runNs - was.runNs + t.waitNs - was.waitNs)
	switch {
	case t.id == p.pid:
		j.mains = append(j.mains, t)
	case t.state == blockedState || t.state == runningState || activeNs*busyParts > nowNs-t.lookedNs:
		j.busy = append(j.busy, t)
	default:
		j.quiet = append(j.quiet, t)
	}
	t.lookedNs = nowNs
}

// update reports whether the thread is still there.
func (j *job) update(t *thread, nowNs int64) bool {
	p := t.process
	if j.hasSchedules {
		now, ok := parseSchedule(j.files.read(t.schedstat))
		// A thread that sleeps can do nothing, and not even stop or end, without running.
		if ok && now == t.schedule && t.state == asleepState && now.turns > 0 && t.id != p.pid {
			return true
		}
		if ok {
			j.runNs, j.waitNs = j.runNs+rise(t.runNs, now.runNs), j.waitNs+rise(t.waitNs, now.waitNs)
			t.schedule = now
		}
	}
	s, ok := parseStatus(j.files.read(t.stat))
	if ended := j.files.gone || ok && s.state == zombieState && s.threads == 1; ended {
		if t.id == p.pid {
			j.end(p, unix.WaitStatus(s.exitCode))
		}
		return false
	}
	if !ok { // as when this process has run out of descriptors
		t.state = 0
		return true
	}
	j.majorFaults += rise(t.majorFaults, s.majorFaults)
	t.majorFaults, t.state = s.majorFaults, s.state
	if t.id == p.pid && p.name != string(s.name) {
		p.name = string(s.name)
	}
	if t.state == blockedState {
		t.state = j.kindOfBlock(t)
	}
	if t.id == p.pid {
		p.stopped = t.state == stoppedState || t.state == tracedState
		j.keepHandle(t)
	}
	if int(s.threads) != len(p.threads) && p.listedNs != nowNs {
		j.listThreads(p, nowNs)
	}
	for word := range bytes.FieldsSeq(j.files.read(t.children)) {
		if pid, ok := number(word); ok {
			j.add(int(pid), false)
		}
	}
	return true
}

// rise is 0 for a fall, as when another thread has called exec and taken the first one's number.
func rise(from, to uint64) uint64 { return to - min(from, to) }

// otherWaits start the names of kernel functions that wait as storage does, but for a
// child's exec, for the process's own memory map, or for a GPU's driver.
var otherWaits = []string{"kernel_clone", "_do_fork", "wait_for_vfork", "vm_mmap", "lock_mm", "os_acquire", "nv", "uvm_", "amdgpu", "kfd_", "dma_fence"}

// kindOfBlock returns the state that a thread in an uninterruptible sleep is counted under.
func (j *job) kindOfBlock(t *thread) byte {
	function := j.files.read(t.process.dir + "/task/" + strconv.Itoa(t.id) + "/wchan")
	switch {
	case bytes.Contains(function, []byte("refrigerator")): // the freezer of cgroup v1
		return stoppedState
	case bytes.HasPrefix(function, []byte("nvme")):
	case slices.ContainsFunc(otherWaits, func(name string) bool { return bytes.HasPrefix(function, []byte(name)) }):
		return asleepState
	}
	return blockedState
}

// listThreads queues the threads that are new. Those that have ended leave at their next look.
func (j *job) listThreads(p *process, nowNs int64) {
	p.listedNs = nowNs
	dir, err := os.Open(p.dir + "/task")
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1) // the next look tries again
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil && p.threads[id] == nil {
			j.quiet = append(j.quiet, p.addThread(id))
		}
	}
}

// keepHandle opens a pidfd at a descendant's first look. From Linux 6.15 on, that tells how the
// process ended even after its parent has asked. The oldest get one, as ranks start before their helpers.
func (j *job) keepHandle(main *thread) {
	p := main.process
	if p.isCommand || main.lookedNs != 0 || j.handles == mostHandles {
		return
	}
	if handle, err := unix.PidfdOpen(p.pid, 0); err == nil {
		p.handle = handle
		j.handles++
	}
}

// end forgets a process. Its status is a zombie's, or else 0.
func (j *job) end(p *process, status unix.WaitStatus) {
	if p.handle >= 0 {
		info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
		if unix.IoctlPidfdInfo(p.handle, &info) == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0 {
			status = unix.WaitStatus(info.Exit_code)
		}
		j.handles--
	}
	p.release()
	delete(j.processes, p.pid)
	switch {
	case p.isCommand || status == 0:
	case status.Signaled():
		j.fail(p, 128+int(status.Signal()))
	default:
		j.fail(p, status.ExitStatus())
	}
}

func (p *process) release() {
	if p.handle >= 0 {
		unix.Close(p.handle)
	}
}
