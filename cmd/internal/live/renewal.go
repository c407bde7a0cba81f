package live

import (
	"context"
	"errors"
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

const (
	// The next diagnosis of the last minute starts leastPause after the start of the one before, or
	// pauseFactor times as long as that took. So it keeps to a small share of a core on any number of hosts.
	leastPause  = 2 * time.Second
	pauseFactor = 10
	// mostWait is how long a view in real time waits for a diagnosis that it has started.
	mostWait = 250 * time.Millisecond
)

// A renewal is one diagnosis of the minute before end.
type renewal struct {
	started, end time.Time

	// The rest is set once done is closed.
	done  chan struct{}
	found *diagnose.Diagnosis
	err   error
	took  time.Duration
}

// renewals says when a viewer diagnoses the last minute.
type renewals struct {
	// realTime is set if the views must go on meanwhile: on many hosts it takes seconds, in which their rows would go stale.
	realTime bool
	running  *renewal
	due      time.Time
	// failure is that of the last one.
	failure error
}

// next starts a renewal if one is due. It returns one that has just succeeded, or nil.
func (s *renewals) next(ctx context.Context, tail *query.Tail, now, end time.Time) *renewal {
	var wait time.Duration
	if s.running == nil {
		if now.Before(s.due) {
			return nil
		}
		s.running, wait = &renewal{started: now, end: end, done: make(chan struct{})}, mostWait
		go s.running.run(ctx, tail.Recent())
	}
	r, pause := s.running, leastPause
	if s.realTime {
		if !r.endsWithin(wait) {
			return nil
		}
		pause = max(pause, pauseFactor*r.took)
	}
	<-r.done
	s.running, s.due, s.failure = nil, r.started.Add(pause), r.err
	if r.err != nil {
		return nil
	}
	return r
}

func (r *renewal) run(ctx context.Context, c *query.Capture) {
	defer close(r.done)
	began := time.Now()
	r.found, r.err = diagnose.Diagnose(ctx, c, query.Selection{From: r.end.Add(-Minute), To: r.end})
	if errors.Is(r.err, query.ErrNoSamples) { // no counter of bytes, congestion or errors is selected
		r.found, r.err = &diagnose.Diagnosis{Loop: &diagnose.Loop{Absence: diagnose.NoBytes}}, nil
	}
	r.took = time.Since(began)
}

func (r *renewal) endsWithin(wait time.Duration) bool {
	select {
	case <-r.done:
		return true
	case <-time.After(max(wait, time.Millisecond)): // with no time at all, both cases could be ready
		return false
	}
}
