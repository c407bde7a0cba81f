package sampler

import (
	"errors"
	"math"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

const (
	// After an error, reads are held back for this share of the time for which
	// they have been failing: a glitch costs little, and an outage is let be.
	holdShare = 16
	mostHold  = int64(time.Second)

	never = math.MaxInt64
)

// state is what only the worker that has claimed a sampler may touch.
type state struct {
	progress
	// thread is that worker's.
	thread *thread
	sample source.Sample
	// spare takes a read for which the ring has no room.
	spare []uint64
	// delayNs is how long after its tick each deadline lies.
	delayNs int64
	// next is the first deadline that is not accounted for.
	next int64
	// longestInterval is the longest that was in force since the last stored read.
	longestInterval int64
	// failingSince is 0 while reads succeed.
	failingSince int64
	// heldUntil is the first deadline that may be read after an error.
	heldUntil int64
	ended     bool
}

// serve does whatever is due, and returns the time after that. It fails if
// another worker is at it.
func (s *Sampler) serve(on *thread, now int64) (later int64, served bool) {
	if !s.claimedNs.CompareAndSwap(0, now) {
		return now, false
	}
	s.thread = on
	switch {
	case s.ended:
		s.asked.Store(false)
	case s.interval == 0:
		now = s.begin()
	case s.asked.Load():
		now = s.answer()
	case now >= s.due():
		now = s.readOnGrid(now)
	}
	s.dueNs.Store(s.due())
	s.claimedNs.Store(0)
	return now, true
}

func (s *Sampler) due() int64 {
	if s.ended {
		return never
	}
	return max(s.next, s.heldUntil)
}

func (s *Sampler) begin() int64 {
	defer close(s.started)
	now := s.clock.Now()
	s.setGrid(s.wanted.Load(), now)
	return s.readOffGrid(now)
}

// answer takes the last read or changes the interval, as it has been asked to.
func (s *Sampler) answer() int64 {
	s.asked.Store(false)
	stopping, interval := s.stopping.Load(), s.wanted.Load()
	// This time is the first that is sure to follow the request.
	now := s.clock.Now()
	switch {
	case stopping:
		s.skipTo(s.deadlineAfter(now))
		now = s.readOffGrid(now)
		s.end()
	case interval != s.interval:
		s.skipTo(s.deadlineAfter(now))
		s.through = now - s.delayNs
		s.earlier = s.counts().Deadlines
		s.setGrid(interval, now)
		s.tally.store(&s.progress)
	}
	return now
}

func (s *Sampler) end() {
	if !s.ended {
		s.ended = true
		s.config.Reader.Close()
		close(s.done)
		s.Release()
	}
}

func (s *Sampler) delay(interval int64) int64 { return int64(s.config.Delay * float64(interval)) }

// setGrid counts the deadlines from now on by another interval.
func (s *Sampler) setGrid(interval, now int64) {
	s.interval, s.delayNs = interval, s.delay(interval)
	s.longestInterval = max(s.longestInterval, interval)
	s.first, s.through = now-s.delayNs, now-s.delayNs
	s.next, s.heldUntil = s.deadlineAfter(now), 0
}

func (s *Sampler) deadlineAfter(t int64) int64 {
	return ((t-s.delayNs)/s.interval+1)*s.interval + s.delayNs
}

// skipTo accounts for the deadlines before the given one as not read.
func (s *Sampler) skipTo(deadline int64) {
	held := max(0, min(deadline, s.heldUntil)-s.next) / s.interval
	s.failed += held
	s.missed += (deadline-s.next)/s.interval - held
	s.next = deadline
}

func (s *Sampler) readOffGrid(now int64) (end int64) {
	s.earlier++
	return s.read(now, now)
}

// readOnGrid reads for the latest deadline that has come.
func (s *Sampler) readOnGrid(now int64) (end int64) {
	if now-s.next >= s.interval {
		s.skipTo(s.deadlineAfter(now) - s.interval)
	}
	tick := s.next - s.delayNs
	s.next += s.interval
	return s.read(tick, now)
}

func (s *Sampler) read(tick, start int64) (end int64) {
	slot := s.Ring.Vacant()
	full := slot == nil
	if full {
		slot = s.spare
	}
	atStart := s.nic.reading.Add(1)
	end, err := s.fill(slot, start)
	atOnce := max(atStart, s.nic.reading.Add(-1)+1)
	// Time spent without a CPU says nothing about the device.
	if !s.meter.isUnusual(end-start) || !s.thread.wasPreempted() {
		s.meter.add(end-start, atOnce, end)
	}
	switch {
	case err != nil && errors.Is(err, source.ErrGone):
		s.end()
		return end
	case err != nil:
		s.failed++
		s.holdBack(err, end)
	case full:
		s.dropped++
	default:
		if first := s.sample.Values[0]; first != s.latest.Load() && s.sample.Has(0) {
			s.latest.Store(first)
		}
		slot[TickWord], slot[IntervalWord] = uint64(tick), uint64(s.longestInterval)
		s.longestInterval = s.interval
		s.Ring.Push()
		s.reads++
	}
	if err == nil && s.failingSince != 0 {
		s.failingSince = 0
		s.health.resume(start)
	}
	s.through = start - s.delayNs
	s.tally.store(&s.progress)
	return end
}

// fill reads into the slot, and returns when that ended.
func (s *Sampler) fill(slot []uint64, start int64) (int64, error) {
	for {
		var step int64
		if s.config.Timing == source.ByDriver {
			step = s.clock.Step()
		}
		s.Layout.Place(&s.sample, slot)
		err := s.config.Reader.Read(&s.sample)
		end := s.clock.Now()
		// Across a step of the wall clock, nobody can tell on which side of it
		// the driver took each time. So read again.
		if err != nil || s.config.Timing != source.ByDriver || s.clock.CheckStep(end) == step {
			slot[StartWord], slot[EndWord], slot[StepWord] = uint64(start), uint64(end), uint64(step)
			return end, err
		}
		start = s.clock.Now()
	}
}

func (s *Sampler) holdBack(err error, now int64) {
	if s.failingSince == 0 {
		s.failingSince = now
	}
	s.health.fail(err, now)
	// What passed during the failed read itself counts as failed too.
	s.heldUntil = s.deadlineAfter(now + min((now-s.failingSince)/holdShare, mostHold))
}
