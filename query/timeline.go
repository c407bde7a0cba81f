package query

import (
	"context"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query/internal/axis"
)

// A Window is a stretch of a series' timeline.
type Window struct {
	Start, End time.Time
	// Seconds is the time in it that has a rate, which Min, Mean and Max cover.
	// They are of the intervals that touch it, or of the steps if the shape has any.
	Seconds        float64
	Min, Mean, Max float64
	// Uncertain is set if runs of missed reads take half of it or more, so that the
	// rate may have been far from even. It is never set if the shape has a step.
	Uncertain bool
}

// Timeline yields each series' windows in time order. They lie on the multiples
// of width, and end at the edges of the selected time. Those without a rate are
// left out. A width of 0 gives full resolution: a window for each interval, but
// that a stretch without change may be one window.
//
// The calls of yield do not overlap, but several series take turns. A series has
// the same pointer in each.
func (c *Capture) Timeline(ctx context.Context, selection Selection, shape Shape, width time.Duration, yield func(*Series, Window)) error {
	if width < 0 || width > longestStep {
		return usage.Errorf("a window of %v is out of range", width)
	}
	p, err := c.plan(ctx, selection, shape, nil)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	lines := make([]timeline, len(p.tracks))
	for i, t := range p.tracks {
		lines[i] = timeline{grid: axis.Grid{Axis: p.time, StepNs: int64(width)}, yield: func(w Window) {
			mu.Lock()
			defer mu.Unlock()
			yield(&t.Series, w)
		}}
		lines[i].joiner = axis.Joiner{StepNs: int64(t.Step), Take: lines[i].add}
	}
	return p.run(ctx, p.tracks, consumer{
		batch: func(t *track, b *series.Batch) {
			if t.Step == 0 {
				lines[t.index].missed.add(b.Events)
			}
		},
		rates: func(t *track, intervals []series.Interval) {
			l := &lines[t.index]
			p.time.Share(intervals, func(_ int, part []series.Interval, _ bool) {
				if t.Step > 0 {
					l.joiner.Add(part)
				} else {
					l.add(part)
				}
			})
		},
		done: func(t *track) {
			lines[t.index].joiner.Finish()
			lines[t.index].flush()
		},
	})
}

// A timeline holds the window that one series is in.
type timeline struct {
	grid   axis.Grid
	yield  func(Window)
	window axis.Window
	rates  series.Rates
	missed missedReads
	// joiner gives a sliver of a step the rate that it has in a [Row].
	joiner axis.Joiner
}

// add takes intervals, in order, of which each lies in one span of the axis.
func (l *timeline) add(intervals []series.Interval) {
	for len(intervals) > 0 {
		inside := 0
		for inside < len(intervals) && intervals[inside].EndNs <= l.window.EndNs {
			inside++
		}
		l.rates.Add(intervals[:inside], false)
		if inside == len(intervals) {
			return
		}
		if v := intervals[inside]; v.HasRate() {
			l.cross(v)
		}
		intervals = intervals[inside+1:]
	}
}

// cross takes an interval that ends after the window.
func (l *timeline) cross(v series.Interval) {
	for v.StartNs < v.EndNs {
		if v.StartNs >= l.window.EndNs {
			l.flush()
			if l.window = (axis.Window{StartNs: v.StartNs, EndNs: v.EndNs}); l.grid.StepNs > 0 {
				l.window = l.grid.At(v.StartNs)
			}
		}
		l.rates.Add([]series.Interval{{StartNs: v.StartNs, EndNs: min(v.EndNs, l.window.EndNs), Rate: v.Rate}}, false)
		v.StartNs = l.window.EndNs
	}
}

func (l *timeline) flush() {
	if r := &l.rates; r.Ns > 0 {
		uncertain := r.ActiveNs > 0 && l.missed.dominate(l.window.StartNs, l.window.EndNs)
		l.yield(Window{time.Unix(0, l.window.StartNs), time.Unix(0, l.window.EndNs), float64(r.Ns) / 1e9, r.Min(), r.Mean(), r.Max(), uncertain})
	}
	l.missed.forgetUntil(l.window.EndNs)
	l.rates = series.Rates{}
}
