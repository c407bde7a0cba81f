package plan

import (
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// The gentle defaults, for a user who has named neither a rate nor a counter.
const (
	// costlyInterval is for counters, other than bytes, that cost firmware commands.
	costlyInterval = 10 * time.Millisecond
	downInterval   = time.Second

	// waitCounter is InfiniBand's one sign of congestion.
	waitCounter = "port_xmit_wait"
)

// markCostly marks the counters that would cost firmware commands beyond those for the port's bytes.
func (p *Planner) markCostly(port source.Port, choices []*choice, recipes []sum) {
	isNIC := port.Class == source.RDMA || port.Class == source.QPSet
	if !p.Gentle || !isNIC || !catalog.ReadsFirmware(port.Driver) {
		return
	}
	traffic := trafficOf(choices, recipes)
	for _, c := range choices {
		switch {
		case c.from.source.Interval != 0:
		case c.from.Timing != source.PerValue: // one read gives all of the source's counters
			c.costly = !slices.ContainsFunc(traffic, func(t *choice) bool { return t.from == c.from })
		case c.Series.Counter == waitCounter && port.LinkLayer == "InfiniBand":
			c.untilSaturated = true
		default:
			c.costly = !slices.Contains(traffic, c)
		}
	}
}

// trafficOf returns the counters that a port's bytes are made of, or, if it
// counts none, those of its packets.
func trafficOf(choices []*choice, recipes []sum) (traffic []*choice) {
	for _, unit := range []schema.Unit{schema.Bytes, schema.Packets} {
		for _, s := range recipes {
			if s.Unit == unit {
				traffic = append(traffic, s.parts...)
			}
		}
		for _, c := range choices {
			if c.Group == schema.Traffic && c.Unit == unit && !c.Off && !c.OnRequest {
				traffic = append(traffic, c)
			}
		}
		if len(traffic) > 0 {
			break
		}
	}
	return traffic
}

// HasBytes reports whether the stream stores a port's bytes.
func (s *Stream) HasBytes() bool {
	return slices.ContainsFunc(s.Outputs, func(o Output) bool { return o.IsThroughput() })
}

// Wanted returns the interval that the stream wants while its port is in that
// state and its first counter at that value, and why, if that is not its usual one.
func (s *Stream) Wanted(state string, first uint64) (interval time.Duration, why string) {
	switch {
	case s.gentle && state == "DOWN" && s.fresh < downInterval:
		return atLeast(s.fresh, downInterval), "the port is down"
	case s.untilSaturated && s.Counters[0].IsSaturated(first):
		return atLeast(s.fresh, costlyInterval), waitCounter + " is saturated"
	}
	return s.fresh, ""
}
