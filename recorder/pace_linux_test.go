package recorder

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// hca returns an mlx5 port's sources: its errors come in one read, and its traffic from a file for each counter.
func hca(linkLayer string) (sysfs *fake, sources []registration) {
	netlink := newFake("mlx5", "out_of_buffer", "packet_seq_err")
	sysfs = newFake("mlx5", "port_xmit_wait", "port_xmit_data", "port_rcv_data", "port_xmit_packets")
	sysfs.timing, sysfs.linkLayer = source.PerValue, linkLayer
	sysfs.counters[0].Bits, sysfs.counters[0].Overflow = 32, schema.Sticks
	return sysfs, []registration{netlink.as("netlink"), sysfs.as("sysfs")}
}

func TestGentleDefaults(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name, linkLayer, state string
		config                 Config
		want                   string
	}{
		{"InfiniBand", "InfiniBand", "ACTIVE", Config{}, "netlink 10ms 2, sysfs 1ms 1, sysfs 1ms 4, sysfs 10ms 2"},
		{"RoCE", "Ethernet", "ACTIVE", Config{}, "netlink 10ms 2, sysfs 10ms 3, sysfs 1ms 4"},
		{"down", "Ethernet", "DOWN", Config{}, "netlink 1s 2, sysfs 1s 3, sysfs 1s 4"},
		{"excluding", "Ethernet", "ACTIVE", Config{Counters: []string{"!out_*"}}, "netlink 10ms 1, sysfs 10ms 3, sysfs 1ms 4"},
		{"a rate", "Ethernet", "DOWN", Config{Interval: ms}, "netlink 1ms 2, sysfs 1ms 7"},
		{"a name", "Ethernet", "DOWN", Config{Counters: []string{"out_of_buffer"}}, "netlink 1ms 1"},
		{"a source's rate", "Ethernet", "ACTIVE", Config{SourceIntervals: map[string]time.Duration{"netlink": ms}}, "netlink 1ms 2, sysfs 10ms 3, sysfs 1ms 4"},
	} {
		sysfs, sources := hca(c.linkLayer)
		sysfs.state.Store(&c.state)
		if got := openTrial(t, c.config, sources...).layout(); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
	if got := openTrial(t, Config{Items: "0-1"}, newFake("mlx5", "out_of_buffer").as("uverbs")).layout(); got != "uverbs 1ms 1" {
		t.Errorf("named items: got %s", got)
	}
	for _, driver := range []string{"efa", "rxe"} { // one read gives the bytes too; no firmware
		f := newFake(driver, map[string][]string{"efa": {"tx_bytes", "rx_drops"}, "rxe": {"send_err", "ack_deferred"}}[driver]...)
		if got := openTrial(t, Config{}, f.as("netlink")).layout(); got != "netlink 1ms 2" {
			t.Errorf("%s: got %s", driver, got)
		}
	}
}

func (tr *trial) awaitLayout(want string) {
	tr.Helper()
	tr.await("the streams were "+want, func() bool { return tr.layout() == want })
}

func TestPaceFollowsThePortAndItsWaitCounter(t *testing.T) {
	t.Parallel()
	sysfs, sources := hca("InfiniBand")
	var wait atomic.Uint64
	wait.Store(1<<32 - 2)
	sysfs.value = func(string, uint64) (uint64, error) { return wait.Load(), nil }
	sysfs.state.Store(new("DOWN"))
	tr := openTrial(t, Config{}, sources...)
	tr.during(func() {
		sysfs.state.Store(new("ACTIVE"))
		tr.awaitLayout("netlink 10ms 2, sysfs 1ms 1, sysfs 1ms 4, sysfs 10ms 2")
		wait.Store(1<<32 - 1)
		tr.awaitLayout("netlink 10ms 2, sysfs 10ms 1, sysfs 1ms 4, sysfs 10ms 2")
	})
	if want := []string{"port-changed nic0/1", "pace-changed nic0/1", "pace-changed nic0/1"}; !slices.Equal(tr.events, want) {
		t.Errorf("the events are %q, want %q", tr.events, want)
	}
}

func TestSlowerReadsSlowTheStreamUntilTheyRecover(t *testing.T) {
	t.Parallel()
	var latency atomic.Int64
	f := newFake("efa", "tx_bytes")
	f.value = func(_ string, n uint64) (uint64, error) { time.Sleep(time.Duration(latency.Load())); return n, nil }
	tr := openTrial(t, Config{Interval: 10 * time.Millisecond}, f.as("netlink"))
	tr.during(func() {
		latency.Store(int64(12 * time.Millisecond))
		tr.await("it was slowed", func() bool { return tr.Status().Streams[0].IntervalNs >= 50e6 })
		latency.Store(0)
		tr.awaitLayout("netlink 10ms 1")
	})
	if !tr.warned("busy for over half the time") || !tr.warned("there is room again") || !slices.Contains(tr.events, "pace-changed nic0/1") || len(tr.streams) != 1 {
		t.Errorf("got the warnings %q, the events %q and %d streams", tr.warnings, tr.events, len(tr.streams))
	}
}

// A slowWriter takes 2 ms for each value.
type slowWriter struct{ *trial }

func (w slowWriter) Write(batch *schema.Batch) error {
	time.Sleep(time.Duration(len(batch.Columns().Value)) * 2 * time.Millisecond)
	return w.trial.Write(batch)
}

func TestAWriterWithoutRoomSlowsTheStreams(t *testing.T) {
	t.Parallel()
	tr := openTrial(t, Config{Interval: 2500 * time.Microsecond}, newFake("efa", "tx_bytes").as("netlink"))
	go func() { _ = tr.Run(t.Context(), slowWriter{tr}) }()
	tr.await("it was slowed", func() bool { return tr.Status().Streams[0].IntervalNs >= 5e6 })
	if tr.Close(); !tr.warned("the writer would not keep up") {
		t.Errorf("the warnings are %q", tr.warnings)
	}
}

func TestReadsThatHoldTheLockAreStaggered(t *testing.T) {
	t.Parallel()
	f := newFake("mlx5", "eth.rx_pause")
	f.holdsLock, f.devices = true, map[string]int{"nic0": 0, "nic1": 1, "nic2": 2, "nic3": 3}
	tr := openTrial(t, Config{Interval: 80 * time.Millisecond}, f.as("ethtool"))
	tr.during(func() { tr.awaitReads("nic3/1", 5) })
	for device, delay := range map[string]int64{"nic1": 20e6, "nic2": 10e6, "nic3": 30e6} {
		rows := tr.rows[device+"/1 eth.rx_pause"]
		for _, r := range rows[1 : len(rows)-1] {
			if r.tickNs%80e6 != 0 || r.timeNs-r.tickNs < delay-1e6 {
				t.Errorf("%s has %+v, want a read %d ns after a tick", device, r, delay)
			}
		}
	}
}

func TestRunAfterClose(t *testing.T) {
	f := newFake("efa", "tx_bytes")
	tr := openTrial(t, Config{}, f.as("netlink"))
	tr.Close()
	if err := tr.Run(t.Context(), tr); !errors.Is(err, ErrClosed) || f.countReaders(0) != 0 || len(tr.rows) > 0 {
		t.Errorf("got %v, with %d readers open and %d series", err, f.countReaders(0), len(tr.rows))
	}
	<-tr.Started()
}

func TestOverlappingRecordersRestoreGOMAXPROCS(t *testing.T) {
	before := runtime.GOMAXPROCS(0)
	var both []*trial
	for range 2 {
		tr := openTrial(t, Config{}, newFake("efa", "tx_bytes").as("netlink"))
		go func() { _ = tr.Run(t.Context(), tr) }()
		<-tr.Started()
		both = append(both, tr)
	}
	for i, tr := range both { // the first to start is the first to end
		if tr.Close(); runtime.GOMAXPROCS(0) != before+1-i {
			t.Errorf("after %d have ended, GOMAXPROCS is %d; it was %d", i+1, runtime.GOMAXPROCS(0), before)
		}
	}
}

func TestErrorsCanBeToldApart(t *testing.T) {
	sim := []string{"sim"}
	for want, config := range map[error]Config{
		ErrInvalidConfig: {Sources: sim, Devices: []string{"sim7"}},
		ErrNoDevice:      {SysfsRoot: t.TempDir()},
		ErrTooLarge:      {Sources: sim, Sim: SimConfig{Devices: 256, Counters: 8191}, MaxSeries: 10_000},
	} {
		if _, err := Open(config); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestLinkSpeedIsOverridden(t *testing.T) {
	ports, err := List(Config{Sources: []string{"sim"}, LinkBitsPerSecond: 400e9})
	if err != nil || ports[0].BitsPerSecond != 400e9 {
		t.Errorf("got %+v, %v", ports, err)
	}
}

// interfaces finds the network interfaces eth0 and eth1.
type interfaces struct{ *fake }

func (interfaces) Find() (ports []source.Port, _ error) {
	for _, name := range []string{"eth0", "eth1"} {
		ports = append(ports, source.Port{Port: schema.Port{Device: name}, Identity: name, Name: name, Class: source.Interface})
	}
	return ports, nil
}

func (i interfaces) Describe(port *source.Port) {
	if port.Class == source.RDMA {
		port.Interface = "eth1"
	}
}

func TestAPortBringsItsInterfaceAlong(t *testing.T) {
	netdev := registration{name: "netdev", make: func(*source.Options, *Config) (source.Source, error) {
		return interfaces{newFake("", "net.tx_bytes")}, nil
	}}
	for patterns, want := range map[string]string{"nic0": "nic0/1 eth1", "nic0 !eth1": "nic0/1", "eth0": "eth0"} {
		var devices []string
		config := Config{Sources: []string{"auto", "netdev"}, Devices: strings.Fields(patterns)}
		for _, s := range openTrial(t, config, newFake("rxe", "sent_pkts").as("netlink"), netdev).Status().Streams {
			devices = append(devices, s.Device)
		}
		if got := strings.Join(slices.Compact(devices), " "); got != want {
			t.Errorf("%s selects %s, want %s", patterns, got, want)
		}
	}
}
