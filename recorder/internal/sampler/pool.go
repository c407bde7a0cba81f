package sampler

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/clock"
)

const (
	// MostWorkers is how many threads share the streams while no read is stuck.
	// Stuck reads may take the number to mostThreads.
	MostWorkers = 24
	mostThreads = 28

	// A read is stuck after stuckAfter, which the pool looks for as often, or
	// after busyStuckAfter if its thread is not asleep.
	stuckAfter     = 50 * time.Millisecond
	busyStuckAfter = time.Second
	// A NIC whose read was stuck is kept apart for apartFactor times as long.
	apartFactor = 20
	mostApart   = time.Minute
	// arrangeEvery is how often the streams are shared out anew.
	arrangeEvery = int64(500 * time.Millisecond)
)

// Pacing says what the threads may do to be on time.
type Pacing struct {
	// Realtime runs them under SCHED_FIFO. Spin makes them busy-wait.
	Realtime, Spin bool
}

// A Pool holds the threads that read the streams of one recording.
type Pool struct {
	clock  *clock.Clock
	pacing Pacing
	cpus   int
	cpuNs  atomic.Int64
	closed chan struct{}

	mu      sync.Mutex
	workers []*worker
	added   []*Sampler
	nics    map[string]*nic
	procs   procs
	// arrangedNs is when the streams were last shared out.
	arrangedNs int64
}

// A nic is what the streams of one device have in common.
type nic struct {
	// reading counts the reads that are under way.
	reading atomic.Int32
	// Before apartUntil, its streams share no thread with another device's.
	apartUntil int64
}

// NewPool returns a pool without streams. The caller must call [Pool.Close].
func NewPool(clock *clock.Clock, pacing Pacing, cpus int) *Pool {
	p := &Pool{clock: clock, pacing: pacing, cpus: cpus, closed: make(chan struct{}), nics: map[string]*nic{}}
	go p.watch()
	return p
}

// Add makes a sampler, which takes its first read at the next [Pool.Start] and
// goes on until [Sampler.Stop]. The sampler closes the reader, even if it cannot start.
func (p *Pool) Add(config Config) (*Sampler, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.nics[config.NIC] == nil {
		p.nics[config.NIC] = new(nic)
	}
	s, err := newSampler(config, p.clock, p.nics[config.NIC])
	if err != nil {
		config.Reader.Close()
		return nil, err
	}
	p.added = append(p.added, s)
	return s, nil
}

// Start starts the samplers that have been added. They wait for it so that none
// takes the CPU while the others' rings are being made.
func (p *Pool) Start() {
	p.mu.Lock()
	added := p.added
	p.added = nil
	p.mu.Unlock()
	p.arrange(added)
}

// CPUTime returns the CPU time that the threads have used.
func (p *Pool) CPUTime() time.Duration { return time.Duration(p.cpuNs.Load()) }

// Close ends the threads. Each sampler must have been stopped and finished.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.closed)
	for _, w := range p.workers {
		w.retire()
	}
	p.workers = nil
	p.procs.release()
}

func (p *Pool) watch() {
	ticker := time.NewTicker(stuckAfter)
	defer ticker.Stop()
	for {
		select {
		case <-p.closed:
			return
		case <-ticker.C:
		}
		if p.needsArranging() {
			p.arrange(nil)
		}
	}
}

func (p *Pool) needsArranging() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	return now-p.arrangedNs >= arrangeEvery || slices.ContainsFunc(p.workers, func(w *worker) bool {
		s, _ := w.stuck(now)
		return s != nil
	})
}

// arrange shares the streams out among the threads, by their present intervals
// and read times. It starts and ends threads as they are needed.
func (p *Pool) arrange(added []*Sampler) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.closed:
		return
	default:
	}
	p.arrangedNs = p.clock.Now()
	a := arrangement{now: p.arrangedNs, cpus: p.cpus}
	a.take(p.workers, added)
	a.place()
	a.merge()

	p.workers = nil
	keepingP := 0
	for _, share := range a.shares {
		if len(share.loads) > 0 && (share.interval <= longestRawSleep || p.pacing.Spin) {
			keepingP++
		}
	}
	p.procs.reserve(keepingP)
	for _, share := range a.shares {
		p.apply(share)
	}
}

func (p *Pool) apply(share *share) {
	w, samplers := share.worker, share.samplers()
	switch {
	case len(samplers) == 0:
		if w != nil {
			w.retire()
		}
		return
	case w == nil:
		w = &worker{pool: p}
		w.assign(samplers)
		go w.run()
	case !slices.Equal(*w.samplers.Load(), samplers):
		w.assign(samplers)
	}
	p.workers = append(p.workers, w)
}
