package drain

import (
	"strings"

	"github.com/rdmarec/rdmarec/internal/catalog"
)

// Traffic sums up the byte counters of all devices, as of the last commit.
type Traffic struct {
	// Known is set if any device counts bytes.
	Known                              bool
	TxBytes, RxBytes                   uint64
	TxBytesPerSecond, RxBytesPerSecond float64
}

// meters keeps interfaces apart from ports, whose bytes they may count again.
type meters struct{ ports, interfaces []meter }

// A meter remembers how a byte counter stood when it last had new rows.
type meter struct {
	*series
	sends        bool
	lastNs       int64
	lastIncrease uint64
}

func (m *meters) watch(s *series) {
	name, isInterface := strings.CutPrefix(s.facts.Counter, catalog.NetdevPrefix)
	switch one := (meter{series: s, sends: name == catalog.TxBytes}); {
	case name != catalog.TxBytes && name != catalog.RxBytes:
	case isInterface:
		m.interfaces = append(m.interfaces, one)
	default:
		m.ports = append(m.ports, one)
	}
}

// read takes the rates since the last call, or else since startNs.
func (m *meters) read(startNs int64) Traffic {
	all := m.ports
	if len(all) == 0 {
		all = m.interfaces
	}
	traffic := Traffic{Known: len(all) > 0}
	for i := range all {
		one := &all[i]
		bytes, perSecond := &traffic.RxBytes, &traffic.RxBytesPerSecond
		if one.sends {
			bytes, perSecond = &traffic.TxBytes, &traffic.TxBytesPerSecond
		}
		*bytes += one.increase
		if elapsed := one.timeNs - max(one.lastNs, startNs); elapsed > 0 {
			*perSecond += float64(one.increase-one.lastIncrease) * 1e9 / float64(elapsed)
			one.lastNs, one.lastIncrease = one.timeNs, one.increase
		}
	}
	return traffic
}
