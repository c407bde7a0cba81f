package diagnose

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A Timing is how long two runs and their steps took, in seconds. What a run lacks is NaN.
type Timing struct {
	// Phase is set if the comparison is by phase.
	Phase string
	// Duration is the selected time between the first sample and the last.
	Duration Figure
	// Step is the mean length of the steps, which also shows a host that is late only now and then.
	// By phase, a step belongs to the phase that holds its middle.
	Step, MedianStep, P99Step Figure
	// StepBytes is what a host sends in the median step. Where a run has several jobs, the steps are those of the longest.
	StepBytes Figure
}

// StepsDiffer reports whether the runs' steps move other bytes, and so are not the same work. Their times then have no Change.
func (t Timing) StepsDiffer() bool {
	const alike = 0.2
	return t.StepBytes.Before > 0 && t.StepBytes.After > 0 && !stat.Near(t.StepBytes.Before, t.StepBytes.After, alike)
}

// findTimings reads both runs' bytes, to find their steps.
func (c *Comparison) findTimings(ctx context.Context) error {
	var (
		names  []string
		phases [2]map[string]*timedPhase
	)
	for i, covered := range []query.Coverage{c.Before, c.After} {
		loop, err := Steps(ctx, c.runs[i].Capture, c.runs[i].Selection)
		if err != nil {
			return c.runs[i].failed(err)
		}
		phases[i] = map[string]*timedPhase{}
		job := slices.MaxFunc(append([]*Job{{}}, loop.Jobs...), func(a, b *Job) int {
			return cmp.Compare(time.Duration(len(a.Steps))*a.StepTime(50), time.Duration(len(b.Steps))*b.StepTime(50))
		})
		steps := job.Steps
		for _, span := range c.spans(c.runs[i], covered) {
			if phases[0][span.Name] == nil && phases[1][span.Name] == nil {
				names = append(names, span.Name)
			}
			if phases[i][span.Name] == nil {
				phases[i][span.Name] = &timedPhase{Job: Job{Hosts: job.Hosts}}
			}
			p := phases[i][span.Name]
			p.length += span.End.Sub(span.Start)
			for ; len(steps) > 0 && steps[0].Start.Add(steps[0].Length()/2).Before(span.End); steps = steps[1:] {
				p.Steps = append(p.Steps, steps[0])
			}
		}
	}
	for _, name := range names {
		before, after := phases[0][name].figures(), phases[1][name].figures()
		figure := func(i int) Figure { return newFigure(before[i], after[i]) }
		t := Timing{Phase: name, Duration: figure(0), MedianStep: figure(1), Step: figure(2), P99Step: figure(3), StepBytes: figure(4)}
		if t.StepsDiffer() {
			for _, f := range []*Figure{&t.Step, &t.MedianStep, &t.P99Step} {
				f.Change, f.ChangePerHost = math.NaN(), math.NaN()
			}
		}
		c.Timings = append(c.Timings, t)
	}
	return nil
}

// spans returns the selected time of a run, in order. They have names only if the comparison is by phase.
func (c *Comparison) spans(run Run, covered query.Coverage) (spans []query.Phase) {
	for _, p := range run.Capture.Phases() {
		if run.Selection.Phase != "" && p.Name != run.Selection.Phase {
			continue
		}
		if !c.shape.ByPhase {
			p.Name = ""
		}
		p.Start = slices.MaxFunc([]time.Time{p.Start, covered.Start}, time.Time.Compare)
		if p.End = slices.MinFunc([]time.Time{p.End, covered.End}, time.Time.Compare); p.End.After(p.Start) {
			spans = append(spans, p)
		}
	}
	return spans
}

type timedPhase struct {
	length time.Duration
	Job
}

// figures returns the seconds of the phase, and of its median, mean and 99th percentile step, and then a host's bytes in a step.
func (p *timedPhase) figures() [5]float64 {
	figures := [5]float64{math.NaN(), math.NaN(), math.NaN(), math.NaN(), math.NaN()}
	if p == nil {
		return figures
	}
	if figures[0] = p.length.Seconds(); len(p.Steps) > 0 {
		var all time.Duration
		for _, s := range p.Steps {
			all += s.Length()
		}
		figures[1], figures[2], figures[3] = p.StepTime(50).Seconds(), all.Seconds()/float64(len(p.Steps)), p.StepTime(99).Seconds()
		figures[4] = stat.MedianOf(p.Steps, func(s Step) float64 { return float64(s.Bytes) }) / float64(len(p.Hosts))
	}
	return figures
}

func newFigure(before, after float64) Figure {
	return Figure{Before: before, After: after, Change: change(before, after), ChangePerHost: change(before, after)}
}
