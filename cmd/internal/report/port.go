package report

import (
	"slices"

	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

// A port is a selected device of a host.
type port struct {
	*diagnose.PortSummary
	// place is its index among the report's ports.
	place  int
	series []*series
	// flagged is set if a finding sets it apart.
	flagged bool
	lines   []*line
}

// A series is the summary of one of a port's counters.
type series struct {
	*query.Row
	port *port
}

// layOutPorts gives each port of the diagnosis its rows among those to draw.
func (r *report) layOutPorts(rows []query.Row) {
	r.portsByName = map[diagnose.Port]*port{}
	for i, summary := range r.diagnosis.Ports {
		p := &port{PortSummary: summary, place: i}
		r.ports, r.portsByName[p.Name()] = append(r.ports, p), p
	}
	for i := range rows {
		if p := r.portsByName[diagnose.Port{Host: rows[i].Host, Device: rows[i].Device}]; p != nil {
			p.series = append(p.series, &series{&rows[i], p})
		}
	}
}

func (p *port) name() string { return verdict.PortName(p.Name()) }

// linkSpeed returns the speed that the port's rates are measured against, in bits a second.
func (p *port) linkSpeed() int64 {
	if i := slices.IndexFunc(p.Rows, (*query.Row).IsThroughput); i >= 0 {
		return p.Rows[i].LinkBitsPerSecond
	}
	return p.BitsPerSecond
}

// remarks says what the lines cannot: that the port changed, and why a counter has no line.
func (p *port) remarks() []string {
	remarks := []string{}
	remark := func(claim string, applies func(*series) bool) {
		if all := lists.Filter(p.series, applies); len(all) > 0 {
			remarks = append(remarks, claim+": "+verdict.Some(lists.Map(all, (*series).counter), verdict.Name)+".")
		}
	}
	if !p.Changed.IsZero() {
		remarks = append(remarks, "The port changed in this time: see the events. The link's speed is its mean while the port was up.")
	}
	stuck := func(s *series) bool { return slices.Contains(s.Notes, query.NoteSaturated) }
	missing := func(s *series) bool { return !s.isWorthDrawing() && !stuck(s) && (s.Named || len(p.lines) == 0) }
	remark("Stuck at the highest value, and so counting nothing more", stuck)
	remark("Stayed at 0", func(s *series) bool { return missing(s) && s.Idle() })
	remark("No rate is known", func(s *series) bool { return missing(s) && !s.Idle() && !(s.Max >= 0) })
	return remarks
}

// isTime reports whether the series counts time, such as that spent paused.
func (s *series) isTime() bool { return s.Unit != schema.Bytes && s.Full() > 0 }

func (s *series) counter() string { return s.Counter }
