package follow

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/budget"
	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/quota"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A stream is a planned stream with its pace, and with its sampler once it runs.
type stream struct {
	*sampler.Sampler
	planned *plan.Stream
	pace    budget.Stream
	// failing is set once an outage has been noted, and until its end has.
	failing bool
	// reads is how many it had made when the costs were last measured.
	reads int64
}

func newStream(port source.Port, planned *plan.Stream) *stream {
	s := &stream{planned: planned, pace: budget.Stream{
		NIC: fmt.Sprint(nicClass(port), port.Name), Class: fmt.Sprint(port.Class, port.Driver, planned.Source, planned.Key),
		Fixed: planned.IsFixed(), Bytes: planned.HasBytes(), HoldsLock: planned.HoldsLock(),
		Values: len(planned.Outputs), Weight: planned.CPUTime, ReadTime: planned.ReadTime, NICTime: planned.ReadTime,
	}}
	s.pace.Wanted, _ = planned.Wanted(port.State, planned.Sample.Values[0])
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
	newBudget(cpus, quota.Watch("/proc"), false).Pace(pacesOf(streams), time.Now())
	for _, s := range streams {
		s.planned.Interval = s.pace.Interval()
	}
}

// newBudget starts with guesses, so that the writer has room before anything is
// measured. A read after a sleep finds cold caches, unlike those of the trial.
func newBudget(cpus int, quotas *quota.Watcher, spin bool) *budget.Budget {
	b := &budget.Budget{Threads: sampler.MostWorkers, CPUs: cpus, QuotaCPUs: quotas.CPUs(time.Now()), CPUPerWeight: 2, WriteNs: 20}
	if spin {
		b.CPUPerWeight = 0
	}
	return b
}

func pacesOf(streams []*stream) []*budget.Stream {
	paces := make([]*budget.Stream, len(streams))
	for i, s := range streams {
		paces[i] = &s.pace
	}
	return paces
}

// pace keeps the budgets, with what is known by now, and tells of each change.
func (f *Follower) pace() {
	hasSets := map[string]bool{}
	for _, p := range f.ports {
		if p.QPSet != nil {
			hasSets[p.QPSet.Port] = true
		}
	}
	var changes []change
	for _, p := range f.ports {
		for _, s := range p.streams {
			c := change{port: p, stream: s, was: s.pace.Interval()}
			if s.Sampler != nil {
				c.why = s.observe(p.State, hasSets[p.Device])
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

// besideSets is the interval of a port's own read through netlink, while it has per-QP sets.
const besideSets = time.Second

// observe takes in how a running stream stands. It returns why it now wants another interval, if it does.
func (s *stream) observe(state string, hasSets bool) (why string) {
	s.pace.ReadTime, s.pace.NICTime = s.ReadTime()
	first := s.planned.Sample.Values[0]
	if counts, _ := s.Counts(); counts.Reads > 0 {
		first = s.Latest()
	}
	wanted, resting := s.planned.Wanted(state, first)
	if hasSets && s.planned.Source == "netlink" && !s.pace.Fixed && wanted < besideSets {
		wanted, resting = besideSets, "each read of the port asks its per-QP sets once for every counter"
	}
	if wanted != s.pace.Wanted {
		why = cmp.Or(resting, "back to its usual pace")
	}
	s.pace.Wanted = wanted
	return why
}
