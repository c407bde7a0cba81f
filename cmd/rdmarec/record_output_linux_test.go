package main

import (
	"bufio"
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
	"github.com/rdmarec/rdmarec/schema"
)

func compileC(t *testing.T, dir, name string) string {
	program := filepath.Join(dir, name)
	if out, err := exec.Command(testenv.Program(t, "cc"), "-pthread", "-o", program, "testdata/"+name+".c").CombinedOutput(); err != nil {
		t.Fatal(string(out), err)
	}
	return program
}

// The program prints a row only once the test has seen the line before it, so a buffer would hang it.
func TestRowsArriveAsTheyArePrinted(t *testing.T) {
	dir := t.TempDir()
	cmd := recordSim(t, dir, "--mark-results", "--", compileC(t, dir, "unflushed"))
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	var asked, seen []int64
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if !strings.HasPrefix(lines.Text(), "# OSU") {
			seen = append(seen, time.Now().UnixNano())
			time.Sleep(2 * time.Millisecond)
			asked = append(asked, time.Now().UnixNano())
			_, _ = in.Write([]byte{'\n'})
		}
	}
	_ = cmd.Wait()
	set := finishedRecordings(t, dir, 1)
	if len(set.Results) != 3 || len(seen) != 4 {
		t.Fatalf("got %+v from %d lines, want 3 rows", set.Results, len(seen))
	}
	const rounding = int64(time.Millisecond) // two processes read the clock
	for i, got := range set.Results {
		size := int64(1024 << i)
		want := schema.Result{StartNs: got.StartNs, Host: got.Host, EndNs: got.EndNs, Benchmark: "osu", Test: "OSU MPI Bandwidth Test",
			Size: size, Reported: float64(size) / 8, Column: "Bandwidth", ReportedUnit: "MB/s"}
		if got != want || got.StartNs > asked[i] || got.EndNs < asked[i]-rounding || got.EndNs > seen[i+1]+rounding {
			t.Errorf("got %+v, want %+v around %d and before %d", got, want, asked[i], seen[i+1])
		}
	}
	// A busy machine may change the pace.
	events := slices.DeleteFunc(slices.Clone(set.Recordings[0].Events), func(e schema.Event) bool { return e.Kind == schema.PaceChanged })
	if len(events) != 1 || events[0].Kind != schema.CommandExited || events[0].Status != 3 {
		t.Errorf("got the events %+v, want the exit status 3", events)
	}
}

func TestAnyBytesPassUnchanged(t *testing.T) {
	dir := t.TempDir()
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	if err := os.WriteFile(filepath.Join(dir, "data"), data, 0o666); err != nil {
		t.Fatal(err)
	}
	cmd := recordSim(t, dir, "--mark-results", "--mark-on", "^(.)", "--", "sh", "-c", "cat data; cat data >&2")
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil || !bytes.Equal(stdout.Bytes(), data) || !bytes.Contains(stderr.Bytes(), data) {
		t.Errorf("got %v, and %d and %d bytes for %d", err, stdout.Len(), stderr.Len(), len(data))
	}
	if set := finishedRecordings(t, dir, 1); len(set.Marks) == 0 || len(set.BadMarks) > 0 {
		t.Errorf("got %d marks, and the bad ones %v", len(set.Marks), set.BadMarks)
	}
}

// fullPipe returns the end to write to. Nobody reads the other.
func fullPipe(t *testing.T) *os.File {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(read.Close(), write.Close()) })
	_ = write.SetDeadline(time.Now().Add(100 * time.Millisecond))
	for err == nil {
		_, err = write.Write(make([]byte, 4096))
	}
	return write
}

func awaitFile(t *testing.T, pattern string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if files, _ := filepath.Glob(pattern); len(files) > 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("no file is like", pattern)
		}
	}
}

func TestAStuckReaderDoesNotKeepAJobFromBeingEnded(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd := recordSim(t, dir, "--mark-results", "--", "sh", "-c", "echo stuck; touch printed; exec sleep 100")
	cmd.Stdout = fullPipe(t)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	awaitFile(t, filepath.Join(dir, "printed"))
	if _ = errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); cmd.ProcessState.ExitCode() != 143 {
		t.Errorf("got %v, want status 143", cmd.ProcessState)
	}
	finishedRecordings(t, dir, 1)
}
