package clock

import (
	"math"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/schema"
)

// kernelMonotonicAtStart is what CLOCK_MONOTONIC showed at processStart, which
// package time hides. It errs late, so that a sleep never ends before its deadline.
var kernelMonotonicAtStart = func() int64 {
	least := int64(math.MaxInt64)
	for range 16 {
		var now unix.Timespec
		before := monotonic()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every kernel has this clock
		least = min(least, now.Nano()-before)
	}
	return least
}()

// KernelState returns the kernel's view of the wall clock, or nil if it will
// not tell, as under some seccomp filters. It changes nothing.
func KernelState() *schema.Clock {
	var timex unix.Timex
	state, err := unix.Adjtimex(&timex)
	if err != nil {
		return nil
	}
	return describe(state, &timex)
}

//nolint:unconvert // the fields have 32 bits on some systems
func describe(state int, timex *unix.Timex) *schema.Clock {
	const microsecond = 1000
	offsetUnit := int64(microsecond)
	if timex.Status&unix.STA_NANO != 0 {
		offsetUnit = 1
	}
	return &schema.Clock{
		Synchronized:     state != unix.TIME_ERROR,
		EstimatedErrorNs: int64(timex.Esterror) * microsecond,
		MaxErrorNs:       int64(timex.Maxerror) * microsecond,
		OffsetNs:         int64(timex.Offset) * offsetUnit,
	}
}
