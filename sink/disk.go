package sink

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// A disk is what a sink needs of a file system. Tests have one that fails and forgets.
type disk interface {
	create(path string) (file, error)
	rename(from, to string) error
	remove(path string) error
	syncFolder(dir string) error
}

type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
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

func (osDisk) syncFolder(dir string) error {
	if runtime.GOOS == "windows" { // it cannot open a folder for that
		return nil
	}
	folder, err := os.Open(dir)
	if err == nil {
		err = folder.Sync()
		folder.Close()
	}
	// Some file systems cannot sync a folder, and a drop box cannot be opened.
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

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
	return osDisk{}.syncFolder(parent)
}

// copySuffix ends the names of copies in the making, which no reader opens.
const copySuffix = ".copy"

func copyPrefix(finished string) string { return "." + filepath.Base(finished) + "~" }

// writeCopy stores the contents, synced, under a new hidden name beside a finished file's.
func writeCopy(d disk, finished string, contents io.Reader) (string, error) {
	path := filepath.Join(filepath.Dir(finished), copyPrefix(finished)+randomTag()+copySuffix)
	out, err := d.create(path)
	if err != nil {
		return "", err
	}
	if _, err = io.Copy(io.NewOffsetWriter(out, 0), contents); err == nil {
		err = out.Sync()
	}
	if closeErr := out.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = d.remove(path) // the first error says more
	}
	return path, err
}

func randomTag() string { return rand.Text()[:8] }
