package wrap

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

const (
	// keyCheckMs is how often the user's terminal is checked for keys.
	keyCheckMs = 30
	// keyPatience is how long a key is left for a program that reads standard input.
	keyPatience = 300 * time.Millisecond
)

// A terminal stands in for the real one as the command's output. Standard input and
// /dev/tty remain the real one, but programs also set modes through their output,
// and pagers read keys from it. A pipe's passage has a nil one.
type terminal struct {
	real, master int
	name         string
	// modes are the stand-in's, as last seen.
	modes unix.Termios
	// hasKeyboard is false for a terminal that a launcher has made only to read the output.
	hasKeyboard bool
	// keySince is when a key was first seen that nobody has read yet.
	keySince time.Time

	mu     sync.Mutex
	closed bool
}

func openTerminal(to int, watcher io.Writer) (*passage, error) {
	modes, err := unix.IoctlGetTermios(to, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	// The copies are outside Go's poller, which would wake a thread for every few KiB that pass.
	defer master.Close()
	defer slave.Close()
	ownEnd, ownErr := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	commandEnd, commandErr := unix.FcntlInt(slave.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	modes.Lflag |= unix.EXTPROC // the real terminal has edited and echoed the keys already
	if err := errors.Join(ownErr, commandErr, unix.IoctlSetTermios(commandEnd, unix.TCSETS, modes)); err != nil {
		return nil, err
	}
	_, notControlling := unix.IoctlGetUint32(to, unix.TIOCGPGRP)
	t := &terminal{real: to, master: ownEnd, name: slave.Name(), modes: *modes, hasKeyboard: notControlling == nil}
	t.resize()
	return &passage{ownEnd: ownEnd, commandEnd: commandEnd, to: to, watcher: watcher, terminal: t}, nil
}

// resize may be called from any goroutine.
func (t *terminal) resize() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if size, err := unix.IoctlGetWinsize(t.real, unix.TIOCGWINSZ); err == nil && !t.closed {
		_ = unix.IoctlSetWinsize(t.master, unix.TIOCSWINSZ, size)
	}
}

// closing keeps resize from a descriptor that is about to be free again.
func (t *terminal) closing() {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.closed = true
	}
}

// patienceMs is how long the passage may wait between two calls of follow.
func (t *terminal) patienceMs() int {
	if t == nil || !t.hasKeyboard {
		return -1
	}
	return keyCheckMs
}

// follow keeps the two terminals in step. It takes what was read from the stand-in, and returns what the command wrote.
func (t *terminal) follow(read []byte) []byte {
	if t == nil {
		return read
	}
	if modes, err := unix.IoctlGetTermios(t.master, unix.TCGETS); err == nil && *modes != t.modes {
		t.modes = *modes
		modes.Lflag &^= unix.EXTPROC
		_ = unix.IoctlSetTermios(t.real, unix.TCSETS, modes)
	}
	if t.hasKeyboard {
		t.passKeys()
	}
	const translating = unix.OPOST | unix.ONLCR
	if t.modes.Oflag&translating != translating {
		return read
	}
	// The stand-in has made \r\n of each \n, and the real terminal will do so again.
	for next := []byte{0}; bytes.HasSuffix(read, []byte("\r")) && len(read) < readSize; read = append(read, next...) {
		if n, _ := unix.Read(t.master, next); n <= 0 {
			break
		}
	}
	return bytes.ReplaceAll(read, []byte("\r\n"), []byte("\n"))
}

// passKeys takes keys only for a program that wants them from the stand-in. All others
// stay where they are, for standard input, for a password prompt, or for the shell afterwards.
func (t *terminal) passKeys() {
	group, err := unix.IoctlGetUint32(t.real, unix.TIOCGPGRP)
	if err != nil || int(group) != unix.Getpgrp() || !isReady(t.real, unix.POLLIN) {
		t.keySince = time.Time{}
		return
	}
	if t.keySince.IsZero() {
		t.keySince = time.Now()
	}
	if !t.wantsKeys() || !isReady(t.real, unix.POLLIN) {
		return
	}
	t.keySince = time.Time{}
	keys := make([]byte, 256)
	n, err := unix.Read(t.real, keys)
	if err != nil {
		return
	}
	if n == 0 { // Ctrl-D
		keys[0], n = t.modes.Cc[unix.VEOF], 1
	}
	_, _ = unix.Write(t.master, keys[:n])
}

func (t *terminal) wantsKeys() bool {
	fd, err := unix.Open(t.name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	// Even an empty read fails while another waits, as that of less does.
	if _, err := unix.Read(fd, nil); errors.Is(err, unix.EAGAIN) {
		return true
	}
	// One that waits in poll, as more does, cannot be seen. But it has asked for single keys, and took all so far.
	return t.modes.Lflag&unix.ICANON == 0 && time.Since(t.keySince) > keyPatience && !isReady(fd, unix.POLLIN)
}

// stopTranslating leaves line ends to the real terminal, for when the wrapper has gone.
func (t *terminal) stopTranslating() {
	if t != nil {
		t.modes.Oflag &^= unix.OPOST
		_ = unix.IoctlSetTermios(t.master, unix.TCSETS, &t.modes)
	}
}
