package sink

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

const (
	finishedName   = "node1-20261223T042640Z-r1-000001.parquet"
	unfinishedName = ".node1-20261223T042640Z-r1-000001.inprogress"
)

func recoverOne(t *testing.T, dir string, force bool) Recovery {
	t.Helper()
	results, err := Recover(context.Background(), []string{dir}, RecoverOptions{Force: force})
	if err != nil || len(results) != 1 {
		t.Fatalf("got %+v, %v", results, err)
	}
	return results[0]
}

func TestRecoverFinishesADeadWritersFile(t *testing.T) {
	dir := t.TempDir()
	onDisk(t, dir, Options{}, osDisk{}).run(3).crash()
	check(t, os.WriteFile(filepath.Join(dir, "."+finishedName+"~LEFTOVER.copy"), []byte("PAR1"), 0o666))
	if got := recoverOne(t, dir, false); got.Err != nil || got.Kept != "" || got.Samples != 300 || storedRows(t, dir) != 300 {
		t.Errorf("got %+v", got)
	}
	wantNames(t, dir, finishedName)
	if again, err := Recover(context.Background(), []string{dir}, RecoverOptions{}); len(again) > 0 || err != nil {
		t.Errorf("again: %v, %v", again, err)
	}
}

func TestRecoverBesideARunningWriter(t *testing.T) {
	for _, force := range []bool{false, true} {
		dir := t.TempDir()
		f := onDisk(t, dir, Options{}, osDisk{})
		for round := 1; round <= 2; round++ {
			f.run(2).settle()
			got := recoverOne(t, dir, force && round == 2)
			if rows := storedRows(t, filepath.Join(dir, finishedName)); got.Err != nil || rows != 200*round || (got.Kept == "") != (force && round == 2) {
				t.Errorf("round %d: %+v, %d rows", round, got, rows)
			}
		}
		check(t, f.run(1).Close())
		if force { // the writer goes on in a new file, which a crash would not lose
			wantNames(t, dir, finishedName, "node1-20261223T042644Z-r1-000002.parquet")
		} else {
			wantNames(t, dir, finishedName)
		}
		if rows := storedRows(t, dir); rows != 500 {
			t.Errorf("force %t: %d rows", force, rows)
		}
	}
}

func TestRecoverNeverReplacesTheWritersOwnFile(t *testing.T) {
	for range 20 {
		dir := t.TempDir()
		f := onDisk(t, dir, Options{RotateSize: 5000}, osDisk{}).run(1).settle()
		var recovering sync.WaitGroup
		recovering.Go(func() {
			for !isClosed(f.done) {
				if _, err := Recover(context.Background(), []string{dir}, RecoverOptions{}); err != nil {
					t.Error(err)
				}
			}
		})
		check(t, f.run(11).Close())
		recovering.Wait()
		finished, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
		if rows := storedRows(t, finished...); rows != 1200 {
			t.Fatalf("%d rows in %q", rows, names(t, dir))
		}
	}
}

func TestRecoverKeepsAFileWhoseWriterItCannotSee(t *testing.T) {
	dir := t.TempDir()
	onDisk(t, dir, Options{}, working()).run(3).crash() // the test disk has no locks
	before, err := os.ReadFile(filepath.Join(dir, unfinishedName))
	check(t, err)
	if got := recoverOne(t, dir, false); !strings.Contains(got.Kept, "may still run") || !got.NeedsForce {
		t.Errorf("got %+v", got)
	}
	if after, _ := os.ReadFile(filepath.Join(dir, unfinishedName)); !bytes.Equal(before, after) {
		t.Error("the unfinished file was changed")
	}
	recoverOne(t, dir, true)
	wantNames(t, dir, finishedName)
}

func TestRecoverKeepsWhatItCouldNotRead(t *testing.T) {
	for name, c := range map[string]struct {
		spoil        func([]byte) []byte
		rows         int64
		kept, failed bool
	}{
		"cut short":         {func(b []byte) []byte { return b[:len(b)-9] }, 200, false, false},
		"zeros at the end":  {func(b []byte) []byte { return append(b, make([]byte, 5000)...) }, 300, false, false},
		"bad last commit":   {func(b []byte) []byte { b[len(b)-9] ^= 1; return b }, 200, true, false},
		"bad middle commit": {func(b []byte) []byte { b[len(b)*6/10] ^= 1; return b }, 100, true, true},
		"bad header":        {func(b []byte) []byte { b[40] ^= 1; return b }, 0, true, true},
	} {
		dir := t.TempDir()
		onDisk(t, dir, Options{}, osDisk{}).run(3).crash()
		path := filepath.Join(dir, unfinishedName)
		whole, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, c.spoil(whole), 0o666))
		got := recoverOne(t, dir, true)
		_, err = os.Stat(path)
		if got.Samples != c.rows || (err == nil) != c.kept || (got.Err != nil) != c.failed {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAWriterOfAnEarlierBootHasGone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, nil, 0o666))
	earlier := capfile.Owner{Machine: thisMachine().Machine, Boot: "earlier", Locked: true}
	if writerOf(path, earlier) != writerUnknown {
		t.Error("a file written since this boot may be a namesake's")
	}
	check(t, unix.Utimes(path, []unix.Timeval{{Sec: 1}, {Sec: 1}}))
	if writerOf(path, earlier) != writerGone || writerOf(path, capfile.Owner{Machine: "other", Boot: "earlier"}) != writerUnknown {
		t.Error("only this machine's earlier boot is known to be over")
	}
}

func TestARealFullDisk(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		testenv.Lacks(t, "needs to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	ballast := filepath.Join(dir, "ballast")
	check(t, os.WriteFile(ballast, make([]byte, 900<<10), 0o666))

	// Asked to keep more than the disk holds, the sink leaves nothing free.
	warnings := make(chan string, 9)
	f := onDisk(t, dir, Options{KeepSize: 1 << 30, Warn: func(w string) { warnings <- w }}, osDisk{})
	f.rows = 3000
	f.run(20)
	if warning := <-warnings; !strings.Contains(warning, "no space left") {
		t.Fatal(warning)
	}
	if rows := storedRows(t, dir); rows < 4*f.rows || rows > 5*f.rows {
		t.Errorf("124 KiB of room holds %d rows of 8 bytes", rows)
	}
	check(t, os.Remove(ballast))
	check(t, f.settle().Close())
	if rows := storedRows(t, dir); rows != 20*f.rows || len(warnings) != 1 {
		t.Errorf("%d rows, %d more warnings", rows, len(warnings))
	}
}
