package sampler

import (
	"errors"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

const (
	// SpinSpan is the most that a spinning sampler busy-waits, so that a slow
	// stream does not take a core of its own.
	SpinSpan = time.Millisecond

	// After an error, reads are held back for this share of the time for which
	// they have been failing: a glitch costs little, and an outage is let be.
	holdShare = 16
	mostHold  = int64(time.Second)
)

// A loop is the state that only the sampler's thread sees.
type loop struct {
	*Sampler
	progress
	thread thread
	// next is the first deadline that is not accounted for.
	next int64
	// failingSince is 0 while reads succeed.
	failingSince int64
	// heldUntil is the first deadline that may be read after an error.
	heldUntil int64
}

func (s *Sampler) run() {
	defer s.Release()
	defer close(s.done)
	defer s.config.Reader.Close()

	l := loop{Sampler: s, thread: claimThread(s.config.Realtime)}
	l.first = s.config.Clock.Now()
	l.next = l.deadlineAfter(l.first)
	alive := l.readOffGrid(l.first)
	close(s.started)
	for alive {
		now := l.wait(max(l.next, l.heldUntil))
		if s.stopping.raised() {
			// This time is the first that is sure to follow the request to stop.
			now = s.config.Clock.Now()
			l.skipTo(l.deadlineAfter(now))
			l.readOffGrid(now)
			return
		}
		alive = l.readOnGrid(now)
	}
}

func (l *loop) deadlineAfter(t int64) int64 { return (t/l.interval + 1) * l.interval }

// wait returns the time, once the deadline has come or the sampler must stop.
func (l *loop) wait(deadline int64) int64 {
	clock := l.config.Clock
	wake := deadline
	if l.config.Spin {
		wake -= int64(SpinSpan)
	}
	for {
		now := clock.Now()
		if now >= deadline || l.stopping.raised() {
			return now
		}
		l.thread.checkIn(now)
		if now < wake {
			l.stopping.sleep(clock.Monotonic(wake), time.Duration(wake-now))
		}
	}
}

// skipTo accounts for the deadlines before the given one as not read.
func (l *loop) skipTo(deadline int64) {
	held := max(0, min(deadline, l.heldUntil)-l.next) / l.interval
	l.failed += held
	l.missed += (deadline-l.next)/l.interval - held
	l.next = deadline
}

func (l *loop) readOffGrid(now int64) (alive bool) {
	l.offGrid++
	return l.read(now, now)
}

// readOnGrid reads for the latest deadline that has come.
func (l *loop) readOnGrid(now int64) (alive bool) {
	if now-l.next >= l.interval {
		l.skipTo(now - now%l.interval)
	}
	tick := l.next
	l.next += l.interval
	return l.read(tick, now)
}

func (l *loop) read(tick, start int64) (alive bool) {
	slot := l.Ring.Vacant()
	full := slot == nil
	if full {
		slot = l.spare
	}
	end, err := l.fill(slot, start)
	switch {
	case err != nil && errors.Is(err, source.ErrGone):
		return false
	case err != nil:
		l.failed++
		l.holdBack(err, end)
	case full:
		l.dropped++
	default:
		slot[TickWord], slot[IntervalWord] = uint64(tick), uint64(l.interval)
		l.Ring.Push()
		l.reads++
	}
	if err == nil && l.failingSince != 0 {
		l.failingSince = 0
		l.health.resume(start)
	}
	l.through = start
	l.tally.store(&l.progress)
	l.thread.checkIn(end)
	return true
}

// fill reads into the slot, and returns when that ended.
func (l *loop) fill(slot []uint64, start int64) (int64, error) {
	clock := l.config.Clock
	for {
		var step int64
		if l.config.Timing == source.ByDriver {
			step = clock.Step()
		}
		l.Layout.Place(&l.sample, slot)
		err := l.config.Reader.Read(&l.sample)
		end := clock.Now()
		// Across a step of the wall clock, nobody can tell on which side of it
		// the driver took each time. So read again.
		if err != nil || l.config.Timing != source.ByDriver || clock.CheckStep(end) == step {
			slot[StartWord], slot[EndWord], slot[StepWord] = uint64(start), uint64(end), uint64(step)
			return end, err
		}
		start = clock.Now()
	}
}

func (l *loop) holdBack(err error, now int64) {
	if l.failingSince == 0 {
		l.failingSince = now
	}
	l.health.fail(err, now)
	// What passed during the failed read itself counts as failed too.
	l.heldUntil = l.deadlineAfter(now + min((now-l.failingSince)/holdShare, mostHold))
}
