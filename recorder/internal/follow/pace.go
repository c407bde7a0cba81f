package follow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/budget"
	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// A stream is a planned stream with its pace, and with its sampler once it runs.
type stream struct {
	*sampler.Sampler
	planned *plan.Stream
	pace    budget.Stream
	// resting says why the stream wants a longer interval than it usually does.
	resting string
	// failing is set once an outage has been noted, and until its end has.
	failing bool
	// reads is how many it had made when the costs were last measured.
	reads int64
}

func newStream(port source.Port, planned *plan.Stream) *stream {
	s := &stream{planned: planned, pace: budget.Stream{
		NIC: fmt.Sprint(nicClass(port), port.Name), Class: fmt.Sprint(port.Class, port.Driver, planned.Source, planned.Key),
		Fixed: planned.IsFixed(), Bytes: planned.HasBytes(), HoldsLock: planned.HoldsLock(),
		Values: len(planned.Outputs), Weight: max(planned.ReadTime, 1), ReadTime: planned.ReadTime, NICTime: planned.ReadTime,
	}}
	s.pace.Wanted, s.resting = planned.Wanted(port.State, planned.Sample.Values[0])
	return s
}

// nicClass counts a per-QP set with its device.
func nicClass(port source.Port) source.Class {
	if port.Class == source.QPSet {
		return source.RDMA
	}
	return port.Class
}

// PaceAtStart gives the ports' streams the intervals at which a recording on so many CPUs would start.
func PaceAtStart(ports []Opened, cpus int) {
	var streams []*stream
	for _, p := range ports {
		for _, planned := range p.Plan.Streams {
			streams = append(streams, newStream(p.Port, planned))
		}
	}
	newBudget(cpus).Pace(pacesOf(streams), time.Now())
	for _, s := range streams {
		s.planned.Interval = s.pace.Interval()
	}
}

func newBudget(cpus int) *budget.Budget {
	return &budget.Budget{Threads: sampler.MostWorkers, CPUs: cpus}
}

func pacesOf(streams []*stream) []*budget.Stream {
	paces := make([]*budget.Stream, len(streams))
	for i, s := range streams {
		paces[i] = &s.pace
	}
	return paces
}

// A change is a stream's new interval.
type change struct {
	port *port
	*stream
	was time.Duration
	// why is empty for a change that the budget has made.
	why string
}

// pace keeps the budgets, with what is known by now, and tells of each change.
func (f *Follower) pace() {
	var changes []change
	for _, p := range f.ports {
		for _, s := range p.streams {
			c := change{port: p, stream: s, was: s.pace.Interval()}
			if s.Sampler != nil {
				c.why = s.observe(p.State)
			}
			changes = append(changes, c)
		}
	}
	f.budget.Pace(pacesOf(streamsOf(f.ports)), time.Now())
	for _, c := range changes {
		if c.Sampler == nil {
			c.planned.Interval = c.pace.Interval()
		} else if c.pace.Interval() != c.was {
			c.SetInterval(c.pace.Interval())
		}
	}
	changes = slices.DeleteFunc(changes, func(c change) bool { return c.pace.Interval() == c.was })
	f.noteChanges(changes)
	f.warnOfChanges(slices.DeleteFunc(changes, func(c change) bool { return c.why != "" }))
}

// observe takes in how a running stream stands. It returns why it now wants another interval, if it does.
func (s *stream) observe(state string) (why string) {
	s.pace.ReadTime, s.pace.NICTime = s.ReadTime()
	first := s.planned.Sample.Values[0]
	if counts, _ := s.Counts(); counts.Reads > 0 {
		first = s.Latest()
	}
	wanted, resting := s.planned.Wanted(state, first)
	if wanted != s.pace.Wanted {
		why = cmp.Or(resting, "it is no longer so that "+s.resting)
	}
	s.pace.Wanted, s.resting = wanted, resting
	return why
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

// warnOfChanges gives one line, however many streams have changed. It names the fastest.
func (f *Follower) warnOfChanges(changes []change) {
	if slices.ContainsFunc(changes, change.isSlower) {
		changes = slices.DeleteFunc(changes, func(c change) bool { return !c.isSlower() })
	}
	if len(changes) == 0 {
		return
	}
	fastest := slices.MinFunc(changes, func(a, b change) int { return cmp.Compare(a.pace.Wanted, b.pace.Wanted) })
	who := fastest.port.Device
	if set := fastest.port.QPSet; set != nil { // sets are many, and come and go
		who = "per-QP sets of " + set.Port
	} else if ports := len(slices.CompactFunc(slices.Clone(changes), func(a, b change) bool { return a.port == b.port })); ports > 1 {
		who += fmt.Sprintf(" and %d more", ports-1)
	}
	line := fmt.Sprintf("%s: %s, so reading %v", who, fastest.reason(), fastest)
	if fastest.isSlower() {
		line += ": " + plan.Override(fastest.planned.Source, fastest.pace.Wanted)
	}
	f.Planner.Warn("%s", line)
}
