package quota

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	version1 = "30 20 0:30 ROOT DIR/cpu rw - cgroup cgroup rw,cpu,cpuacct\n31 20 0:31 / DIR/set rw - cgroup cgroup rw,cpuset\n"
	version2 = "32 20 0:32 ROOT DIR/v2 rw - cgroup2 cgroup2 rw\n"
)

func put(t testing.TB, dir string, files map[string]string) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text+"\n"), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
}

func tree(t testing.TB, mounts, root, cgroup string, files map[string]string) (dir string, w *Watcher) {
	dir = t.TempDir()
	put(t, dir, files)
	put(t, dir, map[string]string{"proc/7/cgroup": cgroup, "proc/7/mountinfo": strings.NewReplacer("DIR", dir, "ROOT", root).Replace(strings.TrimSpace(mounts))})
	if err := os.Symlink("7", filepath.Join(dir, "proc/self")); err != nil {
		t.Fatal(err)
	}
	return dir, Watch(filepath.Join(dir, "proc"))
}

func TestTheTightestQuotaHolds(t *testing.T) {
	for name, c := range map[string]struct {
		mounts, root, cgroup string
		files                map[string]string
		quota                float64
	}{
		"none":        {version2, "/", "0::/a", map[string]string{"v2/a/cpu.max": "max 100000"}, 0},
		"version 2":   {version2, "/", "0::/a", map[string]string{"v2/a/cpu.max": "50000 100000"}, 0.5},
		"an ancestor": {version2, "/", "0::/a/b/c", map[string]string{"v2/a/cpu.max": "20000 10000", "v2/a/b/c/cpu.max": "800000 100000"}, 2},
		"a sibling":   {version2, "/", "0::/a", map[string]string{"v2/ab/cpu.max": "50000 100000"}, 0},
		"a namespace": {version2, "/", "0::/", map[string]string{"v2/cpu.max": "150000 100000"}, 1.5},
		"outside it":  {version2, "/", "0::/../other", map[string]string{"v2/cpu.max": "150000 100000"}, 0},
		"version 1 beside 2": {version1 + version2, "/", "3:cpuset:/s\n2:cpu,cpuacct:/a/b\n0::/", map[string]string{
			"cpu/a/cpu.cfs_quota_us": "25000", "cpu/a/cpu.cfs_period_us": "100000", "cpu/a/b/cpu.cfs_quota_us": "-1", "cpu/a/b/cpu.cfs_period_us": "100000"}, 0.25},
		"version 1 in a container": {version1, "/docker/x", "2:cpu,cpuacct:/docker/x", map[string]string{
			"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4},
	} {
		_, w := tree(t, c.mounts, c.root, c.cgroup, c.files)
		if got := w.CPUs(time.Unix(1, 0)) / contestedShare; math.Abs(got-c.quota) > 1e-9 {
			t.Errorf("%s: got a quota of %v CPUs, want %v", name, got, c.quota)
		}
	}
	if got := Watch(filepath.Join(t.TempDir(), "missing")).CPUs(time.Unix(1, 0)); got != 0 {
		t.Errorf("without /proc: got %v", got)
	}
}

func TestOnlyAQuotaThatIsUsedUpIsContested(t *testing.T) {
	dir, w := tree(t, version2, "/", "0::/a", map[string]string{"v2/a/cpu.max": "100000 100000"})
	for _, c := range []struct {
		second    int64
		throttled string
		want      float64
	}{{0, "9", contestedShare}, {4, "9", spareShare}, {5, "10", contestedShare}, {60, "10", contestedShare}, {66, "10", spareShare}} {
		put(t, dir, map[string]string{"v2/a/cpu.stat": "nr_periods 500\nnr_throttled " + c.throttled + "\nthrottled_usec 1"})
		if got := w.CPUs(time.Unix(c.second, 0)); got != c.want {
			t.Errorf("after %d s: got %v of a CPU, want %v", c.second, got, c.want)
		}
	}
}

func FuzzFiles(f *testing.F) {
	f.Add("0::/a", "50000 100000", "nr_throttled 3")
	f.Fuzz(func(t *testing.T, cgroup, limit, stat string) {
		_, w := tree(t, version2, "/", cgroup, map[string]string{"v2/a/cpu.max": limit, "v2/a/cpu.stat": stat})
		if got := w.CPUs(time.Unix(1, 0)); !(got >= 0) || math.IsInf(got, 0) {
			t.Errorf("got %v CPUs", got)
		}
	})
}
