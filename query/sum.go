package query

import (
	"time"

	"github.com/rdmarec/rdmarec/query/internal/axis"
)

// Members of a sum that start or end within a moment of each other were meant
// to do so together. In a short run, a moment is a tenth of it.
const momentNs = int64(time.Second)

// underway returns the time in which a track can have a rate: that in which it
// runs, but for the moments in which the members of a sum are starting or ending.
func (t *track) underway() axis.Axis {
	runs := t.running()
	if len(t.ports) < 2 {
		return runs
	}
	for i, run := range runs {
		slackNs := min(momentNs, (run.EndNs-run.StartNs)/10)
		for _, m := range t.members {
			if m.StartNs <= run.StartNs+slackNs {
				runs[i].StartNs = max(runs[i].StartNs, m.StartNs)
			}
			if m.EndNs >= run.EndNs-slackNs {
				runs[i].EndNs = min(runs[i].EndNs, m.EndNs)
			}
		}
	}
	return runs
}

func (t *track) newResampler(selected axis.Axis) *axis.Resampler {
	underway, sum := t.underway(), len(t.ports) > 1
	if sum {
		selected = selected.During(underway)
	}
	return axis.NewResampler(axis.Grid{Axis: selected, StepNs: int64(t.Step)}, underway, sum)
}

// partialSlots returns the slots in which a sum is taken while one of its ports is not recorded.
func (t *track) partialSlots(selected axis.Axis) map[int]bool {
	if len(t.ports) < 2 {
		return nil
	}
	rated, partial := selected.During(t.underway()), map[int]bool{}
	for _, port := range t.ports {
		for _, absence := range append([]axis.Span{{EndNs: port.first.StartNs}, {StartNs: port.endNs, EndNs: axis.MaxNs}}, port.pauses...) {
			for s := range rated.Within(absence.StartNs, absence.EndNs) {
				partial[s.Slot] = true
			}
		}
	}
	return partial
}
