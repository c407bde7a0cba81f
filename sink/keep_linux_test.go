package sink

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestKeepDeletesOnlyThisHostsOldestFiles(t *testing.T) {
	dir := t.TempDir()
	record := func(host, id string, after time.Duration, options Options) *feed {
		f := newFeed(t, start(dir, options, osDisk{}, 0), host, id)
		f.recording.StartNs += int64(after)
		return f
	}
	check(t, record("node1", "earlier", 0, Options{}).run(1).Close())
	crashed := record("node1", "crashed", 0, Options{}).run(1)
	crashed.crash()
	crashed.store.running.Close()
	record("node1", "running", 0, Options{}).run(1).settle()
	check(t, record("node1-b", "other", 0, Options{}).run(1).Close())
	check(t, os.WriteFile(filepath.Join(dir, "node1-notes.parquet"), []byte("mine"), 0o666))

	check(t, record("node1", "now", time.Minute, Options{KeepAge: 8 * time.Second}).run(20).Close())
	wantNames(t, dir,
		".node1-20261223T042640Z-running-000001.inprogress",
		// The last row is at 19.99 s, so the file that ends at 11.99 s is just within 8 s.
		"node1-20261223T042750Z-now-000006.parquet",
		"node1-20261223T042752Z-now-000007.parquet",
		"node1-20261223T042754Z-now-000008.parquet",
		"node1-20261223T042756Z-now-000009.parquet",
		"node1-20261223T042758Z-now-000010.parquet",
		"node1-b-20261223T042640Z-other-000001.parquet",
		"node1-notes.parquet")
}

func TestKeepSparesARunningRecorderAndCopies(t *testing.T) {
	dir := t.TempDir()
	check(t, newFeed(t, start(dir, Options{}, osDisk{}, 0), "node1", "earlier").run(1).Close())
	const earlier = "node1-20261223T042640Z-earlier-000001"
	for _, suffix := range []string{".bak.parquet", "-2.parquet", "0.parquet"} {
		check(t, os.Link(filepath.Join(dir, earlier+".parquet"), filepath.Join(dir, earlier+suffix)))
	}
	// It is between two files, so none shows that it runs.
	other := newFeed(t, start(dir, Options{}, osDisk{}, 0), "node1", "other").run(1)
	other.FinishFile()
	other.settle()

	var warnings []string
	f := newFeed(t, start(dir, Options{KeepAge: 2 * time.Second, Warn: func(w string) { warnings = append(warnings, w) }}, osDisk{}, 0), "node1", "now")
	f.recording.StartNs += int64(time.Minute)
	left := func(part string) int { return strings.Count(strings.Join(names(t, dir), " "), part) }
	if f.run(5).settle(); left("-other-") != 1 || left(earlier) != 3 || left(earlier+".parquet") != 0 || left("-now-000001") != 0 {
		t.Errorf("left are %q", names(t, dir))
	}
	check(t, other.Close())
	if check(t, f.run(2).Close()); left("-other-") != 0 {
		t.Errorf("after the other has ended, left are %q", names(t, dir))
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0], "deleted "+filepath.Join(dir, earlier)) {
		t.Errorf("got the warnings %q, want one of the first deletion", warnings)
	}
}

func TestKeepBoundsTheSize(t *testing.T) {
	const bound = 400_000
	dir := t.TempDir()
	f := onDisk(t, dir, Options{KeepSize: bound}, working())
	f.rows = 3000
	var totals []int64
	for range 40 {
		f.run(1).settle()
		var total int64
		for _, name := range names(t, dir) {
			info, err := os.Stat(filepath.Join(dir, name))
			check(t, err)
			total += info.Size()
		}
		totals = append(totals, total)
	}
	if most, least := slices.Max(totals), slices.Min(totals[20:]); most > bound || least < bound*7/10 {
		t.Errorf("the folder held %d to %d bytes", least, most)
	}
}

func TestKeepMakesRoomOnAFullDisk(t *testing.T) {
	for name, c := range map[string]struct {
		options Options
		fails   string
	}{
		"too large":              {Options{KeepSize: 1}, "write"},
		"too old":                {Options{KeepAge: time.Second}, "write"},
		"too old after a while":  {Options{KeepAge: time.Minute + 50*time.Millisecond}, "write"},
		"no file can be created": {Options{KeepSize: 1}, "create"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, newFeed(t, start(dir, Options{}, osDisk{}, 0), "node1", "earlier").run(1).Close())
			earlier := filepath.Join(dir, names(t, dir)[0])
			isThere := func() bool { _, err := os.Stat(earlier); return err == nil }
			f := onDisk(t, dir, c.options, newTestDisk(func(op string) error {
				if op == c.fails && isThere() {
					return syscall.ENOSPC
				}
				return nil
			}))
			f.recording.StartNs += int64(time.Minute)
			f.run(1)
			for limit := time.Now().Add(30 * time.Second); isThere() && time.Now().Before(limit); {
				time.Sleep(time.Millisecond)
			}
			check(t, f.Close())
			if rows := storedRows(t, dir); rows != f.rows {
				t.Errorf("%d rows of %d are stored", rows, f.rows)
			}
		})
	}
}
