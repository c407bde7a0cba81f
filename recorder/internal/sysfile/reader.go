//go:build linux

package sysfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A file that fails while others work rests, for twice as long each time: some
// drivers write to the kernel's log at every failed try.
const (
	firstRest   = int64(10 * time.Millisecond)
	longestRest = int64(time.Minute)
)

var (
	errNoNumber = errors.New("the file holds no number")
	errEmpty    = errors.New("the file is empty")
)

type file struct {
	// path and name, which is relative to the folder, end in a zero byte.
	path, name []byte
	// fd is -1 unless the file is kept open.
	fd      int
	givenUp bool
	// rest is 0 while the file works.
	rest, restUntil int64
	failed          bool
}

type reader struct {
	options        *source.Options
	clock          *clock.Clock
	device, driver string
	format         Format
	timing         source.Timing
	dir            string
	// dirFD is -1 unless the folder is kept open, which makes its files quicker to open.
	dirFD int
	files []file
	pread func(fd int, into []byte, offset int64) (int, error)
	// content is longer than any valid value.
	content [64]byte
}

// Open returns a [source.FileReader] of a port's counter files, whose paths are
// relative to dir. The timing is PerValue or ByDriver.
func Open(options *source.Options, port source.Port, dir string, paths []string, format Format, timing source.Timing) (source.Reader, error) {
	r := &reader{options: options, clock: options.Clock, device: port.Device, driver: port.Driver, format: format, timing: timing, dir: dir, dirFD: -1, pread: unix.Pread}
	for _, path := range paths {
		r.files = append(r.files, file{path: []byte(filepath.Join(dir, path) + "\x00"), name: []byte(path + "\x00"), fd: -1})
	}
	return r, nil
}

// Prepare keeps all the files open if n is enough, and else the folder and the
// first few. It tries each, and gives up, with one warning, those that will
// never yield a value, and those that fail twice while others work.
func (r *reader) Prepare(n int) (kept int) {
	if 0 < n && n < len(r.files) {
		if fd, err := unix.Open(r.dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err == nil {
			r.dirFD, kept = fd, 1
		}
	}
	errs := make([]error, len(r.files))
	for i := range r.files {
		if errs[i] = r.try(&r.files[i], kept < n); source.NoteShortage(errs[i]) {
			return kept
		}
		if r.files[i].fd >= 0 {
			kept++
		}
	}
	r.tryAgain(errs)
	var unreadable []string
	var cause error
	for i, f := range r.files {
		if f.givenUp {
			unreadable, cause = append(unreadable, unix.ByteSliceToString(f.name)), cmp.Or(cause, errs[i])
		}
	}
	if len(unreadable) == 1 {
		r.options.Warn("%s: leaving out %s: %v", r.device, unreadable[0], cause)
	} else if len(unreadable) > 1 {
		r.options.Warn("%s: leaving out %s and %d more files: %v", r.device, unreadable[0], len(unreadable)-1, cause)
	}
	return kept
}

// try returns the first read's error, and gives the file up if that will last.
func (r *reader) try(f *file, keep bool) error {
	fd, err := r.open(f)
	if err != nil {
		f.givenUp = true
		return err
	}
	_, _, err = r.parse(fd)
	if f.givenUp = isLasting(err); errors.Is(err, errNoNumber) {
		f.givenUp, err = true, fmt.Errorf("it holds %.40q", Text(unix.ByteSliceToString(f.path)))
	}
	if keep && !f.givenUp {
		f.fd = fd
	} else {
		unix.Close(fd)
	}
	return err
}

// tryAgain gives the files that failed a second chance. If none works, the
// trouble is the device's, and is left for Read to tell.
func (r *reader) tryAgain(errs []error) {
	if !slices.Contains(errs, nil) {
		return
	}
	rest := sync.OnceFunc(func() { time.Sleep(time.Duration(firstRest)) })
	for i := range r.files {
		if f := &r.files[i]; !f.givenUp && errs[i] != nil {
			rest()
			_, _, errs[i] = r.value(f)
			f.givenUp = errs[i] != nil
		}
	}
}

// open stands in for unix.Openat, which allocates a copy of the path.
func (r *reader) open(f *file) (int, error) {
	dir, path := r.dirFD, f.name
	if dir < 0 {
		dir, path = unix.AT_FDCWD, f.path
	}
	fd, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(dir), uintptr(unsafe.Pointer(&path[0])), openFlags, 0, 0, 0)
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

func (r *reader) value(f *file) (value uint64, timeNs int64, err error) {
	fd := f.fd
	if fd < 0 {
		if fd, err = r.open(f); err != nil {
			return 0, 0, err
		}
		defer unix.Close(fd)
	}
	return r.parse(fd)
}

// isLasting reports whether the error says that a value is not to be had at all.
func isLasting(err error) bool {
	for _, lasting := range []error{unix.EINVAL, unix.EOPNOTSUPP, unix.EACCES, unix.EPERM, unix.EISDIR, unix.ESPIPE} {
		if errors.Is(err, lasting) {
			return true
		}
	}
	return false
}

func (r *reader) parse(fd int) (value uint64, timeNs int64, err error) {
	n, err := r.pread(fd, r.content[:], 0)
	for err != nil && errors.Is(err, unix.EINTR) {
		n, err = r.pread(fd, r.content[:], 0)
	}
	if err != nil {
		return 0, 0, err
	}
	if n == 0 {
		return 0, 0, errEmpty
	}
	value, timeNs, ok := r.format(bytes.TrimSpace(r.content[:n]))
	if !ok || n == len(r.content) {
		return 0, 0, errNoNumber
	}
	return value, timeNs, nil
}

// Read fails when a file that worked fails, so that the loss is counted, and
// when none works. Else a failing file is only absent.
func (r *reader) Read(sample *source.Sample) error {
	var anyErr, newErr error
	worked := false
	start := r.clock.Now()
	for i := range r.files {
		f := &r.files[i]
		if f.failed = false; f.givenUp || start < f.restUntil {
			sample.SetAbsent(i)
			continue
		}
		value, timeNs, err := r.value(f)
		end := r.clock.Now()
		switch {
		case errors.Is(err, unix.ENODEV):
			return source.ErrGone
		case err != nil:
			sample.SetAbsent(i)
			f.failed, anyErr = true, err
			if f.rest == 0 {
				newErr = err
			}
		default:
			r.store(sample, i, value, timeNs, start, end)
			f.rest, worked = 0, true
		}
		start = end
	}
	if anyErr == nil || !worked {
		return anyErr
	}
	r.restFailed(start)
	return newErr
}

func (r *reader) store(sample *source.Sample, i int, value uint64, timeNs, start, end int64) {
	switch {
	case catalog.IsAbsent(r.driver, value):
		sample.SetAbsent(i)
	case r.timing == source.ByDriver:
		sample.Values[i], sample.Times[i] = value, timeNs
	default:
		sample.SetTimed(i, value, start, end)
	}
}

func (r *reader) restFailed(now int64) {
	for i := range r.files {
		if f := &r.files[i]; f.failed {
			f.rest = min(max(2*f.rest, firstRest), longestRest)
			f.restUntil = now + f.rest
		}
	}
}

func (r *reader) Close() error {
	for _, f := range r.files {
		if f.fd >= 0 {
			unix.Close(f.fd)
		}
	}
	if r.dirFD >= 0 {
		unix.Close(r.dirFD)
	}
	r.files, r.dirFD = nil, -1
	return nil
}
