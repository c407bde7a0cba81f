package wrap

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// The last line is written through the terminal opened anew, after all of its descriptors were closed.
func TestOutputThatArrivesAfterTheTerminalClosedPassesOn(t *testing.T) {
	read, write, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	out, err := openTerminal(int(write.Fd()), nil)
	if err != nil {
		t.Fatal(err)
	}
	printAndClose := func(line string) {
		terminal, err := os.OpenFile(out.terminal.name, os.O_WRONLY|unix.O_NOCTTY, 0)
		if err != nil {
			t.Fatal(err)
		}
		_, err = terminal.WriteString(line)
		if err = errors.Join(err, terminal.Close()); err != nil {
			t.Fatal(err)
		}
	}
	printAndClose("first\n")
	watched := ""
	out.watcher = writerFunc(func(chunk []byte) (int, error) {
		if watched == "" {
			printAndClose("last\n")
		}
		watched += string(chunk)
		return len(chunk), nil
	})
	const neverReadable = -1
	err = out.watch(neverReadable)
	write.Close()
	if passed, _ := io.ReadAll(read); err != nil || string(passed) != "first\r\nlast\r\n" || watched != "first\nlast\n" {
		t.Errorf("passed on %q and watched %q, %v; want both lines", passed, watched, err)
	}
}

// A socket of packets shows each write.
func TestLinesAreNeverCutBetweenWrites(t *testing.T) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(ends[0])
	line := strings.Repeat("x", 999) + "\n"
	if err := errors.Join((&passage{to: ends[1]}).write([]byte(strings.Repeat(line, 10))), unix.Close(ends[1])); err != nil {
		t.Fatal(err)
	}
	for _, lines := range []int{4, 4, 2, 0} {
		if n, _ := unix.Read(ends[0], make([]byte, readSize)); n != lines*len(line) {
			t.Errorf("a write has %d bytes, want %d lines", n, lines)
		}
	}
}
