// Package clock keeps a recording's own line of time: the wall clock as it
// stood at the start, carried on by the monotonic clock. The kernel slews both
// alike, so they part only when the wall clock is stepped.
package clock

import (
	"sync/atomic"
	"time"
)

var processStart = time.Now()

// monotonic counts from the start of the process, without a system call.
func monotonic() int64 { return int64(time.Since(processStart)) }

// leastStep is the smallest step of the wall clock that is noticed.
const leastStep = int64(20 * time.Microsecond)

// A Clock tells nanoseconds since the epoch, and never goes back.
// Its methods neither allocate nor lock.
type Clock struct {
	wall func() int64
	// origin is the time on the line of processStart.
	origin int64
	// tolerance is how far the wall clock may seem to be off without having stepped.
	tolerance int64
	step      atomic.Int64
}

// New starts a line at the wall clock's present time.
func New() *Clock { return Following(func() int64 { return time.Now().UnixNano() }) }

// Following is New for another wall clock than the system's.
func Following(wall func() int64) *Clock {
	c := &Clock{wall: wall}
	origin, doubt := c.wallAhead()
	c.origin, c.tolerance = origin, leastStep+4*doubt
	return c
}

// Now returns the time on the line.
func (c *Clock) Now() int64 { return c.origin + monotonic() }

// Monotonic returns what CLOCK_MONOTONIC shows at time t of the line.
func (c *Clock) Monotonic(t int64) int64 { return t - c.origin + kernelMonotonicAtStart }

// Step returns how far the wall clock was ahead of the line when last checked.
// It is exactly 0 until the wall clock is stepped.
func (c *Clock) Step() int64 { return c.step.Load() }

// CheckStep looks at the wall clock, and then returns [Clock.Step].
// The caller passes a time that it has just taken.
func (c *Clock) CheckStep(now int64) int64 {
	step := c.step.Load()
	if off := c.wall() - step - now; -c.tolerance <= off && off <= c.tolerance {
		return step
	}
	// The thread may only have been preempted between the two clocks.
	ahead, doubt := c.wallAhead()
	if off := ahead - step; max(off, -off) > c.tolerance+doubt {
		c.step.CompareAndSwap(step, ahead)
	}
	return c.step.Load()
}

// wallAhead measures the wall clock against the line, to within doubt.
func (c *Clock) wallAhead() (ahead, doubt int64) {
	for try := range 8 {
		before := c.Now()
		wall := c.wall()
		half := (c.Now() - before) / 2
		if try == 0 || half < doubt {
			ahead, doubt = wall-before-half, half
		}
	}
	return ahead, doubt
}
