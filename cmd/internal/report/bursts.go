package report

import (
	"context"
	"slices"
	"sort"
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
	var highest burst
	_, err := r.capture.Bursts(ctx, r.selection, query.Threshold{}, func(found query.Burst) error {
		b := burst{Burst: found, line: lines[keyOf(found.Series)]}
		if b.line == nil {
			return nil
		}
		list.add(b)
		if b.line.IsThroughput() && b.Peak > highest.Peak {
			highest = b
		}
		return nil
	})
	if err != nil {
		return err
	}
	list.searched = true
	// Among like bursts, one is always a little higher by chance.
	if highest.line != nil && !slices.ContainsFunc(list.largest, func(b burst) bool { return b.Peak*1.05 >= highest.Peak }) {
		list.largest = append(list.largest, highest)
	}
	for i := range list.largest {
		if err := r.readBurst(ctx, &list.largest[i]); err != nil {
			return err
		}
	}
	return nil
}

func (list *burstList) add(b burst) {
	list.count++
	if i := sort.Search(len(list.largest), func(i int) bool { return list.largest[i].Delta.Cmp(b.Delta) < 0 }); i < mostBursts {
		list.largest = slices.Insert(list.largest[:min(len(list.largest), mostBursts-1)], i, b)
	}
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

// missedShare returns the share of the burst in which reads were missed, as far as it is kept.
func (b *burst) missedShare() float64 {
	missed := map[time.Time]time.Duration{} // by start, as stretches may overlap
	for _, s := range b.line.stretches {
		for _, w := range s.missed {
			if !w.Start.Before(b.Start) && w.Start.Before(b.End) {
				missed[w.Start] = w.End.Sub(w.Start)
			}
		}
	}
	var total time.Duration
	for _, length := range missed {
		total += length
	}
	return min(total.Seconds()/b.End.Sub(b.Start).Seconds(), 1)
}

// clamp moves a time into the span that the report covers.
func (r *report) clamp(t time.Time) time.Time {
	return r.covered.Start.Add(min(max(t.Sub(r.covered.Start), 0), r.covered.End.Sub(r.covered.Start)))
}
