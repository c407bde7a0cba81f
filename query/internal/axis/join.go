package axis

import "github.com/rdmarec/rdmarec/internal/series"

// A Joiner keeps a sliver of a window from passing for a whole one. A window that
// has a rate for under half the step is joined to the next, and the last such to
// the one before. What it gives out has the right rates and lengths, but not times.
type Joiner struct {
	StepNs int64
	Take   func([]series.Interval)

	// last waits in case the sliver, which follows it, ends the series.
	last, sliver series.Interval
}

// Add takes the next windows of a [Resampler].
func (j *Joiner) Add(windows []series.Interval) {
	for len(windows) > 0 {
		whole := 0
		for j.sliver.Ns() == 0 && whole < len(windows) && j.isWhole(&windows[whole]) {
			whole++
		}
		if whole > 0 {
			j.Take(windows[:whole-1])
			j.hold(windows[whole-1])
		} else if windows[0].HasRate() {
			j.addStepByStep(windows[0])
		}
		windows = windows[max(whole, 1):]
	}
}

// Finish gives out what is held back.
func (j *Joiner) Finish() {
	j.last, j.sliver = Join(j.last, j.sliver), series.Interval{}
	j.hold(series.Interval{})
}

// Only where nothing moved can a resampler's interval cross the grid.
func (j *Joiner) isWhole(v *series.Interval) bool {
	return v.Ns() == j.StepNs && v.HasRate() && (v.Rate != 0 || v.StartNs%j.StepNs == 0)
}

func (j *Joiner) addStepByStep(v series.Interval) {
	for v.Ns() > 0 {
		part := v
		part.EndNs = min(v.EndNs, v.StartNs-v.StartNs%j.StepNs+j.StepNs)
		if steps := v.Ns() / j.StepNs; j.sliver.Ns() == 0 && part.Ns() == j.StepNs && steps > 1 {
			part.EndNs = v.StartNs + (steps-1)*j.StepNs
		}
		if j.sliver = Join(j.sliver, part); 2*j.sliver.Ns() >= j.StepNs {
			j.hold(j.sliver)
			j.sliver = series.Interval{}
		}
		v.StartNs = part.EndNs
	}
}

func (j *Joiner) hold(v series.Interval) {
	if j.last.Ns() > 0 {
		j.Take([]series.Interval{j.last})
	}
	j.last = v
}

// Join returns an interval as long as both, with their mean rate.
func Join(a, b series.Interval) series.Interval {
	switch {
	case a.Ns() == 0:
		return b
	case b.Ns() == 0:
		return a
	}
	ns := a.Ns() + b.Ns()
	return series.Interval{EndNs: ns, Rate: (a.Rate*float64(a.Ns()) + b.Rate*float64(b.Ns())) / float64(ns)}
}
