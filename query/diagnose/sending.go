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

// Sending returns the bytes a second that a job's hosts sent during some of its steps, which must be in
// time order. It reads them from the capture in which the loop was found, and allows for the hosts' clocks.
//
// The rates are by step, by host and by window, and NaN where unknown. A step is cut into
// equal windows of about the loop's resolution, but into no more than mostWindows.
func (l *Loop) Sending(ctx context.Context, c *query.Capture, steps []Step, mostWindows int) ([][][]float64, error) {
	if len(steps) == 0 || len(l.selection.Counters) == 0 {
		return nil, errors.New("no steps were given, or they were not found in a capture")
	}
	job := l.Jobs[steps[0].Job-1]
	sent := lists.Map(steps, func(s Step) [][]float64 {
		windows := max(min(int(s.Length()/l.Resolution), mostWindows), 1)
		return lists.Map(job.Hosts, func(Host) []float64 { return slices.Repeat([]float64{math.NaN()}, windows) })
	})
	places, margin := map[string]int{}, l.Resolution
	for i, h := range job.Hosts {
		places[h.Name], margin = i, max(margin, h.ClockOffset.Abs())
	}
	selection := l.selection
	selection.From, selection.To = steps[0].Start.Add(-margin), steps[len(steps)-1].End.Add(margin)
	selection.Counters = lists.Distinct(job.Ports, func(p JobPort) string { return l.txCounters[p.Port] })
	counters := map[Port]string{}
	for _, p := range job.Ports {
		counters[p.Port] = l.txCounters[p.Port]
	}
	return sent, c.Timeline(ctx, selection, query.Shape{}, 0, func(s *query.Series, w query.Window) {
		if counters[Port{s.Host, s.Device}] != s.Counter {
			return
		}
		host := places[s.Host]
		start, end := w.Start.Add(-job.Hosts[host].ClockOffset), w.End.Add(-job.Hosts[host].ClockOffset)
		i, _ := slices.BinarySearchFunc(steps, start, func(s Step, t time.Time) int { return s.End.Compare(t) })
		for ; i < len(steps) && steps[i].Start.Before(end); i++ {
			windows := sent[i][host]
			seconds := steps[i].Length().Seconds() / float64(len(windows))
			spread(windows, start.Sub(steps[i].Start).Seconds()/seconds, end.Sub(steps[i].Start).Seconds()/seconds, w.Mean)
		}
	})
}

// spread adds a rate to the windows between two places, in proportion to how much of each it covers.
func spread(windows []float64, from, to, rate float64) {
	for x := int(max(from, 0)); x < len(windows) && float64(x) < to; x++ {
		if math.IsNaN(windows[x]) {
			windows[x] = 0
		}
		windows[x] += rate * (min(to, float64(x+1)) - max(from, float64(x)))
	}
}
