package sink

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/capfile"
)

// run stores the queued commits, and finishes the last file once the sink is closed.
func (s *Sink) run() {
	defer close(s.done)
	defer func() { s.store.running.Close() }()
	for {
		closing := isClosed(s.closing)
		if c := s.oldest(); c != nil {
			if err := s.retry(func() error { return s.store.append(c) }); err != nil {
				s.giveUp(err)
				return
			}
			s.dequeue()
			continue
		}
		if closing {
			s.closeErr = s.finish(true)
			return
		}
		select {
		case <-s.queued:
		case <-s.closing:
		}
	}
}

func (s *Sink) oldest() *commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return nil
	}
	return s.queue[0]
}

func (s *Sink) waiting() []*commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.queue)
}

func (s *Sink) dequeue() {
	s.mu.Lock()
	s.queuedBytes -= s.queue[0].size()
	s.queue = slices.Delete(s.queue, 0, 1)
	s.mu.Unlock()
	signal(s.stored)
}

// retry repeats a step until it works. Once the sink is closing it tries only
// a few more times, and without a pause.
func (s *Sink) retry(step func() error) error {
	const triesWhenClosing = 2 * failuresToAbandon
	warned, triesLeft := false, triesWhenClosing
	for {
		err := step()
		switch {
		case err == nil && warned:
			s.store.options.Warn(fmt.Sprintf("writing to %s works again", s.store.dir))
			return nil
		case err == nil, errors.Is(err, capfile.ErrFull):
			return err
		case isClosed(s.closing):
			if triesLeft--; triesLeft == 0 {
				return err
			}
			continue
		case !warned:
			warned = true
			s.store.options.Warn(fmt.Sprintf("cannot write to %s: %v: what is stored is safe; new samples wait in memory, up to %d MiB, and are then dropped and counted",
				s.store.dir, withoutPath(err), maxQueuedBytes>>20))
		}
		select {
		case <-time.After(s.retryAfter):
		case <-s.closing:
		}
	}
}

func (s *Sink) giveUp(cause error) {
	s.mu.Lock()
	s.fatal = cause
	s.mu.Unlock()
	signal(s.stored)
	counted := errors.Is(cause, errReserved) && s.store.recording != nil && s.store.countLost(s.waiting()) == nil
	finishErr := s.finish(counted)
	<-s.closing

	var lost capfile.Span
	for _, c := range s.waiting() {
		lost.Extend(c.group.Ticks())
	}
	s.closeErr = fmt.Errorf("cannot write to %s: %w: %w", s.store.dir, withoutPath(cause), lostError(lost))
	if finishErr != nil {
		s.closeErr = fmt.Errorf("%w; %w", s.closeErr, ErrUnfinished)
	}
}

func (s *Sink) finish(last bool) error {
	if err := s.retry(func() error { return s.store.finish(last) }); err != nil {
		s.store.abandon()
		return fmt.Errorf("cannot write to %s: %w: %w", s.store.dir, withoutPath(err), ErrUnfinished)
	}
	return nil
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func isClosed(channel chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
