package wrap

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	// unreadAllowance is how much a command may print after its reader has gone.
	// Alone, it would have kept its lines in a buffer, and run on unaware.
	unreadAllowance = 64 << 10
	// maxBuffered is more than a terminal or a pipe holds.
	maxBuffered = 1 << 20
)

// An output carries what the command writes to one of the wrapper's own descriptors.
type output struct {
	// The command writes to commandEnd, and the wrapper reads from ownEnd.
	commandEnd, ownEnd *os.File
	isTerminal         bool
	to                 int
	watcher            io.Writer
	// err is a failure to read or write, and unread counts the bytes since a broken pipe.
	err    error
	unread int
}

func openOutput(to int, asTerminal bool, watcher io.Writer) (o *output, err error) {
	o = &output{to: to, isTerminal: asTerminal, watcher: watcher}
	open := os.Pipe
	if asTerminal {
		open = pty.Open
	}
	if o.ownEnd, o.commandEnd, err = open(); err != nil {
		return nil, err
	}
	if err = errors.Join(unpoll(&o.ownEnd), unpoll(&o.commandEnd)); err != nil || !asTerminal {
		return o, err
	}
	o.resize()
	_, err = term.MakeRaw(int(o.commandEnd.Fd())) // or each \n would become \r\n
	return o, err
}

// unpoll takes a file out of Go's poller, which would wake a thread for every few KiB that pass.
func unpoll(file **os.File) error {
	polled := *file
	fd, err := unix.FcntlInt(polled.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	*file = os.NewFile(uintptr(fd), polled.Name())
	return polled.Close()
}

// resize gives the command's terminal the size of the real one, if there is one.
func (o *output) resize() {
	size, err := unix.IoctlGetWinsize(o.to, unix.TIOCGWINSZ)
	if err != nil {
		size = &unix.Winsize{Row: 24, Col: 80}
	}
	if raw, err := o.ownEnd.SyscallConn(); err == nil && o.isTerminal {
		_ = raw.Control(func(fd uintptr) { _ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) })
	}
}

// copy passes the output on until nobody can write to it, or until the
// descriptor ended is readable and all that was written before has passed.
func (o *output) copy(ended int) {
	defer o.ownEnd.Close()
	from := int(o.ownEnd.Fd())
	_ = unix.SetNonblock(from, true)
	buffer := make([]byte, 64<<10)
	waits := []unix.PollFd{{Fd: int32(from), Events: unix.POLLIN}, {Fd: int32(ended), Events: unix.POLLIN}}
	var batch batchMode
	defer batch.set(false)
	for left, over, closed := maxBuffered, false, false; left > 0; {
		n, err := readAvailable(from, buffer)
		batch.set(n == len(buffer))
		_, _ = o.watcher.Write(buffer[:n])
		o.write(buffer[:n])
		switch {
		case o.unread > 0 && !o.isTerminal:
			return
		case o.unread > unreadAllowance:
			breakPipe(o.commandEnd.Name())
			return
		case errors.Is(err, unix.EIO), errors.Is(err, io.EOF):
			// Linux can report a terminal as closed while its last bytes are
			// still on their way. The next read waits for them.
			if closed && n == 0 {
				return
			}
			closed = true
		case err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
			o.err = err
			return
		case over && err != nil:
			left = 0
		case over:
			left -= n
		default:
			_, _ = unix.Poll(waits, -1)
			over = waits[1].Revents != 0
		}
	}
	batch.set(false)
	o.handOver()
}

// write waits for a slow reader, as the command would. What cannot be written is dropped.
func (o *output) write(chunk []byte) {
	for len(chunk) > 0 {
		n, err := unix.Write(o.to, chunk)
		switch {
		case err == nil:
			chunk = chunk[n:]
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(o.to), Events: unix.POLLOUT}}, -1)
		case errors.Is(err, unix.EPIPE):
			o.unread += len(chunk)
			return
		default:
			o.err = err
			return
		}
	}
}

// handOver leaves cat to serve the children that outlive the command.
func (o *output) handOver() {
	if cat, err := exec.LookPath("cat"); err == nil {
		from := o.ownEnd.Fd()
		_ = unix.SetNonblock(int(from), false)
		// It reads to the end twice, as copy does. It gets no standard error,
		// where it would complain when the terminal closes.
		_, _ = syscall.ForkExec(cat, []string{"cat", "-", "-"}, &syscall.ProcAttr{Files: []uintptr{from, uintptr(o.to), ^uintptr(0)}})
	}
}
