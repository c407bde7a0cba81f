//go:build linux

package host

import (
	"sync"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// resources are those whose pressure the kernel counts.
var resources = [...]struct{ name, ofCgroup, ofHost string }{
	{"cpu", hostsignal.CgroupCPUPressure, hostsignal.CPUPressure},
	{"io", hostsignal.CgroupIOPressure, hostsignal.IOPressure},
	{"memory", hostsignal.CgroupMemoryPressure, hostsignal.MemoryPressure},
}

// Counters are the signals that a [Host] reads.
var Counters = []string{
	hostsignal.Processes, hostsignal.Stopped, hostsignal.CPUTime, hostsignal.CPUWait, hostsignal.IOWait, hostsignal.MajorFaults,
	hostsignal.CPUThrottled, hostsignal.CgroupCPUPressure, hostsignal.CgroupIOPressure, hostsignal.CgroupMemoryPressure,
	hostsignal.CPUPressure, hostsignal.IOPressure, hostsignal.MemoryPressure,
}

// A Host reads the signals of the device "host". One goroutine at a time may call Read.
type Host struct {
	proc  string
	now   func() int64
	files files
	// job and cgroups are nil until a command is watched.
	job     *job
	cgroups *cgroups
	note    func(schema.Event)

	mu sync.Mutex
	// commands have been handed to Watch since the last read.
	commands []int
}

// New returns a host that watches no command yet. proc stands for /proc.
func New(proc string, now func() int64, note func(schema.Event)) *Host {
	return &Host{proc: proc, now: now, note: note}
}

// Watch adds a process and its descendants to the job. Any goroutine may call it.
func (h *Host) Watch(pid int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.commands = append(h.commands, pid)
}

// Read stores each signal that the kernel tells.
func (h *Host) Read(values source.Values) {
	h.adoptCommands()
	if h.job != nil {
		nowNs := h.now()
		h.job.read(nowNs, values)
		h.cgroups.read(nowNs, h.job, values)
	}
	for _, r := range resources {
		if total, ok := pressure(h.files.read(h.proc + "/pressure/" + r.name)); ok {
			values[r.ofHost] = total
		}
	}
}

func (h *Host) adoptCommands() {
	h.mu.Lock()
	commands := h.commands
	h.commands = nil
	h.mu.Unlock()
	if len(commands) > 0 && h.job == nil && showsOurChildren(h.proc) {
		h.job, h.cgroups = newJob(h.proc, &h.files, h.note), newCgroups(h.proc, &h.files)
	}
	if h.job != nil {
		for _, pid := range commands {
			h.job.add(pid, true)
		}
	}
}

// Close lets go of the job's processes.
func (h *Host) Close() {
	if h.job != nil {
		h.job.close()
	}
}
