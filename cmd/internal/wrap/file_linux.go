package wrap

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"golang.org/x/sys/unix"
)

// unnoticedMs is how often a file is read if the user's inotify instances are used up.
const unnoticedMs = 2

// The wrapper's own warnings may go to the same file.
const ownPrefix = "rdmarec: "

var ownLines = regexp.MustCompile(`(?m)^` + ownPrefix + `.*\n`)

// A followedFile is a regular file that the command writes by itself. The wrapper reads behind it.
type followedFile struct {
	// written is the descriptor that the command inherits.
	written, read int
	// changes is an inotify instance, or -1.
	changes int
	offset  int64
	// oldEnd is where the contents end that the command has yet to overwrite.
	oldEnd  int64
	watcher io.Writer
}

func followFile(written int, stat *unix.Stat_t, flags int, watcher io.Writer) (*followedFile, error) {
	path := fmt.Sprint("/proc/self/fd/", written)
	read, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("its file cannot be read: %w", err)
	}
	f := &followedFile{written: written, read: read, offset: stat.Size, watcher: watcher}
	if flags&unix.O_APPEND == 0 {
		f.offset, _ = unix.Seek(written, 0, io.SeekCurrent)
		f.oldEnd = stat.Size
	}
	f.changes, _ = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if _, err := unix.InotifyAddWatch(f.changes, path, unix.IN_MODIFY); err != nil {
		unix.Close(f.changes)
		f.changes = -1
	}
	return f, nil
}

func (f *followedFile) descriptor() int { return f.written }

// watch leaves its descriptors open, since closing an inotify instance would delay the exit.
func (f *followedFile) watch(ended int) error {
	buffer := make([]byte, readSize)
	waits := []unix.PollFd{{Fd: int32(ended), Events: unix.POLLIN}, {Fd: int32(f.changes), Events: unix.POLLIN}}
	timeoutMs := -1
	if f.changes < 0 {
		timeoutMs = unnoticedMs
	}
	var endedAt time.Time
	for woken := false; ; {
		n, err := f.next(buffer)
		switch {
		case err != nil:
			return fmt.Errorf("reading its file: %w", err)
		case n == 0 && woken && f.wasTruncated():
			f.offset, f.oldEnd = 0, 0
		case n == 0 && !endedAt.IsZero():
			return nil
		case n == 0:
			_, _ = unix.Poll(waits, timeoutMs)
			_, _ = unix.Read(f.changes, buffer)
		case !endedAt.IsZero() && time.Since(endedAt) > drainTimeout:
			return errors.New("its file grew faster than it could be read")
		}
		woken = n == 0
		if endedAt.IsZero() && isReady(ended, unix.POLLIN) {
			endedAt = time.Now()
		}
	}
}

// next gives the watcher the file's next bytes, and returns their number.
func (f *followedFile) next(buffer []byte) (int, error) {
	if f.offset < f.oldEnd {
		writtenTo, _ := unix.Seek(f.written, 0, io.SeekCurrent)
		buffer = buffer[:min(max(writtenTo-f.offset, 0), readSize)]
	}
	n, err := unix.Pread(f.read, buffer, f.offset)
	if n <= 0 {
		return 0, err
	}
	f.offset += int64(n)
	// A write to a file that was truncated leaves a hole before it.
	text := bytes.TrimLeft(buffer[:n], "\x00")
	if bytes.Contains(text, []byte(ownPrefix)) {
		text = ownLines.ReplaceAll(text, nil)
	}
	if len(text) > 0 {
		_, _ = f.watcher.Write(text)
	}
	return n, nil
}

// wasTruncated holds after logrotate's copytruncate, or a script's >/dev/stderr.
func (f *followedFile) wasTruncated() bool {
	var stat unix.Stat_t
	return f.offset > 0 && unix.Fstat(f.read, &stat) == nil && stat.Size < f.offset
}
