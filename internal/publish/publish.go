// Package publish writes a file so that it appears under its name only once it
// is whole, and is still there after a power cut.
package publish

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// draftSuffix ends the names of files in the making, which no reader opens.
const draftSuffix = ".copy"

// File calls write with a hidden draft beside path, syncs the draft, and then
// gives it that name in place of any other file. On an error it leaves nothing behind.
func File(path string, write func(*os.File) error) error { return FileWith(path, write, os.Rename) }

// FileWith is [File] with another way to give the draft its name.
func FileWith(path string, write func(*os.File) error, rename func(draft, path string) error) error {
	dir := filepath.Dir(path)
	draft, err := os.OpenFile(filepath.Join(dir, draftPrefix(path)+rand.Text()[:8]+draftSuffix), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		// The draft's name would only puzzle.
		return &fs.PathError{Op: "cannot write", Path: path, Err: errors.Unwrap(err)}
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := write(draft); err != nil {
		return err
	}
	if err := errors.Join(draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := rename(draft.Name(), path); err != nil {
		return err
	}
	return SyncFolder(dir)
}

// draftPrefix shortens a long name, so that the draft's fits wherever the file's own does.
func draftPrefix(path string) string {
	const most = 200
	name := filepath.Base(path)
	return "." + strings.ToValidUTF8(name[:min(len(name), most)], "") + "~"
}

// IsDraftOf reports whether a file of that name, beside path, is a draft of it.
// A process that is killed in [File] leaves one.
func IsDraftOf(name, path string) bool {
	return strings.HasPrefix(name, draftPrefix(path)) && strings.HasSuffix(name, draftSuffix)
}

// SyncFolder makes the names in a folder survive a power cut, where the system can.
func SyncFolder(dir string) error {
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
