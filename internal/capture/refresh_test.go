package capture_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
)

// spoil overwrites a byte, and leaves the file's size and time as they were. Only a reader of that byte can tell.
func spoil(t *testing.T, path string, offset int) {
	t.Helper()
	data := read(t, path)
	data[offset] ^= 1
	info, _ := os.Stat(path)
	if os.WriteFile(path, data, 0o666) != nil || os.Chtimes(path, info.ModTime(), info.ModTime()) != nil {
		t.Fatal("cannot change", path)
	}
}

func TestRefreshReadsOnlyWhatWasAdded(t *testing.T) {
	dir, want := t.TempDir(), steady()
	var set *samples.Set
	var got []int64
	refresh := func() {
		t.Helper()
		var cursor samples.Cursor
		if set == nil {
			set = capturetest.Load(t, dir)
			cursor = set.Recordings[0].Cursor(samples.All(set.Recordings[0]))
		} else {
			older, rows := set.Recordings[0], set.Recordings[0].Rows
			var err error
			if set, err = set.Refresh(t.Context()); err != nil || len(set.Problems) > 0 || older.Rows != rows {
				t.Fatal(err, set, older)
			}
			added := samples.All(set.Recordings[0])
			added.After = older
			cursor = set.Recordings[0].Cursor(added)
		}
		defer cursor.Close()
		for more := true; more; {
			var err error
			if more, err = cursor.Next(func(run *samples.Run) {
				for i := 0; i < len(run.TimeNs) && run.Series == 0 && !run.Break; i++ {
					got = append(got, int64(run.ValueAt(i)))
				}
			}); err != nil {
				t.Fatal(err)
			}
		}
	}
	// Each file grows in steps that end within commits, and is then renamed. The one before it is deleted.
	var previous string
	for _, source := range capturetest.Write(t, t.TempDir(), want) {
		whole, finished := read(t, source), filepath.Join(dir, filepath.Base(source))
		growing := capfile.UnfinishedPath(finished, "")
		file, err := os.Create(growing)
		if err != nil {
			t.Fatal(err)
		}
		for part := range slices.Chunk(whole, 300) {
			before := len(got)
			if _, err := file.Write(part); err != nil {
				t.Fatal(err)
			}
			if refresh(); len(got) > before {
				spoil(t, growing, int(set.Recordings[0].Files[len(set.Recordings[0].Files)-1].Size)-300)
			}
		}
		file.Close()
		if err := os.Rename(growing, finished); err != nil {
			t.Fatal(err)
		}
		refresh()
		spoil(t, finished, len(whole)-20)
		os.Remove(previous)
		previous = finished
	}
	for i := range 40 {
		if len(got) != 40 || got[i] != int64(i*i) {
			t.Fatalf("the new rows of each snapshot add up to %v", got)
		}
	}
	want.Host = "node2"
	capturetest.Write(t, dir, want)
	if refresh(); len(set.Recordings) != 2 || set.Recordings[0].Rows != 20 || set.Recordings[1].Rows != 80 {
		t.Errorf("got %+v", set.Recordings)
	}
}

func TestWhatWasVerifiedIsNotVerifiedAgain(t *testing.T) {
	dir, r := t.TempDir(), steady()
	r.FileCuts, r.GroupCuts = nil, nil
	path := capturetest.Write(t, dir, r)[0]
	set := capturetest.Load(t, dir)
	spoil(t, path, len(read(t, path))/3)
	if again, err := set.Verify(t.Context(), samples.All); err != nil || again != set {
		t.Errorf("verifying again gives %v", err)
	}
	fresh, err := capture.Load(t.Context(), []string{dir})
	if err == nil {
		_, err = fresh.Verify(t.Context(), samples.All)
	}
	if err == nil {
		t.Error("a new snapshot does not find the damage")
	}
}
