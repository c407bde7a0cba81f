package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// Events returns those of all the recordings that are covered, in time order.
func Events(covered query.Coverage) []Event {
	var events []Event
	for _, r := range covered.Recordings {
		for _, e := range r.Events {
			events = append(events, Event{Event: e, Host: r.Host, Recording: r.ID})
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.TimeNs, b.TimeNs) })
	return events
}

// findChanges finds the ports that changed or went away. Per-QP sets do so all the time.
func (d *Diagnosis) findChanges() {
	byName := map[Port]*PortSummary{}
	for _, p := range d.Ports {
		byName[p.Name()] = p
	}
	events := lists.Filter(Events(d.Covered), func(e Event) bool {
		p := byName[Port{e.Host, e.Device}]
		return p != nil && p.QPSet == nil && (e.Kind == schema.PortChanged || e.Kind == schema.DeviceRemoved)
	})
	if len(events) == 0 {
		return
	}
	f := d.about(Change, lists.Map(events, func(e Event) *PortSummary { return byName[Port{e.Host, e.Device}] }))
	f.Events, f.Start, f.End = events, time.Unix(0, events[0].TimeNs), time.Unix(0, events[len(events)-1].TimeNs)
	d.Findings = append(d.Findings, f)
}

func (d *Diagnosis) findSaturation() {
	stuck, rows := noted(d.Ports, query.NoteSaturated)
	if len(stuck) == 0 {
		return
	}
	f := d.about(Saturated, stuck)
	for _, same := range lists.GroupBy(rows, func(r query.Row) string { return r.Counter }) {
		slices.SortStableFunc(same, func(a, b query.Row) int { return cmp.Compare(b.Mean, a.Mean) })
		f.Counters = append(f.Counters, CounterEvidence{Rows: same})
	}
	d.Findings = append(d.Findings, f)
}

// noted returns the rows that have a note, and the port of each.
func noted(ports []*PortSummary, note query.Note) (with []*PortSummary, rows []query.Row) {
	for _, p := range ports {
		for _, r := range p.Rows {
			if slices.Contains(r.Notes, note) {
				with, rows = append(with, p), append(rows, *r)
			}
		}
	}
	return with, rows
}
