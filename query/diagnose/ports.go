package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/peers"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

func newCheck(c peers.Check, findings int) Check {
	return Check{c.Compared, c.Alone, c.Idle, c.Unknown, c.Uneven, c.Widespread, c.Compared > 0 && findings+len(c.Uneven)+len(c.Widespread) == 0}
}

func (d *Diagnosis) findOutliers(ports []*peers.Port) {
	for kind, group := range map[Kind]schema.Group{Congestion: schema.Congestion, Errors: schema.Errors} {
		outliers, check := peers.Outliers(ports, group)
		d.Checks[kind] = newCheck(check, len(outliers))
		for _, o := range outliers {
			f := d.about(kind, o.Ports)
			f.Counters = lists.Map(o.Contrasts, func(c peers.Contrast) CounterEvidence { return CounterEvidence(c) })
			d.Findings = append(d.Findings, f)
		}
	}
}

func (d *Diagnosis) findOddSetup(ports []*peers.Port) {
	oddities, check := peers.Oddities(ports)
	d.Checks[Setup] = newCheck(check, len(oddities))
	for _, o := range oddities {
		f := d.about(Setup, o.Ports)
		f.Setup = lists.Map(o.Differences, func(d peers.Difference) SetupEvidence { return SetupEvidence(d) })
		// The facts are those at the end, so they held only since the last change.
		for _, p := range o.Ports {
			if p.Changed.After(f.Start) {
				f.Start = p.Changed
			}
		}
		d.Findings = append(d.Findings, f)
	}
}

// findChanges finds the ports that changed or went away. Per-QP sets do so all the time.
func (d *Diagnosis) findChanges(ports []*peers.Port) {
	byName := map[Port]*peers.Port{}
	for _, p := range ports {
		byName[Port{p.Host, p.Device}] = p
	}
	var events []Event
	for _, recording := range d.Covered.Recordings {
		for _, e := range recording.Events {
			p := byName[Port{recording.Host, e.Device}]
			if p != nil && p.QPSet == nil && (e.Kind == schema.PortChanged || e.Kind == schema.DeviceRemoved) {
				events = append(events, Event{e, recording.Host})
			}
		}
	}
	if len(events) == 0 {
		return
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.TimeNs, b.TimeNs) })
	f := d.about(Change, lists.Map(events, func(e Event) *peers.Port { return byName[Port{e.Host, e.Device}] }))
	f.Events, f.Start, f.End = events, time.Unix(0, events[0].TimeNs), time.Unix(0, events[len(events)-1].TimeNs)
	d.Findings = append(d.Findings, f)
}

func (d *Diagnosis) findSaturation(ports []*peers.Port) {
	stuck, rows := noted(ports, query.NoteSaturated)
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
func noted(ports []*peers.Port, note query.Note) (with []*peers.Port, rows []query.Row) {
	for _, p := range ports {
		for _, r := range p.Rows {
			if slices.Contains(r.Notes, note) {
				with, rows = append(with, p), append(rows, *r)
			}
		}
	}
	return with, rows
}
