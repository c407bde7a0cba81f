package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

func TestAFullStandardErrorHoldsNothingUp(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"--", "touch", "ran"}, {"--mark-results", "--", "touch", "ran"}, {"--duration", "10ms"}} {
		t.Run(args[0], func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			cmd := recordSim(t, dir, args...)
			cmd.Stderr = fullPipe(t)
			err := cmd.Run()
			if _, missing := os.Stat(filepath.Join(dir, "ran")); err != nil || missing != nil && args[0] != "--duration" {
				t.Fatal(err, missing)
			}
			finishedRecordings(t, dir, 1)
		})
	}
}

// The orphan is reaped if its entry leaves /proc, where a zombie's stays.
func TestTheFirstProcessOfAContainerReapsOrphans(t *testing.T) {
	testenv.Root(t, "make a PID namespace")
	const script = `[ $PPID = 1 ] || exit 9; orphan=$(sleep 0.1 >/dev/null & echo $!); while [ -e /proc/$orphan ]; do sleep 0.05; done; exit 5`
	dir := t.TempDir()
	cmd := commandIn(t, dir, testenv.Program(t, "unshare"), "--pid", "--kill-child", "--mount-proc",
		"rdmarec", "record", "--source", "sim", "-o", "cap", "--", "sh", "-c", script)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 5 {
		t.Fatalf("got %v, want status 5:\n%s", cmd.ProcessState, out)
	}
	finishedRecordings(t, dir, 1)
}

// The limit counts all threads of a user, and does not hold for root.
func TestJobRunsUnderALimitOnThreads(t *testing.T) {
	testenv.Root(t, "act as a user who has no other threads")
	dir := t.TempDir()
	job := compileC(t, dir, "threads")
	program, _ := exec.LookPath("rdmarec")
	if err := errors.Join(exec.Command("cp", "-L", program, dir).Run(), os.Chmod(dir, 0o777), os.Chmod(filepath.Dir(dir), 0o755)); err != nil {
		t.Fatal(err)
	}
	// The second job takes all the threads that are left, and then makes the wrapper work.
	for _, c := range []struct{ asks, atLeast int }{{256, 256}, {512, 400}} {
		cmd := commandIn(t, dir, testenv.Program(t, "prlimit"), "--nproc=512", "./rdmarec", "record", "--source", "sim", "--sim-devices", "136",
			"--rate", "10Hz", "--mark-on", `step (.*)`, "-o", fmt.Sprint("cap", c.asks), "--", job, fmt.Sprint(c.asks))
		user := uint32(1<<30 + os.Getpid())
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
		var stderr strings.Builder
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		threads := 0
		_, _ = fmt.Sscan(string(out), &threads)
		if err != nil || threads < c.atLeast || !strings.HasSuffix(string(out), "step 99.49\n") || strings.Contains(stderr.String(), "goroutine") {
			t.Errorf("got %v and %d of %d threads:\n%s", err, threads, c.asks, strings.ReplaceAll(stderr.String(), ".\n", ""))
		}
	}
}

func TestSIGTERMToAWrapperFinishesTheFile(t *testing.T) {
	dir := t.TempDir()
	cmd := recordSim(t, dir, "--", "sh", "-c", "trap '' TERM; touch running; until [ -e end ]; do sleep 0.05; done")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	awaitFile(t, filepath.Join(dir, "running"))
	_ = cmd.Process.Signal(syscall.SIGTERM)
	awaitFile(t, filepath.Join(dir, "cap", "*.parquet"))
	finishedNs := time.Now().UnixNano()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "end"), nil, 0o666), cmd.Wait()); err != nil {
		t.Fatal(err)
	}
	if recording := finishedRecordings(t, dir, 1).Recordings[0]; len(recording.Files) != 2 || recording.LastNs < finishedNs {
		t.Errorf("got %d files up to %d, want a second that goes on beyond %d", len(recording.Files), recording.LastNs, finishedNs)
	}
}
