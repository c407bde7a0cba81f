//go:build linux

package sysfs

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/recorder/internal/sysfile"
)

// In switchdev mode, an mlx5 device has a port for every possible virtual port.
// One is the uplink, some represent virtual functions, and most are vacant.
// The counters/ of each shows the same traffic, so only the uplink's is read.

// uplinkName is an uplink's phys_port_name. A representor's is like pf0vf1.
var uplinkName = regexp.MustCompile(`^p\d+$`)

// isSwitchdev goes by the queue counters, which in that mode are the whole
// device's, while newer firmware gives each port others that start with vport_.
func isSwitchdev(device, own string) bool {
	isVirtual := func(name string) bool { return strings.HasPrefix(name, "vport_") }
	hasSigns := slices.Contains(sysfile.Names(device, driverFolder), cacheFiller) || slices.ContainsFunc(sysfile.Names(own, driverFolder), isVirtual)
	return hasSigns && len(sysfile.Names(device, "ports")) > 1
}

// describeSwitchdev marks a port of such a device. Usually only netlink knows
// which interface is whose. Without it, the first port stands for the uplink.
func (s *Source) describeSwitchdev(port *source.Port, device string) {
	port.Switchdev = true
	if port.HasIndex || port.Number != 1 || port.Interface != "" || s.firstUplink(device) != 0 {
		return
	}
	port.Switchdev = false
	for _, name := range sysfile.Names(device, "device", "net") {
		if uplinkName.MatchString(sysfile.Text(device, "device", "net", name, "phys_port_name")) {
			port.Interface = name
		}
	}
}

func (s *Source) isUplink(port source.Port, device string) bool {
	if port.Interface == "" || s.isRepresentor(port.Interface) {
		return false
	}
	if first := s.firstUplink(device); first != 0 {
		return port.Number == first
	}
	// A multiport switch also has the uplinks of other functions, outside any bond.
	ours := sysfile.Names(device, "device", "net")
	dir := s.interfaceDir(port.Interface)
	_, isBonded := sysfile.Identity(dir, "master", "bonding")
	return len(ours) == 0 || slices.Contains(ours, port.Interface) || isBonded || sysfile.Text(dir, "phys_port_name") == ""
}

// firstUplink returns the lowest port for which sysfs names an interface that
// is no representor, or 0.
func (s *Source) firstUplink(device string) (first int) {
	for _, entry := range sysfile.Names(device, "ports") {
		number, _ := strconv.Atoi(entry)
		if name := gidInterface(filepath.Join(device, "ports", entry)); name != "" && !s.isRepresentor(name) && (first == 0 || number < first) {
			first = number
		}
	}
	return first
}

func (s *Source) isRepresentor(name string) bool {
	if role := sysfile.Text(s.interfaceDir(name), "phys_port_name"); role != "" {
		return !uplinkName.MatchString(role)
	}
	return sysfile.BusDriver(s.interfaceDir(name)) == catalog.Representor
}
