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
	// fd is -1 if the file was given up.
	fd int
	// rest is 0 while the file works.
	rest, restUntil int64
	failed          bool
}

type reader struct {
	clock  *clock.Clock
	driver string
	format Format
	timing source.Timing
	files  []file
	pread  func(fd int, into []byte, offset int64) (int, error)
	// content is longer than any valid value.
	content [64]byte
}

// Open opens a port's counter files, whose paths are relative to dir, and tries
// each. It gives up, with one warning, those that will never yield a value, and
// those that fail twice while others work.
// The timing is PerValue or ByDriver.
func Open(options *source.Options, port source.Port, dir string, paths []string, format Format, timing source.Timing) (source.Reader, error) {
	r := &reader{clock: options.Clock, driver: port.Driver, format: format, timing: timing, pread: unix.Pread}
	errs := make([]error, len(paths))
	for i, path := range paths {
		var fd int
		if fd, errs[i] = r.open(filepath.Join(dir, path)); isOurOwnLimit(errs[i]) {
			r.Close()
			return nil, fmt.Errorf("opening %s: %w: select fewer counters, or raise ulimit -n", path, errs[i])
		}
		r.files = append(r.files, file{fd: fd})
	}
	r.tryAgain(errs)
	var unreadable []string
	var cause error
	for i, f := range r.files {
		if f.fd < 0 {
			unreadable, cause = append(unreadable, paths[i]), cmp.Or(cause, errs[i])
		}
	}
	if len(unreadable) == 1 {
		options.Warn("%s: leaving out %s: %v", port.Device, unreadable[0], cause)
	} else if len(unreadable) > 1 {
		options.Warn("%s: leaving out %s and %d more files: %v", port.Device, unreadable[0], len(unreadable)-1, cause)
	}
	return r, nil
}

func isOurOwnLimit(err error) bool { return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) }

// tryAgain gives the open files that failed a second chance. If none works, the
// trouble is the device's, and is left for Read to tell.
func (r *reader) tryAgain(errs []error) {
	if !slices.Contains(errs, nil) {
		return
	}
	rest := sync.OnceFunc(func() { time.Sleep(time.Duration(firstRest)) })
	for i := range r.files {
		if f := &r.files[i]; f.fd >= 0 && errs[i] != nil {
			rest()
			if _, _, errs[i] = r.value(f.fd); errs[i] != nil {
				unix.Close(f.fd)
				f.fd = -1
			}
		}
	}
}

// open returns the first read's error. The descriptor is -1 if that will last.
func (r *reader) open(path string) (int, error) {
	fd, err := unix.Open(path, openFlags, 0)
	if err != nil {
		return -1, err
	}
	switch _, _, err = r.value(fd); {
	case errors.Is(err, errNoNumber):
		err = fmt.Errorf("it holds %.40q", Text(path))
	case !isLasting(err):
		return fd, err
	}
	unix.Close(fd)
	return -1, err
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

func (r *reader) value(fd int) (value uint64, timeNs int64, err error) {
	n, err := r.pread(fd, r.content[:], 0)
	for errors.Is(err, unix.EINTR) {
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
		if f.failed = false; f.fd < 0 || start < f.restUntil {
			sample.SetAbsent(i)
			continue
		}
		value, timeNs, err := r.value(f.fd)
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
	r.files = nil
	return nil
}
