package query

import (
	"strings"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/internal/samples"
)

// This file is the one place that chooses which counters stand for a port's bytes.

// PortBytes says which of some series count what one device sent and received.
type PortBytes struct {
	Host, Device string
	// Tx and Rx are places among the series, or -1.
	Tx, Rx int
	// Interface is set if the device has no such counters of its own, and those of its network interface stand in.
	Interface bool
	// Repeats is set if other devices of the host may count the same bytes: for a per-QP
	// set, and for an interface beside ports that have counters of their own.
	Repeats bool
}

// BytesOfPorts returns those of each device that has any, in the order of the series.
func BytesOfPorts(series []Series) []PortBytes {
	var ports []PortBytes
	places, hasOwn := map[[2]string]int{}, map[string]bool{}
	for i := range series {
		s := &series[i]
		direction := s.Direction()
		if direction == "" {
			continue
		}
		found := PortBytes{s.Host, s.Device, -1, -1, strings.HasPrefix(s.Counter, catalog.NetdevPrefix), s.PerQP}
		key := [2]string{s.Host, s.Device}
		at, known := places[key]
		if !known {
			at, places[key], ports = len(ports), len(ports), append(ports, found)
		}
		p := &ports[at]
		if p.Interface && !found.Interface {
			*p = found
		}
		switch {
		case found.Interface != p.Interface:
		case direction == "tx":
			p.Tx = i
		default:
			p.Rx = i
		}
		hasOwn[s.Host] = hasOwn[s.Host] || !p.Interface
	}
	for i, p := range ports {
		ports[i].Repeats = p.Repeats || p.Interface && hasOwn[p.Host]
	}
	return ports
}

// aliases lets an interface's bytes go by the names of a port's, where no selected device of the recording has those.
func (f *filter) aliases(r *samples.Recording) map[string]string {
	aliases := map[string]string{catalog.NetdevPrefix + catalog.TxBytes: catalog.TxBytes, catalog.NetdevPrefix + catalog.RxBytes: catalog.RxBytes}
	for i := range r.Series {
		if s := &r.Series[i]; (s.Counter == catalog.TxBytes || s.Counter == catalog.RxBytes) && f.devices.Match(s.Device) {
			delete(aliases, catalog.NetdevPrefix+s.Counter)
		}
	}
	return aliases
}
