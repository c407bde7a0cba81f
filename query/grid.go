package query

import (
	"context"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/query/internal/axis"
)

// A Grid holds several series side by side, with one step.
type Grid struct {
	// Series are in the order of [Capture.Summarize].
	Series []Series
	Step   time.Duration

	plan    *plan
	columns []int // by track
}

// A GridRow holds the rates in one window.
type GridRow struct {
	// Time is the multiple of the step at which the window starts. If the window
	// is cut, as at a mark when the shape is by phase, each part has a row.
	Time time.Time
	// Phase is the phase in the middle of the window.
	Phase string
	// Rates has a rate, or NaN, for each series. The next row reuses it.
	Rates []float64
}

// Grid plans a grid. Unless the shape has a step, it takes the longest sampling
// interval or refresh time among all the series, but for those of ports that are down.
func (c *Capture) Grid(ctx context.Context, selection Selection, shape Shape) (*Grid, error) {
	p, err := c.plan(ctx, selection, shape, nil)
	if err != nil {
		return nil, err
	}
	g := &Grid{Step: shape.Step, plan: p, columns: make([]int, len(p.tracks))}
	anyUp := slices.ContainsFunc(p.tracks, func(t *track) bool { return t.up })
	for _, t := range p.tracks {
		if shape.Step == 0 && (t.up || !anyUp) {
			g.Step = max(g.Step, t.Resolution, shortestStep)
		}
	}
	for column, t := range p.sortedTracks() {
		t.Step = g.Step
		g.columns[t.index], g.Series = column, append(g.Series, t.Series)
	}
	return g, nil
}

// Rows yields, in time order, each window in which any series ran. It stops at yield's first error.
func (g *Grid) Rows(ctx context.Context, yield func(GridRow) error) error {
	p := g.plan
	var spans []axis.Span
	for _, t := range p.tracks {
		spans = append(spans, t.running()...)
	}
	running, grid := axis.Union(spans), axis.Grid{Axis: p.time, StepNs: int64(g.Step)}
	pending, taken := make([][]series.Interval, len(g.Series)), make([]int, len(g.Series))
	rates := make([]float64, len(g.Series))
	window := grid.FirstIn(running, 0)

	p.expect(p.tracks)
	keep := consumer{rates: func(t *track, windows []series.Interval) {
		column := g.columns[t.index]
		pending[column], taken[column] = append(slices.Delete(pending[column], 0, taken[column]), windows...), 0
	}}
	return p.resample(ctx, p.tracks, runtime.GOMAXPROCS(0), keep, func(ns int64) error {
		for ; window.EndNs <= ns; window = grid.FirstIn(running, window.EndNs) {
			for column, windows := range pending {
				i := taken[column]
				for i < len(windows) && windows[i].EndNs <= window.StartNs {
					i++
				}
				rates[column], taken[column] = rateBefore(windows[i:], window.EndNs), i
			}
			if err := yield(GridRow{time.Unix(0, grid.Floor(window.StartNs)), p.phases.during(window.StartNs, window.EndNs), rates}); err != nil {
				return err
			}
		}
		return nil
	})
}

// rateBefore returns the mean rate of the windows that start before ns. There are
// several only where one run of a sum ends and the next starts within a step.
func rateBefore(windows []series.Interval, ns int64) float64 {
	if len(windows) == 0 || windows[0].StartNs >= ns {
		return math.NaN()
	}
	all := windows[0]
	for i := 1; i < len(windows) && windows[i].StartNs < ns; i++ {
		all = axis.Join(all, windows[i])
	}
	return all.Rate
}
