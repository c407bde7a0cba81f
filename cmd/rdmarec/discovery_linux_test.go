package main

import (
	"bytes"
	"encoding/binary"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// watchOpens returns a function that counts the opens of each file in the folders.
func (tree *sysfsTree) watchOpens(folders ...string) func() map[string]int {
	tree.Helper()
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	tree.must(err)
	tree.Cleanup(func() { unix.Close(fd) })
	watched := map[uint32]string{}
	for _, folder := range folders {
		// Closes are watched too, or the kernel would merge repeated opens.
		watch, err := unix.InotifyAddWatch(fd, tree.path(folder), unix.IN_OPEN|unix.IN_CLOSE)
		tree.must(err)
		watched[uint32(watch)] = folder
	}
	return func() map[string]int {
		opens, events := map[string]int{}, make([]byte, 1<<20)
		n, _ := unix.Read(fd, events)
		for events = events[:max(n, 0)]; len(events) > 0; {
			watch, mask, length := binary.NativeEndian.Uint32(events), binary.NativeEndian.Uint32(events[4:]), binary.NativeEndian.Uint32(events[12:])
			if mask == unix.IN_OPEN {
				opens[watched[watch]+"/"+string(bytes.TrimRight(events[unix.SizeofInotifyEvent:][:length], "\x00"))]++
			}
			events = events[unix.SizeofInotifyEvent+length:]
		}
		return opens
	}
}

func TestACounterWithoutANumberIsAbsent(t *testing.T) {
	tree := newSysfsTree(t, `
		P/counters/port_rcv_data N/A (no PMA)
		P/counters/port_xmit_data 0 → 1
		mlx5_1/ports/1/counters/port_rcv_data 0 → 2`)
	tree.record()
	tree.expectDeltas(map[string]int64{"mlx5_0/1 port_rcv_data": -1, "mlx5_0/1 rx_bytes": -1, "mlx5_0/1 tx_bytes": 4, "mlx5_1/1 rx_bytes": 8})
}

func TestFilesThatTheKernelRefuses(t *testing.T) {
	refused := fileOfEINVAL(t)
	tree := newSysfsTree(t, `
		P/rate -> `+refused+`
		P/counters/VL15_dropped -> `+refused+`
		P/counters/symbol_error 0 → 1
		P/counters/port_xmit_data 0 → 1`)
	// Named counters are read at the full rate.
	messages := tree.record("--counter", "*")
	if strings.Count(messages, "VL15_dropped") != 1 || !strings.Contains(messages, "invalid argument") {
		t.Errorf("want one warning of VL15_dropped, got\n%s", messages)
	}
	tree.expectDeltas(map[string]int64{"mlx5_0/1 VL15_dropped": -1, "mlx5_0/1 symbol_error": 1, "mlx5_0/1 tx_bytes": 4})
	if port := tree.rows("list", "--sysfs", tree.root)["mlx5_0/1"]; port.BitsPerSecond != 0 || port.Counters != 3 {
		t.Errorf("listed as %+v", port)
	}
}

func TestOnlySelectedFilesAreOpenedAndOnlyOnce(t *testing.T) {
	tree := newSysfsTree(t, `
		P/counters/port_xmit_data 0
		P/counters/port_rcv_data 0
		mlx5_12/ports/1/counters/port_xmit_data 0
		mlx5_12/ports/1/hw_counters/out_of_buffer 0`)
	opens := tree.watchOpens("P/counters", "mlx5_12/ports/1/counters", "mlx5_12/ports/1/hw_counters")
	tree.record("--device", "mlx5_0", "--counter", "tx_bytes")
	if diff := cmp.Diff(map[string]int{"P/counters/port_xmit_data": 1}, opens()); diff != "" {
		t.Error(diff)
	}
	if rows := tree.expectDeltas(map[string]int64{"mlx5_0/1 tx_bytes": 0}); len(rows) != 1 {
		t.Errorf("recorded %v", slices.Collect(maps.Keys(rows)))
	}
}

func TestMostStandardCountersAreReadOnceASecondUnlessNamed(t *testing.T) {
	const layout = `
		P/counters/port_xmit_data 0
		P/counters/port_xmit_wait 0
		P/counters/symbol_error 0`
	for selection, isSlow := range map[string]bool{"!none": true, "*": false} {
		tree := newSysfsTree(t, layout)
		tree.changes = "sleep 0.2"
		tree.record("--counter", selection, "--rate", "sysfs=1kHz")
		samples := tree.samples()
		for _, counter := range []string{"port_xmit_data", "port_xmit_wait", "symbol_error"} {
			// The first and last reads lie off the grid.
			rows := samples["mlx5_0/1 "+counter]
			slow := !slices.ContainsFunc(rows[1:len(rows)-1], func(s treeSample) bool { return s.TickNs%1e9 != 0 })
			if slow != (isSlow && counter == "symbol_error") {
				t.Errorf("with --counter %s, %s has %d samples", selection, counter, len(rows))
			}
		}
	}
}

func TestPortsWithFewOrNoCounters(t *testing.T) {
	tree := newSysfsTree(t, `
		a/ports/1/hw_counters/tx_bytes 0 → 1
		b/ports/1/state 4: ACTIVE
		c/hw_counters/keep_alive_rcvd 0 → 4
		c/ports/1/counters/port_xmit_data 0 → 2
		c/ports/1/hw_counters/out_of_buffer 0 → 3
		/class/infiniband/stray file`)
	if messages := tree.record(); strings.Count(messages, "b/1") != 1 {
		t.Errorf("want one warning of b/1, got\n%s", messages)
	}
	tree.expectDeltas(map[string]int64{"a/1 tx_bytes": 1, "c/1 tx_bytes": 8, "c/1 out_of_buffer": 3, "c dev.keep_alive_rcvd": 4})
	if table, _ := tree.run("list", "--sysfs", tree.root); !regexp.MustCompile(`(?m)^b/1 .*ACTIVE .*no counters`).MatchString(table) {
		t.Errorf("b/1 is not listed as having no counters:\n%s", table)
	}
}

func TestAPortWithoutBytesGetsAWarning(t *testing.T) {
	tree := newSysfsTree(t, "P/hw_counters/rx_write_requests 0")
	if messages := tree.record(); !strings.Contains(messages, "mlx5_0/1 yields no bytes") {
		t.Errorf("got\n%s", messages)
	}
}

func TestATreeWithoutDevicesGetsOnePlainMessage(t *testing.T) {
	tree := newSysfsTree(t, "/class/net/lo/mtu 65536")
	for _, command := range [][]string{{"list"}, {"record", "-o", tree.capture}} {
		stdout, stderr, status := tree.try(append(command, "--sysfs", tree.root)...)
		if _, err := os.Stat(tree.capture); status != 1 || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, "no RDMA device") || err == nil {
			t.Errorf("%s: status %d, capture %v\n%s%s", command[0], status, err, stdout, stderr)
		}
	}
}

func TestPortFacts(t *testing.T) {
	const function = "/devices/pci0000:00/0000:00:01.0/0000:3b:00.0"
	const device = function + "/infiniband/ibp59s0"
	tree := newSysfsTree(t, `
		ibp59s0 -> ../..`+device+`
		`+function+`/driver -> ../../../../bus/pci/drivers/mlx5_core
		`+function+`/current_link_speed 16.0 GT/s PCIe
		`+function+`/current_link_width 16
		`+function+`/net/ib0/dev_port 0
		`+function+`/net/ib1/dev_port 1
		`+function+`/net/ib1/mtu 4092
		`+device+`/device -> ../../../0000:3b:00.0
		`+device+`/fw_ver 28.39.1002
		`+device+`/node_guid 0a7f:bc12:45ef:d23b
		`+device+`/ports/2/state 4: ACTIVE
		`+device+`/ports/2/rate 200 Gb/sec (2X NDR)
		`+device+`/ports/2/counters/symbol_error 0`)
	want := map[string]treeRow{"ibp59s0/2": {
		Device: "ibp59s0/2", Driver: "mlx5", Firmware: "28.39.1002", GUID: "0a7f:bc12:45ef:d23b", State: "ACTIVE",
		BitsPerSecond: 200e9, Width: 2, MTU: 4092, Interface: "ib1", PCIAddress: "0000:3b:00.0", PCILink: "16.0 GT/s x16",
		Source: "sysfs", Counters: 1,
	}}
	if diff := cmp.Diff(want, tree.rows("list", "--sysfs", tree.root)); diff != "" {
		t.Error(diff)
	}
}

func TestListShowsValuesAndWhatIsStuck(t *testing.T) {
	tree := newSysfsTree(t, `
		P/counters/port_xmit_data 1000
		P/counters/link_downed 255`)
	table, _ := tree.run("list", "--sysfs", tree.root, "--counters")
	for _, row := range []string{`tx_bytes +counter +bytes +traffic +sysfs +4000 += 4 x port_xmit_data`, `link_downed .* 255 +saturated`} {
		if !regexp.MustCompile(row).MatchString(table) {
			t.Errorf("no row like %q in\n%s", row, table)
		}
	}
}

const slingshotTree = `
	/class/cxi/cxi0/device/port/link up
	/class/cxi/cxi0/device/port/speed BS_200G
	T/hni_sts_tx_ok_octets 72057594037926936@1700000000.000000042 → 3000@1700000002.000000042
	T/hni_tx_paused_0 0@1700000000.000000043 → 500@1700000001.000000043
	T/hni_tx_paused_1 0@1700000000.000000044
	T/hni_rx_paused_0 0@0.000000000
	T/mst_sts_num_req 9@1700000000.000000045 → 3@1700000001.000000045
	T/reset_counters 0`

func newSlingshotTree(t *testing.T) *sysfsTree {
	return newSysfsTree(t, strings.ReplaceAll(slingshotTree, "T/", "/class/cxi/cxi0/device/telemetry/"))
}

func TestSlingshotKeepsTheDriversTimes(t *testing.T) {
	tree := newSlingshotTree(t)
	tree.record()
	// The bytes start 1,000 under 2^56.
	rows := tree.expectDeltas(map[string]int64{"cxi0 tx_bytes": 4000, "cxi0 hni_tx_paused_0": 500, "cxi0 hni_rx_paused_0": -1, "cxi0 mst_sts_num_req": -1})
	if sent := rows["cxi0 tx_bytes"]; sent.Seconds != 2 || sent.Mean == nil || *sent.Mean != 2000 {
		t.Errorf("got %+v, want 2000 bytes a second for 2 s", sent)
	}
	for _, s := range tree.samples()["cxi0 hni_tx_paused_0"] {
		if s.TimeNs != 1700000000_000000043+s.Value/500*1e9 || s.ReadNs != 0 {
			t.Fatalf("stored %+v", s)
		}
	}
	if port := tree.rows("list", "--sysfs", tree.root)["cxi0"]; port.Driver != "cxi" || port.State != "ACTIVE" || port.BitsPerSecond != 200e9 {
		t.Errorf("listed as %+v", port)
	}
}

func TestSlingshotByName(t *testing.T) {
	const telemetry = "/class/cxi/cxi0/device/telemetry"
	tree := newSlingshotTree(t)
	tree.changes = ":"
	opens := tree.watchOpens(telemetry)
	tree.record("--counter", "hni_tx_paused_*")
	if diff := cmp.Diff(map[string]int{telemetry + "/hni_tx_paused_0": 1, telemetry + "/hni_tx_paused_1": 1}, opens()); diff != "" {
		t.Error(diff)
	}

	tree = newSlingshotTree(t)
	tree.record("--counter", "mst_sts_num_req")
	if gauge := tree.query()["cxi0 mst_sts_num_req"]; gauge.Delta != nil || gauge.Max == nil || *gauge.Max != 9 {
		t.Errorf("the gauge is %+v", gauge)
	}
}

func TestOnlyTextReachesTheNameColumns(t *testing.T) {
	tree := newSysfsTree(t, "P/hw_counters/good 0 → 1\nP/hw_counters/b\xffd 0\n"+
		"ré\xfe/ports/1/hw_counters/good 0 → 2\nré\xff/ports/1/hw_counters/good 0 → 3")
	if messages := tree.record(); !strings.Contains(messages, `leaving out "b\xffd"`) {
		t.Errorf("want a warning of the counter, got\n%s", messages)
	}
	tree.expectDeltas(map[string]int64{"mlx5_0/1 good": 1, "ré%FE/1 good": 2, "ré%FF/1 good": 3})
	if got, want := slices.Sorted(maps.Keys(tree.samples())), []string{"mlx5_0/1 good", "ré%FE/1 good", "ré%FF/1 good"}; !slices.Equal(got, want) {
		t.Errorf("the files hold %q, want %q", got, want)
	}
	if _, message, status := tree.try("record", "--sysfs", tree.root, "-o", tree.capture, "--host", "b\xffd", "--", "true"); status != 2 {
		t.Errorf("a host that is no text gives status %d: %s", status, message)
	}
}
