package recorder

import (
	"math"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/usage"
)

func kernelRelease() string {
	var name unix.Utsname
	_ = unix.Uname(&name) // a failure leaves it empty
	return unix.ByteSliceToString(name.Release[:])
}

// descriptorsLeft returns how many more the process may open, up to most.
func descriptorsLeft(most int) int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only for a bad address
	open, _ := os.ReadDir("/proc/self/fd")
	return min(most, int(min(limit.Cur, math.MaxInt32))-len(open))
}

// pin moves the process to the CPUs, and returns how to move it back.
func pin(cpus []int) (unpin func(), _ error) {
	var before, wanted, granted unix.CPUSet
	if err := unix.SchedGetaffinity(os.Getpid(), &before); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	for _, cpu := range cpus {
		if cpu >= 0 {
			wanted.Set(cpu)
		}
	}
	unpin = func() { moveThreads(&before) }
	// The kernel drops the CPUs that it cannot grant without a word, unless that is all.
	if unix.SchedSetaffinity(os.Getpid(), &wanted) == nil {
		_ = unix.SchedGetaffinity(os.Getpid(), &granted)
	}
	for _, cpu := range cpus {
		if cpu < 0 || !granted.IsSet(cpu) {
			unpin()
			return nil, usage.Errorf("--cpu %d is offline, absent or outside this job's cpuset: choose another", cpu)
		}
	}
	moveThreads(&wanted)
	return unpin, nil
}

// moveThreads goes on until it meets no new thread, as a thread that it has not
// yet moved may start another.
func moveThreads(cpus *unix.CPUSet) {
	moved := map[string]bool{}
	for count := -1; count != len(moved); {
		count = len(moved)
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			if id, err := strconv.Atoi(thread.Name()); err == nil && !moved[thread.Name()] {
				_ = unix.SchedSetaffinity(id, cpus) // it may have ended
				moved[thread.Name()] = true
			}
		}
	}
}
