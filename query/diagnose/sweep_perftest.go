package diagnose

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// perftest times the CPU for 219 ms before it prints a row, and then starts the next size at once.
const perftestIdleNs = int64(190 * time.Millisecond)

type perftestRun struct {
	last       schema.Result
	shortestNs int64
	// inRow is the traffic of the last row. atEnd is that of the time in which it should be idle, of which knownNs has a rate.
	inRow, atEnd float64
	knownNs      int64
}

func (s *sweep) notePerftest(row SweepRow) {
	if s.perftests[row.Run] == nil {
		s.perftests[row.Run] = &perftestRun{shortestNs: math.MaxInt64}
	}
	run := s.perftests[row.Run]
	run.last, run.shortestNs = row.Result, min(run.shortestNs, row.EndNs-row.StartNs)
}

// What follows a run's last line, such as another run, may seem to start this much before it.
const perftestMarginNs = perftestIdleNs / 20

func (r *perftestRun) add(w query.Window) {
	within := func(fromNs, toNs int64) int64 {
		return max(min(w.End.UnixNano(), toNs)-max(w.Start.UnixNano(), fromNs), 0)
	}
	idleNs := within(r.last.EndNs-perftestIdleNs, r.last.EndNs-perftestMarginNs)
	r.inRow += w.Mean * float64(within(r.last.StartNs-perftestIdleNs/2, r.last.EndNs))
	r.atEnd, r.knownNs = r.atEnd+w.Mean*float64(idleNs), r.knownNs+idleNs
}

// isIdleBeforeLines is false, too, if the lines came so late that some came together.
func (r *perftestRun) isIdleBeforeLines() bool {
	return r.shortestNs > perftestIdleNs/2 && r.knownNs >= perftestIdleNs-perftestMarginNs && 1000*r.atEnd < r.inRow
}

// cutWhereIdle moves the edges of perftest's rows into the idle time before their lines. A small size may be over before
// the line has arrived, and would go to the row before. It does so only if the counters show that idle time in a run's last row.
func (s *sweep) cutWhereIdle(ctx context.Context, c *query.Capture, traffic query.Selection, recorded time.Time) error {
	if len(s.perftests) == 0 {
		return nil
	}
	runs := slices.SortedFunc(maps.Values(s.perftests), func(a, b *perftestRun) int { return cmp.Compare(a.last.EndNs, b.last.EndNs) })
	err := c.Timeline(ctx, traffic, query.Shape{}, 0, func(_ *query.Series, w query.Window) {
		i := sort.Search(len(runs), func(i int) bool { return runs[i].last.EndNs > w.Start.UnixNano() })
		for ; i < len(runs) && runs[i].last.StartNs-perftestIdleNs/2 < w.End.UnixNano(); i++ {
			runs[i].add(w)
		}
	})
	for i, row := range s.rows {
		if run := s.perftests[row.Run]; run != nil && run.isIdleBeforeLines() {
			s.rows[i].StartNs, s.rows[i].EndNs = max(row.StartNs-perftestIdleNs/2, min(recorded.UnixNano(), row.StartNs)), row.EndNs-perftestIdleNs/2
		}
	}
	return err
}
