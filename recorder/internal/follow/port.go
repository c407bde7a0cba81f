package follow

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A port that could not be read is opened again after a wait that doubles.
const (
	firstRetry = time.Second
	lastRetry  = time.Minute
)

// A port is one that is being followed.
type port struct {
	source.Port
	// found is the port as the census has it, without facts.
	found source.Port
	// plan is nil while the port is being opened.
	plan    *plan.Plan
	streams []*stream

	// dueAt is when to describe the port again, or, if it has no streams, to
	// open it again. It is zero if there is nothing to wait for.
	dueAt time.Time
	retry time.Duration
}

type stream struct {
	*sampler.Sampler
	source string
	// failing is set once an outage has been noted, and until its end has.
	failing bool
}

func (p *port) hasStreams() bool { return p.plan != nil && len(p.plan.Streams) > 0 }

func streamsOf(ports []*port) (streams []*stream) {
	for _, p := range ports {
		streams = append(streams, p.streams...)
	}
	return streams
}

// adopt starts to follow a port.
func (f *Follower) adopt(found source.Port) *port {
	p := &port{Port: found, found: found, retry: firstRetry}
	if set := found.QPSet; set != nil {
		// The kernel reuses a set's number at once, so it cannot be the name.
		f.setsSeen[set.Port]++
		p.Device = fmt.Sprintf("%s/set%d", source.AsText(set.Port), f.setsSeen[set.Port])
		if set.PID != 0 {
			p.Device += fmt.Sprintf("-pid%d", set.PID)
		}
	}
	f.ports = append(f.ports, p)
	f.open(p)
	return p
}

// bare returns the port under the name that it is recorded by, without facts.
func (p *port) bare() source.Port {
	bare := p.found
	bare.Device = p.Device
	return bare
}

func (f *Follower) open(p *port) {
	p.plan, p.dueAt = nil, time.Time{}
	bare, late := p.bare(), f.running
	f.aside(func() (_, _ func()) {
		if late {
			f.Prepare(bare)
		}
		described := f.Census.Describe(bare)
		planned := f.Planner.Open(described)
		return func() { f.opened(p, described, planned) }, planned.Close
	})
}

func (f *Follower) opened(p *port, described source.Port, planned *plan.Plan) {
	if !slices.Contains(f.ports, p) {
		planned.Close()
		return
	}
	p.Port, p.plan = described, planned
	switch {
	case p.Vacant():
		p.dueAt = time.Now().Add(lastRetry)
		return
	case p.hasStreams():
		p.dueAt = time.Now().Add(describeEvery)
	case slices.ContainsFunc(planned.Refusals, func(r plan.Refusal) bool { return r.Tried }):
		p.dueAt, p.retry = time.Now().Add(p.retry), min(2*p.retry, lastRetry)
	}
	if f.running {
		f.Review(Opened{p.Port, planned})
		f.announce(p)
		f.start(p)
	}
}

func (f *Follower) announce(p *port) {
	if p.plan != nil {
		for _, planned := range p.plan.Streams {
			f.Drain.Announce(p.Port.Port, planned)
		}
	}
}

// start starts the samplers of those ports that have been opened.
func (f *Follower) start(ports ...*port) {
	f.makeRoom()
	for _, p := range ports {
		if p.plan == nil {
			continue
		}
		for _, planned := range p.plan.Streams {
			s, err := sampler.Start(sampler.Config{
				Reader: planned.Reader, Counters: len(planned.Counters), Timing: planned.Timing,
				Interval: planned.Interval, Clock: f.Planner.Clock, Pacing: f.Pacing,
			})
			if err != nil {
				f.Planner.Warn("%s: %s is not recorded: %v", p.Device, planned.Source, err)
				continue
			}
			p.streams = append(p.streams, &stream{Sampler: s, source: planned.Source})
			f.Drain.Add(p.Device, planned, s)
		}
	}
}

// makeRoom gives each sampler a P of its own, as it keeps it while it sleeps.
func (f *Follower) makeRoom() {
	needed := f.spareProcs
	for _, p := range f.ports {
		if p.plan != nil {
			needed += len(p.plan.Streams)
		}
	}
	if needed > runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(needed)
	}
}

// stop ends the ports' samplers, each of which takes a last read.
func (f *Follower) stop(ports ...*port) {
	for _, s := range streamsOf(ports) {
		s.Stop()
	}
	limit := time.Now().Add(lastReadPatience)
	for _, s := range streamsOf(ports) {
		s.Finish(limit)
	}
	for _, p := range ports {
		f.noteOutages(p)
		p.streams = nil
	}
}

// drop stops following the ports.
func (f *Follower) drop(ports ...*port) {
	f.stop(ports...)
	f.ports = slices.DeleteFunc(f.ports, func(p *port) bool { return slices.Contains(ports, p) })
}
