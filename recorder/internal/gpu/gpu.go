//go:build linux

package gpu

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/recorder/internal/sysfile"
	"github.com/rdmarec/rdmarec/schema"
)

// Interval is the shortest time between reads. A query may stall a job for
// milliseconds, and the times that a GPU was throttled add up between reads.
const Interval = 5 * time.Second

// A GPU is one that has been found.
type GPU struct {
	// Index counts a vendor's GPUs from 0.
	Index      int
	PCIAddress string
	// Counters are the signals that it may have.
	Counters []string
	// Read stores the signals, and returns when they were taken, or 0 if that is now.
	// It stores none if it has nothing new.
	Read func(source.Values) (timeNs int64, _ error)
}

// NearestPorts returns the ports that share the most bridges with a PCI function. If none shares even its
// host bridge, they are those of its NUMA node.
func NearestPorts(sysfsRoot, address string, ports []schema.Port) (nearest []string) {
	devices := filepath.Join(sysfsRoot, "bus/pci/devices")
	own, node := pciPath(devices, address), sysfile.Text(devices, address, "numa_node")
	best := 0
	for _, port := range ports {
		if port.PCIAddress == "" {
			continue
		}
		closeness := 0
		if node != "" && node != "-1" && node == sysfile.Text(devices, port.PCIAddress, "numa_node") {
			closeness = 1
		}
		for i, name := range pciPath(devices, port.PCIAddress) {
			if i == len(own) || own[i] != name {
				break
			}
			closeness = 2 + i
		}
		if closeness > best {
			best, nearest = closeness, nil
		}
		if closeness == best && best > 0 {
			nearest = append(nearest, port.Device)
		}
	}
	return nearest
}

// pciPath returns the way to a function from its host bridge, such as pci0000:00, 0000:00:01.0, 0000:01:00.0.
func pciPath(devices, address string) []string {
	dir, _ := filepath.EvalSymlinks(filepath.Join(devices, address))
	if at := strings.LastIndex(dir, "/pci"); at >= 0 && !strings.HasPrefix(dir[at:], "/pci/") {
		return strings.Split(dir[at+1:], "/")
	}
	return nil
}
