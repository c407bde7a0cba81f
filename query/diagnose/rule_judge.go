package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// ErrRatesDiffer says that a rule is on a p99, which cannot be compared unless both runs' rates are taken over one step.
var ErrRatesDiffer = errors.New("the runs were read at different rates, which alone can change a p99")

// A Judgement says whether a rule's condition was met, and so the run failed.
type Judgement struct {
	Rule Rule
	// The rule was put to so many figures, one for each phase and series, of which Failed met it.
	Judged, Failed int
	// Worst is the figure that went farthest beyond the limit, or came nearest to it.
	Worst Measurement
}

// A Measurement is one figure that a rule was put to.
type Measurement struct {
	Figure
	Phase string
	// Series is nil for a time, which is in seconds. For all errors together it has no names.
	Series *query.Series
	// IsRate is set for a mean or a p99.
	IsRate bool
	// doubt says why the figure may be higher than it seems.
	doubt error
}

// Judge puts a rule to each phase and series that it names, but for ports that carried next to nothing in either
// run. It returns an error, and no judgement, if a figure that might have failed the rule is unknown.
func (c *Comparison) Judge(ctx context.Context, r Rule) (Judgement, error) {
	j, err := c.judge(ctx, r)
	if err != nil {
		return Judgement{}, fmt.Errorf("cannot judge %s: %w", r, err)
	}
	return j, nil
}

func (c *Comparison) judge(ctx context.Context, r Rule) (j Judgement, err error) {
	var all []Measurement
	switch {
	case r.text == "":
		return j, errors.New("the rule is empty")
	case r.isTime():
		all, err = c.timesFor(r)
	case r.figure == errorsFigure:
		all, err = c.errorsFor(r)
	default:
		all, err = c.countersFor(ctx, r)
	}
	if err != nil {
		return j, err
	}
	for _, run := range c.runs {
		if problems := run.Capture.Problems(); len(problems) > 0 {
			return j, run.failed(errors.New("some of the capture could not be read"))
		}
	}
	j = Judgement{Rule: r, Judged: len(all)}
	var doubt error
	for _, e := range all {
		switch {
		case math.IsNaN(e.After):
			doubt = c.runs[1].failed(e.unknown(r))
		case math.IsNaN(e.Before) && r.signed:
			doubt = c.runs[0].failed(e.unknown(r))
		case r.breaks(e) && (e.doubt == nil || r.above && !r.signed):
			if j.Failed++; j.Failed == 1 || r.badness(e) > r.badness(j.Worst) {
				j.Worst = e
			}
		case e.doubt != nil:
			doubt = e.doubt
		}
	}
	if j.Failed > 0 {
		return j, nil
	}
	if doubt == nil {
		j.Worst = slices.MaxFunc(all, func(a, b Measurement) int { return cmp.Compare(r.badness(a), r.badness(b)) })
	}
	return j, doubt
}

// valueOf returns what is held against the limit, in the limit's units.
func (r *Rule) valueOf(e Measurement) float64 {
	if r.measure == share {
		return e.ChangePerHost
	}
	value := e.After
	if r.signed {
		value -= e.Before
	}
	if r.measure == seconds && e.Series != nil {
		return value / e.Series.Full()
	}
	return value
}

// breaks reports whether a figure meets the rule's condition.
func (r *Rule) breaks(e Measurement) bool {
	value := r.valueOf(e)
	if math.Abs(value-r.limit) <= 1e-12*math.Abs(r.limit) { // rounding must not tip 105 against 100 over +5%
		return r.orEqual
	}
	return (value > r.limit) == r.above
}

func (r *Rule) badness(e Measurement) float64 {
	if r.above {
		return r.valueOf(e)
	}
	return -r.valueOf(e)
}

// unknown says why a run lacks the figure.
func (e Measurement) unknown(r Rule) error {
	var where string
	if e.Phase != "" {
		where = fmt.Sprintf(" in the phase %q", e.Phase)
	}
	switch r.figure {
	case stepFigure:
		return fmt.Errorf("its traffic shows no steps%s: use duration, or a counter", where)
	case durationFigure:
		if e.Phase == "" {
			return errors.New("it has no samples over a length of time")
		}
		return fmt.Errorf("it has no phase %q", e.Phase)
	case errorsFigure:
		return fmt.Errorf("no error counter was recorded%s", where)
	}
	return fmt.Errorf("the %s of %s is unknown%s", r.statistic, seriesName(e.Series), where)
}

func seriesName(s *query.Series) string {
	if s.Host == "" || s.Host == query.Summed {
		return s.Counter + " on " + s.Device
	}
	return s.Counter + " on " + s.Host + " " + s.Device
}

func (c *Comparison) timesFor(r Rule) ([]Measurement, error) {
	if i := slices.IndexFunc(c.Timings, Timing.StepsDiffer); i >= 0 && r.figure == stepFigure && r.signed {
		bytes := c.Timings[i].StepBytes
		return nil, fmt.Errorf("the steps are not the same work, as a host sends %.3g MB in one before and %.3g MB after: use duration, or a counter", bytes.Before/1e6, bytes.After/1e6)
	}
	all := lists.Map(c.Timings, func(t Timing) Measurement {
		if r.figure == durationFigure {
			return Measurement{Figure: t.Duration, Phase: t.Phase}
		}
		return Measurement{Figure: map[string]Figure{"": t.Step, "mean": t.Step, "median": t.MedianStep, "p99": t.P99Step}[r.statistic], Phase: t.Phase}
	})
	// A phase such as loading has steps in neither run.
	if known := lists.Filter(all, func(e Measurement) bool { return !math.IsNaN(e.Before) || !math.IsNaN(e.After) }); len(known) > 0 {
		all = known
	}
	if len(all) == 0 {
		return nil, errors.New("the runs last no time")
	}
	return all, nil
}

// doubtOf says why a counter may have risen by more than its row shows.
func (c *Comparison) doubtOf(r Rule, p Pair) error {
	for i, row := range []*query.Row{p.Before, p.After} {
		if row == nil || i == 0 && !r.signed {
			continue
		}
		if slices.Contains(row.Notes, query.NoteSaturated) {
			return c.runs[i].failed(fmt.Errorf("%s is stuck at its highest value: clear it, or leave it out of the selection", seriesName(&row.Series)))
		}
	}
	return nil
}

// errorsFor adds up the error counters of each phase.
func (c *Comparison) errorsFor(r Rule) ([]Measurement, error) {
	counted := lists.Filter(c.Pairs, func(p Pair) bool {
		return p.Group == schema.Errors && p.Kind != schema.Gauge && !p.Part
	})
	if len(counted) == 0 {
		return nil, errors.New("no error counter was recorded, or selected")
	}
	return lists.Map(lists.GroupBy(counted, Pair.Phase), func(pairs []Pair) Measurement {
		e := Measurement{Series: &query.Series{Kind: schema.Counter, Group: schema.Errors}, Phase: pairs[0].Phase()}
		sums := [2]float64{math.NaN(), math.NaN()}
		for _, p := range pairs {
			for i, delta := range []float64{p.Delta.Before, p.Delta.After} {
				if math.IsNaN(sums[i]) {
					sums[i] = delta
				} else if !math.IsNaN(delta) {
					sums[i] += delta
				}
			}
			if e.doubt = cmp.Or(e.doubt, c.doubtOf(r, p)); p.After == nil && e.doubt == nil {
				e.doubt = c.runs[1].failed(fmt.Errorf("%s was not recorded", seriesName(&p.Series)))
			}
		}
		e.Figure = newFigure(sums[0], sums[1])
		e.ChangePerHost = change(sums[0]/float64(len(c.Before.Hosts)), sums[1]/float64(len(c.After.Hosts)))
		return e
	}), nil
}
