package report

import (
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A port is a selected device of a host, with its latest facts.
type port struct {
	schema.Port
	host      string
	simulated bool
	series    []*series
	// flagged is set if a finding sets it apart.
	flagged bool
	lines   []*line
}

// A series is the summary of one of a port's counters.
type series struct {
	*query.Row
	port *port
}

type portKey struct{ host, device string }

// portsOf returns the ports that have rows, host by host.
func portsOf(covered query.Coverage, rows []query.Row) []*port {
	facts := map[portKey]schema.Port{}
	for _, recording := range covered.Recordings {
		for _, p := range recording.Ports {
			facts[portKey{recording.Host, p.Device}] = p
		}
	}
	known, byHost := map[portKey]*port{}, map[string][]*port{}
	for i := range rows {
		row := &rows[i]
		key := portKey{row.Host, row.Device}
		p := known[key]
		if p == nil {
			p = &port{Port: facts[key], host: row.Host}
			p.Device = row.Device
			known[key], byHost[row.Host] = p, append(byHost[row.Host], p)
		}
		p.series, p.simulated = append(p.series, &series{row, p}), p.simulated || row.Simulated
	}
	var ports []*port
	for _, host := range covered.Hosts {
		ports = append(ports, byHost[host]...)
	}
	return ports
}

func (p *port) name() string { return plain(p.host) + " " + plain(p.Device) }

// A kind is what ports must share to be peers.
type kind struct {
	driver, linkLayer string
	// device is set for all but RDMA ports: lo is no peer of eth0, but of lo on other hosts.
	device    string
	simulated bool
}

func (p *port) kind() kind {
	k := kind{driver: p.Driver, linkLayer: p.LinkLayer, simulated: p.simulated}
	if !strings.Contains(p.Device, "/") {
		k.device = p.Device
	}
	return k
}

// peerGroups returns the ports of each kind. A per-QP set has no peers.
func (r *report) peerGroups() [][]*port {
	return groupBy(filter(r.ports, func(p *port) bool { return p.QPSet == nil }), (*port).kind)
}

// traffic returns the mean rate of the port's busiest counter of bytes, or 0.
func (p *port) traffic() (bytesPerSecond float64) {
	for _, s := range p.series {
		if s.isThroughput() && s.Mean > bytesPerSecond {
			bytesPerSecond = s.Mean
		}
	}
	return bytesPerSecond
}

func seriesOf(ports []*port, keep func(*series) bool) []*series {
	var all []*series
	for _, p := range ports {
		all = append(all, filter(p.series, keep)...)
	}
	return all
}

func portsWith(all []*series) []*port {
	var ports []*port
	for _, group := range groupBy(all, func(s *series) *port { return s.port }) {
		ports = append(ports, group[0].port)
	}
	return ports
}

func (s *series) isThroughput() bool {
	return s.Kind != schema.Gauge && s.Group == schema.Traffic && s.Unit == schema.Bytes && !s.Part
}

func (s *series) isTrouble() bool {
	return s.Kind != schema.Gauge && (s.Group == schema.Congestion || s.Group == schema.Errors)
}

// isTime reports whether the series counts time, such as that spent paused.
func (s *series) isTime() bool { return s.Unit != schema.Bytes && s.Full() > 0 }

func (s *series) counter() string { return s.Counter }

func (s *series) increase() float64 {
	x, _ := s.Delta.Float64()
	return x
}

func noted(note query.Note) func(*series) bool {
	return func(s *series) bool { return slices.Contains(s.Notes, note) }
}

// where names some series by counter: "a on node1 mlx5_0/1 and b on 12 ports".
func where(all []*series) string {
	return some(groupBy(all, (*series).counter), func(same []*series) string {
		if len(same) == 1 {
			return plain(same[0].Counter) + " on " + same[0].port.name()
		}
		return plain(same[0].Counter) + " on " + text.Counted(len(same), "port")
	})
}
