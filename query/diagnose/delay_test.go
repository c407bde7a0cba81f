package diagnose

import (
	"math"
	"testing"
	"time"
)

func TestADelayLiesWhereTheHostComputesOn(t *testing.T) {
	for name, c := range map[string]struct {
		model
		window int
		// The host should have sent dueMs into a step, and does so lateMs later, in so many steps.
		dueMs, lateMs float64
		steps         int
	}{
		"a late host":       {model{extraMs: lateBy(2, 30)}, 0, 100, 30, 39},
		"in several pieces": {model{extraMs: lateBy(2, 30), steps: 400}, 2000, 100, 30, 399},
		"a clock is off":    {model{extraMs: lateBy(2, 30), skewMs: func(host int) float64 { return float64(host%3) * 4 }}, 0, 100, 30, 39},
		"a stall":           {model{extraMs: lateBy(2, 900, 20)}, 0, 100, 900, 1},
	} {
		c.jitter = 0.002
		l := c.run().findWithin(c.window)
		delays := l.Findings[0].Delays()
		if len(delays) < c.steps-1 || len(delays) > c.steps+1 {
			t.Errorf("%s: %v has %d delays, want %d", name, verdict(l), len(delays), c.steps)
		}
		steps := l.Steps
		for _, d := range delays {
			for !steps[0].End.After(d.End) {
				steps = steps[1:]
			}
			ms := func(from, to time.Time) float64 { return to.Sub(from).Seconds() * 1000 }
			if due, late := ms(steps[0].Start, d.Due), ms(d.Due, d.End); math.Abs(due-c.dueMs) > 3 || math.Abs(late-c.lateMs) > 3 {
				t.Fatalf("%s: in step %d it is due at %.1f ms and %.1f ms late", name, steps[0].Number, due, late)
			}
			steps = steps[1:] // no step has two
		}
	}
}
