package clock

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/schema"
)

// The units are those of adjtimex(2).
func TestTheKernelsStateIsInNanoseconds(t *testing.T) {
	for _, c := range []struct {
		state int
		timex unix.Timex
		want  schema.Clock
	}{
		{unix.TIME_OK, unix.Timex{Esterror: 2, Maxerror: 30, Offset: -4}, schema.Clock{Synchronized: true, EstimatedErrorNs: 2000, MaxErrorNs: 30_000, OffsetNs: -4000}},
		{unix.TIME_INS, unix.Timex{Status: unix.STA_NANO, Esterror: 2, Offset: -4}, schema.Clock{Synchronized: true, EstimatedErrorNs: 2000, OffsetNs: -4}},
		{unix.TIME_ERROR, unix.Timex{Status: unix.STA_UNSYNC, Maxerror: 16_000_000}, schema.Clock{MaxErrorNs: 16e9}},
	} {
		if got := describe(c.state, &c.timex); *got != c.want {
			t.Errorf("got %+v, want %+v", *got, c.want)
		}
	}
}

func TestMonotonicIsTheKernelsAndNeverEarly(t *testing.T) {
	c := New()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &before)
	got := c.Monotonic(c.Now())
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &after)
	if got < before.Nano() || got > after.Nano()+1e6 {
		t.Errorf("got %d between %d and %d", got, before.Nano(), after.Nano())
	}
}
