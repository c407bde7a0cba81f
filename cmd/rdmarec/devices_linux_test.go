package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func (tree *sysfsTree) expectListed(want ...string) {
	tree.Helper()
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(tree.rows("list", "--sysfs", tree.root)))); diff != "" {
		tree.Errorf("listed (-want +got):\n%s", diff)
	}
}

// expectSenders checks which devices have a tx_bytes, and how much each sent.
func (tree *sysfsTree) expectSenders(want map[string]uint64) {
	tree.Helper()
	got := map[string]uint64{}
	for _, row := range tree.query() {
		if row.Counter == "tx_bytes" {
			got[row.Device] = *row.Delta
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		tree.Errorf("bytes sent (-want +got):\n%s", diff)
	}
}

func TestABondHasItsOwnSpeed(t *testing.T) {
	const bond = `
		P/rate 100 Gb/sec (4X EDR)
		P/gid_attrs/ndevs/0 bond0
		P/counters/port_xmit_data 0
		/class/net/bond0/bonding/slaves eth0 eth1
		/class/net/eth0/device/infiniband/mlx5_0/fw_ver 1
		`
	for layout, want := range map[string]int64{
		"/class/net/bond0/speed 200000": 200e9,
		"/class/net/bond0/speed -1":     100e9,
		// Two NICs in one bond keep their own devices and links.
		"/class/net/bond0/speed 200000\n/class/net/eth1/device/infiniband/mlx5_1/fw_ver 1": 100e9,
	} {
		tree := newSysfsTree(t, bond+layout)
		if port := tree.rows("list", "--sysfs", tree.root)["mlx5_0/1"]; port.BitsPerSecond != want || port.Interface != "bond0" {
			t.Errorf("with %q: listed as %+v, want %d bits a second", layout, port, want)
		}
	}
}

// switchdevPorts lays out four ports, which all show the same 1,000 bytes.
func switchdevPorts() string {
	layout := `mlx5_0/hw_counters/rx_write_requests 0 → 7
		/class/net/uplink/phys_port_name p0
		/class/net/rep0/phys_port_name pf0vf0
		`
	for port := 1; port <= 4; port++ {
		layout += fmt.Sprintf(`mlx5_0/ports/%d/counters/port_xmit_data 0 → 250
			mlx5_0/ports/%[1]d/hw_counters/vport_out_of_buffer 4294967295 → %[1]d
			`, port)
	}
	return layout
}

func TestSwitchdevCountsItsTrafficOnce(t *testing.T) {
	tree := newSysfsTree(t, switchdevPorts()+`mlx5_0/ports/2/gid_attrs/ndevs/0 rep0
		mlx5_0/ports/4/gid_attrs/ndevs/0 uplink`)
	if messages := tree.record(); strings.Contains(messages, "no bytes") || strings.Contains(messages, "no counters") {
		t.Errorf("want no warning, got\n%s", messages)
	}
	tree.expectSenders(map[string]uint64{"mlx5_0/4": 1000})
	tree.expectDeltas(map[string]int64{
		"mlx5_0/2 vport_out_of_buffer": 3, "mlx5_0/2 port_xmit_data": -1, "mlx5_0 dev.rx_write_requests": 7,
		"mlx5_0/1 vport_out_of_buffer": -1, "mlx5_0/3 vport_out_of_buffer": -1,
	})
	if group := tree.rows("list", "--sysfs", tree.root, "--counters")["mlx5_0/2 vport_out_of_buffer"].Group; group != "error" {
		t.Errorf("vport_out_of_buffer has the group %q", group)
	}
	tree.expectListed("mlx5_0", "mlx5_0/2", "mlx5_0/4")
}

func TestSwitchdevWhereSysfsNamesNoInterface(t *testing.T) {
	tree := newSysfsTree(t, switchdevPorts()+`mlx5_0/device/net/rep0/phys_port_name pf0vf0
		mlx5_0/device/net/uplink/phys_port_name p0`)
	tree.record()
	tree.expectSenders(map[string]uint64{"mlx5_0/1": 1000})
	if port := tree.rows("list", "--sysfs", tree.root)["mlx5_0/1"]; port.Interface != "uplink" {
		t.Errorf("listed as %+v", port)
	}
}

func TestTwoPortsOfAPlainDeviceAreBothRead(t *testing.T) {
	tree := newSysfsTree(t, `
		P/counters/port_xmit_data 0 → 1
		P/hw_counters/rx_write_requests 0
		mlx5_0/ports/2/counters/port_xmit_data 0 → 2
		mlx5_0/ports/2/hw_counters/rx_write_requests 0`)
	tree.record()
	tree.expectSenders(map[string]uint64{"mlx5_0/1": 4, "mlx5_0/2": 8})
}

func TestSMISubDevicesAreLeftOutUnlessNamed(t *testing.T) {
	const layout = `
		/devices/0000:03:00.0/uevent DRIVER=mlx5_core
		/devices/0000:04:00.0/uevent DRIVER=mlx5_core
		mlx5_0/device -> ../../../devices/0000:03:00.0
		P/counters/port_xmit_data 0 → 250
		P/hw_counters/out_of_buffer 0
		mlx5_1/device -> ../../../devices/0000:04:00.0
		mlx5_1/ports/1/counters/port_xmit_data 0 → 1
		a_smi/device -> ../../../devices/0000:03:00.0
		a_smi/ports/1/counters/port_xmit_data 0 → 150
		a_smi/ports/2/counters/port_xmit_data 0 → 100`
	tree := newSysfsTree(t, layout)
	tree.record()
	tree.expectSenders(map[string]uint64{"mlx5_0/1": 1000, "mlx5_1/1": 4})

	tree = newSysfsTree(t, layout)
	tree.record("--device", "a_smi")
	tree.expectSenders(map[string]uint64{"a_smi/1": 600, "a_smi/2": 400})
}

func TestCassini2(t *testing.T) {
	for link, want := range map[string]string{"1": "ACTIVE", "0": "DOWN"} {
		tree := newSysfsTree(t, strings.ReplaceAll(`
			D/port/0/link/state up
			D/properties/link `+link+`
			D/properties/speed 0
			D/net/hsn0/speed 400000
			D/telemetry/hni_sts_tx_ok_octets 0@1700000000.000000042`, "D/", "/class/cxi/cxi0/device/"))
		if port := tree.rows("list", "--sysfs", tree.root)["cxi0"]; port.State != want || port.BitsPerSecond != 400e9 || port.Interface != "hsn0" {
			t.Errorf("listed as %+v, want %s at 400 Gb/s", port, want)
		}
	}
}

// As one of mlx5's 32-bit counters, this fall would be a wrap.
func TestMlx5sNamesDoNotMakeAnMlx5(t *testing.T) {
	for want, own := range map[string]string{"mana": "requester_timeout", "bnxt_re": "rx_roce_discards", "mlx5": "out_of_buffer"} {
		tree := newSysfsTree(t, "P/hw_counters/rx_write_requests 4294967290 → 4\nP/hw_counters/"+own+" 0")
		tree.record()
		if got := tree.rows("list", "--sysfs", tree.root)["mlx5_0/1"].Driver; got != want {
			t.Errorf("with %s the driver is %q, want %s", own, got, want)
		}
		if want != "mlx5" {
			tree.expectOnlyAReset("rx_write_requests")
		}
	}
}

func TestMlx5sOptionalBytesAreNotCountedTwice(t *testing.T) {
	const optional = "P/hw_counters/rx_write_requests 0\nP/hw_counters/rdma_tx_bytes 0 → 900\n"
	for layout, want := range map[string]uint64{"P/counters/port_xmit_data 0 → 250": 1000, "": 900} {
		tree := newSysfsTree(t, optional+layout)
		tree.record()
		tree.expectSenders(map[string]uint64{"mlx5_0/1": want})
		tree.expectDeltas(map[string]int64{"mlx5_0/1 rdma_tx_bytes": 900})
		if row := tree.rows("list", "--sysfs", tree.root, "--counters")["mlx5_0/1 rdma_tx_bytes"]; row.Unit != "bytes" || row.Group != "" {
			t.Errorf("got %+v, want bytes that are not traffic", row)
		}
	}
}

func TestACatalogRowThatMatchesNothingGetsAWarning(t *testing.T) {
	tree := newSysfsTree(t, "P/hw_counters/queue_depth 0\nP/hw_counters/tx_bytes 0")
	path := filepath.Join(t.TempDir(), "names.csv")
	tree.must(os.WriteFile(path, []byte("name,kind\ntx_bytes,counter\nQueue_Depth,gauge\n"), 0o644))
	const want = `line 3: no counter is called "Queue_Depth": the nearest is "queue_depth"`
	if messages := tree.record("--catalog", path); !strings.Contains(messages, want) || strings.Contains(messages, "line 2") {
		t.Errorf("record says\n%s", messages)
	}
}
