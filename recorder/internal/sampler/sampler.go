package sampler

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/ring"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// The words with which a slot starts. The sample follows them.
const (
	TickWord = iota
	// StartWord and EndWord are the times between which the read was made.
	StartWord
	EndWord
	// StepWord is how far the driver's times are ahead of the recording's line.
	StepWord
	// IntervalWord is the longest interval that was in force since the read before.
	IntervalWord
	headerWords
)

// A ring holds ringSpan of reads, within these bounds.
const (
	ringSpan      = 4 * time.Second
	leastSlots    = 64
	mostRingBytes = 56 << 20
)

// Config says what to read, and how.
type Config struct {
	Reader   source.Reader
	Counters int
	Timing   source.Timing
	// Interval is the first time between reads, and Shortest the least that it may become.
	Interval, Shortest time.Duration
	// ReadTime is what a read is expected to take, and CPUTime the least that it
	// computes. Waits is set if it is known to sleep until the device answers.
	ReadTime, CPUTime time.Duration
	Waits             bool
	// NIC names the device that answers the reads.
	NIC string
	// HoldsLock is set if a read holds a lock that all devices share.
	HoldsLock bool
	// Delay puts each read off by this share of the interval. It is under 1.
	Delay float64
}

func (c *Config) ring() (layout source.Layout, slots int) {
	layout = source.NewLayout(c.Counters, c.Timing, headerWords)
	return layout, max(leastSlots, min(int(ringSpan/c.Shortest), mostRingBytes/8/layout.End))
}

// RingBytes returns the memory that the stream's ring takes.
func (c *Config) RingBytes() int {
	layout, slots := c.ring()
	return 8 * slots * layout.End
}

// A Sampler is a running stream.
type Sampler struct {
	Ring   *ring.Ring
	Layout source.Layout

	config Config
	clock  *clock.Clock
	nic    *nic
	// worker is the one that is to read the stream.
	worker atomic.Pointer[worker]

	// A worker must set claimedNs, from 0 to the time, before it touches state.
	// So a stream may move to another worker at any moment.
	claimedNs atomic.Int64
	state
	// dueNs is the time of the next read. asked calls a worker sooner, to see
	// to stopping or wanted.
	dueNs           atomic.Int64
	asked, stopping atomic.Bool
	wanted          atomic.Int64

	started, done chan struct{}
	tally         tally
	health        health
	meter         meter
	latest        atomic.Uint64
	final         atomic.Pointer[schema.Counts]

	// The ring's memory is freed by whichever of its two users is last, as a
	// stuck read may outlast the recording.
	users atomic.Int32
	free  func()
}

func newSampler(config Config, clock *clock.Clock, nic *nic) (*Sampler, error) {
	layout, slots := config.ring()
	words, free, err := allocate(slots * layout.End)
	if err != nil {
		return nil, fmt.Errorf("no memory for a ring of %d reads: %w", slots, err)
	}
	s := &Sampler{
		Ring: ring.New(words, layout.End), Layout: layout, config: config, clock: clock, nic: nic,
		started: make(chan struct{}), done: make(chan struct{}), free: free,
	}
	s.spare = make([]uint64, layout.End)
	s.wanted.Store(int64(config.Interval))
	s.meter.expect(config.ReadTime)
	s.users.Store(2)
	return s, nil
}

// Interval returns the present time between reads.
func (s *Sampler) Interval() time.Duration { return time.Duration(s.wanted.Load()) }

// SetInterval changes the time between reads, and returns at once.
func (s *Sampler) SetInterval(interval time.Duration) {
	s.wanted.Store(int64(interval))
	s.ask()
}

// Stop asks for a last read, and returns at once.
func (s *Sampler) Stop() {
	s.stopping.Store(true)
	s.ask()
}

func (s *Sampler) ask() {
	s.asked.Store(true)
	if w := s.worker.Load(); w != nil {
		w.bell.ring()
	}
}

// Started is closed once the first read has been tried.
func (s *Sampler) Started() <-chan struct{} { return s.started }

// Latest returns the last value that was read of the stream's first counter.
func (s *Sampler) Latest() uint64 { return s.latest.Load() }

// Finish waits for the last read, but not past the limit, and makes the counts
// final. The deadlines that a stuck read has let pass are then missed.
func (s *Sampler) Finish(limit time.Time) {
	timeout := time.NewTimer(time.Until(limit))
	defer timeout.Stop()
	select {
	case <-s.done:
	case <-timeout.C:
	}
	p := s.tally.load()
	if !s.Exited() && p.interval != 0 {
		now := s.clock.Now() - s.delay(p.interval)
		p.missed += now/p.interval - p.through/p.interval
		p.through = now
	}
	counts := p.counts()
	s.final.Store(&counts)
}

// Exited reports whether the reader has been closed. Without a [Sampler.Stop],
// that means that the port is gone.
func (s *Sampler) Exited() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// Counts returns the counts so far. Reads is how many have entered the ring.
func (s *Sampler) Counts() (counts schema.Counts, final bool) {
	p := s.tally.load()
	if last := s.final.Load(); last != nil {
		return *last, true
	}
	return p.counts(), false
}

// Release says that the consumer is done with the ring.
func (s *Sampler) Release() {
	if s.users.Add(-1) == 0 {
		s.free()
	}
}
