package diagnose

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
)

// findInJob adds the findings about the job's loop.
func (d *Diagnosis) findInJob(ctx context.Context, c *query.Capture, selection query.Selection) (err error) {
	moved := lists.Filter(d.Rows, func(r query.Row) bool {
		return r.IsTrouble() && r.Delta.Sign() > 0
	})
	// Each finding may take another read, so only the costliest get one.
	const mostRead = 8
	for i, f := range d.Loop.Findings {
		if f.Kind == Clock {
			d.addKernelClock(f)
		} else if i < mostRead && f.Kind != NoVerdict && f.Kind != UnusedPort {
			if f.Job.Moved, err = d.movedWith(ctx, c, selection, f, moved); err != nil {
				return err
			}
		}
	}
	d.Findings = append(d.Findings, d.Loop.Findings...)
	return nil
}

func (d *Diagnosis) addKernelClock(f Finding) {
	for _, r := range d.Covered.Recordings {
		if len(f.Hosts) == 1 && r.Host == f.Hosts[0] && r.Start.Before(f.End) {
			f.Job.Clock = r.Clock
		}
	}
}

// movedWith returns the rows that rose at over twice their usual rate while a finding held. If it held
// for most of the time, the usual rate is that of the same counter on most ports; else, their own at other times.
func (d *Diagnosis) movedWith(ctx context.Context, c *query.Capture, selection query.Selection, f Finding, moved []query.Row) ([]query.Row, error) {
	named := func(r query.Row) bool { return slices.Contains(f.Hosts, r.Host) }
	job := d.Loop.Jobs[f.Job.Number-1]
	if len(moved) == 0 || f.End.Sub(f.Start) > job.End.Sub(job.Start)*3/4 {
		var above []query.Row
		for _, same := range lists.GroupBy(moved, func(r query.Row) string { return r.Counter }) {
			slices.SortFunc(same, func(a, b query.Row) int { return cmp.Compare(b.Mean, a.Mean) })
			middle := len(job.Ports) / 2
			above = append(above, lists.Filter(same, func(r query.Row) bool { return middle >= len(same) || r.Mean > 2*same[middle].Mean })...)
		}
		return mostTelling(above, named), nil
	}
	during, err := summarizeAround(ctx, c, selection, f, moved)
	if err != nil {
		return nil, err
	}
	overall := map[[3]string]query.Row{}
	for _, r := range moved {
		overall[[3]string{r.Host, r.Device, r.Counter}] = r
	}
	return mostTelling(lists.Filter(during, func(r query.Row) bool {
		all, ok := overall[[3]string{r.Host, r.Device, r.Counter}]
		return ok && r.Delta.Sign() > 0 && r.Mean*(all.Seconds-r.Seconds) > 2*(all.Mean*all.Seconds-r.Mean*r.Seconds)
	}), named), nil
}

// summarizeAround sums up some rows' series from the read before a finding to the read after it. To cut at its
// edges would leave only a share of what a counter that is read once a second rose by, such as none of one flap.
func summarizeAround(ctx context.Context, c *query.Capture, selection query.Selection, f Finding, rows []query.Row) (during []query.Row, err error) {
	// Paces that are within a factor of two share a read.
	pace := func(r query.Row) int { return bits.Len64(uint64(r.Resolution)) }
	for _, alike := range lists.GroupBy(rows, pace) {
		margin := slices.Max(lists.Map(alike, func(r query.Row) time.Duration { return r.Resolution }))
		selection.From, selection.To, selection.Phase = f.Start.Add(-margin), f.End.Add(margin), ""
		selection.Counters = lists.Distinct(alike, func(r query.Row) string { return r.Counter })
		found, err := c.Summarize(ctx, selection, query.Shape{})
		if err != nil && !errors.Is(err, query.ErrNoSamples) {
			return nil, err
		}
		during = append(during, lists.Filter(found, func(r query.Row) bool { return pace(r) <= pace(alike[0]) })...)
	}
	return during, nil
}

// mostTelling keeps the fastest row of each counter, and puts those of the named hosts first.
func mostTelling(rows []query.Row, named func(query.Row) bool) []query.Row {
	rank := func(r query.Row) int {
		if named(r) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(rows, func(a, b query.Row) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(b.Mean, a.Mean)) })
	return lists.Map(lists.GroupBy(rows, func(r query.Row) string { return r.Counter }), func(same []query.Row) query.Row { return same[0] })
}
