package diagnose

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/rdmarec/rdmarec/query"
)

// perftest times the CPU for 219 ms before it prints a row, and then starts the next size at once.
const perftestIdleNs = int64(190 * time.Millisecond)

// cutWhereIdle moves the edges of perftest's rows into the idle time before their lines. A small size may be over before
// the line has arrived, and would go to the row before. It does so only if the counters show that idle time in a run's last row.
func (s *sweep) cutWhereIdle(ctx context.Context, c *query.Capture, traffic query.Selection, recorded time.Time) error {
	if len(s.lastOfRun) == 0 {
		return nil
	}
	runs := slices.SortedFunc(maps.Keys(s.lastOfRun), func(a, b int) int { return cmp.Compare(s.lastOfRun[a].EndNs, s.lastOfRun[b].EndNs) })
	inRow, atEnd := map[int]float64{}, map[int]float64{}
	err := c.Timeline(ctx, traffic, query.Shape{}, 0, func(_ *query.Series, w query.Window) {
		startNs, endNs := w.Start.UnixNano(), w.End.UnixNano()
		for _, run := range runs[sort.Search(len(runs), func(i int) bool { return s.lastOfRun[runs[i]].EndNs > startNs }):] {
			last := s.lastOfRun[run]
			if last.StartNs-perftestIdleNs/2 >= endNs {
				break
			}
			since := func(ns int64) float64 { return w.Mean * float64(max(min(endNs, last.EndNs)-max(startNs, ns), 0)) }
			inRow[run] += since(last.StartNs - perftestIdleNs/2)
			// What follows the last line, such as another run, may seem to start before it.
			atEnd[run] += since(last.EndNs-perftestIdleNs) - since(last.EndNs-perftestIdleNs/20)
		}
	})
	for i, row := range s.rows {
		if 1000*atEnd[row.Run] < inRow[row.Run] && row.EndNs-row.StartNs > perftestIdleNs/2 {
			s.rows[i].StartNs, s.rows[i].EndNs = max(row.StartNs-perftestIdleNs/2, min(recorded.UnixNano(), row.StartNs)), row.EndNs-perftestIdleNs/2
		}
	}
	return err
}
