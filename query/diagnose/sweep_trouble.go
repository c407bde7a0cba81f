package diagnose

import (
	"cmp"
	"context"
	"math"
	"math/big"
	"slices"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// readTrouble fills in the congestion and error counters that rose in each row, or near it.
func (s *sweep) readTrouble(ctx context.Context, c *query.Capture, selection query.Selection) error {
	type rise struct {
		series       *query.Series
		during, near float64
	}
	rises := make([]map[string]rise, len(s.rows))
	err := c.Timeline(ctx, selection, query.Shape{}, 0, func(series *query.Series, w query.Window) {
		if w.Mean <= 0 || !series.IsTrouble() || series.Kind == schema.Gauge || series.Part && !series.Named {
			return
		}
		s.overlaps(w, func(i int, seconds float64) {
			if rises[i] == nil {
				rises[i] = map[string]rise{}
			}
			r := rises[i][series.Counter]
			// An error is not split between two rows: it goes to the one that has most of its interval.
			if r.series = series; seconds > w.Seconds/2 {
				r.during += w.Mean * w.Seconds
			} else if w.Seconds > s.rows[i].seconds()/2 {
				r.near += w.Mean * w.Seconds
			}
			rises[i][series.Counter] = r
		})
	})
	for i := range s.rows {
		var all []rise
		for _, r := range rises[i] {
			all = append(all, r)
		}
		slices.SortFunc(all, func(a, b rise) int { // "errors" sorts after "congestion"
			return cmp.Or(cmp.Compare(b.series.Group, a.series.Group), cmp.Compare(a.series.Counter, b.series.Counter))
		})
		for _, r := range all {
			into, amount := &s.rows[i].Moved, r.during
			if amount == 0 {
				into, amount = &s.rows[i].Near, r.near
			}
			if delta, _ := big.NewFloat(math.Round(amount)).Int(nil); amount > 0 {
				*into = append(*into, query.Movement{Counter: r.series.Counter, Unit: r.series.Unit, Delta: delta})
			}
		}
	}
	return err
}
