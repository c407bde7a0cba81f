package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

// manyPorts makes a tree of ports that have as many files as mlx5's. They share one folder of counters.
func manyPorts(t *testing.T, ports int) *sysfsTree {
	layout := "/port/state 4: ACTIVE\n/port/link_layer InfiniBand\n/port/hw_counters/rx_write_requests 1\n"
	for _, name := range strings.Fields("xmit_data rcv_data xmit_packets rcv_packets xmit_wait") {
		layout += "/port/counters/port_" + name + " 1\n"
	}
	for i := range 20 {
		layout += fmt.Sprintf("/port/counters/other_%d 0\n/port/hw_counters/own_%[1]d 0\n", i)
	}
	for i := range ports {
		layout += fmt.Sprintf("mlx5_%d/ports/1 -> ../../../../port\n", i)
	}
	return newSysfsTree(t, layout)
}

// released builds rdmarec as users get it. The test binary may have the race
// detector, which takes several times the CPU and the memory.
func released(t *testing.T) (path string) {
	path = filepath.Join(t.TempDir(), "rdmarec")
	build := exec.Command("go", "build", "-trimpath", "-o", path, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

// limited returns a command that a shell runs after ulimit.
func limited(limit string, args ...string) (*exec.Cmd, *bytes.Buffer) {
	cmd := exec.Command("bash", append([]string{"-c", "ulimit " + limit + ` && exec "$@"`, "-"}, args...)...)
	stderr := new(bytes.Buffer)
	cmd.Stderr = stderr
	return cmd, stderr
}

func entriesOf(pid int, folder string) int {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/%s", pid, folder))
	return len(entries)
}

// TestManyPortsOnOneCore kills the recorder soon after its first commit, or
// after RDMAREC_KILL_AFTER, such as 20s. A stall of the machine can only add to
// the loss, so one try within the bound shows it.
func TestManyPortsOnOneCore(t *testing.T) {
	var losses []time.Duration
	rdmarec := released(t)
	for range 4 {
		loss := killManyPorts(t, rdmarec)
		if losses = append(losses, loss); loss <= 2*time.Second {
			t.Log("lost", losses)
			return
		}
	}
	t.Errorf("lost %v", losses)
}

func killManyPorts(t *testing.T, rdmarec string) (loss time.Duration) {
	const ports = 136
	tree := manyPorts(t, ports)
	var allowed unix.CPUSet
	tree.must(unix.SchedGetaffinity(0, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	cmd, stderr := limited("-n 1024", rdmarec, "record", "--sysfs", tree.root, "-o", tree.capture, "--cpu", strconv.Itoa(cpu))
	tree.must(cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); time.Sleep(50 * time.Millisecond) {
		if files, _ := filepath.Glob(filepath.Join(tree.capture, ".*")); len(files) > 0 {
			break
		}
	}
	after, _ := time.ParseDuration(os.Getenv("RDMAREC_KILL_AFTER"))
	var threads, descriptors int
	for end := time.Now().Add(cmp.Or(after, 4*time.Second)); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		threads, descriptors = max(threads, entriesOf(cmd.Process.Pid, "task")), max(descriptors, entriesOf(cmd.Process.Pid, "fd"))
	}
	killedAt := time.Now()
	tree.must(cmd.Process.Kill())
	_ = cmd.Wait()
	t.Logf("%d threads and %d descriptors\n%s", threads, descriptors, stderr)
	if threads > 64 || descriptors > 1000 || strings.Contains(stderr.String(), "is gone") || strings.Contains(stderr.String(), "cannot read") {
		t.Error("want at most 64 threads and 1,000 descriptors, and every port read")
	}

	tree.try("recover", tree.capture)
	samples := tree.samples()
	for i := range ports {
		rows := samples[fmt.Sprintf("mlx5_%d/1 tx_bytes", i)]
		if len(rows) == 0 || len(samples[fmt.Sprintf("mlx5_%d/1 own_19", i)]) == 0 {
			return time.Hour
		}
		loss = max(loss, killedAt.Sub(time.Unix(0, rows[len(rows)-1].TimeNs)))
	}
	return loss
}

func TestEveryCounterIsRecordedWithFewDescriptors(t *testing.T) {
	tree := manyPorts(t, 32)
	cmd, stderr := limited("-n 100", "rdmarec", "record", "--sysfs", tree.root, noSignals, "-o", tree.capture, "--duration", "1200ms")
	if err := cmd.Run(); err != nil {
		t.Fatal(err, stderr)
	}
	// Each port has 46 files and 4 portable counters.
	if events, _ := tree.run("info", tree.capture, "--events"); len(tree.query()) != 32*50 || strings.Contains(events, "device-") {
		t.Errorf("got %d series, with the events\n%s%s", len(tree.query()), events, stderr)
	}
}

func TestTooLargeASelectionIsRefusedBeforeMemoryRunsOut(t *testing.T) {
	rdmarec := released(t)
	for counters, want := range map[string]string{"8191": "that a file holds: select fewer", "380": "MiB of memory"} {
		cmd, stderr := limited("-v 4194304", rdmarec, "record", "--source", "sim", "--sim-devices", "256", "--sim-counters", counters,
			"-o", filepath.Join(t.TempDir(), "cap"), "--duration", "1s")
		if _ = cmd.Run(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s counters: status %d, and %.500s", counters, cmd.ProcessState.ExitCode(), stderr)
		}
	}
}

func TestAJobKeepsItsThreadsUnderAProcessLimit(t *testing.T) {
	testenv.Root(t, "become a user whom ulimit -u binds")
	tree := manyPorts(t, 136)
	program, err := os.ReadFile(testenv.Program(t, "rdmarec"))
	tree.must(err)
	copied := filepath.Join(tree.root, "rdmarec")
	tree.must(os.WriteFile(copied, program, 0o755))
	for _, dir := range []string{filepath.Dir(tree.root), tree.root, filepath.Dir(tree.capture)} {
		tree.must(os.Chmod(dir, 0o777))
	}
	// The kernel counts processes and threads alike.
	const job = `for i in $(seq 256); do sleep 60 & done; jobs -rp | wc -l; kill $(jobs -p)`
	cmd := exec.Command("bash", "-c", `ulimit -u 512 && exec "$@"`, "-", copied, "record", "--sysfs", tree.root, "-o", tree.capture, "--", "bash", "-c", job)
	cmd.Dir, cmd.SysProcAttr = tree.root, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if out, err := cmd.Output(); err != nil || string(out) != "256\n" || strings.Contains(stderr.String(), "fork") || len(tree.rows("query", tree.capture, "--device", "mlx5*")) != 136*50 {
		t.Errorf("got %q, %v, and %.2000s", out, err, &stderr)
	}
}
