package clock

import (
	"testing"
	"time"
)

func TestStepsMoveTheWallAndNotTheLine(t *testing.T) {
	var ahead, pause time.Duration
	c := Following(func() int64 {
		time.Sleep(pause)
		pause = 0
		return time.Now().Add(ahead).UnixNano()
	})
	pause = 5 * time.Millisecond
	if step := c.CheckStep(c.Now()); step != 0 {
		t.Errorf("a preemption was taken for a step of %d ns", step)
	}
	for _, ahead = range []time.Duration{time.Hour, -time.Hour, 0, 50 * time.Millisecond} {
		step := time.Duration(c.CheckStep(c.Now()))
		if (step-ahead).Abs() > time.Millisecond || c.Step() != int64(step) {
			t.Errorf("the wall clock is %v ahead, but the step is %v", ahead, step)
		}
		before, now, after := time.Now(), time.Unix(0, c.Now()), time.Now()
		if now.Before(before.Add(-time.Millisecond)) || now.After(after.Add(time.Millisecond)) {
			t.Errorf("the line shows %v at %v", now, before)
		}
	}
}
