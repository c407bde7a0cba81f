package live

import (
	"time"

	"github.com/rdmarec/rdmarec/query"
)

// A clock relates the times of a host's samples to this machine's clock. Samples that keep
// coming, each the same long time ago, show a clock that is off and not data that is old.
type clock struct {
	// behind is negative if the host's clock is ahead.
	behind time.Duration
	// last is the time of the host's last sample, and age how old that seemed when it came.
	last time.Time
	age  time.Duration
	// arrivals counts the times that the host had more to say.
	arrivals int
}

// hear takes the time of the host's last sample.
func (c *clock) hear(last, now time.Time) {
	if last.Equal(c.last) {
		return
	}
	if last.Before(c.last) { // its clock was set back
		*c = clock{}
	}
	const steady = 2 * time.Second
	age := now.Sub(last)
	switch {
	case age < 0:
		c.behind = age
	case age < query.Patience-steady:
		c.behind = 0
	case c.arrivals > 1 && (age-c.age).Abs() < steady:
		c.behind = age
	}
	c.last, c.age, c.arrivals = last, age, c.arrivals+1
}

// local returns a time of the host's clock by this machine's.
func (c *clock) local(t time.Time) time.Time { return t.Add(c.behind) }
