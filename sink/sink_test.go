package sink

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
)

func working() *testDisk { return newTestDisk(func(string) error { return nil }) }

func TestRotatesByTime(t *testing.T) {
	dir := t.TempDir()
	check(t, onDisk(t, dir, Options{Rotate: 3 * time.Second}, osDisk{}).run(7).Close())
	wantNames(t, dir, "node1-20261223T042640Z-r1-000001.parquet", "node1-20261223T042643Z-r1-000002.parquet", "node1-20261223T042646Z-r1-000003.parquet")
	if rows := storedRows(t, dir); rows != 700 || !capturetest.Load(t, dir).Recordings[0].Ended {
		t.Errorf("%d rows, or the recording has not ended", rows)
	}
}

func TestADriversTimeNeitherRotatesNorDeletesFiles(t *testing.T) {
	dir := t.TempDir()
	f := onDisk(t, dir, Options{Rotate: 3 * time.Second, KeepAge: 2 * time.Hour}, osDisk{})
	for _, off := range []time.Duration{-time.Hour, 0, 0, 0, 0, 0, 24 * time.Hour} {
		f.driverTimeNs = startNs + int64(off)
		f.run(1)
	}
	check(t, f.Close())
	wantNames(t, dir, "node1-20261223T042640Z-r1-000001.parquet", "node1-20261223T042643Z-r1-000002.parquet", "node1-20261223T042646Z-r1-000003.parquet")
}

func TestRotatesBySize(t *testing.T) {
	const size = 115_000
	dir := t.TempDir()
	f := onDisk(t, dir, Options{RotateSize: size}, working())
	f.rows = 3000 // 24 kB of noise, so four to a file
	check(t, f.run(12).Close())
	var total int64
	for _, file := range capturetest.Load(t, dir).Recordings[0].Files {
		if total += file.Size; file.Rows != 12000 {
			t.Errorf("%s has %d rows in %d bytes", file.Path, file.Rows, file.Size)
		}
	}
	if f.BytesWritten() != total {
		t.Errorf("BytesWritten is %d, and the files have %d", f.BytesWritten(), total)
	}
}

func TestAHostNameStaysInTheFolder(t *testing.T) {
	for _, host := range []string{"../../up", "/etc/x", ".hidden", "_a:b", "", strings.Repeat("é", 300)} {
		dir := t.TempDir()
		check(t, newFeed(t, start(dir, Options{}, working(), 0), host, "../id").run(1).Close())
		got := names(t, dir)
		if len(got) != 1 || strings.ContainsAny(got[0][:1], "._") || strings.Contains(got[0], ":") || capturetest.Load(t, dir).Recordings[0].Host != host {
			t.Errorf("host %q gave %q", host, got)
		}
	}
}

func TestNewRefusesAFolderThatCannotBeWritten(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, nil, 0o666))
	for _, dir := range []string{file, filepath.Join(file, "below")} {
		if _, err := New(dir, Options{}); err == nil || !strings.Contains(err.Error(), "cannot write to "+dir+": not a directory") {
			t.Errorf("%s: %v", dir, err)
		}
	}
}

// Each call fails in turn: once, for a while, or for good.
func TestNoFailureLosesWhatWasSynced(t *testing.T) {
	const commits = 5
	for _, errno := range []syscall.Errno{syscall.EIO, syscall.ENOSPC} {
		for _, lasting := range []int{1, 4, 1 << 30} {
			for first, reached := 0, true; reached; first++ {
				calls, stored := 0, 0
				var f *feed
				d := newTestDisk(func(string) error {
					if calls++; calls <= first || calls > first+lasting {
						return nil
					}
					stored = max(stored, int(f.storedCommits()))
					return errno
				})
				dir := t.TempDir()
				f = onDisk(t, dir, Options{Rotate: 2 * time.Second}, d)
				err := f.run(commits).Close()
				reached = calls > first
				if lasting == 1<<30 && reached {
					if err == nil {
						t.Fatalf("from call %d on all failed, yet Close did not", first)
					}
				} else if stored = commits; err != nil {
					t.Fatalf("%v in %d calls from %d: %v", errno, lasting, first, err)
				}
				wantAtLeast(t, stored*f.rows, fmt.Sprint(errno, " in ", lasting, " calls from ", first), dir, d.afterPowerCut(t, false))
			}
		}
	}
}

// storedCommits may be called only from the sink's own goroutine, which finds the queue empty only when closing.
func (f *feed) storedCommits() int64 {
	if c := f.oldest(); c != nil {
		return (c.group.Span().FirstNs - startNs) / 1e9
	}
	return int64(f.commits)
}

func TestAPowerCutAtAnyCallLosesOnlyTheCommitUnderWay(t *testing.T) {
	type image struct {
		dir     string
		commits int64
	}
	var images []image
	var f *feed
	var d *testDisk
	d = newTestDisk(func(string) error {
		images = append(images, image{d.afterPowerCut(t, false), f.storedCommits()}, image{d.afterPowerCut(t, true), f.storedCommits()})
		return nil
	})
	f = onDisk(t, t.TempDir(), Options{Rotate: 2 * time.Second}, d)
	check(t, f.run(6).Close())
	for i, image := range images {
		wantAtLeast(t, int(image.commits)*f.rows, fmt.Sprint("call ", i/2), image.dir)
		if image.commits > 0 {
			_, err := Recover(context.Background(), []string{image.dir}, RecoverOptions{Force: true})
			check(t, err)
			finished, _ := filepath.Glob(filepath.Join(image.dir, "*.parquet"))
			if got := storedRows(t, finished...); got < int(image.commits)*f.rows {
				t.Fatalf("call %d: %d rows were recovered of %d commits", i/2, got, image.commits)
			}
		}
	}
}

func wantAtLeast(t *testing.T, rows int, when string, dirs ...string) {
	t.Helper()
	for _, dir := range dirs {
		set, err := capture.Load(context.Background(), []string{dir})
		if rows == 0 && (err == nil && set.Recordings[0].Rows == 0 || err != nil && strings.Contains(err.Error(), "holds no samples")) {
			continue
		}
		if got := storedRows(t, dir); got < rows {
			t.Fatalf("%s: %d rows, want at least %d", when, got, rows)
		}
	}
}

func TestAFullDiskHoldsTheRecorderBackAndIsNamedOnce(t *testing.T) {
	var full atomic.Bool
	var warnings []string
	dir := t.TempDir()
	f := onDisk(t, dir, Options{Warn: func(w string) { warnings = append(warnings, w) }}, newTestDisk(func(op string) error {
		if op == "write" && full.Load() {
			return syscall.ENOSPC
		}
		return nil
	}))
	f.rows = 1 << 16 // 512 KiB
	f.run(1).settle()
	full.Store(true)
	for waited := false; !waited; {
		if f.commits > 2+maxQueuedBytes>>19 {
			t.Fatalf("%d commits were taken with no room for them", f.commits)
		}
		ctx := &endsWhenAwaited{Context: context.Background()}
		f.commit(ctx)
		waited = ctx.awaited
	}
	full.Store(false)
	check(t, f.run(2).Close())
	if rows := storedRows(t, dir); rows != f.commits*f.rows {
		t.Errorf("%d rows of %d commits", rows, f.commits)
	}
	if len(warnings) != 2 || !strings.Contains(warnings[0], "no space left") || !strings.Contains(warnings[1], "works again") {
		t.Errorf("warnings: %q", warnings)
	}
}

type endsWhenAwaited struct {
	context.Context
	awaited bool
}

func (c *endsWhenAwaited) Done() <-chan struct{} {
	c.awaited = true
	done := make(chan struct{})
	close(done)
	return done
}

func TestCloseSaysWhatIsLost(t *testing.T) {
	var full atomic.Bool
	dir := t.TempDir()
	f := onDisk(t, dir, Options{}, newTestDisk(func(op string) error {
		if op == "write" && full.Load() {
			return syscall.ENOSPC
		}
		return nil
	}))
	f.run(2).settle()
	full.Store(true)
	err := f.run(3).Close()
	if !errors.Is(err, ErrLost) || !errors.Is(err, ErrUnfinished) || !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "the last 300 samples, of 2.99s, are lost") || storedRows(t, dir) != 200 {
		t.Errorf("got %v", err)
	}
}
