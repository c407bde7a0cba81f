//go:build linux

package host

import (
	"bufio"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// The shell's child computes until it is stopped, and is then killed. The shell has become
// a sleep that never asks how, so any kernel still tells that.
func TestARealGrandchild(t *testing.T) {
	if !showsOurChildren("/proc") {
		testenv.Lacks(t, "needs a kernel with CONFIG_PROC_CHILDREN")
	}
	shell := exec.Command("sh", "-c", "while :; do :; done & echo $!; exec sleep 1000")
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, _ := shell.StdoutPipe()
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL), shell.Wait() }()
	line, _, _ := bufio.NewReader(out).ReadLine()
	child, err := strconv.Atoi(string(line))
	if err != nil {
		t.Fatal(err)
	}

	var events []schema.Event
	h := New("/proc", func() int64 { return time.Now().UnixNano() }, func(e schema.Event) { events = append(events, e) })
	defer h.Close()
	h.Watch(shell.Process.Pid)
	values := source.Values{}
	await := func(what string, holds func() bool) {
		t.Helper()
		for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
			if h.Read(values); holds() {
				return
			} else if time.Since(start) > time.Minute {
				t.Fatalf("never saw %s: %v", what, values)
			}
		}
	}
	await("it compute", func() bool { return values[hostsignal.Processes] == 2 && values[hostsignal.CPUTime] > 100_000 })
	_ = syscall.Kill(child, syscall.SIGSTOP)
	await("it stop", func() bool { return values[hostsignal.Stopped] == 1 })
	_ = syscall.Kill(child, syscall.SIGKILL)
	await("it end", func() bool { return values[hostsignal.Processes] == 1 })
	if len(events) != 1 || events[0].Status != 128+9 || values[hostsignal.Stopped] != 0 {
		t.Errorf("got %v and %v, want one event with status 137, and nothing stopped", events, values)
	}
}
