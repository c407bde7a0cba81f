package sampler

import "sync/atomic"

// An Outage is a stretch of failing reads.
type Outage struct {
	// Err is the first error.
	Err error
	// EndNs is 0 while it lasts.
	StartNs, EndNs int64
}

// health is a mailbox for one outage. The sampler writes err and startNs only
// while it is empty, and the observer reads them only while it is full.
type health struct {
	full    atomic.Bool
	err     error
	startNs int64
	endNs   atomic.Int64
}

func (h *health) fail(err error, now int64) {
	h.endNs.Store(0)
	if !h.full.Load() {
		h.err, h.startNs = err, now
		h.full.Store(true)
	}
}

func (h *health) resume(now int64) { h.endNs.Store(now) }

// Outage returns the present outage, or, once, the last one if it has ended.
// Outages between two calls count as one. Only one goroutine may call it.
func (s *Sampler) Outage() (Outage, bool) {
	h := &s.health
	if !h.full.Load() {
		return Outage{}, false
	}
	outage := Outage{h.err, h.startNs, h.endNs.Load()}
	if outage.EndNs != 0 {
		h.full.Store(false)
	}
	return outage, true
}
