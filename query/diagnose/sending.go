package diagnose

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
)

// Sending returns the bytes a second that groups of a job's ports sent during some of its steps, which must be in
// time order. It reads them from the capture in which the loop was found, and allows for the hosts' clocks.
//
// The rates are by step, by group and by window, and NaN where unknown. A step is cut into
// equal windows of about the loop's resolution, but into no more than mostWindows.
func (l *Loop) Sending(ctx context.Context, c *query.Capture, steps []Step, groups [][]Port, mostWindows int) ([][][]float64, error) {
	sent := l.unknown(steps, len(groups), mostWindows)
	places := map[Port]int{}
	for i, ports := range groups {
		for _, p := range ports {
			places[p] = i
		}
	}
	selection := l.selection
	selection.Counters = lists.Distinct(slices.Concat(groups...), func(p Port) string { return l.txCounters[p] })
	return sent, l.readInSteps(ctx, c, selection, steps, func(s *query.Series, step int, from, to, rate float64) {
		port := Port{s.Host, s.Device}
		if group, wanted := places[port]; wanted && l.txCounters[port] == s.Counter {
			spread(sent[step][group], from, to, rate)
		}
	})
}

// Signal returns a series of the source "host" on some of a job's hosts, laid out as by [Loop.Sending].
// Each window has the rate, or the gauge's value, at its middle.
func (l *Loop) Signal(ctx context.Context, c *query.Capture, steps []Step, hosts []string, device, counter string, mostWindows int) ([][][]float64, error) {
	values := l.unknown(steps, len(hosts), mostWindows)
	selection := query.Selection{Hosts: l.selection.Hosts, Labels: l.selection.Labels, Counters: []string{counter}}
	return values, l.readInSteps(ctx, c, selection, steps, func(s *query.Series, step int, from, to, value float64) {
		host := slices.Index(hosts, s.Host)
		if host < 0 || s.Device != device {
			return
		}
		windows := values[step][host]
		for x := range windows {
			if middle := (float64(x) + 0.5) / float64(len(windows)); from <= middle && middle < to {
				windows[x] = value
			}
		}
	})
}

// unknown returns the windows of some rows in each step, all NaN.
func (l *Loop) unknown(steps []Step, rows, mostWindows int) [][][]float64 {
	return lists.Map(steps, func(s Step) [][]float64 {
		windows := max(min(int(s.Length()/l.Resolution), mostWindows), 1)
		return lists.Map(make([]struct{}, rows), func(struct{}) []float64 { return slices.Repeat([]float64{math.NaN()}, windows) })
	})
}

// readInSteps visits each sample with each step that it touches, and its place there: 0 is the step's start, and 1 its end.
func (l *Loop) readInSteps(ctx context.Context, c *query.Capture, selection query.Selection, steps []Step, visit func(s *query.Series, step int, from, to, mean float64)) error {
	if len(steps) == 0 || len(l.selection.Counters) == 0 {
		return errors.New("no steps were given, or they were not found in a capture")
	}
	offsets, margin := map[string]time.Duration{}, l.Resolution
	for _, h := range l.Jobs[steps[0].Job-1].Hosts {
		offsets[h.Name], margin = h.ClockOffset, max(margin, h.ClockOffset.Abs())
	}
	selection.From, selection.To = steps[0].Start.Add(-margin), steps[len(steps)-1].End.Add(margin)
	err := c.Timeline(ctx, selection, query.Shape{}, 0, func(s *query.Series, w query.Window) {
		start, end := w.Start.Add(-offsets[s.Host]), w.End.Add(-offsets[s.Host])
		i, _ := slices.BinarySearchFunc(steps, start, func(s Step, t time.Time) int { return s.End.Compare(t) })
		for ; i < len(steps) && steps[i].Start.Before(end); i++ {
			length := steps[i].Length().Seconds()
			visit(s, i, start.Sub(steps[i].Start).Seconds()/length, end.Sub(steps[i].Start).Seconds()/length, w.Mean)
		}
	})
	if errors.Is(err, query.ErrNoSamples) || errors.Is(err, query.ErrNoMatch) { // the recordings may have ended in a hang
		return nil
	}
	return err
}

// spread adds a rate to the windows between two places in a step, in proportion to how much of each it covers.
func spread(windows []float64, from, to, rate float64) {
	from, to = from*float64(len(windows)), to*float64(len(windows))
	for x := int(max(from, 0)); x < len(windows) && float64(x) < to; x++ {
		if math.IsNaN(windows[x]) {
			windows[x] = 0
		}
		windows[x] += rate * (min(to, float64(x+1)) - max(from, float64(x)))
	}
}
