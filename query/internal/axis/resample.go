package axis

import (
	"math"

	"github.com/rdmarec/rdmarec/internal/series"
)

// A Resampler adds up the intervals of one or more series, window by window.
// It holds only the windows near the present, and none in which nothing moved.
type Resampler struct {
	grid Grid
	// running is the time in which any of the series ran.
	running Axis
	// In a sum, a window in which any series lacks a rate has none.
	sum bool

	// next is the first window not yet given out, and cells[0] is its cell.
	next  Window
	cells []cell
	// Intervals beyond horizonNs wait in the backlog, as a long one would need many cells.
	horizonNs int64
	backlog   []series.Interval
}

type cell struct {
	// amount is the rate's integral, in units a second times nanoseconds.
	amount    float64
	unratedNs int64
}

// NewResampler starts at the first window in which a series runs.
func NewResampler(grid Grid, running Axis, sum bool) *Resampler {
	r := &Resampler{grid: grid, running: running, sum: sum}
	r.moveTo(0)
	return r
}

// moveTo makes the first window at or after ns in which a series runs the next one.
func (r *Resampler) moveTo(ns int64) {
	// Series are read a row group, about a second, at a time.
	const aheadNs, mostCells = 3e9, 1 << 17
	next := r.grid.FirstIn(r.running, ns)
	passed := min(next.Number-r.next.Number, int64(len(r.cells)))
	r.next, r.cells = next, r.cells[:copy(r.cells, r.cells[passed:])]
	r.horizonNs = next.StartNs + r.grid.StepNs*min(aheadNs/r.grid.StepNs+2, mostCells)
}

// Add takes intervals that lie after the windows given out so far.
func (r *Resampler) Add(intervals []series.Interval) {
	var w Window
	for _, v := range intervals {
		if v.Rate == 0 {
			continue
		}
		if v.EndNs > r.horizonNs {
			r.backlog = append(r.backlog, series.Interval{StartNs: max(v.StartNs, r.horizonNs), EndNs: v.EndNs, Rate: v.Rate})
			if v.EndNs = r.horizonNs; v.Ns() <= 0 {
				continue
			}
		}
		if v.StartNs == w.EndNs && w.EndNs > w.StartNs {
			w = r.grid.Next(w)
		} else if v.StartNs < w.StartNs || v.StartNs >= w.EndNs {
			w = r.grid.At(v.StartNs)
		}
		for w.StartNs < v.EndNs {
			c, ns := r.cell(w), min(v.EndNs, w.EndNs)-max(v.StartNs, w.StartNs)
			if v.HasRate() {
				c.amount += v.Rate * float64(ns)
			} else {
				c.unratedNs += ns
			}
			if w.EndNs >= v.EndNs {
				break
			}
			w = r.grid.Next(w)
		}
	}
}

func (r *Resampler) cell(w Window) *cell {
	i := int(w.Number - r.next.Number)
	for i >= len(r.cells) {
		r.cells = append(r.cells, cell{})
	}
	return &r.cells[i]
}

// Flush appends to out the windows that end by toNs, up to which all intervals
// must have been added. Each becomes an interval that lies within it and is as
// long as its time with a rate. Windows in which nothing moved may be joined.
func (r *Resampler) Flush(toNs int64, out []series.Interval) []series.Interval {
	for r.next.EndNs <= toNs {
		untilNs := min(toNs, r.grid.Floor(r.horizonNs))
		w := r.next
		for ; w.EndNs <= untilNs && w.Number-r.next.Number < int64(len(r.cells)); w = r.grid.Next(w) {
			out = r.appendWindow(out, w, r.cells[w.Number-r.next.Number])
		}
		if w.EndNs <= untilNs {
			flatUntilNs := max(w.EndNs, r.grid.Floor(untilNs))
			for s := range r.running.Within(w.StartNs, flatUntilNs) {
				out = append(out, series.Interval{StartNs: s.StartNs, EndNs: s.EndNs})
			}
			w.StartNs = flatUntilNs
		}
		r.moveTo(w.StartNs)
		waiting := r.backlog
		r.backlog = waiting[:0] // Add appends no faster than it reads
		r.Add(waiting)
	}
	return out
}

func (r *Resampler) appendWindow(out []series.Interval, w Window, c cell) []series.Interval {
	startNs, ns := w.StartNs, w.EndNs-w.StartNs
	if first := r.running[0]; w.StartNs < first.StartNs || w.EndNs > first.EndNs {
		startNs, ns = w.EndNs, 0
		for s := range r.running.Within(w.StartNs, w.EndNs) {
			startNs, ns = min(startNs, s.StartNs), ns+s.EndNs-s.StartNs
		}
	}
	switch {
	case ns == 0:
		return out
	case c.unratedNs >= ns || c.unratedNs > 0 && r.sum:
		return append(out, series.Interval{StartNs: startNs, EndNs: startNs + ns, Rate: math.NaN()})
	}
	ns -= c.unratedNs
	return append(out, series.Interval{StartNs: startNs, EndNs: startNs + ns, Rate: c.amount / float64(ns)})
}
