// Package peers compares ports with others of their kind: in congestion, in errors and in setup.
//
// Its rules are plain functions of summary rows and ports' facts, so they serve a
// stored capture and a live view alike. Where ports differ but no few stand out, it names none.
package peers

import (
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A Port is a device of a host, with its facts and a row for each of its counters.
// Of a row, the rules read Series, Seconds, Mean and Delta.
type Port struct {
	schema.Port
	Host string
	Rows []*query.Row
	// Changed is when its facts last changed, if that was in the time that the rows cover.
	Changed time.Time
}

// Ports returns the ports that have rows, host by host.
func Ports(covered query.Coverage, rows []query.Row) []*Port {
	facts, changed := map[[2]string]schema.Port{}, map[[2]string]time.Time{}
	for _, recording := range covered.Recordings {
		for _, p := range recording.Ports {
			facts[[2]string{recording.Host, p.Device}] = p
		}
		for _, e := range recording.Events {
			if e.Kind == schema.PortChanged {
				changed[[2]string{recording.Host, e.Device}] = time.Unix(0, e.TimeNs)
			}
		}
	}
	known, byHost := map[[2]string]*Port{}, map[string][]*Port{}
	for i := range rows {
		row := &rows[i]
		key := [2]string{row.Host, row.Device}
		p := known[key]
		if p == nil {
			p = &Port{Port: facts[key], Host: row.Host, Changed: changed[key]}
			p.Device = row.Device
			known[key], byHost[row.Host] = p, append(byHost[row.Host], p)
		}
		p.Rows = append(p.Rows, row)
	}
	var ports []*Port
	for _, host := range covered.Hosts {
		ports = append(ports, byHost[host]...)
	}
	return ports
}

// Simulated reports whether any of the port's counters is.
func (p *Port) Simulated() bool {
	return slices.ContainsFunc(p.Rows, func(r *query.Row) bool { return r.Simulated })
}

// A kind is what ports must share to be peers.
type kind struct {
	driver, linkLayer string
	// device is set for all but RDMA ports: lo is no peer of eth0, but of lo on other hosts.
	device    string
	simulated bool
}

func (p *Port) kind() kind {
	k := kind{driver: p.Driver, linkLayer: p.LinkLayer, simulated: p.Simulated()}
	if !strings.Contains(p.Device, "/") {
		k.device = p.Device
	}
	return k
}

// groups returns the ports of each kind. A per-QP set has no peers.
func groups(ports []*Port) [][]*Port {
	return lists.GroupBy(lists.Filter(ports, func(p *Port) bool { return p.QPSet == nil }), (*Port).kind)
}

// traffic returns the mean rate of the port's busiest counter of bytes, or 0.
func (p *Port) traffic() (bytesPerSecond float64) {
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

// A Check says how far one comparison reached. Its fields are those of diagnose.Check.
type Check struct {
	Compared, Alone, Idle, Unknown int
	Uneven, Widespread             []string
}

// A reach is how far a port got in a comparison. It got as far as any of its counters or facts.
type reach int

const (
	unknown reach = iota
	idle
	alone
	compared
)

// reaches holds the reach of the ports in one comparison.
type reaches map[*Port]reach

func (r reaches) raise(p *Port, to reach) { r[p] = max(r[p], to) }

func (r reaches) count(ports []*Port, c *Check) {
	counts := [...]*int{unknown: &c.Unknown, idle: &c.Idle, alone: &c.Alone, compared: &c.Compared}
	for _, p := range ports {
		if p.QPSet == nil {
			*counts[r[p]]++
		}
	}
}

func addOnce(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
