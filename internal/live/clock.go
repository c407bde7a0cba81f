package live

import "time"

// A clock relates the times of a host's samples to this machine's clock. Samples that keep
// coming, each the same long time ago, show a clock that is off and not data that is old.
type clock struct {
	// behindNs is negative if the host's clock is ahead.
	behindNs int64
	// lastNs is the time of the host's last sample, and ageNs how old that seemed when it came.
	lastNs, ageNs int64
	// arrivals counts the times that the host had more to say.
	arrivals int
}

// hear takes the time of the host's last sample.
func (c *clock) hear(lastNs int64, now time.Time) {
	if lastNs <= c.lastNs {
		return
	}
	const steady = 2 * time.Second
	ageNs := now.UnixNano() - lastNs
	switch {
	case ageNs < 0:
		c.behindNs = ageNs
	case ageNs < int64(staleAfter-steady):
		c.behindNs = 0
	case c.arrivals > 1 && time.Duration(ageNs-c.ageNs).Abs() < steady:
		c.behindNs = ageNs
	}
	c.lastNs, c.ageNs, c.arrivals = lastNs, ageNs, c.arrivals+1
}

// local returns a time of the host's clock by this machine's.
func (c *clock) local(ns int64) time.Time { return time.Unix(0, ns+c.behindNs) }
