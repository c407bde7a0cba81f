package axis

import "github.com/rdmarec/rdmarec/internal/series"

// A Joiner keeps a sliver of a window from passing for a whole one. A window that
// has a rate for under half the step is joined to the next, and the last such to
// the one before. Joined windows keep their times, and share their mean rate.
type Joiner struct {
	StepNs int64
	// Take gets the windows that have a rate, in order.
	Take func([]series.Interval)

	// last waits in case the slivers, which follow it, end the series.
	last, slivers []series.Interval
	sliverNs      int64
}

// Add takes the next windows of a [Resampler].
func (j *Joiner) Add(windows []series.Interval) {
	for len(windows) > 0 {
		whole := 0
		for j.sliverNs == 0 && whole < len(windows) && j.isWhole(&windows[whole]) {
			whole++
		}
		if whole > 0 {
			j.release()
			j.Take(windows[:whole-1])
			j.last = append(j.last, windows[whole-1])
		} else if windows[0].HasRate() {
			j.addStepByStep(windows[0])
		}
		windows = windows[max(whole, 1):]
	}
}

// Finish gives out what is held back.
func (j *Joiner) Finish() {
	j.holdSlivers()
	j.release()
}

// HeldNs returns the start of what is held back, or [MaxNs] if nothing is.
func (j *Joiner) HeldNs() int64 {
	switch {
	case len(j.last) > 0:
		return j.last[0].StartNs
	case len(j.slivers) > 0:
		return j.slivers[0].StartNs
	}
	return MaxNs
}

// Only where nothing moved can a resampler's interval cross the grid.
func (j *Joiner) isWhole(v *series.Interval) bool {
	return v.Ns() == j.StepNs && v.HasRate() && (v.Rate != 0 || v.StartNs%j.StepNs == 0)
}

func (j *Joiner) addStepByStep(v series.Interval) {
	for v.Ns() > 0 {
		part := v
		part.EndNs = min(v.EndNs, v.StartNs-v.StartNs%j.StepNs+j.StepNs)
		if steps := v.Ns() / j.StepNs; j.sliverNs == 0 && part.Ns() == j.StepNs && steps > 1 {
			part.EndNs = v.StartNs + (steps-1)*j.StepNs
		}
		j.slivers, j.sliverNs = append(j.slivers, part), j.sliverNs+part.Ns()
		if 2*j.sliverNs >= j.StepNs {
			j.release()
			j.holdSlivers()
		}
		v.StartNs = part.EndNs
	}
}

func (j *Joiner) holdSlivers() {
	j.last, j.slivers, j.sliverNs = append(j.last, j.slivers...), j.slivers[:0], 0
}

// release gives out the last windows, at their mean rate.
func (j *Joiner) release() {
	if len(j.last) > 1 {
		var amount, ns float64
		for _, v := range j.last {
			amount, ns = amount+v.Rate*float64(v.Ns()), ns+float64(v.Ns())
		}
		for i := range j.last {
			j.last[i].Rate = amount / ns
		}
	}
	if len(j.last) > 0 {
		j.Take(j.last)
	}
	j.last = j.last[:0]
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
