package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

// ordinaryJobs are shell commands, by the program that each needs.
var ordinaryJobs = map[string]string{
	"sh":      `echo Epoch 1; echo oops >&2; printf 'a\r\nb\rc\tno newline'; exit 3`,
	"stat":    `for fd in 1 2; do test -t $fd && echo terminal; test -f /dev/fd/$fd && echo file; test -p /dev/fd/$fd && echo pipe; done; true`,
	"git":     `GIT_PAGER='sed s/^/paged:/' git -C repository log --format=%s --color=auto --decorate; echo Epoch 1`,
	"dd":      `echo Epoch 1 | dd conv=fsync status=none`,
	"tar":     `tar cf - --mtime=@0 data`,
	"ls":      `ls --color=auto -d data repository`,
	"seq":     `seq 30000`,
	"python3": `python3 -c 'print("Epoch 1"); raise SystemExit(4)'`,
	"kill":    `echo Epoch 1; sh -c 'kill -PIPE $$'`,
}

// A destination runs a command with its outputs in one place, and returns what arrived there.
type destination func(t *testing.T, cmd *exec.Cmd) []byte

func toFile(t *testing.T, cmd *exec.Cmd) []byte {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	cmd.Stdout, cmd.Stderr = file, file
	_ = cmd.Run()
	out, _ := os.ReadFile(file.Name())
	return out
}

func toPipe(_ *testing.T, cmd *exec.Cmd) []byte {
	out, _ := cmd.CombinedOutput()
	return out
}

func toTerminal(t *testing.T, cmd *exec.Cmd) []byte {
	screen, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	out, _ := io.ReadAll(screen)
	_ = cmd.Wait()
	rest, _ := io.ReadAll(screen) // a terminal can be reported as closed before its last bytes
	return append(out, rest...)
}

func toFullDisk(t *testing.T, cmd *exec.Cmd) []byte {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	cmd.Stdout = full
	_ = cmd.Run()
	return nil
}

func toReaderThatLeft(t *testing.T, cmd *exec.Cmd) []byte {
	read, write, err := os.Pipe()
	if err = errors.Join(err, read.Close()); err != nil {
		t.Fatal(err)
	}
	defer write.Close()
	cmd.Stdout = write
	_ = cmd.Run()
	return nil
}

var wrapperLines = regexp.MustCompile(`rdmarec: .*\n`)

func TestJobsRunAsWithoutTheWrapper(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const prepare = `echo text >data; git init -q repository && git -C repository -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first`
	_ = commandIn(t, dir, "sh", "-c", prepare).Run() // without git, its job is skipped
	places := map[string]destination{"file": toFile, "pipe": toPipe, "terminal": toTerminal, "full disk": toFullDisk, "reader that left": toReaderThatLeft}
	for program, job := range ordinaryJobs {
		t.Run(program, func(t *testing.T) {
			if program != "kill" {
				testenv.Program(t, program)
			}
			for place, run := range places {
				alone := commandIn(t, dir, "sh", "-c", job)
				want := run(t, alone)
				for _, flag := range []string{"--mark-results", "--mark-on=Epoch", "--mark-after=Epoch"} {
					// At this rate the recorder has nothing to say in the middle of the job's lines.
					wrapped := recordSim(t, dir, "--rate=1Hz", flag, "--", "sh", "-c", job)
					got := wrapperLines.ReplaceAll(run(t, wrapped), nil)
					if !bytes.Equal(got, want) || shellStatus(wrapped) != shellStatus(alone) {
						t.Errorf("%s, to a %s: got status %d and %.300q, want %d and %.300q", flag, place, shellStatus(wrapped), got, shellStatus(alone), want)
					}
				}
			}
		})
	}
}

func shellStatus(cmd *exec.Cmd) int {
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

func TestAReaderThatLeavesBreaksThePipe(t *testing.T) {
	for _, job := range []string{"yes", "seq 1000000", "while echo line; do sleep 0.01; done"} {
		cmd := commandIn(t, t.TempDir(), "sh", "-c", `{ rdmarec record --source sim -o cap --mark-on x -- sh -c "$0" 2>/dev/null; echo $? >&2; } | head -n 1 >/dev/null`, job)
		if out, _ := cmd.CombinedOutput(); string(out) != "141\n" {
			t.Errorf("%s: got the status %q, want that of SIGPIPE", job, out)
		}
	}
}

// Each program waits for its line to become a mark, so a buffer would hang it.
func TestUnflushedLinesArriveOnTime(t *testing.T) {
	t.Parallel()
	const await = "until grep -qs seen cap/_marks*; do sleep 0.05; done"
	for program, args := range map[string][]string{
		"python3": {"-c", fmt.Sprintf("import os; print('seen'); os.system(%q)", await)},
		"sh":      {"-c", "{ echo unseen; " + await + "; } | cut -c3-"},
	} {
		for place, run := range map[string]destination{"file": toFile, "pipe": toPipe, "terminal": toTerminal} {
			t.Run(program+" to a "+place, func(t *testing.T) {
				testenv.Program(t, "stdbuf")
				cmd := recordSim(t, t.TempDir(), append([]string{"--mark-on", "^seen", "--", testenv.Program(t, program)}, args...)...)
				if out := run(t, cmd); shellStatus(cmd) != 0 {
					t.Errorf("got %v and %q", cmd.ProcessState, out)
				}
			})
		}
	}
}

func TestKeysReachWhoeverReadsThem(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ program, job, prompt, keys, want string }{
		{"less", "seq 100 | less; echo left", "23", "q", "left"},
		{"more", "seq 100 | more; echo left", "More", "q", "left"},
		{"sh", "echo name; read name; echo hello $name", "name", "you\n", "you\r\nhello you\r\n"},
		{"sh", "echo name; read name </dev/tty; echo hello $name", "name", "you\n", "you\r\nhello you\r\n"},
		{"sh", "echo name; read name <&2; echo hello $name", "name", "you\n", "name\r\nyou\r\nhello you\r\n"},
		// As curses does, it sets the modes through its output, and reads its input.
		{"stty", "stty -icanon -echo <&1; echo key; echo got $(head -c 1)", "key", "k", "key\r\ngot k\r\n"},
	} {
		t.Run(c.program, func(t *testing.T) {
			testenv.Program(t, c.program)
			cmd := recordSim(t, t.TempDir(), "--rate=1Hz", "--mark-on", "x", "--", "sh", "-c", c.job)
			cmd.Env = append(os.Environ(), "TERM=vt100", "LESS=")
			screen, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
			if err != nil {
				t.Fatal(err)
			}
			defer screen.Close()
			var shown []byte
			for buffer := make([]byte, 4096); !bytes.Contains(wrapperLines.ReplaceAll(shown, nil), []byte(c.prompt)); {
				n, err := screen.Read(buffer)
				if shown = append(shown, buffer[:n]...); err != nil {
					t.Fatalf("%s: got %q and %v", c.job, shown, err)
				}
			}
			time.Sleep(50 * time.Millisecond)
			_, _ = screen.WriteString(c.keys)
			rest, _ := io.ReadAll(screen)
			if err := cmd.Wait(); err != nil || !strings.Contains(string(shown)+string(rest), c.want) {
				t.Errorf("%s: got %v and %q, want %q", c.job, err, append(shown, rest...), c.want)
			}
		})
	}
}
