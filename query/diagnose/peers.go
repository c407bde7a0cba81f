package diagnose

import (
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A PortSummary is a device of a host, with its facts and a row for each of its counters.
type PortSummary struct {
	schema.Port
	Host string
	Rows []*query.Row
	// Changed is when its facts last changed, if that was in the time that the rows cover.
	Changed time.Time
}

// Name returns the port as a finding names it.
func (p *PortSummary) Name() Port { return Port{p.Host, p.Device} }

// summarizePorts returns the ports that have rows, host by host.
func summarizePorts(covered query.Coverage, rows []query.Row) []*PortSummary {
	facts, changed := map[Port]schema.Port{}, map[Port]time.Time{}
	for _, recording := range covered.Recordings {
		for _, p := range recording.Ports {
			facts[Port{recording.Host, p.Device}] = p
		}
		for _, e := range recording.Events {
			if e.Kind == schema.PortChanged {
				changed[Port{recording.Host, e.Device}] = time.Unix(0, e.TimeNs)
			}
		}
	}
	known, byHost := map[Port]*PortSummary{}, map[string][]*PortSummary{}
	for i := range rows {
		row := &rows[i]
		if hostsignal.Is(row.Device, row.Counter) {
			continue
		}
		name := Port{row.Host, row.Device}
		p := known[name]
		if p == nil {
			p = &PortSummary{Port: facts[name], Host: row.Host, Changed: changed[name]}
			p.Device = row.Device
			known[name], byHost[row.Host] = p, append(byHost[row.Host], p)
		}
		p.Rows = append(p.Rows, row)
	}
	var ports []*PortSummary
	for _, host := range covered.Hosts {
		ports = append(ports, byHost[host]...)
	}
	return ports
}

// comparePorts adds the findings about ports. Where they differ but no few stand out, it names none.
func (d *Diagnosis) comparePorts() {
	d.Checks = map[Kind]Check{}
	d.findOutliers(Congestion, schema.Congestion)
	d.findOutliers(Errors, schema.Errors, schema.Corrections)
	d.findOddSetup()
	d.findChanges()
	d.findSaturation()
}

// Simulated reports whether any of the port's counters is.
func (p *PortSummary) Simulated() bool {
	return slices.ContainsFunc(p.Rows, func(r *query.Row) bool { return r.Simulated })
}

// A peerKind is what ports must share to be peers.
type peerKind struct {
	driver, linkLayer string
	// device is set for all but RDMA ports: lo is no peer of eth0, but of lo on other hosts.
	device    string
	simulated bool
}

func (p *PortSummary) peerKind() peerKind {
	k := peerKind{driver: p.Driver, linkLayer: p.LinkLayer, simulated: p.Simulated()}
	if !strings.Contains(p.Device, "/") {
		k.device = p.Device
	}
	return k
}

// peerGroups returns the ports of each kind. A per-QP set has no peers.
func peerGroups(ports []*PortSummary) [][]*PortSummary {
	return lists.GroupBy(lists.Filter(ports, func(p *PortSummary) bool { return p.QPSet == nil }), (*PortSummary).peerKind)
}

// traffic returns the mean rate of the port's busiest counter of bytes, or 0.
func (p *PortSummary) traffic() (bytesPerSecond float64) {
	for _, r := range p.Rows {
		if r.IsThroughput() && r.Mean > bytesPerSecond {
			bytesPerSecond = r.Mean
		}
	}
	return bytesPerSecond
}

// apart gives each of a few items a group of its own, and many items one together.
func apart[T any](items []T) [][]T {
	if len(items) > 3 {
		return [][]T{items}
	}
	return slices.Collect(slices.Chunk(items, 1))
}

// A reach is how far a port got in a comparison. It got as far as any of its counters or facts.
type reach int

const (
	portUnknown reach = iota
	portIdle
	portAlone
	portCompared
)

// reaches holds the reach of the ports in one comparison.
type reaches map[*PortSummary]reach

func (r reaches) raise(p *PortSummary, to reach) { r[p] = max(r[p], to) }

// addCheck notes how far the comparison reached that gave so many findings of a kind.
func (d *Diagnosis) addCheck(kind Kind, c Check, reached reaches, findings int) {
	counts := [...]*int{portUnknown: &c.Unknown, portIdle: &c.Idle, portAlone: &c.Alone, portCompared: &c.Compared}
	for _, p := range d.Ports {
		if p.QPSet == nil {
			*counts[reached[p]]++
		}
	}
	c.Alike = c.Compared > 0 && findings+len(c.Uneven)+len(c.Widespread) == 0
	d.Checks[kind] = c
}

func addOnce(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
