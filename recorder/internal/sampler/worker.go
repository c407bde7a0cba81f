package sampler

import (
	"sync/atomic"
	"time"
)

const (
	// SpinSpan is the most that a spinning worker busy-waits, so that a slow
	// stream does not take a core of its own.
	SpinSpan = time.Millisecond

	// claimRetry is the wait for a stream that its last worker is still reading.
	claimRetry   = int64(time.Millisecond)
	longestSleep = int64(time.Hour)
	// cpuEvery is how often a worker adds its CPU time to the pool's.
	cpuEvery = int64(50 * time.Millisecond)
)

// A worker is a thread that reads some streams in turn.
type worker struct {
	pool *Pool
	// samplers has the fastest first.
	samplers atomic.Pointer[[]*Sampler]
	// current is the sampler that the worker has last turned to.
	current atomic.Pointer[Sampler]
	// closing ends the worker once it has given each sampler a last turn.
	closing  atomic.Bool
	threadID atomic.Int64
	bell     bell

	// These belong to the worker's own thread.
	thread   thread
	cpuDueNs int64
}

func (w *worker) run() {
	w.thread = claimThread(w.pool.pacing.Realtime)
	w.threadID.Store(int64(w.thread.id))
	for now := w.pool.clock.Now(); ; {
		rung, closing := w.bell.count(), w.closing.Load()
		due := w.serveAll(*w.samplers.Load(), now)
		if closing {
			return
		}
		now = w.wait(due, rung)
	}
}

// serveAll gives each sampler one turn, so that none starves when the worker
// cannot keep up. It returns when the next is due.
func (w *worker) serveAll(samplers []*Sampler, now int64) (due int64) {
	due = now + longestSleep
	for _, s := range samplers {
		if s.dueNs.Load() <= now || s.asked.Load() {
			if w.current.Load() != s {
				w.current.Store(s)
			}
			var served bool
			if now, served = s.serve(&w.thread, now); !served {
				due = min(due, now+claimRetry)
				continue
			}
			if s.asked.Load() {
				due = now
			}
			// If the stream has just moved, its new worker may sleep until a time that no longer holds.
			if owner := s.worker.Load(); owner != w {
				owner.bell.ring()
			}
		}
		due = min(due, s.dueNs.Load())
	}
	w.checkIn(now)
	return due
}

// wait returns the time, once the deadline has come or the bell has rung again.
func (w *worker) wait(deadline int64, rung uint32) int64 {
	clock := w.pool.clock
	wake := deadline
	if w.pool.pacing.Spin {
		wake -= int64(SpinSpan)
	}
	for {
		now := clock.Now()
		if now >= deadline || w.bell.count() != rung {
			return now
		}
		w.checkIn(now)
		if now < wake {
			w.bell.sleep(rung, clock.Monotonic(wake), time.Duration(wake-now))
		}
	}
}

func (w *worker) checkIn(now int64) {
	if now >= w.cpuDueNs {
		w.cpuDueNs = now + cpuEvery
		w.pool.cpuNs.Add(w.thread.cpuUsed())
	}
	if w.thread.checkIn(now); w.threadID.Load() != int64(w.thread.id) {
		w.threadID.Store(int64(w.thread.id))
	}
}

// stuck returns the sampler whose read has taken far too long, and for how long.
func (w *worker) stuck(now int64) (*Sampler, time.Duration) {
	s := w.current.Load()
	if s == nil {
		return nil, 0
	}
	since := s.claimedNs.Load()
	usual, _ := s.ReadTime()
	took := time.Duration(now - since)
	if since == 0 || took <= max(stuckAfter, 4*usual) {
		return nil, 0
	}
	// If the thread only lacks a CPU, another thread would lack one too.
	if took < busyStuckAfter && isRunnable(int(w.threadID.Load())) || s.claimedNs.Load() != since {
		return nil, 0
	}
	return s, took
}

func (w *worker) assign(samplers []*Sampler) {
	for _, s := range samplers {
		s.worker.Store(w)
	}
	w.samplers.Store(&samplers)
	w.bell.ring()
}

func (w *worker) retire() {
	w.closing.Store(true)
	w.bell.ring()
}
