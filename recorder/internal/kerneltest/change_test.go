//go:build kernel && linux

package kerneltest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/schema"
)

const (
	parameters = "cd /sys/module/rdma_rxe/parameters; "
	busyStall  = 200 * time.Millisecond
)

func events(m schema.Metadata, kinds ...schema.EventKind) (found []string) {
	for _, event := range m.Events {
		if slices.Contains(kinds, event.Kind) {
			found = append(found, fmt.Sprint(event.Kind, " ", event.Device))
		}
	}
	return found
}

// longestGap is the longest time between two reads of rxe0, in milliseconds.
const longestGap = `SELECT max(gap) // 1000000 FROM (
	SELECT tick_ns - lag(tick_ns) OVER (PARTITION BY counter ORDER BY tick_ns) AS gap FROM s WHERE device = 'rxe0/1')`

// deleteRXE1 returns for how long the recorder kept its uverbs file open once
// the deletion had come to wait for that.
func (c *capture) deleteRXE1() time.Duration {
	const node = "/dev/infiniband/uverbs1"
	isOpen := func() bool {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", c.cmd.Process.Pid))
		return slices.ContainsFunc(descriptors, func(path string) bool {
			target, _ := os.Readlink(path)
			return strings.HasPrefix(target, node)
		})
	}
	if isOpen() != patched() {
		c.Fatalf("whether %s is open should depend on the patch", node)
	}
	began, deletion := time.Now(), exec.Command("rdma", "link", "delete", "rxe1")
	if err := deletion.Start(); err != nil {
		c.Fatal(err)
	}
	eventually(c.T, "the deletion began", func() bool { _, err := os.Stat(node); return err != nil })
	waiting := time.Now()
	eventually(c.T, "the file was closed", func() bool { return !isOpen() })
	held := time.Since(waiting)
	if err := deletion.Wait(); err != nil {
		c.Fatal(err)
	}
	c.Logf("the deletion took %v, of which it waited %v for the recorder", time.Since(began), held)
	return held
}

// watchStalls returns a function that tells how long the guest itself has stood
// still at most, as it does on a busy host.
func watchStalls(t *testing.T) func() time.Duration {
	var longest atomic.Int64
	go func() {
		for last := time.Now(); t.Context().Err() == nil; last = time.Now() {
			time.Sleep(10 * time.Millisecond)
			longest.Store(max(longest.Load(), int64(time.Since(last))))
		}
	}()
	return func() time.Duration { return time.Duration(longest.Load()) }
}

func TestTroubleOnOneDeviceCostsTheOtherNothing(t *testing.T) { untilJudged(t, troubleOneDevice) }

func troubleOneDevice(t *testing.T) (judged bool) {
	flags := "--counter sent_pkts --rate 100Hz"
	if patched() {
		flags += " --counter item_200 --items 200"
	}
	stalled := watchStalls(t)
	c := start(t, root, flags, "rxe1")
	if patched() {
		shell(t, parameters+"echo -n rxe1 >fault_device; echo 100 >fail_count")
		eventually(t, "100 reads had failed", func() bool { return shell(t, parameters+"cat fail_count") == "0" })
		shell(t, parameters+"echo 500000 >delay_us; sleep 2; echo 0 >delay_us; sleep 0.6")
	}
	held := c.deleteRXE1()
	shell(t, "sleep 1; rdma link add rxe1 type rxe netdev veth1; chmod 666 /dev/infiniband/*")
	c.await("--device rxe1 --from " + time.Now().Format(time.RFC3339Nano))
	shell(t, "rdma dev set rxe1 name other")
	defer shell(t, "rdma dev set other name rxe1")
	c.await("--device other")
	c.stop()

	m := c.metadata()
	want := []string{"device-removed rxe1/1", "device-added rxe1/1", "device-renamed other/1"}
	if got := events(m, schema.DeviceRemoved, schema.DeviceAdded, schema.DeviceRenamed); !slices.Equal(got, want) {
		t.Errorf("the events are %q, want %q", got, want)
	}
	failed := map[string]int64{}
	for _, stream := range m.Streams {
		failed[stream.Device] += stream.Failed
	}
	if failed["rxe0/1"] != 0 || patched() && (failed["rxe1/1"] < 100 || len(events(m, schema.ReadsResumed)) < 2) {
		t.Errorf("the failed reads are %v, and the events %+v", failed, m.Events)
	}
	stall := stalled()
	gap, _ := time.ParseDuration(c.sql(longestGap) + "ms")
	t.Logf("failed reads: %v; rxe0's longest gap: %v; the guest's longest stall: %v", failed, gap, stall)
	waited, heldUp := gap == 0 || gap >= 500*time.Millisecond, held > 2*time.Second
	if (waited || heldUp) && stall >= busyStall {
		return false
	}
	if waited {
		t.Error("rxe0 waited for rxe1")
	}
	if heldUp {
		t.Error("the recorder held the deletion up")
	}
	return true
}

func TestStuckReadDoesNotHoldUpTheFiles(t *testing.T) {
	needsPatch(t)
	c := start(t, root, "--counter sent_pkts --rate 100Hz", "rxe1")
	const delay = 8 * time.Second
	began := time.Now()
	shell(t, fmt.Sprintf("%s echo -n rxe1 >fault_device; echo %d >delay_us; sleep 0.5; echo 0 >delay_us", parameters, delay.Microseconds()))
	_ = c.cmd.Process.Signal(syscall.SIGTERM)
	eventually(t, "the file was finished", func() bool { return strings.Contains(shell(t, "ls "+c.dir), ".parquet") })
	if time.Since(began) > delay {
		t.Error("the file waited for the read")
	}
	c.stop()
	if stuck := c.metadata().Streams[1]; stuck.Missed < 50 {
		t.Errorf("the deadlines that passed meanwhile are not counted: %+v", stuck)
	}
}

func TestClockSteps(t *testing.T) {
	flags := "--device rxe0 --counter sent_pkts --rate 100Hz"
	if patched() {
		flags += " --counter item_[12]00 --items 100,200 --counter cc_rx_ce_pkts --enable cc_rx_ce_pkts"
	}
	c := start(t, root, flags, "rxe0")
	shell(t, "date -s '+1 hour'; sleep 1.5; date -s '-2 hours'; sleep 1.5; date -s '+1 hour'; sleep 1.5")
	c.stop()

	var steps []time.Duration
	for _, event := range c.metadata().Events {
		steps = append(steps, time.Duration(event.StepNs).Round(time.Minute))
	}
	if want := []time.Duration{time.Hour, -2 * time.Hour, time.Hour}; !slices.Equal(steps, want) {
		t.Errorf("the steps are %v, want %v", steps, want)
	}
	c.expect(`SELECT min(gap) >= 0, max(gap) < 1e9, max(abs(time_ns - tick_ns)) < 1e9 FROM (
		SELECT *, time_ns - lag(time_ns) OVER (PARTITION BY counter ORDER BY tick_ns) AS gap FROM s)`, "true,true,true")
	if !patched() {
		return
	}
	// This counter follows the monotonic clock, as real traffic does.
	rates := c.ask("query", "--counter cc_rx_ce_pkts")[0]
	expectNear(t, "netlink's mean rate", float64(rates.Delta)/rates.Seconds, 100_000, 0.01)
	// An item's value follows the wall clock, so it jumps with each step. Every
	// other interval must be exact.
	c.expect(`SELECT count(*) FILTER (abs(rise * 5 - gap) > 1000) FROM (
		SELECT value - lag(value) OVER w AS rise, time_ns - lag(time_ns) OVER w AS gap
		FROM s WHERE counter = 'item_200' WINDOW w AS (ORDER BY tick_ns))`, "3")
	expectNear(t, "uverbs' p50", c.ask("query", "--counter item_200")[0].P50, 200e6, 0.01)
}
