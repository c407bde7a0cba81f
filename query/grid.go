package query

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query/internal/axis"
)

const mostGridSeries = 500_000

// A Grid holds several series side by side, with one step.
type Grid struct {
	// Series are in the order of [Capture.Summarize].
	Series []Series
	Step   time.Duration

	plan *plan
	// tracks are as Series.
	tracks []*track
}

// A GridRow holds the rates in one window.
type GridRow struct {
	// Time is the multiple of the step at which the window starts. If the window
	// is cut, as at a mark when the shape is by phase, each part has a row.
	Time time.Time
	// Phase is the phase in the middle of the window.
	Phase string
	// Rates has a rate, or NaN, for each series. Later rows reuse it.
	Rates []float64
}

// A GridBlock holds the rates in some windows, each of which starts a step after the one before.
type GridBlock struct {
	// Time is that of the first window, as in a [GridRow].
	Time time.Time
	// Rates has, for each series, a rate or NaN in each window. Later blocks reuse it.
	Rates [][]float64
}

// Grid plans a grid. Unless the shape has a step, it takes the longest sampling
// interval or refresh time among all the series, but for those of ports that are down.
func (c *Capture) Grid(ctx context.Context, selection Selection, shape Shape) (*Grid, error) {
	p, err := c.plan(ctx, selection, shape, nil)
	if err != nil {
		return nil, err
	}
	if len(p.tracks) > mostGridSeries {
		return nil, usage.Errorf("%d series are too many to lay side by side, as the limit is %d: select fewer counters or hosts, or sum them", len(p.tracks), mostGridSeries)
	}
	g := &Grid{Step: shape.Step, plan: p, tracks: p.sortedTracks(), Series: make([]Series, len(p.tracks))}
	anyUp := slices.ContainsFunc(p.tracks, func(t *track) bool { return t.up })
	for _, t := range p.tracks {
		if shape.Step == 0 && (t.up || !anyUp) {
			g.Step = max(g.Step, t.Resolution, shortestStep)
		}
	}
	for column, t := range g.tracks {
		t.Step = g.Step
		g.Series[column] = t.Series
	}
	return g, nil
}

// Rows yields, in time order, each window in which any series ran. It stops at yield's first error.
func (g *Grid) Rows(ctx context.Context, yield func(GridRow) error) error {
	row := make([]float64, len(g.tracks))
	return g.read(ctx, func(start time.Time, block *axis.Block) error {
		for i, w := range block.Windows {
			for column, rates := range block.Rates {
				row[column] = rates[i]
			}
			if err := yield(GridRow{start.Add(time.Duration(i) * g.Step), g.plan.phases.during(w.StartNs, w.EndNs), row}); err != nil {
				return err
			}
		}
		return nil
	})
}

// Blocks yields the same windows as [Grid.Rows], several at a time and series by series, which is faster.
func (g *Grid) Blocks(ctx context.Context, yield func(GridBlock) error) error {
	return g.read(ctx, func(start time.Time, block *axis.Block) error { return yield(GridBlock{start, block.Rates}) })
}

func (g *Grid) read(ctx context.Context, yield func(start time.Time, block *axis.Block) error) error {
	p := g.plan
	var spans []axis.Span
	for _, t := range p.tracks {
		spans = append(spans, t.running()...)
	}
	running, grid := axis.Union(spans), axis.Grid{Axis: p.time, StepNs: int64(g.Step)}
	window := grid.FirstIn(running, 0)
	block, most := axis.Block{StepNs: grid.StepNs}, min(max((1<<19)/len(g.tracks), 8), 128)

	p.expect(p.tracks)
	return p.resample(ctx, g.tracks, runtime.GOMAXPROCS(0), nil, func(resamplers []*axis.Resampler, ns int64) error {
		for window.EndNs <= ns {
			startNs := grid.Floor(window.StartNs)
			block.Windows = block.Windows[:0]
			for n := 0; n < most && window.EndNs <= ns && grid.Floor(window.StartNs) == startNs+int64(n)*grid.StepNs; n++ {
				block.Windows, window = append(block.Windows, window), grid.FirstIn(running, window.EndNs)
			}
			block.Fill(resamplers)
			if err := yield(time.Unix(0, startNs), &block); err != nil {
				return err
			}
		}
		return nil
	})
}
