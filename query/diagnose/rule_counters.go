package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// countersFor returns the figure that a rule names, of each series that it names.
func (c *Comparison) countersFor(ctx context.Context, r Rule) (all []Measurement, err error) {
	pairs, err := c.pairsNamed(r.figure)
	if err != nil {
		return nil, err
	}
	if pairs = withoutIdlePorts(pairs); pairs[0].Host == query.Summed && r.measure != share {
		if r.signed {
			return nil, errors.New("the runs were on different hosts: give the change in percent")
		}
		if pairs, err = c.portsAfter(ctx, pairs); err != nil {
			return nil, err
		}
	}
	for _, p := range pairs {
		if err := r.checkUnit(&p.Series); err != nil {
			return nil, err
		}
		if r.statistic == "p99" && r.signed && p.RatesDiffer() {
			return nil, ErrRatesDiffer
		}
		figure := map[string]Figure{"mean": p.Mean, "p99": p.P99, "delta": p.Delta}[r.statistic]
		all = append(all, Measurement{Figure: figure, Phase: p.Phase(), Series: &p.Series, IsRate: r.statistic != "delta", doubt: c.doubtOf(r, p)})
	}
	return all, nil
}

// pairsNamed returns at least one pair. An interface's bytes serve where no port has any.
func (c *Comparison) pairsNamed(glob string) ([]Pair, error) {
	for _, prefix := range []string{"", "net."} {
		counters, err := selector.New("counter", []string{prefix + glob})
		if err != nil {
			return nil, err
		}
		if pairs := lists.Filter(c.Pairs, func(p Pair) bool { return counters.Match(p.Counter) }); len(pairs) > 0 {
			return pairs, nil
		}
	}
	known := append(lists.Distinct(c.Pairs, func(p Pair) string { return p.Counter }), durationFigure, stepFigure, errorsFigure)
	return nil, fmt.Errorf("there is no figure or selected counter %q: did you mean %s?", glob, strings.Join(selector.Nearest(glob, known, 2), " or "))
}

// withoutIdlePorts drops the traffic that is under a hundredth of the busiest port's in both runs, such as a spare port's.
func withoutIdlePorts(pairs []Pair) (busy []Pair) {
	for _, alike := range lists.GroupBy(pairs, func(p Pair) string { return p.Counter }) {
		var most [2]float64
		for _, p := range alike {
			for i, mean := range []float64{p.Mean.Before, p.Mean.After} {
				if mean > most[i] {
					most[i] = mean
				}
			}
		}
		busy = append(busy, slices.DeleteFunc(alike, func(p Pair) bool {
			return p.Group == schema.Traffic && (p.Before == nil || p.Mean.Before < most[0]/100) && (p.After == nil || p.Mean.After < most[1]/100)
		})...)
	}
	return busy
}

// portsAfter takes sums over hosts apart again, since a plain limit is on each port. The pairs have no Before.
func (c *Comparison) portsAfter(ctx context.Context, sums []Pair) ([]Pair, error) {
	shape, run := c.shape, c.runs[1]
	shape.SumHosts = false
	rows, err := run.Capture.Summarize(ctx, run.Selection, shape, 99)
	if err != nil {
		return nil, run.failed(err)
	}
	pairs, wanted := lists.Filter(sums, func(p Pair) bool { return p.After == nil }), map[[3]string]bool{}
	for _, p := range sums {
		wanted[[3]string{p.Device, p.Counter, p.Phase()}] = true
	}
	for i, row := range rows {
		if wanted[[3]string{row.Device, row.Counter, row.Phase}] {
			pairs = append(pairs, newPair(nil, &rows[i], 1, 1))
		}
	}
	return pairs, nil
}

// checkUnit refuses a limit that the series cannot be held against.
func (r *Rule) checkUnit(s *query.Series) error {
	isBytes := r.measure == byteCount || r.measure == byteRate
	switch {
	case s.Kind == schema.Gauge && r.statistic == "delta":
		return fmt.Errorf("%s is a gauge, which has no delta: use %[1]s.mean or %[1]s.p99", s.Counter)
	case isBytes && s.Unit != schema.Bytes:
		return fmt.Errorf("%s does not count bytes: give a plain number", s.Counter)
	case r.measure == seconds && s.Unit != schema.Nanoseconds && s.Unit != schema.Microseconds:
		return fmt.Errorf("%s does not count time", s.Counter)
	case s.Unit == schema.Bytes && r.prefixed && !isBytes:
		return errors.New("say whether the limit is in bits or bytes, as in 300Gb/s or 20GB")
	}
	return nil
}
