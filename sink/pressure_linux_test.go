package sink

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/diskroom"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/schema"
)

func TestTheNextCommitNoticesThatItsFileIsGone(t *testing.T) {
	for name, harm := range map[string]func(dir, file string) error{
		"the folder is deleted":   func(dir, _ string) error { return os.RemoveAll(dir) },
		"the folder is made anew": func(dir, _ string) error { return errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o777)) },
		"the folder is moved":     func(dir, _ string) error { return os.Rename(dir, dir+".old") },
		"the file is deleted":     func(_, file string) error { return os.Remove(file) },
		"the file is replaced by a copy": func(_, file string) error {
			contents, err := os.ReadFile(file)
			return errors.Join(err, os.Remove(file), os.WriteFile(file, contents, 0o666))
		},
	} {
		t.Run(name, func(t *testing.T) {
			var warnings []string
			dir := filepath.Join(t.TempDir(), "capture")
			f := onDisk(t, dir, Options{Warn: func(w string) { warnings = append(warnings, w) }}, osDisk{}).run(2).settle()
			check(t, harm(dir, filepath.Join(dir, names(t, dir)[0])))
			f.run(2).crash()
			if rows := storedRows(t, dir); rows != 400 || len(warnings) != 1 || !strings.Contains(warnings[0], "deleted or moved") {
				t.Errorf("%d rows, and the warnings %q", rows, warnings)
			}
		})
	}
}

func TestAFileThatIsDeletedBeforeCloseComesBack(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "capture")
	f := onDisk(t, dir, Options{}, osDisk{}).run(2).settle()
	check(t, os.RemoveAll(dir))
	if check(t, f.Close()); storedRows(t, dir) != 200 {
		t.Error("rows are missing")
	}
}

// A smallDisk has room for so many bytes in its folder.
type smallDisk struct {
	osDisk
	size int64
}

func (d smallDisk) room(dir string) *diskroom.Room {
	return diskroom.New(func() (int64, bool) { return d.size - bytesIn(dir), true })
}

func bytesIn(dir string) (bytes int64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

// A commit takes some 25 kB, so the 40 would more than fill the disk.
func TestHalfOfASmallDiskStaysFree(t *testing.T) {
	const size, commits, footer = 800_000, 40, 20_000
	dir := t.TempDir()
	f := onDisk(t, dir, Options{}, smallDisk{size: size})
	f.rows = 3000
	if err := f.run(commits).Close(); !errors.Is(err, ErrLost) || !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Close gives %v", err)
	}
	if taken := bytesIn(dir); taken < size/3 || taken > size/2+footer {
		t.Errorf("it took %d bytes of %d", taken, size)
	}
	r := capturetest.Load(t, dir).Recordings[0]
	if dropped := int64(commits*f.rows - storedRows(t, dir)); r.Streams[0].Dropped != dropped || !r.Ended {
		t.Errorf("got the counts %+v, want %d dropped and a proper end", r.Streams[0].Counts, dropped)
	}

	dir = t.TempDir()
	f = onDisk(t, dir, Options{KeepSize: size * 3 / 4}, smallDisk{size: size})
	f.rows = 3000
	if check(t, f.run(commits).Close()); bytesIn(dir) <= size/2+footer {
		t.Errorf("it kept only %d bytes, though more were asked for", bytesIn(dir))
	}
}

func TestKeepAmongFilesDatedAhead(t *testing.T) {
	for name, c := range map[string]struct {
		options     Options
		ahead, mine int
	}{
		// A file of one commit takes some 28 kB.
		"by size": {Options{KeepSize: 100_000}, 0, 3},
		// The last row is just before 6 s, and a file ends each second.
		"by age": {Options{KeepAge: 1500 * time.Millisecond}, 3, 2},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			ahead := newFeed(t, start(dir, Options{Rotate: time.Second}, working(), 0), "node1", "ahead")
			ahead.rows, ahead.recording.StartNs = 3000, startNs+int64(24*time.Hour)
			check(t, ahead.run(3).Close())
			f := onDisk(t, dir, c.options, working())
			f.rows = 3000
			check(t, f.run(6).Close())
			all := strings.Join(names(t, dir), " ")
			if strings.Count(all, "-ahead-") != c.ahead || strings.Count(all, "-r1-") != c.mine || !strings.Contains(all, "-r1-000006") {
				t.Errorf("left are %s", all)
			}
		})
	}
}

func TestFinishFileMakesTheRowsSoFarParquet(t *testing.T) {
	dir := t.TempDir()
	f := onDisk(t, dir, Options{}, working())
	f.FinishFile()
	f.run(2).FinishFile()
	f.FinishFile()
	f.settle()
	wantNames(t, dir, "node1-20261223T042640Z-r1-000001.parquet")
	f.run(1).FinishFile()
	check(t, f.Close())
	if rows := storedRows(t, dir); rows != 300 || !capturetest.Load(t, dir).Recordings[0].Ended {
		t.Errorf("%d rows, or the recording has not ended", rows)
	}
	if err := f.Commit(t.Context(), schema.Progress{}); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestSetsThatHaveGoneAreForgottenAndPortsAreNot(t *testing.T) {
	f := onDisk(t, t.TempDir(), Options{}, working())
	port := func(reads int64) schema.Progress {
		return schema.Progress{Ports: []schema.Port{{Device: "nic/1"}}, Streams: []schema.Stream{{Device: "nic/1", Counts: schema.Counts{Reads: reads}}}}
	}
	f.sinceLastCommit(port(7))
	for id := 1; id <= 100; id++ {
		for _, reads := range []int64{5, 10} {
			device := fmt.Sprint("nic/1/set", id)
			got := f.sinceLastCommit(schema.Progress{
				Ports:   []schema.Port{{Device: device, QPSet: &schema.QPSet{}}},
				Streams: []schema.Stream{{ID: id, Device: device, Counts: schema.Counts{Reads: reads}}},
			})
			if got.Streams[0].Reads != 5 || len(f.counts) != 2 {
				t.Fatalf("set %d has %d new reads, and %d counts are kept", id, got.Streams[0].Reads, len(f.counts))
			}
		}
	}
	if got := f.sinceLastCommit(port(9)).Streams[0].Reads; got != 2 {
		t.Errorf("the port that came back has %d new reads", got)
	}
}

func TestBacklogIsTheWaitOfTheOldestCommit(t *testing.T) {
	release := make(chan struct{})
	f := onDisk(t, t.TempDir(), Options{}, newTestDisk(func(string) error {
		if !isClosed(release) {
			return syscall.ENOSPC
		}
		return nil
	})).run(1)
	time.Sleep(20 * time.Millisecond)
	waited := f.run(1).Backlog()
	close(release)
	if after := f.settle().Backlog(); waited < 20*time.Millisecond || after != 0 {
		t.Errorf("%v while the disk is full, and %v after", waited, after)
	}
}
