package follow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/budget"
	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/schema"
)

// A change is a stream's new interval.
type change struct {
	port *port
	*stream
	was time.Duration
	// why is empty for a change that the budget has made.
	why string
}

func (c change) isSlower() bool { return c.pace.Interval() > c.was }

func (c change) reason() string {
	switch {
	case c.why != "":
		return c.why
	case !c.isSlower():
		return "there is room again"
	}
	switch c.pace.SlowedBy {
	case budget.NIC:
		return "reads would keep the NIC busy for over half the time"
	case budget.Lock:
		return "reads would hold the kernel's lock on all interfaces for over a tenth of the time"
	case budget.Threads:
		return "reads would take too many threads"
	case budget.CPU:
		return "reads would take over half of the CPUs"
	case budget.Quota:
		return "reads would take too much of the cgroup's CPU quota"
	}
	return "the writer would not keep up"
}

func (c change) String() string {
	what := c.planned.Outputs[len(c.planned.Outputs)-1].Counter
	if n := len(c.planned.Outputs); n > 1 {
		what = fmt.Sprint(n, " counters")
	}
	return fmt.Sprintf("%s through %s at %s, not %s", what, c.planned.Source, plan.Rate(c.pace.Interval()), plan.Rate(c.was))
}

// noteChanges stores an event for each port whose running streams have changed.
func (f *Follower) noteChanges(changes []change) {
	var details []string
	for i, c := range changes {
		if c.Sampler != nil {
			details = append(details, c.String())
		}
		if last := i+1 == len(changes) || changes[i+1].port != c.port; last && len(details) > 0 {
			f.note(schema.PaceChanged, c.port.Device, c.reason()+": "+strings.Join(details, "; "))
			details = nil
		}
	}
}

// After the first few lines about the pace, there is at most one in paceLineEvery.
const (
	firstPaceLines = 4
	paceLineEvery  = 10 * time.Minute
)

// warnOfChanges gives one line, however many streams have changed. It names the fastest.
func (f *Follower) warnOfChanges(changes []change) {
	if slices.ContainsFunc(changes, change.isSlower) {
		changes = slices.DeleteFunc(changes, func(c change) bool { return !c.isSlower() })
	}
	if len(changes) == 0 || f.paceLines >= firstPaceLines && time.Since(f.paceLineAt) < paceLineEvery {
		return
	}
	f.paceLines, f.paceLineAt = f.paceLines+1, time.Now()
	fastest := slices.MinFunc(changes, func(a, b change) int { return cmp.Compare(a.pace.Wanted, b.pace.Wanted) })
	who := fastest.port.Device
	if set := fastest.port.QPSet; set != nil { // sets are many, and come and go
		who = "per-QP sets of " + set.Port
	} else if ports := len(slices.CompactFunc(slices.Clone(changes), func(a, b change) bool { return a.port == b.port })); ports > 1 {
		who += fmt.Sprintf(" and %d more", ports-1)
	}
	line := fmt.Sprintf("%s: %s, so reading %v", who, fastest.reason(), fastest)
	if fastest.isSlower() {
		line += ": " + fastest.planned.Override()
	}
	if f.paceLines == firstPaceLines {
		line += " (further changes of pace are stored as events)"
	}
	f.Planner.Warn("%s", line)
}
