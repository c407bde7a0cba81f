//go:build linux

// Package bond tells which members of a bonded interface carry an RDMA port's traffic.
package bond

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/recorder/internal/sysfile"
)

// Members returns the port's own members of its interface, and none if that is
// no bond. The port has the whole bond unless a member belongs to another RDMA
// device, as when two NICs are bonded: each then keeps its own device and link.
func Members(sysfsRoot string, port source.Port) (members []string, whole bool) {
	if port.Interface == "" {
		return nil, false
	}
	class := filepath.Join(sysfsRoot, "class", "net")
	all := strings.Fields(sysfile.Text(class, port.Interface, "bonding", "slaves"))
	for _, member := range all {
		if devices := sysfile.Names(class, member, "device", "infiniband"); len(devices) == 0 || slices.Contains(devices, port.Name) {
			members = append(members, member)
		}
	}
	slices.Sort(members)
	return members, len(all) > 0 && len(members) == len(all)
}
