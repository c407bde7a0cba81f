package trace

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/query"
)

// A port gathers the tracks of one device, to say when they have no rate. A
// track can hold nothing but numbers, so it falls to 0 under a slice that says so.
type port struct {
	pid      int64
	name     string
	lane     lane
	columns  []int
	counters []string
	// lacking says which of the columns have had no rate since then.
	lacking []bool
	since   time.Time
}

func (w *writer) grid(ctx context.Context, grid *query.Grid, all map[trackKey]*track, shown, whole span) error {
	tracks, none := make([]*track, len(grid.Series)), slices.Repeat([]float64{math.NaN()}, len(grid.Series))
	var ports []*port
	byName := map[trackKey]*port{}
	for column := range grid.Series {
		key := keyOf(&grid.Series[column])
		if tracks[column] = all[key]; tracks[column] == nil {
			continue
		}
		name := trackKey{host: key.host, port: key.port}
		if byName[name] == nil {
			byName[name] = &port{pid: tracks[column].pid, name: key.port}
			ports = append(ports, byName[name])
		}
		p := byName[name]
		p.columns, p.counters, p.lacking = append(p.columns, column), append(p.counters, key.counter), append(p.lacking, false)
	}
	show := func(at time.Time, rates []float64) {
		for _, p := range ports {
			w.showPort(p, tracks, at, rates)
		}
	}
	reached := whole.start
	err := grid.Rows(ctx, func(row query.GridRow) error {
		window := span{row.Time, row.Time.Add(grid.Step)}.within(shown)
		if window.start.After(reached) {
			show(reached, none)
		}
		show(window.start, row.Rates)
		reached = window.end
		return w.err
	})
	if err != nil {
		return err
	}
	show(reached, none)
	for _, p := range ports {
		w.endStretch(p, whole.end)
	}
	return w.err
}

func (w *writer) showPort(p *port, tracks []*track, at time.Time, rates []float64) {
	for i, column := range p.columns {
		t, lacking := tracks[column], math.IsNaN(rates[column])
		if lacking != p.lacking[i] {
			w.endStretch(p, at)
			p.lacking[i] = lacking
		}
		value := rates[column] * t.scale
		if lacking {
			if math.IsNaN(t.value) {
				continue
			}
			value = 0
		}
		if !(math.Abs(value-t.value) <= math.Abs(value)*1e-12) { // less is the noise of the arithmetic
			w.counter(t.head, at, value)
			t.value = value
		}
	}
}

func (w *writer) endStretch(p *port, at time.Time) {
	s := span{p.since, at}
	p.since = at
	if s.isEmpty() || !slices.Contains(p.lacking, true) {
		return
	}
	var counters []string
	for i, lacking := range p.lacking {
		if lacking {
			counters = append(counters, p.counters[i])
		}
	}
	if p.lane.tid == 0 {
		p.lane = w.newLane(p.pid, p.name+" gaps")
	}
	w.slice(p.lane, "gap", "no rate: "+strings.Join(counters, ", "), s, nil)
}
