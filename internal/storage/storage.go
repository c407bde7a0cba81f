// Package storage opens the files of a capture, wherever they lie.
package storage

import (
	"io"
	"io/fs"
	"os"
	"time"
)

// A File is one that a listing has found. Several goroutines may use it.
type File interface {
	// Path names the file in messages. Its last part is the file's own name.
	Path() string
	// Stat returns the file's version, as cheaply as its listing allows.
	Stat() (Version, error)
	// Open fails with [fs.ErrNotExist] if the file has gone.
	Open() (Reader, error)
}

// A Reader reads an open file, as far as it went when it was opened.
type Reader interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// A Version tells whether a file has changed.
type Version struct {
	Size     int64
	Modified time.Time

	// local is set for a local file, as another may take its name.
	local fs.FileInfo
}

// SameFile reports whether both are versions of one file, which may have grown or been renamed.
func (v Version) SameFile(other Version) bool {
	return v.local == nil && other.local == nil || os.SameFile(v.local, other.local)
}

// Equal reports whether nothing has changed between the two.
func (v Version) Equal(other Version) bool {
	return v.SameFile(other) && v.Size == other.Size && v.Modified.Equal(other.Modified)
}
