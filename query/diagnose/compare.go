package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
)

// A Run is the part of a capture that is compared with another.
type Run struct {
	// Name says in an error which run is meant.
	Name      string
	Capture   *query.Capture
	Selection query.Selection
}

// A Comparison is two runs side by side.
type Comparison struct {
	Before, After query.Coverage
	// Pairs has the largest changes first.
	Pairs []Pair
	// Timings has one, or one for each phase if the comparison is by phase.
	Timings []Timing

	runs  [2]Run
	shape query.Shape
}

// A Pair is one series in two runs.
type Pair struct {
	// Series describes both rows. Its Host is empty if each run has one host, and they differ.
	query.Series
	// Before or After is nil if that run did not record the series. Their one percentile is the 99th.
	Before, After    *query.Row
	Mean, P99, Delta Figure
	// MovedOnly is "before" or "after" if both runs recorded the series, and it moved in just that one.
	MovedOnly string
}

// Phase returns the name of the phase, if the comparison is by phase.
func (p Pair) Phase() string { return cmp.Or(p.After, p.Before).Phase }

// RatesDiffer reports whether the runs' rates were taken over different lengths of time, which alone can change a p99.
func (p Pair) RatesDiffer() bool {
	return p.Before != nil && p.After != nil && max(p.Before.Resolution, p.Before.Step) != max(p.After.Resolution, p.After.Step)
}

// A Figure is one number in two runs. What is unknown is NaN.
type Figure struct {
	Before, After float64
	// Change is a share of Before: 0.5 is half as much again. From 0 it is infinite.
	Change float64
	// ChangePerHost differs from Change only where the runs add up different numbers of hosts.
	ChangePerHost float64
}

// Compare pairs the series of two runs: host by host if they have the same hosts, or one
// each. Otherwise it adds up each run's hosts, and pairs by device and counter.
func Compare(ctx context.Context, before, after Run, shape query.Shape) (*Comparison, error) {
	c := &Comparison{runs: [2]Run{before, after}, shape: shape}
	if err := c.cover(); err != nil {
		return nil, err
	}
	oneEach := len(c.Before.Hosts)+len(c.After.Hosts) == 2
	c.shape.SumHosts = shape.SumHosts || !oneEach && !slices.Equal(c.Before.Hosts, c.After.Hosts)
	// The steps come first, so that their memory is free again for the rows.
	err := c.findTimings(ctx)
	if err != nil {
		return nil, err
	}
	var rows [2][]query.Row
	for i, run := range c.runs {
		if rows[i], err = run.Capture.Summarize(ctx, run.Selection, c.shape, 99); err != nil {
			return nil, run.failed(err)
		}
	}
	if err := c.cover(); err != nil { // again, as the reads may have found damage
		return nil, err
	}
	hostsBefore, hostsAfter := hostCounter(c.Before), hostCounter(c.After)
	pairOf := func(both [2]*query.Row) Pair {
		return newPair(both[0], both[1], hostsBefore(both[0]), hostsAfter(both[1]))
	}
	// A pair is large, so each is made once it has its place.
	type weighed struct {
		rows   [2]*query.Row
		weight float64
	}
	all := lists.Map(pairUp(rows, oneEach), func(both [2]*query.Row) weighed { return weighed{both, pairOf(both).weight()} })
	slices.SortStableFunc(all, func(a, b weighed) int { return cmp.Compare(b.weight, a.weight) })
	c.Pairs = lists.Map(all, func(w weighed) Pair { return pairOf(w.rows) })
	return c, nil
}

func (c *Comparison) cover() (err error) {
	for i, covered := range []*query.Coverage{&c.Before, &c.After} {
		if *covered, err = c.runs[i].Capture.Coverage(c.runs[i].Selection); err != nil {
			return c.runs[i].failed(err)
		}
	}
	return nil
}

func (r Run) failed(err error) error {
	if r.Name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", r.Name, err)
}

func pairUp(rows [2][]query.Row, anyHost bool) [][2]*query.Row {
	// A row is known by two small numbers, as there may be millions.
	numbers := map[[4]string]int32{}
	number := func(names [4]string) int32 {
		if numbers[names] == 0 {
			numbers[names] = int32(len(numbers) + 1)
		}
		return numbers[names]
	}
	pairs, places := make([][2]*query.Row, 0, len(rows[0])), make(map[[2]int32]int32, len(rows[0]))
	for side := range rows {
		for i := range rows[side] {
			r := &rows[side][i]
			owner := [4]string{r.Host, r.Phase}
			if anyHost {
				owner[0] = ""
			}
			if len(r.Labels) > 0 {
				owner[2] = fmt.Sprintf("%q", r.Labels)
			}
			key := [2]int32{number(owner), number([4]string{r.Device, r.Counter, string(r.Kind)})}
			if at, ok := places[key]; !ok || pairs[at][side] != nil {
				places[key], pairs = int32(len(pairs)), append(pairs, [2]*query.Row{})
			}
			pairs[places[key]][side] = r
		}
	}
	return pairs
}

// hostCounter returns a function that says how many hosts a row adds up. Not every host need have every device.
func hostCounter(covered query.Coverage) func(*query.Row) float64 {
	// The recordings are in the order of their hosts.
	counts, lastHost := map[[2]string]float64{}, map[[2]string]string{}
	for _, recording := range covered.Recordings {
		for _, s := range recording.Series {
			for _, key := range [][2]string{{s.Device, s.Counter}, {query.Summed, s.Counter}} {
				if last, seen := lastHost[key]; !seen || last != recording.Host {
					counts[key], lastHost[key] = counts[key]+1, recording.Host
				}
			}
		}
	}
	return func(r *query.Row) float64 {
		if r == nil || r.Host != query.Summed {
			return 1
		}
		return counts[[2]string{r.Device, r.Counter}]
	}
}

func newPair(before, after *query.Row, hostsBefore, hostsAfter float64) Pair {
	figure := func(of func(*query.Row) float64) Figure {
		f := Figure{Before: math.NaN(), After: math.NaN()}
		if before != nil {
			f.Before = of(before)
		}
		if after != nil {
			f.After = of(after)
		}
		f.Change, f.ChangePerHost = change(f.Before, f.After), change(f.Before/hostsBefore, f.After/hostsAfter)
		return f
	}
	p := Pair{
		Series: cmp.Or(after, before).Series, Before: before, After: after,
		Mean:  figure(func(r *query.Row) float64 { return r.Mean }),
		P99:   figure(func(r *query.Row) float64 { return r.Percentiles[0] }),
		Delta: figure(increase),
	}
	if before == nil || after == nil {
		return p
	}
	if before.Host != after.Host {
		p.Host = ""
	}
	switch {
	case before.Idle() && hasMoved(after):
		p.MovedOnly = "after"
	case after.Idle() && hasMoved(before):
		p.MovedOnly = "before"
	}
	return p
}

func increase(r *query.Row) float64 {
	if r.Delta == nil {
		return math.NaN()
	}
	delta, _ := r.Delta.Float64()
	return delta
}

func hasMoved(r *query.Row) bool { return !r.Idle() && (r.Delta == nil || r.Delta.Sign() > 0) }

func change(before, after float64) float64 {
	if before == after {
		return 0
	}
	return (after - before) / math.Abs(before)
}

// weight ranks a halving like a doubling. It leaves out the delta, which grows with a run's length.
func (p Pair) weight() float64 {
	switch {
	case p.MovedOnly != "":
		return math.Inf(1)
	case p.Before == nil || p.After == nil:
		return -1
	}
	weight := 0.0
	for _, change := range []float64{p.Mean.ChangePerHost, p.P99.ChangePerHost} {
		if share := math.Abs(math.Log1p(change)); share > weight {
			weight = min(share, math.MaxFloat64)
		}
	}
	return weight
}
