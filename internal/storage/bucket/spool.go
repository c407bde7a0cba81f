package bucket

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
)

// leastSpoolBytes is the room that a spool must have, or it would lose pieces before they are read.
const leastSpoolBytes = 512 << 20

// spooled serves the whole process.
var spooled = &spool{limit: 2 << 30}

// A spool keeps the latest fetched bytes in a temporary file with no name. At its limit it starts
// another lap, and overwrites the oldest.
type spool struct {
	mu    sync.RWMutex
	limit int64
	file  *os.File
	next  place
}

type place struct{ lap, offset int64 }

func (s *spool) add(data []byte) (at place, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		if s.file, err = createNameless(); err != nil {
			return at, spoolError(err)
		}
	}
	for {
		if s.next.offset+int64(len(data)) > s.limit {
			s.next = place{lap: s.next.lap + 1}
		}
		if _, err = s.file.WriteAt(data, s.next.offset); err == nil {
			at = s.next
			s.next.offset += int64(len(data))
			return at, nil
		}
		if s.next.offset < leastSpoolBytes {
			return at, spoolError(err)
		}
		s.limit = s.next.offset // the disk is full
	}
}

func createNameless() (*os.File, error) {
	path, flags := filepath.Join(os.TempDir(), "rdmarec-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL
	if runtime.GOOS == "windows" {
		const deleteOnClose = 0x04000000
		return os.OpenFile(path, flags|deleteOnClose, 0o600)
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	return file, os.Remove(path)
}

// spoolError leaves out the file's name, and does not pass for an error of the file being read.
func spoolError(err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("cannot keep what is fetched in %s: %s: set TMPDIR to a folder with room for 2 GiB", os.TempDir(), err.Error())
}

func (s *spool) holds(at place) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return !s.overwrote(at)
}

func (s *spool) overwrote(at place) bool {
	return at.lap < s.next.lap-1 || at.lap < s.next.lap && at.offset < s.next.offset
}

// read reads nothing if the bytes at the place have been overwritten.
func (s *spool) read(at place, skip int64, into []byte) (int, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.overwrote(at) {
		return 0, nil
	}
	if _, err := s.file.ReadAt(into, at.offset+skip); err != nil {
		return 0, spoolError(err)
	}
	return len(into), nil
}
