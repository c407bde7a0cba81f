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

	// next is the first window not yet given out, and amounts[0] is its cell.
	next Window
	// amounts holds the rate's integral in each window, in units a second times
	// nanoseconds, and unrated the nanoseconds that have no rate.
	amounts, unrated cells
	// Intervals beyond horizonNs wait in the backlog, as a long one would need many cells.
	horizonNs int64
	backlog   []series.Interval
}

// cells hold a number for each of some windows in a row. Those past their end hold 0.
type cells struct {
	memory []float64
	first  int
}

func (c *cells) all() []float64 { return c.memory[c.first:] }

func (c *cells) at(i int64) float64 {
	if all := c.all(); i < int64(len(all)) {
		return all[i]
	}
	return 0
}

func (c *cells) drop(n int64) { c.first += int(min(n, int64(len(c.all())))) }

// grow makes at least n cells. It leaves little spare room, as there may be a great many series.
func (c *cells) grow(n int) []float64 {
	kept := c.all()
	if n <= len(kept) {
		return kept
	}
	if n > cap(kept) {
		if n > cap(c.memory) {
			c.memory = make([]float64, n+n/8)
		}
		c.first = 0
		copy(c.memory[:n], kept)
	}
	c.memory = c.memory[:c.first+n]
	clear(c.all()[len(kept):])
	return c.all()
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
	r.amounts.drop(next.Number - r.next.Number)
	r.unrated.drop(next.Number - r.next.Number)
	r.next = next
	r.horizonNs = next.StartNs + r.grid.StepNs*min(aheadNs/r.grid.StepNs+2, mostCells)
	waiting := r.backlog
	r.backlog = waiting[:0] // Add appends no faster than it reads
	r.Add(waiting)
}

// Add takes intervals that lie after the windows given out so far.
func (r *Resampler) Add(intervals []series.Interval) {
	for len(intervals) > 0 {
		if intervals = intervals[r.addPlain(intervals):]; len(intervals) > 0 {
			r.addAny(intervals[0])
			intervals = intervals[1:]
		}
	}
}

func (r *Resampler) addAny(v series.Interval) {
	if v.Rate == 0 {
		return
	}
	if v.EndNs > r.horizonNs {
		r.backlog = append(r.backlog, series.Interval{StartNs: max(v.StartNs, r.horizonNs), EndNs: v.EndNs, Rate: v.Rate})
		v.EndNs = r.horizonNs
	}
	for w := r.grid.At(v.StartNs); max(v.StartNs, w.StartNs) < v.EndNs; w = r.grid.Next(w) {
		i, ns := int(w.Number-r.next.Number), float64(min(v.EndNs, w.EndNs)-max(v.StartNs, w.StartNs))
		if amounts := r.amounts.grow(i + 1); v.HasRate() {
			amounts[i] += v.Rate * ns
		} else {
			r.unrated.grow(i + 1)[i] += ns
		}
	}
}

// addPlain is the fast path. It takes the leading intervals that have a rate, are
// in order, and lie in one span and before the horizon. It returns their number.
func (r *Resampler) addPlain(intervals []series.Interval) (taken int) {
	for taken < len(intervals) && intervals[taken].Rate == 0 {
		taken++
	}
	if taken == len(intervals) {
		return taken
	}
	w, stepNs := r.grid.At(intervals[taken].StartNs), r.grid.StepNs
	if w.span == len(r.grid.Axis) {
		return taken
	}
	nowNs, limitNs := w.StartNs, min(r.grid.Axis[w.span].EndNs, r.horizonNs, intervals[len(intervals)-1].EndNs)
	if intervals[taken].StartNs < nowNs || intervals[taken].EndNs > limitNs {
		return taken
	}
	i, edgeNs := int(w.Number-r.next.Number), r.grid.Floor(nowNs)+stepNs
	amounts := r.amounts.grow(i + int((limitNs-1)/stepNs-nowNs/stepNs) + 1)
	for ; taken < len(intervals); taken++ {
		v := &intervals[taken]
		if v.StartNs < nowNs || v.EndNs > limitNs || !v.HasRate() {
			break
		}
		if v.Rate == 0 {
			continue
		}
		for nowNs = v.StartNs; edgeNs <= nowNs; edgeNs += stepNs {
			i++
		}
		for ; edgeNs < v.EndNs; i, nowNs, edgeNs = i+1, edgeNs, edgeNs+stepNs {
			amounts[i] += v.Rate * float64(edgeNs-nowNs)
		}
		amounts[i] += v.Rate * float64(v.EndNs-nowNs)
		nowNs = v.EndNs
	}
	return taken
}

// Flush appends to out the windows that end by toNs, up to which all intervals
// must have been added. Each becomes an interval that lies within it and is as
// long as its time with a rate. Windows in which nothing moved may be joined.
func (r *Resampler) Flush(toNs int64, out []series.Interval) []series.Interval {
	for r.next.EndNs <= toNs {
		untilNs := min(toNs, r.grid.Floor(r.horizonNs))
		w := r.next
		for ; w.EndNs <= untilNs && w.Number-r.next.Number < int64(len(r.amounts.all())); w = r.grid.Next(w) {
			out = r.appendWindow(out, w)
		}
		if w.EndNs <= untilNs {
			flatUntilNs := max(w.EndNs, r.grid.Floor(untilNs))
			for s := range r.running.Within(w.StartNs, flatUntilNs) {
				out = append(out, series.Interval{StartNs: s.StartNs, EndNs: s.EndNs})
			}
			w.StartNs = flatUntilNs
		}
		r.moveTo(w.StartNs)
	}
	return out
}

func (r *Resampler) appendWindow(out []series.Interval, w Window) []series.Interval {
	amount, unratedNs := r.amounts.at(w.Number-r.next.Number), int64(r.unrated.at(w.Number-r.next.Number))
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
	case unratedNs >= ns || unratedNs > 0 && r.sum:
		return append(out, series.Interval{StartNs: startNs, EndNs: startNs + ns, Rate: math.NaN()})
	}
	ns -= unratedNs
	return append(out, series.Interval{StartNs: startNs, EndNs: startNs + ns, Rate: amount / float64(ns)})
}
