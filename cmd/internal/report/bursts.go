package report

import (
	"context"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	mostBursts = 10
	// mostBurstSamples is how many samples of its port's lines are kept of one burst.
	mostBurstSamples = 30_000
)

// A burstList holds the largest bursts.
type burstList struct {
	searched bool
	count    int
	largest  []burst
}

type burst struct {
	query.Burst
	line *line
	// from and to bound the time that shows it.
	from, to time.Time
	// edgesOnly is set if it is too long to be kept whole.
	edgesOnly bool
}

// readBursts keeps the largest bursts of the lines, and the highest, which may be too brief to be among them.
func (r *report) readBursts(ctx context.Context) error {
	lines := map[seriesKey]*line{}
	for _, l := range r.lines {
		if l.Kind != schema.Gauge {
			lines[keyOf(&l.Series)] = l
		}
	}
	if len(lines) == 0 {
		return nil
	}
	list := &r.bursts
	largest := query.LargestBursts{Most: mostBursts}
	var highest query.Burst
	_, err := r.capture.BurstsWith(ctx, r.selection, query.BurstOptions{}, func(b query.Burst) error {
		// A host with a stray clock has its bursts outside the charts.
		if lines[keyOf(b.Series)] == nil || !r.clamp(b.Start).Before(r.clamp(b.End)) {
			return nil
		}
		list.count++
		if largest.Add(b); b.Series.IsThroughput() && b.Peak > highest.Peak {
			highest = b
		}
		return nil
	})
	if err != nil {
		return err
	}
	list.searched = true
	// Among like bursts, one is always a little higher by chance.
	if highest.Series != nil && !slices.ContainsFunc(largest.Bursts, func(b query.Burst) bool { return b.Peak*1.05 >= highest.Peak }) {
		largest.Bursts = append(largest.Bursts, highest)
	}
	for i, b := range largest.Bursts {
		list.largest = append(list.largest, burst{Burst: b, line: lines[keyOf(b.Series)]})
		if err := r.readBurst(ctx, &list.largest[i]); err != nil {
			return err
		}
	}
	return nil
}

// readBurst adds the time around a burst to its port's lines, at full resolution.
func (r *report) readBurst(ctx context.Context, b *burst) error {
	p, length := b.line.port, b.End.Sub(b.Start)
	samplesPerSecond := 0.0
	for _, l := range p.lines {
		samplesPerSecond += 1 / l.Resolution.Seconds()
	}
	room := time.Duration(min(mostBurstSamples/samplesPerSecond, 1e9) * 1e9)
	margin := min(max(length/2, 20*b.line.Resolution), room/4)
	b.from, b.to = r.clamp(b.Start.Add(-margin)), r.clamp(b.End.Add(margin))
	if r.grid == nil {
		return nil
	}
	parts := [][2]time.Time{{b.from, b.to}}
	if b.edgesOnly = length+2*margin > room; b.edgesOnly {
		parts = [][2]time.Time{{b.from, b.Start.Add(margin)}, {b.End.Add(-margin), b.to}}
	}
	selection := r.selection
	selection.Hosts, selection.Devices = []string{globOf(p.Host)}, []string{globOf(p.Device)}
	for _, part := range parts {
		selection.From, selection.To = part[0], part[1]
		if err := r.readStretch(ctx, selection, p.lines); err != nil {
			return err
		}
	}
	return nil
}

// clamp moves a time into the span that the report covers.
func (r *report) clamp(t time.Time) time.Time {
	return r.covered.Start.Add(min(max(t.Sub(r.covered.Start), 0), r.covered.End.Sub(r.covered.Start)))
}
