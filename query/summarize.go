package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/internal/usage"
)

const (
	// mostRows is the most that one answer holds.
	mostRows = 4_000_000
	// A wide capture is summed up in parts of about this many series, and rows.
	seriesInPart, rowsInPart = 1 << 13, 1 << 16
)

// Top says which rows are wanted. The zero value wants all. Calls of its functions do not overlap.
type Top struct {
	// Keep, if set, is asked once for each row.
	Keep func(*Row) bool
	// Compare, if set, orders the rows. Equal ones stay in the order of [Capture.Summarize].
	Compare func(a, b *Row) int
	// Most, if set, keeps only that many of the first rows.
	Most int
}

// Summarize returns a row for each series, with the given percentiles (0 to 100).
// Traffic, congestion and errors come first; within each, rows go by name and phase.
// It refuses an answer of over 4 million rows.
func (c *Capture) Summarize(ctx context.Context, selection Selection, shape Shape, percentiles ...float64) ([]Row, error) {
	for _, p := range percentiles {
		if !(p >= 0 && p <= 100) {
			return nil, usage.Errorf("%v is no percentile: use 0 to 100", p)
		}
	}
	p, err := c.verifiedPlan(ctx, selection, shape, nil)
	if err != nil {
		return nil, err
	}
	if len(percentiles) > 16 {
		p.zeros = make([]float64, len(percentiles))
	}
	parts, series := p.parts()
	if series == 0 {
		return nil, p.errNoTracks()
	}
	top := &shape.Top
	// A long answer gets its room at once: growing would take over twice the memory.
	room, wantsAll := 0, top.Most <= 0 || top.Most > mostRows/2
	switch {
	case wantsAll && series*len(p.time) > mostRows/4:
		if room = p.countRows(parts); room > mostRows {
			return nil, usage.Errorf("the answer would have %d rows, and the limit is %d: select fewer series or phases, sum them, or ask for the top rows", room, mostRows)
		}
	case wantsAll && top.Keep == nil && !shape.sums():
		room = series
	}
	kept := make([]Row, 0, room)
	for _, recordings := range parts {
		p.makeTracks(recordings, nil)
		for tracks := range slices.Chunk(p.sortedTracks(), max(rowsInPart/min(len(p.time), len(p.phases.names)), 1)) {
			// Tracks are read in the order of the files.
			rows, err := p.summarize(ctx, slices.SortedFunc(slices.Values(tracks), func(a, b *track) int { return a.index - b.index }), percentiles)
			if err != nil {
				return nil, err
			}
			for _, t := range tracks {
				kept = top.add(kept, rows[t.index])
			}
		}
	}
	return top.cut(kept), nil
}

// parts groups the selected recordings so that no track spans two groups, which are
// in the order of their hosts. It counts their series, and starts the count of progress.
func (p *plan) parts() (parts [][]*samples.Recording, series int) {
	var due int64
	inPart, host := 0, ""
	for _, r := range slices.SortedStableFunc(slices.Values(p.set.Recordings), func(a, b *samples.Recording) int { return selector.CompareNames(a.Host, b.Host) }) {
		members := p.members(r, nil)
		if len(members) == 0 {
			continue
		}
		if parts == nil || inPart >= seriesInPart && r.Host != host && !p.shape.SumHosts {
			parts, inPart = append(parts, nil), 0
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], r)
		host = r.Host
		inPart += len(members)
		series += len(members)
		due += p.samplesOf(members)
	}
	p.capture.samplesDue.Store(due)
	return parts, series
}

func (p *plan) countRows(parts [][]*samples.Recording) (rows int) {
	// Most tracks ran for the same time.
	bySpan := map[[2]int64]int{}
	for _, recordings := range parts {
		p.makeTracks(recordings, nil)
		for _, t := range p.tracks {
			span := [2]int64{t.members[0].StartNs, t.members[0].EndNs}
			for _, m := range t.members {
				span = [2]int64{min(span[0], m.StartNs), max(span[1], m.EndNs)}
			}
			if _, known := bySpan[span]; !known {
				slots := map[int]bool{}
				for s := range p.time.Within(span[0], span[1]+1) {
					slots[s.Slot] = true
				}
				bySpan[span] = len(slots)
			}
			rows += bySpan[span]
		}
	}
	return rows
}

func (top *Top) add(kept, rows []Row) []Row {
	for i := range rows {
		if top.Keep == nil || top.Keep(&rows[i]) {
			kept = append(kept, rows[i])
		}
	}
	if top.Most > 0 && len(kept)/2 > max(top.Most, 512) {
		return top.cut(kept)
	}
	return kept
}

// cut orders the rows, and drops those past the top. Rows are large, so it sorts their places and moves each once.
func (top *Top) cut(rows []Row) []Row {
	from := make([]int32, len(rows))
	for i := range from {
		from[i] = int32(i)
	}
	slices.SortFunc(from, func(i, j int32) (order int) {
		if top.Compare != nil {
			order = top.Compare(&rows[i], &rows[j])
		}
		return cmp.Or(order, rank(rows[i].Group)-rank(rows[j].Group), int(i-j))
	})
	for start := range rows {
		first, at := rows[start], start
		for int(from[at]) != start {
			next := int(from[at])
			rows[at], from[at], at = rows[next], int32(at), next
		}
		rows[at], from[at] = first, int32(at)
	}
	if top.Most > 0 {
		return rows[:min(top.Most, len(rows))]
	}
	return rows
}
