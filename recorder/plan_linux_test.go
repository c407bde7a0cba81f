package recorder

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// The intervals in these tests are long, so that no busy machine slows a stream.

func mlx5() (netlink, sysfs *fake) {
	netlink, sysfs = newFake("mlx5", "out_of_buffer"), newFake("mlx5", "out_of_buffer", "port_xmit_data", "symbol_error", "rare")
	sysfs.counters[2].Interval, sysfs.counters[3].OnRequest = time.Minute, true
	return netlink, sysfs
}

func TestEachCounterComesFromItsBestSource(t *testing.T) {
	for selection, want := range map[string]string{
		"":                  "netlink 1s 1, sysfs 1s 2, sysfs 1m0s 1",
		"tx_bytes":          "sysfs 1s 1",
		"!port_* !out_of_*": "sysfs 1s 1, sysfs 1m0s 1",
		"symbol_error rare": "sysfs 1s 2",
	} {
		netlink, sysfs := mlx5()
		tr := openTrial(t, Config{Interval: time.Second, Counters: strings.Fields(selection)}, netlink.as("netlink"), sysfs.as("sysfs"))
		if got := tr.layout(); got != want || len(tr.warnings) > 0 {
			t.Errorf("%q gives %s and %q, want %s", selection, got, tr.warnings, want)
		}
		if tr.Close(); netlink.countReaders(0)+sysfs.countReaders(0) != 0 {
			t.Errorf("%q leaves readers open", selection)
		}
	}
}

func TestAutoFallsBackButANamedSourceDoesNot(t *testing.T) {
	netlink, sysfs := mlx5()
	netlink.value = func(string, uint64) (uint64, error) { return 0, unix.EINVAL }
	sources := []registration{netlink.as("netlink"), sysfs.as("sysfs")}
	tr := openTrial(t, Config{Interval: time.Second}, sources...)
	if got := tr.layout(); got != "sysfs 1s 3, sysfs 1m0s 1" || !tr.warned("cannot read through netlink: invalid argument") {
		t.Errorf("got %s and %q", got, tr.warnings)
	}
	if _, err := open(Config{Sources: []string{"netlink", "sysfs"}}, sources); err == nil || !strings.Contains(err.Error(), "nic0/1: cannot read through netlink") {
		t.Errorf("got %v", err)
	}
}

func TestPortWithoutBytesIsToldTheCure(t *testing.T) {
	netlink, _ := mlx5()
	if tr := openTrial(t, Config{}, netlink.as("netlink")); !tr.warned("yields no bytes: in a container") {
		t.Errorf("the warnings are %q", tr.warnings)
	}
}

func TestSlowReadsAndSlowValuesSlowTheStream(t *testing.T) {
	slow := newFake("efa", "tx_bytes")
	slow.value = func(string, uint64) (uint64, error) { time.Sleep(3 * time.Millisecond); return 0, nil }
	tr := openTrial(t, Config{}, slow.as("netlink"))
	if s := tr.Status().Streams[0]; s.IntervalNs < 2*s.UsualReadNs || s.IntervalNs > 5*s.UsualReadNs || s.IntervalNs%1e6 != 0 || !tr.warned("--rate netlink=1kHz overrides") {
		t.Errorf("got %+v and %q", s, tr.warnings)
	}

	stale := newFake("efa", "tx_bytes")
	stale.counters[0].RefreshNs = int64(25 * time.Second)
	if tr := openTrial(t, Config{}, stale.as("netlink")); tr.layout() != "netlink 2s 1" || !tr.warned("refresh every 25s") {
		t.Errorf("got %s and %q", tr.layout(), tr.warnings)
	}

	mixed := newFake("efa", "tx_bytes", "fresh")
	mixed.counters[0].RefreshNs, mixed.timing = int64(time.Minute), source.PerValue
	if tr := openTrial(t, Config{Interval: time.Second}, mixed.as("sysfs")); tr.layout() != "sysfs 5s 1, sysfs 1s 1" {
		t.Errorf("got %s", tr.layout())
	}

	for _, f := range []*fake{slow, stale} {
		tr := openTrial(t, Config{SourceIntervals: map[string]time.Duration{"netlink": time.Millisecond}}, f.as("netlink"))
		if tr.layout() != "netlink 1ms 1" || len(tr.warnings) > 0 {
			t.Errorf("with a rate of its own, got %s and %q", tr.layout(), tr.warnings)
		}
	}
}

func TestPortableCounterFollowsItsParts(t *testing.T) {
	f := newFake("irdma", "ip4OutOctets", "ip6OutOctets", "port_rcv_data")
	f.counters[0].Bits, f.counters[0].Overflow = 4, schema.Wraps
	f.counters[2].Bits, f.counters[2].Overflow = 5, schema.Sticks
	f.value = func(counter string, n uint64) (uint64, error) {
		switch counter {
		case "ip4OutOctets":
			return 5 * n % 16, nil
		case "ip6OutOctets":
			return n % 20, nil // its reset is smaller than the other's rise
		}
		return min(n, 31), nil
	}
	tr := openTrial(t, Config{}, f.as("netlink"))
	tr.during(func() { tr.awaitReads("nic0/1", 50) })

	sum, four, six := tr.rows["nic0/1 tx_bytes"], tr.rows["nic0/1 ip4OutOctets"], tr.rows["nic0/1 ip6OutOctets"]
	if sum[0].value != four[0].value+six[0].value {
		t.Errorf("tx_bytes starts at %d, its parts at %d and %d", sum[0].value, four[0].value, six[0].value)
	}
	for i := 1; i < len(sum); i++ {
		if reset := six[i].value == 0; reset != (sum[i].value < sum[i-1].value) || !reset && sum[i].delta != 6 {
			t.Errorf("tx_bytes goes from %+v to %+v", sum[i-1], sum[i])
		}
	}
	received := tr.rows["nic0/1 rx_bytes"]
	if last := received[len(received)-1].value; received[1].delta != 4 || !tr.series["nic0/1 rx_bytes"].IsSaturated(last) {
		t.Errorf("rx_bytes first rises by %d, and ends at %d", received[1].delta, last)
	}
}

func TestWrongUsage(t *testing.T) {
	sim := []string{"sim"}
	for words, config := range map[string]Config{
		`unknown source "rdma"`:             {Sources: []string{"rdma"}},
		"--items needs the source uverbs":   {Sources: sim, Items: "1"},
		"--enable needs the source netlink": {SysfsRoot: t.TempDir(), Enable: []string{"x"}},
		"needs the source sim":              {Sim: SimConfig{Devices: 2}},
		`"fire"`:                            {Sources: sim, Sim: SimConfig{Faults: []string{"fire"}}},
		`"uid"`:                             {PerQP: []string{"uid"}},
		"which is not in use":               {SourceIntervals: map[string]time.Duration{"netdev": time.Second}},
		"cannot read every 1ns":             {Interval: 1},
		"is no folder":                      {SysfsRoot: t.TempDir() + "/none"},
		`there is only "sim0/1"`:            {Sources: sim, Devices: []string{"sim1"}},
		`the nearest are "tx_bytes"`:        {Sources: sim, Counters: []string{"tx_byte"}},
		"--cpu 100000":                      {Sources: sim, CPUs: []int{100000}},
	} {
		if _, err := Open(config); !usage.Is(err) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want wrong usage: %s", err, words)
		}
	}
}
