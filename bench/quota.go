//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// underQuota runs a busy job in a cgroup of half a CPU, alone and wrapped by a recorder of a real H100 host's files.
func underQuota() {
	const what, seconds = "Slow-down of a job under a quota of half a CPU, on an H100 host's ports", 15
	trees := os.Getenv("RDMAREC_SYSFS_TREES")
	if trees == "" {
		skip(what, "set RDMAREC_SYSFS_TREES")
		return
	}
	group, err := halfACPU()
	if err != nil {
		skip(what, "cannot make a cgroup: "+err.Error())
		return
	}
	defer func() {
		// The recorder may outlast its wrapper by a moment.
		for errors.Is(os.Remove(group), syscall.EBUSY) {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	job := func(wrapper ...any) func() result {
		return func() result {
			check(os.RemoveAll(recorded()))
			args := append([]any{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, group}, wrapper...)
			r := measure(append(args, tool("job"), seconds)...)
			must(fmt.Sscan(r.output, &r.rate))
			r.rate /= r.seconds // so that the recorder's start and end count too
			return r
		}
	}
	r := interleave(min(*runs, 3), job(), job(*rdmarec, "record", "--sysfs", filepath.Join(trees, "gpud-h100"), "-o", recorded(), "--"))
	slower := 100 * (1 - r[1].rate/r[0].rate)
	row(what, fmt.Sprintf("%.0f rounds a second", r[1].rate), fmt.Sprintf("alone: %.0f", r[0].rate), fmt.Sprintf("%.1f%% slower", slower), "under 5%", slower < 5)
}

// halfACPU makes a child of this process's cgroup, in version 1's cpu controller or else in version 2.
func halfACPU() (dir string, err error) {
	var file, quota string
	for line := range strings.Lines(string(must(os.ReadFile("/proc/self/cgroup")))) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if strings.Contains(","+fields[1]+",", ",cpu,") {
			dir, file, quota = filepath.Join("/sys/fs/cgroup/cpu", fields[2]), "cpu.cfs_quota_us", "50000"
		} else if fields[0] == "0" && dir == "" {
			dir, file, quota = filepath.Join("/sys/fs/cgroup", fields[2]), "cpu.max", "50000 100000"
		}
	}
	if dir, err = os.MkdirTemp(dir, "rdmarec-bench-"); err != nil {
		return "", err
	}
	if err = os.WriteFile(filepath.Join(dir, file), []byte(quota), 0); err != nil {
		os.Remove(dir)
	}
	return dir, err
}
