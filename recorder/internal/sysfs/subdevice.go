//go:build linux

package sysfs

import (
	"slices"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/recorder/internal/sysfile"
)

// markSubDevices leaves ConnectX-8's SMI sub-devices to be named, as they show
// their parent's traffic again, by plane. sysfs does not give a device's type,
// but such a device shares its parent's PCI function and has no hw_counters/.
func (s *Source) markSubDevices(ports []source.Port) {
	byFunction := map[string][]*source.Port{}
	for i := range ports {
		if function, known := sysfile.Identity(ports[i].Dir, "device"); known && ports[i].Number > 0 {
			byFunction[function] = append(byFunction[function], &ports[i])
		}
	}
	hasDriverCounters := func(port *source.Port) bool {
		_, own := s.dirs(port)
		_, has := sysfile.Identity(own, driverFolder)
		return has
	}
	for _, sharers := range byFunction {
		if sharers[0].Name == sharers[len(sharers)-1].Name {
			continue
		}
		if parent := slices.IndexFunc(sharers, hasDriverCounters); parent >= 0 {
			for _, port := range sharers {
				port.OnRequest = port.Name != sharers[parent].Name && !hasDriverCounters(port)
			}
		}
	}
}
