package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

func TestRecordScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/record", RequireExplicitExec: true})
}

// commandIn is killed if it hangs.
func commandIn(t *testing.T, dir, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.WaitDelay = dir, time.Minute
	return cmd
}

func recordSim(t *testing.T, dir string, args ...string) *exec.Cmd {
	return commandIn(t, dir, "rdmarec", append([]string{"record", "--source", "sim", "-o", "cap"}, args...)...)
}

// startRecording returns at the first line, and then closes standard error.
func startRecording(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	out, err := cmd.StderrPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
}

// finishedRecordings fails unless there are so many in dir/cap, all ended in good order.
func finishedRecordings(t *testing.T, dir string, want int) *samples.Set {
	t.Helper()
	set, err := capture.Load(t.Context(), []string{filepath.Join(dir, "cap")})
	if err != nil || len(set.Problems) > 0 || len(set.Recordings) != want {
		t.Fatalf("got %+v, %v; want %d recordings", set, err, want)
	}
	for _, recording := range set.Recordings {
		if !recording.Ended || recording.Files[len(recording.Files)-1].Unfinished {
			t.Errorf("the recording of %s is not finished", recording.Host)
		}
	}
	return set
}

// The reader of standard error has gone by then, which must not matter.
func TestSignalFinishesTheFiles(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		dir := t.TempDir()
		cmd := recordSim(t, dir)
		startRecording(t, cmd)
		if err := errors.Join(cmd.Process.Signal(sig), cmd.Wait()); err != nil {
			t.Fatal(sig, err)
		}
		finishedRecordings(t, dir, 1)
	}
}

// At one read an hour, the only samples are those before and after.
func TestSamplesEncloseTheCommand(t *testing.T) {
	dir := t.TempDir()
	cmd := recordSim(t, dir, "--interval", "1h", "--label", "algo=ring", "--", "sh", "-c", "date +%s%N; exit 5")
	out, _ := cmd.Output()
	during, err := strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64)
	if err != nil || cmd.ProcessState.ExitCode() != 5 {
		t.Fatalf("got %q and %v, want a time and status 5", out, cmd.ProcessState)
	}
	recording := finishedRecordings(t, dir, 1).Recordings[0]
	if recording.FirstNs > during || recording.LastNs < during {
		t.Errorf("samples from %d to %d, and the command at %d", recording.FirstNs, recording.LastNs, during)
	}
	if recording.Command[0] != "sh" || recording.Labels["algo"] != "ring" {
		t.Errorf("stored %+v", recording.Recording)
	}

	if out, err := commandIn(t, dir, "rdmarec", "mark", "later", "-o", "cap", "--at", "90s").CombinedOutput(); err != nil {
		t.Fatal(string(out), err)
	}
	if marks := finishedRecordings(t, dir, 1).Marks; len(marks) != 1 || marks[0].TimeNs != recording.FirstNs+90e9 {
		t.Errorf("got the marks %v, want one 90 s after %d", marks, recording.FirstNs)
	}
}

func TestCommandOutlastsItsRecorder(t *testing.T) {
	// The recorder is the child of the wrapper that leads a session.
	const signalRecorder = `for p in $(cat /proc/$PPID/task/*/children); do [ $(cut -d' ' -f6 /proc/$p/stat) = $p ] && kill -%s $p; done`
	const awaitFile = `until ls cap/*.parquet; do sleep 0.05; done >/dev/null 2>&1; exit 5`
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		testenv.Lacks(t, "needs a kernel that lists a thread's children")
	}
	for name, c := range map[string]struct{ duration, script, want string }{
		"killed":     {"1h", fmt.Sprintf(signalRecorder, "KILL") + "; exit 5", "the recorder died"},
		"terminated": {"1h", fmt.Sprintf(signalRecorder, "TERM") + "; " + awaitFile, "reads stored"},
		"timed out":  {"10ms", awaitFile, "reads stored"},
	} {
		cmd := recordSim(t, t.TempDir(), "--duration", c.duration, "--", "sh", "-c", c.script)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 5 || !strings.Contains(string(out), c.want) {
			t.Errorf("%s: got %v and %q, want status 5 and %q", name, cmd.ProcessState, out, c.want)
		}
	}
}

// mpirun runs testdata/ranks.c as four wrapped ranks, of which rank 0 starts the recorder.
func mpirun(t *testing.T, status int) (dir, output string) {
	dir = t.TempDir()
	launcher, compiler := testenv.Program(t, "mpirun"), testenv.Program(t, "mpicc")
	if out, err := exec.Command(compiler, "-o", filepath.Join(dir, "ranks"), "testdata/ranks.c").CombinedOutput(); err != nil {
		t.Fatal(string(out), err)
	}
	const rank = `until [ $OMPI_COMM_WORLD_RANK = 0 -o -d cap ]; do sleep 0.05; done; exec rdmarec record --source sim -o cap -- ./ranks $0`
	cmd := commandIn(t, dir, launcher, "--allow-run-as-root", "--oversubscribe", "--bind-to", "core:overload-allowed",
		"--mca", "btl", "self,vader", "--mca", "pml", "ob1", "--mca", "oob_tcp_if_include", "lo", "--mca", "mpi_yield_when_idle", "1",
		"-n", "4", "sh", "-c", rank, strconv.Itoa(status))
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || errors.Is(err, exec.ErrWaitDelay) {
		t.Fatalf("got %v, want status %d:\n%s", err, status, out)
	}
	return dir, string(out)
}

func TestMPIRanksGiveOneRecording(t *testing.T) {
	dir, out := mpirun(t, 0)
	finishedRecordings(t, dir, 1)
	for line, want := range map[string]int{"sum 6\n": 4, ": recording ": 1, "reads stored": 1} {
		if strings.Count(out, line) != want {
			t.Errorf("want %q %d times in:\n%s", line, want, out)
		}
	}
}

// The other ranks would wait for ever, so the job ends only if rank 0's wrapper does.
func TestMPIJobEndsWhenTheRecordersStarterFails(t *testing.T) {
	dir, _ := mpirun(t, 42)
	// The launcher kills the other wrappers, and may not leave the last time to wait.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		set, err := capture.Load(t.Context(), []string{filepath.Join(dir, "cap")})
		if unfinished, _ := filepath.Glob(filepath.Join(dir, "cap", "*.inprogress")); err == nil && set.Recordings[0].Ended && unfinished == nil {
			break
		}
	}
	finishedRecordings(t, dir, 1)
}

func TestManyHostsShareAFolder(t *testing.T) {
	const hosts = 64
	dir := t.TempDir()
	var running []*exec.Cmd
	for host := range hosts {
		cmd := recordSim(t, dir, "--host", fmt.Sprintf("node%02d", host), "--rate", "10Hz", "--counter", "tx_bytes")
		startRecording(t, cmd)
		running = append(running, cmd)
	}
	for _, cmd := range running {
		_ = cmd.Process.Signal(syscall.SIGTERM)
	}
	for _, cmd := range running {
		if err := cmd.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	finishedRecordings(t, dir, hosts)

	want := map[string]int64{}
	files, _ := filepath.Glob(filepath.Join(dir, "cap", "*"))
	for _, file := range files {
		rows, err := parquet.ReadFile[struct {
			Host  string `parquet:"host"`
			Value int64  `parquet:"value"`
		}](file)
		if err != nil {
			t.Fatal(err)
		}
		want[rows[0].Host] += rows[len(rows)-1].Value - rows[0].Value
	}
	out, err := commandIn(t, dir, "rdmarec", "query", "cap", "--counter", "tx_bytes", "--format", "json").Output()
	var answer []struct {
		Host  string
		Delta int64
	}
	if err = errors.Join(err, json.Unmarshal(out, &answer)); err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	for _, row := range answer {
		got[row.Host] += row.Delta
	}
	if diff := cmp.Diff(want, got); diff != "" || len(files) != hosts || len(answer) != hosts {
		t.Errorf("%d files and %d rows, want %d; deltas (-files +query):\n%s", len(files), len(answer), hosts, diff)
	}
}
