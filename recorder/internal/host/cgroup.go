//go:build linux

package host

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/recorder/internal/quota"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

const (
	// A process may move to another cgroup, and a cgroup get a quota, at any time.
	findCgroupsEveryNs = 1e9
	// The cgroups are those of the job's first processes, by their numbers.
	mostProcesses = 16
)

// cgroups adds up what held back the cgroups of a job's processes.
type cgroups struct {
	proc    procfs.FS
	files   *files
	mounts  []*procfs.MountInfo
	foundNs int64
	// meters has those of each signal, by the path of their file.
	meters map[string]map[string]*meter
	totals map[string]uint64
}

// A meter is one cgroup's count of microseconds.
type meter struct {
	parse   func([]byte) (uint64, bool)
	last    uint64
	hasLast bool
}

func newCgroups(proc string, files *files) *cgroups {
	c := &cgroups{files: files, totals: map[string]uint64{}}
	c.proc, _ = procfs.NewFS(proc)  // it has just been read
	mounts, _ := c.proc.GetMounts() // without them, the signals are absent
	c.mounts = slices.DeleteFunc(mounts, func(m *procfs.MountInfo) bool {
		// A mount stays listed when another has covered it.
		return !strings.HasPrefix(m.FSType, "cgroup") || unix.Access(m.MountPoint+"/cgroup.procs", unix.F_OK) != nil
	})
	return c
}

// read counts, for each signal, the cgroup that was held back the most since the last read.
// A sum would count the same moment once for each rank that has a cgroup of its own.
func (c *cgroups) read(nowNs int64, j *job, values source.Values) {
	if nowNs-c.foundNs >= findCgroupsEveryNs && len(j.processes) > 0 {
		pids := slices.Sorted(maps.Keys(j.processes))
		c.find(pids[:min(len(pids), mostProcesses)])
		c.foundNs = nowNs
	}
	for signal, meters := range c.meters {
		// A signal without meters is the throttling of cgroups that have no quota.
		most, known := uint64(0), len(meters) == 0
		for file, m := range meters {
			now, ok := m.parse(c.files.read(file))
			if ok && m.hasLast {
				most = max(most, rise(m.last, now))
			}
			m.last, m.hasLast, known = now, ok, known || ok
		}
		if c.totals[signal] += most; known {
			values[signal] = c.totals[signal]
		}
	}
}

func (c *cgroups) find(pids []int) {
	before := c.meters
	c.meters = map[string]map[string]*meter{}
	seen := map[string]bool{}
	for _, pid := range pids {
		process, err := c.proc.Proc(pid)
		if err != nil {
			continue
		}
		groups, _ := process.Cgroups() // it may have ended
		for _, group := range groups {
			if top, dir := quota.Locate(c.mounts, group); dir != "" && !seen[dir] {
				seen[dir] = true
				c.addMeters(top, dir, group.HierarchyID == 0)
			}
		}
	}
	for signal, meters := range c.meters {
		for file := range meters {
			if m := before[signal][file]; m != nil {
				meters[file] = m
			}
		}
	}
}

func (c *cgroups) addMeters(top, dir string, isVersion2 bool) {
	quotaFile, noQuota, throttled := "/cpu.cfs_quota_us", "-1", throttledOfVersion1
	if isVersion2 {
		quotaFile, noQuota, throttled = "/cpu.max", "max", throttledOfVersion2
		for _, r := range resources {
			c.metersOf(r.ofCgroup)[dir+"/"+r.name+".pressure"] = &meter{parse: pressure}
		}
		// A cgroup that the controller is not enabled for has no file for a quota, and so has none.
		if slices.Contains(strings.Fields(string(c.files.read(top+"/cgroup.controllers"))), "cpu") {
			c.metersOf(hostsignal.CPUThrottled)
		}
	}
	// A cgroup counts only what its own quota has throttled, and the quota may be an ancestor's.
	for ; len(dir) >= len(top) && dir != "/"; dir = path.Dir(dir) {
		if limit := c.files.read(dir + quotaFile); limit != nil {
			meters := c.metersOf(hostsignal.CPUThrottled)
			if !bytes.HasPrefix(limit, []byte(noQuota)) {
				meters[dir+"/cpu.stat"] = &meter{parse: throttled}
			}
		}
	}
}

func (c *cgroups) metersOf(signal string) map[string]*meter {
	if c.meters[signal] == nil {
		c.meters[signal] = map[string]*meter{}
	}
	return c.meters[signal]
}

func throttledOfVersion2(stat []byte) (uint64, bool) { return numberAfter(stat, "throttled_usec") }

func throttledOfVersion1(stat []byte) (uint64, bool) {
	ns, ok := numberAfter(stat, "throttled_time")
	return ns / 1000, ok
}
