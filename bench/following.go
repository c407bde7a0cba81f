//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// starting compares record with that of a binary from which top, metrics and their libraries are left out.
func starting() {
	stub, overlay := filepath.Join(scratch, "stub.go"), filepath.Join(scratch, "overlay.json")
	check(os.WriteFile(stub, []byte(`package main
import "github.com/spf13/cobra"
func newTopCommand() *cobra.Command { return &cobra.Command{Use: "top"} }
func newMetricsCommand() *cobra.Command { return &cobra.Command{Use: "metrics"} }
type problemWarner struct{}
func (*problemWarner) warn([]error) {}`), 0o666))
	replaced := map[string]string{"cmd/rdmarec/live.go": stub, "cmd/rdmarec/top.go": "", "cmd/rdmarec/metrics.go": ""}
	check(os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": replaced})), 0o666))
	// Both are built here, so that both lie alike in the page cache.
	build := func(name string, flags ...string) string {
		binary := filepath.Join(scratch, name)
		cmd := exec.Command("go", slices.Concat([]string{"build", "-trimpath", "-ldflags=-s -w", "-o", binary}, flags, []string{"./cmd/rdmarec"})...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		check(cmd.Run())
		return binary
	}
	with, without := build("with"), build("without", "-overlay", overlay)
	recording := func(binary, duration string) func() result {
		return func() result {
			check(os.RemoveAll(recorded()))
			return measure(binary, "record", "--source", "sim", "-o", recorded(), "--duration", duration)
		}
	}
	r := interleave(8**runs, recording(with, "1ms"), recording(without, "1ms"))
	row("Starting and ending record", fmt.Sprintf("%.1f ms", 1e3*r[0].seconds), fmt.Sprintf("without top and metrics: %.1f ms", 1e3*r[1].seconds),
		fmt.Sprintf("%.2f×", r[0].seconds/r[1].seconds), "≤ 1.05×", r[0].seconds <= 1.05*r[1].seconds)
	r = interleave(min(*runs, 3), recording(with, "2s"), recording(without, "2s"))
	row("Memory of record", fmt.Sprintf("%.1f MiB", r[0].peakBytes/mib), fmt.Sprintf("without top and metrics: %.1f MiB", r[1].peakBytes/mib),
		fmt.Sprintf("%.2f×", r[0].peakBytes/r[1].peakBytes), "≤ 1.1×", r[0].peakBytes <= 1.1*r[1].peakBytes)
}

func interrupt(cmd *exec.Cmd) {
	check(cmd.Process.Signal(syscall.SIGTERM))
	check(cmd.Wait())
}

// sampleToScreen raises an error counter in a folder that stands in for /sys, which record samples
// into a capture. It waits until top, which follows that, has written the new count to its terminal.
func sampleToScreen() {
	root := filepath.Join(scratch, "sys")
	counters := filepath.Join(root, "class/infiniband/nic0/ports/1/hw_counters")
	check(errors.Join(os.MkdirAll(counters, 0o777), os.RemoveAll(recorded()), os.Mkdir(recorded(), 0o777)))
	check(os.WriteFile(filepath.Join(counters, "../state"), []byte("4: ACTIVE\n"), 0o666))
	counter := must(os.Create(filepath.Join(counters, "packet_seq_err")))
	defer counter.Close()
	must(counter.WriteString("0\n"))

	recorder := exec.Command(*rdmarec, "record", "--sysfs", root, "--rate", "100Hz", "-o", recorded())
	check(recorder.Start())
	defer interrupt(recorder)
	top := exec.Command(*rdmarec, "top", recorded())
	top.Env = append(os.Environ(), "TERM=xterm")
	terminal := must(pty.StartWithSize(top, &pty.Winsize{Rows: 24, Cols: 80}))
	defer terminal.Close()
	defer interrupt(top)
	await := func(text string) {
		defer time.AfterFunc(20*time.Second, func() { _ = top.Process.Kill() }).Stop()
		for seen, chunk := []byte{}, make([]byte, 4096); !bytes.Contains(seen, []byte(text)); {
			seen = append(seen, chunk[:must(terminal.Read(chunk))]...)
		}
	}
	await("nic0/1")
	var waits []float64
	for i := 1; i <= 6; i++ {
		time.Sleep(time.Duration(i-1) * time.Second / 6) // so that each falls into another part of a commit
		count, start := strconv.Itoa(111*i), time.Now()  // every digit changes, and so is drawn anew
		must(counter.WriteAt([]byte(count+"\n"), 0))
		await(count)
		waits = append(waits, time.Since(start).Seconds())
	}
	row("From a counter's rise, through a capture, to the screen of top", fmt.Sprintf("%.2f to %.2f s", slices.Min(waits), slices.Max(waits)), "", "",
		"≤ 2.5 s", slices.Max(waits) <= 2.5)
}

// followFleet starts top once a full minute lies in the capture, as then it has the most to hold and search.
func followFleet() {
	const hosts, ports, half = 64, 8, 10 * time.Second
	check(os.RemoveAll(recorded()))
	ctx, stop := context.WithCancel(context.Background())
	caughtUp, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		writeFleet(ctx, recorded(), hosts, ports, caughtUp)
	}()
	<-caughtUp

	top := exec.Command(*rdmarec, "top", recorded())
	tables := bufio.NewReader(must(top.StdoutPipe()))
	check(top.Start())
	must(tables.ReadString('\n'))
	var printed bytes.Buffer
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(&printed, tables)
	}()
	time.Sleep(3 * time.Second) // for what was written while it read the first minute
	pid := top.Process.Pid
	start, before := time.Now(), cpuSecondsOf(pid)
	time.Sleep(half)
	early := peakBytesOf(pid)
	time.Sleep(half)
	share, late := (cpuSecondsOf(pid)-before)/time.Since(start).Seconds(), peakBytesOf(pid)
	check(top.Process.Signal(syscall.SIGTERM))
	<-copied
	check(top.Wait())
	stop()
	<-stopped

	all := strings.Split(strings.TrimSpace(printed.String()), "\n\n")
	if last := all[len(all)-1]; !strings.Contains(last, fmt.Sprintf("late-host: node%d joins", lateHost)) || strings.Contains(last, "stale") {
		check(fmt.Errorf("top did not keep up, or missed the late host:\n%s", last))
	}
	what := fmt.Sprintf("top on %d hosts of %d ports, with %d counters each at 1 kHz", hosts, ports, len(fleetCounters))
	row(what+": CPU", fmt.Sprintf("%.0f%% of a core", 100*share), "", "", "< 33%", share < 1.0/3)
	row(what+": peak memory", fmt.Sprintf("%.0f MiB", late/mib), fmt.Sprintf("%v earlier: %.0f MiB", half, early/mib),
		fmt.Sprintf("%.2f×", late/early), "< 200 MiB, ≤ 1.1×", late < 200*mib && late <= 1.1*early)
}

func peakBytesOf(pid int) (bytes float64) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmHWM:")
	must(fmt.Sscan(rest, &bytes))
	return 1024 * bytes
}
