package storage

import (
	"errors"
	"os"
)

// Local is the path of a file on this machine.
type Local string

// Path returns the path as it was given.
func (l Local) Path() string { return string(l) }

// Stat follows links.
func (l Local) Stat() (Version, error) {
	info, err := os.Stat(string(l))
	if err != nil {
		return Version{}, err
	}
	return Version{info.Size(), info.ModTime(), info}, nil
}

// Open refuses a file that might block, such as a pipe.
func (l Local) Open() (Reader, error) {
	info, err := os.Stat(string(l))
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := os.Open(string(l))
	if err != nil {
		return nil, err
	}
	if info, err = file.Stat(); err != nil {
		file.Close()
		return nil, err
	}
	return localReader{file, info.Size()}, nil
}

type localReader struct {
	*os.File
	size int64
}

func (r localReader) Size() int64 { return r.size }
