package drain

import (
	"fmt"
	"time"
)

const (
	// A driver's time may lie mostAhead after its read, as its clock is not quite ours.
	mostAhead = int64(time.Millisecond)
	// It may stand still for mostStill while the value moves, as a coarse clock does.
	mostStill = int64(time.Second)
)

// stamps remembers the times that a driver has given a series.
type stamps struct {
	// trueNs is the last one that was stored, and stepNs the wall clock's step at that time.
	trueNs, stepNs int64
	// wrong is the last read's, as the driver gave it, if it could not be true.
	wrong int64
}

// driverTime returns the time and the doubt of the row for a value that the driver
// has stamped. It returns 0 if the driver has nothing newer than the last row.
//
// A stamp that cannot be true gives way to the time of the read. The driver may
// have fetched the value at any time since the read before, so that is its doubt.
func (c *column) driverTime(r *read, stamp int64, changed bool) (timeNs, readNs int64) {
	s, timeNs := &c.stamps, stamp-r.stepNs
	fault := c.faultOf(r, timeNs, changed)
	switch {
	case fault == "":
		*s = stamps{trueNs: timeNs, stepNs: r.stepNs}
		if timeNs >= c.timeNs {
			return timeNs, 0
		}
		// The last row has the time of its read. A new value must follow it so, or the recording may end without it.
		if !changed || r.timeNs < c.timeNs {
			return 0, 0
		}
		return r.timeNs, r.readNs + r.intervalNs
	case r.stepNs != s.stepNs && c.faultOf(r, stamp-s.stepNs, changed) == "":
		return 0, 0 // the driver fetched it before the wall clock stepped
	case stamp == s.wrong && !changed, r.timeNs < c.timeNs:
		return 0, 0
	}
	s.wrong = stamp
	c.onWrongTime(c, r.timeNs, fault, timeNs)
	return r.timeNs, r.readNs + r.intervalNs
}

// faultOf says why a driver's time cannot be true, or returns "".
func (c *column) faultOf(r *read, timeNs int64, changed bool) string {
	switch {
	case timeNs > r.latestNs():
		return "lies in the future"
	case timeNs <= 0 || timeNs < c.stamps.trueNs:
		return "goes back"
	case timeNs == c.stamps.trueNs && changed && r.timeNs-timeNs > mostStill+c.facts.RefreshNs:
		return "stands still while the value moves"
	}
	return ""
}

// latestNs is the latest time that a driver can truly give a value of this read.
func (r *read) latestNs() int64 { return r.timeNs + r.readNs + mostAhead }

func describeWrongTime(counter, fault string, offNs int64) string {
	return fmt.Sprintf("the driver's time for %s %s (%v from its read): the times of the reads are stored instead",
		counter, fault, time.Duration(offNs).Round(time.Millisecond))
}
