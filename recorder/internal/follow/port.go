package follow

import (
	"errors"
	"fmt"
	"math/bits"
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

var errShortage = errors.New("the process has run out of descriptors or memory: raise ulimit -n, or select fewer devices")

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

func (p *port) isOpening() bool  { return p.plan == nil }
func (p *port) hasStreams() bool { return p.plan != nil && len(p.plan.Streams) > 0 }

func streamsOf(ports []*port) (streams []*stream) {
	for _, p := range ports {
		streams = append(streams, p.streams...)
	}
	return streams
}

func runningStreams(ports []*port) []*stream {
	return slices.DeleteFunc(streamsOf(ports), func(s *stream) bool { return s.Sampler == nil })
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
	if f.running {
		f.Planner.Descriptors.Expect(len(f.ports))
	}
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
	p.release()
	p.plan, p.dueAt = nil, time.Time{}
	bare, late := p.bare(), f.running
	f.aside(func() (_, _ func()) {
		if late {
			f.Prepare(bare)
		}
		var described source.Port
		var planned *plan.Plan
		if !source.Reliably(func() {
			described = f.Census.Describe(bare)
			planned = f.Planner.Open(described)
		}) { // the plan may lack anything
			planned.Close()
			planned = &plan.Plan{Refusals: []plan.Refusal{{Source: "any source", Err: errShortage, Tried: true}}}
		}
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
		p.dueAt = p.nextLook()
	case slices.ContainsFunc(planned.Refusals, func(r plan.Refusal) bool { return r.Tried }):
		p.dueAt, p.retry = time.Now().Add(p.retry), min(2*p.retry, lastRetry)
	}
	for _, s := range planned.Streams {
		p.streams = append(p.streams, newStream(p.Port, s))
	}
	switch {
	case !f.running:
	case f.HasTooManySeries(): // the writer would fail, and end the recording of all ports
		f.Planner.Warn("%s is not recorded: its counters would be more than the %d that a file holds", p.Device, f.MaxSeries)
		planned.Close()
		p.plan, p.streams, p.dueAt = new(plan.Plan), nil, time.Now().Add(lastRetry)
	default:
		f.Review(Opened{p.Port, planned})
		f.pace()
		f.announce(p)
		f.start(p)
	}
}

func (p *port) release() {
	if p.plan != nil {
		p.plan.Release()
	}
}

func (f *Follower) announce(p *port) {
	for _, s := range p.streams {
		f.Drain.Announce(p.Port.Port, s.planned)
	}
}

func (s *stream) config() sampler.Config {
	return sampler.Config{
		Reader: s.planned.Reader, Counters: len(s.planned.Counters), Timing: s.planned.Timing,
		Interval: s.planned.Interval, Shortest: s.planned.Nominal, ReadTime: s.planned.ReadTime,
		CPUTime: s.planned.CPUTime, Waits: s.planned.Waits,
		NIC: s.pace.NIC, HoldsLock: s.pace.HoldsLock,
	}
}

// start starts the samplers of those ports that have been opened.
func (f *Follower) start(ports ...*port) {
	for _, p := range ports {
		p.streams = slices.DeleteFunc(p.streams, func(s *stream) bool {
			config := s.config()
			if s.pace.HoldsLock && !s.pace.Fixed {
				config.Delay = f.nextDelay()
			}
			var err error
			if s.Sampler, err = f.pool.Add(config); err != nil {
				f.Planner.Warn("%s: %s is not recorded: %v", p.Device, s.planned.Source, err)
				return true
			}
			f.Drain.Add(p.Device, s.planned, s.Sampler)
			return false
		})
	}
	f.pool.Start()
}

// nextDelay staggers reads over the first half of their interval: 0, 1/4, 1/8,
// 3/8 and so on, each in the middle of the widest gap that is left.
func (f *Follower) nextDelay() float64 {
	f.staggered++
	return float64(bits.Reverse32(f.staggered-1)) / (1 << 33)
}

// stop ends the ports' samplers, each of which takes a last read.
func (f *Follower) stop(ports ...*port) {
	streams := runningStreams(ports)
	for _, s := range streams {
		s.Stop()
	}
	limit := time.Now().Add(lastReadPatience)
	for _, s := range streams {
		s.Finish(limit)
	}
	for _, p := range ports {
		f.noteOutages(p)
		p.streams = nil
		p.release()
	}
}

// drop stops following the ports.
func (f *Follower) drop(ports ...*port) {
	f.stop(ports...)
	f.ports = slices.DeleteFunc(f.ports, func(p *port) bool { return slices.Contains(ports, p) })
}
