//go:build linux

package gpu

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// metrics has the driver's fields in the driver's order, so that the compiler works the offsets out.
// Revision 7 has added the memory's bandwidth, and the links' status with its padding.
type metrics[Bandwidth, LinkStatus any] struct {
	Size                               uint16
	Format, Revision                   uint8
	Hotspot, Memory, Regulator         uint16
	Power, GfxActivity, UmcActivity    uint16
	_                                  Bandwidth
	Energy, SystemClock                uint64
	Cycles                             uint32
	Prochot, PPT, Socket, VR, HBM      uint32
	ClockLocks                         uint32
	PcieAndXGMIWidthsAndSpeeds         [4]uint16
	ActivitySums                       [2]uint32
	PcieBandwidthsRecoveriesAndReplays [5]uint64
	Naks                               [2]uint32
	XgmiRead, XgmiWritten              [8]uint64
	_                                  LinkStatus
	FirmwareTime                       uint64
	Clocks                             [8]uint16
}

func bytesOf[T any](table *T) []byte {
	return slices.Clone(unsafe.Slice((*byte)(unsafe.Pointer(table)), unsafe.Sizeof(*table)))
}

func writeFile(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestAMD(t *testing.T) {
	testAMD[[0]uint64, [0]uint16](t, 6)
	testAMD[uint64, [9]uint16](t, 7)
	testAMD[uint64, [9]uint16](t, 8)
}

func testAMD[Bandwidth, LinkStatus any](t *testing.T, revision uint8) {
	const none = math.MaxUint16
	table := metrics[Bandwidth, LinkStatus]{
		Format: 1, Revision: revision, Hotspot: 71, Power: 640, Cycles: math.MaxUint32 - 999, PPT: 500, Socket: 7, HBM: math.MaxUint32,
		Clocks: [8]uint16{2100, 1800, 2100, 2100, none, none, none, none},
	}
	root, nowNs := t.TempDir(), int64(1e18)
	file := root + "/bus/pci/drivers/amdgpu/0000:29:00.0/gpu_metrics"
	writeFile(t, file, bytesOf(&table))
	writeFile(t, root+"/bus/pci/drivers/amdgpu/0000:05:00.0/gpu_metrics", append([]byte{0, 0, 1, 3}, make([]byte, 400)...))
	found := FindAMD(root, func() int64 { return nowNs })
	if len(found) != 1 || found[0].Index != 1 || found[0].PCIAddress != "0000:29:00.0" {
		t.Fatalf("revision %d: found %+v", revision, found)
	}
	read := func() source.Values {
		writeFile(t, file, bytesOf(&table))
		values := source.Values{}
		if _, err := found[0].Read(values); err != nil {
			t.Fatal(err)
		}
		nowNs += 5e9
		return values
	}
	read()
	// The count of cycles wraps. A quarter of them are capped.
	table.Cycles, table.PPT = 3000, 1500
	want := source.Values{
		hostsignal.GPUClock: 1800, hostsignal.GPUTemperature: 71, hostsignal.GPUPower: 640,
		hostsignal.GPUPowerCap: 1_250_000, hostsignal.GPUHeat: 0, hostsignal.GPUHardwareHeat: 0, hostsignal.GPURegulatorHeat: 0,
	}
	if diff := cmp.Diff(want, read()); diff != "" {
		t.Errorf("revision %d: %s", revision, diff)
	}
	table.Cycles, table.PPT, table.Socket = 20, 3, 0
	if diff := cmp.Diff(want, read()); diff != "" {
		t.Errorf("revision %d, after a reset: %s", revision, diff)
	}
}

func FuzzAMD(f *testing.F) {
	f.Add(append([]byte{0, 0, 1, 7}, make([]byte, 320)...), append([]byte{0, 0, 1, 6}, make([]byte, 290)...))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var r amdReader
		values := source.Values{}
		_, _ = r.decode(first, 1e9, values), r.decode(second, 2e9, values)
		if values[hostsignal.GPUPowerCap] > 1e6 {
			t.Errorf("capped for %d µs of a second", values[hostsignal.GPUPowerCap])
		}
	})
}

func TestNearestPorts(t *testing.T) {
	root := t.TempDir()
	writeFile(t, root+"/bus/pci/devices/.keep", nil)
	for path, node := range map[string]string{
		"pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:00.0/0000:13:00.0": "0", // a GPU under a switch
		"pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:01.0/0000:14:00.0": "0", // its NIC
		"pci0000:10/0000:10:02.0/0000:18:00.0":                           "0",
		"pci0000:40/0000:40:01.0/0000:41:00.0":                           "0", // a GPU with a host bridge to itself
		"pci0000:80/0000:80:01.0/0000:81:00.0":                           "1", // a GPU on the other socket
	} {
		writeFile(t, root+"/devices/"+path+"/numa_node", []byte(node+"\n"))
		if err := os.Symlink("../../../devices/"+path, root+"/bus/pci/devices/"+filepath.Base(path)); err != nil {
			t.Fatal(err)
		}
	}
	ports := []schema.Port{{Device: "mlx5_1/1", PCIAddress: "0000:18:00.0"}, {Device: "mlx5_0/1", PCIAddress: "0000:14:00.0"}, {Device: "rxe0/1"}}
	for address, want := range map[string][]string{
		"0000:13:00.0": {"mlx5_0/1"}, "0000:41:00.0": {"mlx5_1/1", "mlx5_0/1"}, "0000:81:00.0": nil, "0000:99:00.0": nil,
	} {
		if got := NearestPorts(root, address, ports); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", address, got, want)
		}
	}
}
