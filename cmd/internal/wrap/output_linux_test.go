package wrap

import (
	"errors"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// The kernel's race is too rare to wait for. So the last line is written between
// two reads, through the terminal opened anew.
func TestOutputThatArrivesAfterTheTerminalClosedPassesOn(t *testing.T) {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	out, err := openOutput(int(write.Fd()), true, nil)
	if err != nil {
		t.Fatal(err)
	}
	printAndClose := func(terminal *os.File, line string) {
		_, err := terminal.WriteString(line)
		if err = errors.Join(err, terminal.Close()); err != nil {
			t.Fatal(err)
		}
	}
	printAndClose(out.commandEnd, "first\n")
	watched := ""
	out.watcher = writerFunc(func(chunk []byte) (int, error) {
		if watched == "" {
			terminal, err := os.OpenFile(out.commandEnd.Name(), os.O_WRONLY|unix.O_NOCTTY, 0)
			if err != nil {
				t.Fatal(err)
			}
			printAndClose(terminal, "last\n")
		}
		watched += string(chunk)
		return len(chunk), nil
	})
	const neverReadable = -1
	out.copy(neverReadable)
	write.Close()
	const want = "first\nlast\n"
	if passed, _ := io.ReadAll(read); string(passed) != want || watched != want {
		t.Errorf("passed on %q and watched %q, want %q", passed, watched, want)
	}
}
