package live

import (
	"math/big"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// The search for steps reads the whole minute. To keep it to a small share of a
// core, it is run half as often where there are many lanes.
const diagnoseEvery, manyLanes = 2 * time.Second, 64

// diagnose returns the findings about the hosts that are live in a view, or nil if none is.
func (s *store) diagnose(v *View) *Diagnosis {
	j := &s.job
	var fresh Freshness
	for _, h := range v.Hosts {
		fresh.extend(h.Freshness)
	}
	if fresh.Stale(v.Time) {
		j.diagnosis = nil
		return nil
	}
	if j.diagnosis == nil || !v.Time.Before(j.due) {
		loop := j.steps(s.hosts, v.Time)
		j.diagnosis = &Diagnosis{Loop: loop, Findings: slices.Concat(loop.Findings, diagnose.PortsIn(s.rows(v)))}
		if j.due = v.Time.Add(diagnoseEvery); len(j.lanes) > manyLanes {
			j.due = j.due.Add(diagnoseEvery)
		}
	}
	return &Diagnosis{fresh, j.diagnosis.Loop, j.diagnosis.Findings}
}

// rows sums up the last minute of the fresh series in which ports are compared.
func (s *store) rows(v *View) (covered query.Coverage, rows []query.Row) {
	covered.Start, covered.End = v.Time.Add(-Minute), v.Time
	for _, h := range v.Hosts {
		recording := query.Recording{Events: s.hosts[h.Name].events}
		recording.Host = h.Name
		for _, p := range h.Ports {
			recording.Ports = append(recording.Ports, p.Port)
			for _, c := range p.Series {
				if c.Stale(v.Time) || c != p.Tx && c != p.Rx && !c.IsTrouble() {
					continue
				}
				row := query.Row{Series: c.Series, Seconds: c.Minute.Seconds, Mean: c.Minute.Mean, Max: c.Minute.Peak}
				row.Delta, _ = big.NewFloat(c.Minute.Increase).Int(nil)
				if c.Minute.Saturated {
					row.Notes = []query.Note{query.NoteSaturated}
				}
				rows = append(rows, row)
			}
		}
		covered.Hosts, covered.Recordings = append(covered.Hosts, h.Name), append(covered.Recordings, recording)
	}
	return covered, rows
}
