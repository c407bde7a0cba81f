package sink

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rdmarec/rdmarec/internal/diskroom"
	"github.com/rdmarec/rdmarec/internal/publish"
)

// A disk is what a sink needs of a file system. Tests have one that fails and forgets.
type disk interface {
	create(path string) (file, error)
	rename(from, to string) error
	remove(path string) error
	syncFolder(dir string) error
	room(dir string) *diskroom.Room
}

type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
	Stat() (fs.FileInfo, error)
}

type osDisk struct{}

func (osDisk) create(path string) (file, error) {
	// The folder may have been deleted under a running recorder.
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
}

func (osDisk) rename(from, to string) error { return os.Rename(from, to) }

func (osDisk) remove(path string) error { return os.Remove(path) }

func (osDisk) syncFolder(dir string) error { return publish.SyncFolder(dir) }

func (osDisk) room(dir string) *diskroom.Room { return diskroom.Of(dir) }

// makeFolder is os.MkdirAll, with each new folder synced into its parent.
func makeFolder(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return os.MkdirAll(dir, 0o777)
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return publish.SyncFolder(parent)
}

// copyOf returns a function that fills a file with the contents.
func copyOf(contents io.Reader) func(*os.File) error {
	return func(f *os.File) error {
		_, err := io.Copy(f, contents)
		return err
	}
}
