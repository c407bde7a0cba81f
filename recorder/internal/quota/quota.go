// Package quota finds how much CPU time a recorder may take from the cgroups
// that it shares with a job. It knows versions 1 and 2.
package quota

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// While a cgroup uses up its quota, all that the recorder takes is taken from the job.
	contestedShare = 0.01
	spareShare     = 0.5

	// A quota counts as used up from the start, until it has throttled nothing for
	// firstCalm. After it has throttled, that takes longer.
	firstCalm = 3 * time.Second
	calm      = time.Minute
)

// A Watcher follows the quotas of a process's cgroup and its ancestors, which may change at any time.
type Watcher struct {
	self   procfs.Proc
	mounts []*procfs.MountInfo
	// seen has the cgroups with a quota, by their folders.
	seen map[string]state
}

type state struct {
	throttled      int64
	contestedUntil time.Time
}

// Watch takes the folder of the proc file system. Without one it sees no quota.
func Watch(proc string) *Watcher {
	w := &Watcher{}
	fs, err := procfs.NewFS(proc)
	if err == nil {
		w.self, err = fs.Self()
	}
	if err == nil {
		mounts, _ := w.self.MountInfo()
		w.mounts = slices.DeleteFunc(mounts, func(m *procfs.MountInfo) bool { return !strings.HasPrefix(m.FSType, "cgroup") })
	}
	return w
}

// CPUs returns how many CPUs' time the recorder may take, or 0 if there is no quota.
func (w *Watcher) CPUs(now time.Time) (allowed float64) {
	before := w.seen
	w.seen = map[string]state{}
	for _, dir := range w.folders() {
		cpus := quotaOf(dir)
		if cpus <= 0 {
			continue
		}
		s, known := before[dir]
		throttled := throttledPeriods(dir)
		switch {
		case !known:
			s = state{throttled, now.Add(firstCalm)}
		case throttled > s.throttled:
			s = state{throttled, now.Add(calm)}
		}
		w.seen[dir] = s
		share := spareShare
		if now.Before(s.contestedUntil) {
			share = contestedShare
		}
		if allowed == 0 || share*cpus < allowed {
			allowed = share * cpus
		}
	}
	return allowed
}

// folders returns those of the process's cgroups and of their ancestors, as far as they are mounted.
func (w *Watcher) folders() (dirs []string) {
	if len(w.mounts) == 0 {
		return nil
	}
	groups, _ := w.self.Cgroups()
	for _, group := range groups {
		top, dir := Locate(w.mounts, group)
		for ; len(dir) > len(top); dir = path.Dir(dir) {
			dirs = append(dirs, dir)
		}
		if top != "" {
			dirs = append(dirs, top)
		}
	}
	return dirs
}

// Locate returns the folder of a cgroup of version 2, or of version 1's cpu controller, and where that is mounted.
func Locate(mounts []*procfs.MountInfo, group procfs.Cgroup) (top, dir string) {
	for _, m := range mounts {
		_, mountsCPU := m.SuperOptions["cpu"]
		matches := m.FSType == "cgroup2" && group.HierarchyID == 0 || m.FSType == "cgroup" && mountsCPU && slices.Contains(group.Controllers, "cpu")
		// A container mounts only its own part of the tree, and calls what lies outside it /../NAME.
		below, inside := strings.CutPrefix(group.Path+"/", strings.TrimSuffix(m.Root, "/")+"/")
		if matches && inside && !strings.HasPrefix(below, "../") {
			return m.MountPoint, path.Join(m.MountPoint, below)
		}
	}
	return "", ""
}

// quotaOf returns a number of CPUs. It is not above 0 for "max" and "-1", which mean no quota.
func quotaOf(dir string) float64 {
	text := read(dir, "cpu.max")
	if text == "" {
		text = read(dir, "cpu.cfs_quota_us") + " " + read(dir, "cpu.cfs_period_us")
	}
	var quota, period int64
	if _, err := fmt.Sscan(text, &quota, &period); err != nil || period <= 0 {
		return 0
	}
	return float64(quota) / float64(period)
}

func throttledPeriods(dir string) (periods int64) {
	_, after, _ := strings.Cut(read(dir, "cpu.stat"), "nr_throttled ")
	_, _ = fmt.Sscan(after, &periods)
	return periods
}

func read(dir, name string) string {
	text, _ := os.ReadFile(path.Join(dir, name)) // each version lacks the other's files
	return strings.TrimSpace(string(text))
}
