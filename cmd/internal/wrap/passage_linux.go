package wrap

import (
	"bytes"
	"errors"
	"io"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// readSize is what a pipe holds, so that a read never cuts one of the command's writes.
	readSize = 64 << 10
	// maxBuffered is more than a terminal or a pipe holds.
	maxBuffered = 1 << 20
	// atomicWrite is PIPE_BUF: up to this size, a pipe keeps a write apart from those of others.
	atomicWrite = 4096
)

// A passage is a pipe or a terminal whose bytes the wrapper passes on to one of its own descriptors.
type passage struct {
	// The command writes to commandEnd, and the wrapper reads from ownEnd.
	commandEnd, ownEnd int
	to                 int
	watcher            io.Writer
	// terminal is nil for a pipe.
	terminal *terminal
}

func openPipe(to int, watcher io.Writer) (*passage, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	return &passage{ownEnd: ends[0], commandEnd: ends[1], to: to, watcher: watcher}, nil
}

func (p *passage) descriptor() int { return p.commandEnd }

// watch passes the output on until nobody can write to it, or until the
// descriptor ended is readable and all that was written before has passed.
// If the reader goes away, it closes its end, so that the command's writes fail as they would alone.
func (p *passage) watch(ended int) error {
	unix.Close(p.commandEnd)
	defer unix.Close(p.ownEnd)
	defer p.terminal.closing()
	_ = unix.SetNonblock(p.ownEnd, true)
	buffer := make([]byte, readSize)
	for left, over, closed := maxBuffered, false, false; left > 0; {
		n, err := unix.Read(p.ownEnd, buffer)
		chunk := p.terminal.follow(buffer[:max(n, 0)])
		if len(chunk) > 0 {
			_, _ = p.watcher.Write(chunk)
			if err := p.write(chunk); err != nil {
				return unlessReaderLeft(err)
			}
		}
		switch {
		case n > 0:
			closed = false
			if over {
				left -= n
			} else {
				over = isReady(ended, unix.POLLIN)
			}
		case err == nil, errors.Is(err, unix.EIO):
			// Linux can report a terminal as closed while its last bytes are
			// still on their way. The next read waits for them.
			if closed {
				return nil
			}
			closed = true
		case errors.Is(err, unix.EINTR):
		case !errors.Is(err, unix.EAGAIN):
			return err
		case over:
			left = 0
		default:
			var readerLeft bool
			if over, readerLeft = p.await(ended); readerLeft {
				return nil
			}
		}
	}
	p.handOver()
	return nil
}

// unlessReaderLeft passes over the errors that the command gets too.
func unlessReaderLeft(err error) error {
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EIO) {
		return nil
	}
	return err
}

// await returns when there may be something to do.
func (p *passage) await(ended int) (over, readerLeft bool) {
	waits := []unix.PollFd{{Fd: int32(ended), Events: unix.POLLIN}, {Fd: int32(p.to)}, {Fd: int32(p.ownEnd), Events: unix.POLLIN}}
	_, _ = unix.Poll(waits, p.terminal.patienceMs())
	return waits[0].Revents != 0, waits[1].Revents != 0 && waits[2].Revents == 0
}

// isReady also holds for a descriptor whose other end has gone.
func isReady(fd int, events int16) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, 0)
	return n > 0
}

// write waits for a slow reader, as the command would. It keeps lines whole, since other ranks may write there too.
func (p *passage) write(chunk []byte) error {
	for len(chunk) > 0 {
		part := chunk
		if len(part) > atomicWrite {
			if end := bytes.LastIndexByte(part[:atomicWrite], '\n'); end >= 0 {
				part = part[:end+1]
			}
		}
		n, err := unix.Write(p.to, part)
		switch {
		case err == nil:
			chunk = chunk[n:]
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(p.to), Events: unix.POLLOUT}}, -1)
		default:
			return err
		}
	}
	return nil
}

// handOver leaves cat to serve the children that outlive the command.
func (p *passage) handOver() {
	if cat, err := exec.LookPath("cat"); err == nil {
		p.terminal.stopTranslating()
		_ = unix.SetNonblock(p.ownEnd, false)
		// It reads to the end twice, as watch does. It gets no standard error,
		// where it would complain when the terminal closes.
		_, _ = syscall.ForkExec(cat, []string{"cat", "-", "-"}, &syscall.ProcAttr{Files: []uintptr{uintptr(p.ownEnd), uintptr(p.to), ^uintptr(0)}})
	}
}
