// Package follow keeps samplers running on the selected ports while devices
// come, go and change their names, and notes each change as an event.
//
// One goroutine at a time owns a [Follower]. Whatever asks the kernel runs
// beside it, so that a stuck device delays neither another nor the end.
package follow

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/recorder/internal/drain"
	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

const (
	// At the start, a port that is slow to open is waited for this long if
	// another has opened, and the second length otherwise. It joins in later.
	openPatience     = 3 * time.Second
	lastOpenPatience = 30 * time.Second
	// firstReadPatience and lastReadPatience bound the waits for stuck reads.
	firstReadPatience = 2 * time.Second
	lastReadPatience  = 600 * time.Millisecond
)

// Config says what to follow.
type Config struct {
	Census  *Census
	Devices *selector.Selector
	Planner *plan.Planner
	Drain   *drain.Drain
	Pacing  sampler.Pacing
	// Poll is how often the ports are listed.
	Poll time.Duration
	// Prepare readies a port that has come during the recording.
	Prepare func(source.Port)
	// Review sees the plan of each such port.
	Review func(Opened)
}

// Opened is a port with its plan.
type Opened struct {
	Port source.Port
	// Plan is nil if the port is still being opened.
	Plan *plan.Plan
}

// A Follower follows the ports of one recording.
type Follower struct {
	Config
	ports []*port
	// strangers holds the identities that the last census showed for the first time.
	strangers map[string]bool
	// setsSeen counts each port's per-QP sets.
	setsSeen map[string]int
	stepNs   int64
	running  bool
	// spareProcs is GOMAXPROCS without the samplers.
	spareProcs int

	// replies carries what is to be done with the result of work done aside.
	replies chan func()
	closed  chan struct{}
}

// New returns a follower without ports.
func New(config Config) *Follower {
	return &Follower{Config: config, setsSeen: map[string]int{}, replies: make(chan func()), closed: make(chan struct{})}
}

// Selects reports whether a port is to be recorded.
func Selects(devices *selector.Selector, p source.Port) bool {
	if p.OnRequest {
		return devices.Named(p.Device)
	}
	return devices.Match(p.Device)
}

// aside runs work in a goroutine of its own, and has the owner run its reply.
// If the follower has been closed by then, discard runs instead.
func (f *Follower) aside(work func() (reply, discard func())) {
	go func() {
		reply, discard := work()
		select {
		case f.replies <- reply:
		case <-f.closed:
			if discard != nil {
				discard()
			}
		}
	}()
}

// Open plans the ports that are there at the start.
func (f *Follower) Open(found []source.Port) []Opened {
	for _, p := range found {
		f.adopt(p)
	}
	patience, lastPatience, patient := time.After(openPatience), time.After(lastOpenPatience), true
	for waiting := true; waiting && slices.ContainsFunc(f.ports, func(p *port) bool { return p.plan == nil }); {
		select {
		case reply := <-f.replies:
			reply()
		case <-patience:
			patient = false
		case <-lastPatience:
			waiting = false
		}
		waiting = waiting && (patient || !slices.ContainsFunc(f.ports, (*port).hasStreams))
	}
	var opened []Opened
	for _, p := range f.ports {
		if !p.Vacant() {
			opened = append(opened, Opened{p.Port, p.plan})
			f.announce(p)
		}
	}
	return opened
}

// Run samples until ctx ends, and then takes the last reads. It calls started,
// from another goroutine, once the first reads have been taken.
func (f *Follower) Run(ctx context.Context, started func()) {
	f.running, f.spareProcs = true, runtime.GOMAXPROCS(0)
	defer runtime.GOMAXPROCS(f.spareProcs)
	f.start(f.ports...)
	go awaitFirstReads(streamsOf(f.ports), started)

	poll := time.NewTicker(f.Poll)
	defer poll.Stop()
	counting := false
	for {
		select {
		case <-ctx.Done():
			f.stop(f.ports...)
			f.noteClockStep()
			return
		case reply := <-f.replies:
			reply()
		case <-poll.C:
			f.inspect()
			if !counting {
				counting = true
				f.aside(func() (_, _ func()) {
					found, _ := f.Census.Take()
					return func() { counting = false; f.reconcile(found) }, nil
				})
			}
		}
	}
}

func awaitFirstReads(streams []*stream, started func()) {
	defer started()
	patience := time.After(firstReadPatience)
	for _, s := range streams {
		select {
		case <-s.Started():
		case <-patience:
			return
		}
	}
}

// SawSets reports whether any per-QP set has been followed.
func (f *Follower) SawSets() bool { return len(f.setsSeen) > 0 }

// Close closes what has been opened and never sampled.
func (f *Follower) Close() {
	close(f.closed)
	for _, p := range f.ports {
		if p.plan != nil && !f.running {
			p.plan.Close()
		}
	}
}
