package recorder

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestSimFollowsItsFormulas(t *testing.T) {
	t.Parallel()
	tr := openTrial(t, Config{Sources: []string{"sim"}, Sim: SimConfig{Devices: 2, Counters: 40, Faults: []string{"resets", "half-speed"}}}, registry...)
	tr.during(func() { tr.await("a commit", func() bool { return tr.Status().HasTraffic }) })

	sending := func(u uint64) uint64 { return u/1e8*8e6 + min(u%1e8, 8e6) }
	for name, formula := range map[string]func(t uint64) uint64{
		"sim0/1 tx_bytes":     func(t uint64) uint64 { return (2*(t%1e9) + 21*sending(t%1e9)) / 2 },
		"sim1/1 tx_bytes":     func(t uint64) uint64 { return 2*(t-1e7) + 21*sending(t-1e7) },
		"sim1/1 tx_paused_ns": func(t uint64) uint64 { return sending(t-1e7) / 100 },
		"sim1/1 clock_cycles": func(t uint64) uint64 { return uint64(uint32(2 * (t - 1e7))) },
		"sim1/1 filler_0039":  func(t uint64) uint64 { return sending(t-1e7) / 1000 * 39 },
	} {
		if reads := tr.streams[tr.series[name].Stream].Reads; int64(len(tr.rows[name])) != reads {
			t.Errorf("%s has %d rows from %d reads", name, len(tr.rows[name]), reads)
		}
		for _, r := range tr.rows[name] {
			if want := formula(uint64(r.timeNs)); r.value != want || r.readNs != 0 {
				t.Fatalf("%s has %+v, want the value %d", name, r, want)
			}
		}
	}
	var sent uint64
	for _, r := range slices.Concat(tr.rows["sim0/1 tx_bytes"], tr.rows["sim1/1 tx_bytes"]) {
		sent += r.delta
	}
	if status := tr.Status(); status.TxBytes != sent || !status.Simulated || !status.Streams[0].Ended || status.Streams[1].Counts != tr.streams[1].Counts {
		t.Errorf("after %d bytes, the status is %+v", sent, status)
	}
}

func TestDeltasCoverWhatHappensAfterTheStart(t *testing.T) {
	var sent atomic.Uint64
	f := newFake("efa", "tx_bytes")
	f.value = func(string, uint64) (uint64, error) { return sent.Load(), nil }
	tr := openTrial(t, Config{Interval: 24 * time.Hour}, f.as("netlink"))
	tr.during(func() { sent.Store(1000) })
	if rows := tr.rows["nic0/1 tx_bytes"]; rows[0].value != 0 || rows[len(rows)-1].value != 1000 || f.countReaders(0) != 0 {
		t.Errorf("the rows are %+v, and %d readers are open", rows, f.countReaders(0))
	}
	if !errors.Is(tr.Run(t.Context(), tr), ErrAlreadyRun) {
		t.Error("it ran twice")
	}
}

func TestBlockedWriterCostsCountedDrops(t *testing.T) {
	t.Parallel()
	f := newFake("efa", "tx_bytes")
	tr := openTrial(t, Config{Interval: 10 * time.Millisecond}, f.as("netlink"))
	tr.commit = func(ctx context.Context) error { <-ctx.Done(); return nil }
	tr.during(func() {
		tr.await("reads were dropped", func() bool { return tr.Status().Streams[0].Dropped > 0 })
		f.setDevices(nil)
		tr.await("the device was let go", func() bool { return f.countReaders(0) == 0 })
	})
	if s := tr.streams[0]; s.Dropped == 0 || s.Reads != int64(len(tr.rows["nic0/1 tx_bytes"])) {
		t.Errorf("%d rows were written, and the counts are %+v", len(tr.rows["nic0/1 tx_bytes"]), s)
	}
}

func TestFailingWriterEndsTheRun(t *testing.T) {
	t.Parallel()
	f := newFake("efa", "tx_bytes")
	tr := openTrial(t, Config{}, f.as("netlink"))
	tr.commit = func(context.Context) error { return unix.EROFS }
	if err := tr.Run(t.Context(), tr); !errors.Is(err, unix.EROFS) || f.countReaders(0) != 0 {
		t.Errorf("got %v, with %d readers open", err, f.countReaders(0))
	}
}

func TestDevicesAreFollowed(t *testing.T) {
	t.Parallel()
	var failing atomic.Bool
	f := newFake("efa", "tx_bytes")
	f.value = func(_ string, n uint64) (uint64, error) {
		if failing.Load() {
			return 0, unix.EIO
		}
		return n, nil
	}
	tr := openTrial(t, Config{Devices: []string{"nic0"}, Interval: 5 * time.Millisecond}, f.as("netlink"))
	tr.during(func() {
		failing.Store(true)
		tr.await("reads failed", func() bool { return tr.Status().Streams[0].Failed > 0 })
		failing.Store(false)
		tr.awaitReads("nic0/1", 2)

		f.setDevices(map[string]int{"nic0": 1, "unselected": 2})
		tr.await("the old device was let go", func() bool { return tr.Status().Streams[0].Ended })
		tr.awaitReads("nic0/1", 2)

		f.setDevices(map[string]int{"renamed": 1, "unselected": 2})
		tr.awaitReads("renamed/1", 2)
	})
	want := []string{"reads-failing nic0/1", "reads-resumed nic0/1", "device-removed nic0/1", "device-added nic0/1", "device-renamed renamed/1"}
	if !slices.Equal(tr.events, want) {
		t.Errorf("the events are %q, want %q", tr.events, want)
	}
	rows := tr.rows["nic0/1 tx_bytes"]
	restarts := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !r.restart })
	if len(restarts) != 1 || len(tr.streams) != 2 || tr.streams[0].Reads != int64(len(rows)) {
		t.Errorf("%d rows have %d restarts, and the streams are %+v", len(rows), len(restarts), tr.streams)
	}
}
