// Package follow keeps samplers running on the selected ports while devices
// come, go and change their names, and paces them as reads get slower or faster.
// It notes each change as an event.
//
// One goroutine at a time owns a [Follower]. Whatever asks the kernel runs
// beside it, so that a stuck device delays neither another nor the end.
package follow

import (
	"context"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/budget"
	"github.com/rdmarec/rdmarec/recorder/internal/drain"
	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/quota"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

const (
	// At the start, a port that is slow to open is waited for this long after
	// the last that has opened, or the second length if none has. It joins in later.
	openPatience     = 3 * time.Second
	lastOpenPatience = 30 * time.Second
	// firstReadPatience and lastReadPatience bound the waits for stuck reads.
	firstReadPatience = 2 * time.Second
	lastReadPatience  = 600 * time.Millisecond
)

// Config says what to follow.
type Config struct {
	Census  *Census
	Devices Selection
	Planner *plan.Planner
	Drain   *drain.Drain
	Pacing  sampler.Pacing
	// CPUs is how many the process may run on.
	CPUs int
	// MaxSeries, if set, ends [Follower.Open] as soon as more are planned.
	// A later port that would exceed it is left out.
	MaxSeries int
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

	pool   *sampler.Pool
	budget *budget.Budget
	quota  *quota.Watcher
	costs  costs
	// paceLines counts the warnings about the pace. The last was at paceLineAt.
	paceLines  int
	paceLineAt time.Time
	// staggered counts the streams that have been given a delay.
	staggered uint32

	// replies carries what is to be done with the result of work done aside.
	replies chan func()
	closed  chan struct{}
	// jobs and overdue hold a token for each such job that is under way.
	jobs, overdue chan struct{}
}

// New returns a follower without ports.
func New(config Config) *Follower {
	quotas := quota.Watch("/proc")
	return &Follower{
		Config: config, setsSeen: map[string]int{}, budget: newBudget(config.CPUs, quotas, config.Pacing.Spin), quota: quotas,
		replies: make(chan func()), closed: make(chan struct{}),
		jobs: make(chan struct{}, mostJobs), overdue: make(chan struct{}, mostOverdue),
	}
}

// Open plans the ports that are there at the start.
func (f *Follower) Open(found []source.Port) []Opened {
	f.Planner.Descriptors.Expect(len(found))
	for _, p := range found {
		f.adopt(p)
	}
	patience, lastPatience, patient := time.After(openPatience), time.After(lastOpenPatience), true
	for waiting := true; waiting && slices.ContainsFunc(f.ports, (*port).isOpening); {
		select {
		case reply := <-f.replies:
			reply()
			patience, patient = time.After(openPatience), true
		case <-patience:
			patient = false
		case <-lastPatience:
			waiting = false
		}
		waiting = waiting && (patient || !slices.ContainsFunc(f.ports, (*port).hasStreams))
		// A simulated port is never stuck: it only lacks a CPU.
		waiting = waiting || slices.ContainsFunc(f.ports, func(p *port) bool { return p.isOpening() && p.Class == source.Simulated })
		waiting = waiting && !f.HasTooManySeries()
	}
	f.pace()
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
	f.running, f.pool = true, sampler.NewPool(f.Planner.Clock, f.Pacing, f.CPUs)
	defer f.pool.Close()
	f.start(f.ports...)
	f.costs.at = time.Now()
	go awaitFirstReads(runningStreams(f.ports), started)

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
			if time.Since(f.costs.at) > paceEvery-f.Poll/2 {
				f.measure()
				f.pace()
				poll.Reset(f.pollInterval())
			}
			if !counting {
				counting = true
				go func() {
					found, _ := f.Census.Take()
					f.hand(func() { counting = false; f.reconcile(found) }, nil)
				}()
			}
		}
	}
}

// pollInterval is longer under a quota so tight that looking at the ports would cost a good part of it, once the costs are known.
func (f *Follower) pollInterval() time.Duration {
	const tightCPUs = 0.02
	if allowed := f.budget.QuotaCPUs; allowed > 0 && allowed < tightCPUs && len(f.costs.cpuPerWeight) > 2 {
		return 3 * f.Poll
	}
	return f.Poll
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

// HasTooManySeries reports whether the opened ports have more than MaxSeries.
func (f *Follower) HasTooManySeries() bool {
	series := 0
	for _, s := range streamsOf(f.ports) {
		series += len(s.planned.Outputs)
	}
	return f.MaxSeries > 0 && series > f.MaxSeries
}

// RingBytes returns the memory that the opened ports' rings will take.
func (f *Follower) RingBytes() (bytes int) {
	for _, s := range streamsOf(f.ports) {
		config := s.config()
		bytes += config.RingBytes()
	}
	return bytes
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
