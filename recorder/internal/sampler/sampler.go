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
	// IntervalWord is the stream's interval at the time of the read.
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
	Interval time.Duration
	Clock    *clock.Clock
	Pacing
}

// Pacing says what a sampler may do to be on time.
type Pacing struct {
	// Realtime runs it under SCHED_FIFO. Spin makes it busy-wait.
	Realtime, Spin bool
}

// A Sampler is a running stream.
type Sampler struct {
	Ring   *ring.Ring
	Layout source.Layout

	config   Config
	interval int64
	sample   source.Sample
	// spare takes a read for which the ring has no room.
	spare []uint64

	stopping      stopFlag
	started, done chan struct{}
	tally         tally
	health        health
	final         atomic.Pointer[schema.Counts]

	// The ring's memory is freed by whichever of its two users is last, as a
	// stuck read may outlast the recording.
	users atomic.Int32
	free  func()
}

// Start takes a first read at once, and goes on until [Sampler.Stop].
// The sampler closes the reader, even if it cannot start.
func Start(config Config) (*Sampler, error) {
	layout := source.NewLayout(config.Counters, config.Timing, headerWords)
	slots := max(leastSlots, min(int(ringSpan/config.Interval), mostRingBytes/8/layout.End))
	words, free, err := allocate(slots * layout.End)
	if err != nil {
		config.Reader.Close()
		return nil, fmt.Errorf("no memory for a ring of %d reads: %w", slots, err)
	}
	s := &Sampler{
		Ring: ring.New(words, layout.End), Layout: layout,
		config: config, interval: int64(config.Interval), spare: make([]uint64, layout.End),
		started: make(chan struct{}), done: make(chan struct{}), free: free,
	}
	s.users.Store(2)
	go s.run()
	return s, nil
}

// Interval returns the present time between reads.
func (s *Sampler) Interval() time.Duration { return s.config.Interval }

// Started is closed once the first read has been tried.
func (s *Sampler) Started() <-chan struct{} { return s.started }

// Stop asks for a last read, and returns at once.
func (s *Sampler) Stop() { s.stopping.raise() }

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
	if !s.Exited() && p.first != 0 {
		now := s.config.Clock.Now()
		p.missed += now/s.interval - p.through/s.interval
		p.through = now
	}
	counts := p.counts(s.interval)
	s.final.Store(&counts)
}

// Exited reports whether the thread has ended: without a [Sampler.Stop], that
// means that the port is gone.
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
	return p.counts(s.interval), false
}

// Release says that the consumer is done with the ring.
func (s *Sampler) Release() {
	if s.users.Add(-1) == 0 {
		s.free()
	}
}
