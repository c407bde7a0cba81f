package sink

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/rdmarec/rdmarec/internal/diskroom"
)

// A testDisk passes calls on to the real one, unless told to fail them, and
// keeps apart what a power cut would leave.
type testDisk struct {
	// before is asked ahead of each call, and can fail it.
	before func(op string) error

	mu            sync.Mutex
	names, synced map[string]*testFile
}

type testFile struct {
	file
	disk    *testDisk
	durable []byte
	pending []func([]byte) []byte
}

func newTestDisk(before func(op string) error) *testDisk {
	return &testDisk{before: before, names: map[string]*testFile{}}
}

// do runs a call that changes the folder, or nothing if it is to fail.
func (d *testDisk) do(op string, call func() error, note func()) error {
	err := d.before(op)
	if err == nil {
		err = call()
	}
	if err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		note()
	}
	return err
}

func (d *testDisk) create(path string) (file, error) {
	f := &testFile{disk: d}
	return f, d.do("create", func() (err error) { f.file, err = osDisk{}.create(path); return err }, func() { d.names[path] = f })
}

func (d *testDisk) rename(from, to string) error {
	return d.do("rename", func() error { return os.Rename(from, to) }, func() { d.names[to] = d.names[from]; delete(d.names, from) })
}

func (d *testDisk) remove(path string) error {
	return d.do("remove", func() error { return os.Remove(path) }, func() { delete(d.names, path) })
}

func (d *testDisk) room(dir string) *diskroom.Room { return diskroom.Of(dir) }

func (d *testDisk) syncFolder(string) error {
	return d.do("sync folder", func() error { return nil }, func() { d.synced = maps.Clone(d.names) })
}

// WriteAt writes half of the data if it fails.
func (f *testFile) WriteAt(data []byte, offset int64) (int, error) {
	failure := f.disk.before("write")
	if data = slices.Clone(data); failure != nil {
		data = data[:len(data)/2]
	}
	f.pending = append(f.pending, func(old []byte) []byte {
		old = resized(old, max(len(old), int(offset)+len(data)))
		copy(old[offset:], data)
		return old
	})
	if _, err := f.file.WriteAt(data, offset); err != nil {
		return 0, err
	}
	return len(data), failure
}

func (f *testFile) Truncate(size int64) error {
	return f.disk.do("truncate", func() error { return f.file.Truncate(size) }, func() {
		f.pending = append(f.pending, func(old []byte) []byte { return resized(old, int(size)) })
	})
}

// Sync forgets the pending writes if it fails, as Linux does.
func (f *testFile) Sync() error {
	pending := f.pending
	f.pending = nil
	return f.disk.do("sync", func() error { return nil }, func() {
		for _, change := range pending {
			f.durable = change(f.durable)
		}
	})
}

func resized(data []byte, size int) []byte {
	return append(data[:min(size, len(data))], make([]byte, max(0, size-len(data)))...)
}

// afterPowerCut returns a folder with just the synced contents. The names are the synced ones, or the latest.
func (d *testDisk) afterPowerCut(t *testing.T, latestNames bool) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	dir, names := t.TempDir(), d.synced
	if latestNames {
		names = d.names
	}
	for path, f := range names {
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(path)), f.durable, 0o666); err != nil {
			t.Error(err)
		}
	}
	return dir
}
