package interval

const (
	// A counter that is flat for over this many refresh times is idle.
	idleRefreshes = 2
	// Where changes come faster than the refresh time they are joined, and which
	// with which would depend on where the reading began. So that it does not,
	// no such join ends just before a multiple of this many refresh times.
	refreshesPerEpoch = 16
)

// refreshState is what the rule for slow refreshes has to remember.
type refreshState struct {
	// changedNs is the time of the last change, or of the first sample if first is set.
	changedNs int64
	first     bool
	// The change that ends an idle time is held back, as the time to the next
	// change tells how long a refresh really takes.
	held         sample
	heldIncrease uint64
	flatUntilNs  int64
}

func (b *Builder) isIdle() bool { return b.last.ns-b.refresh.changedNs > idleRefreshes*b.refreshNs }

// refreshed takes a sample whose value has changed.
func (b *Builder) refreshed(s sample, increase uint64) {
	r := &b.refresh
	sinceChangeNs := s.ns - r.changedNs
	switch {
	case b.isIdle():
		b.wake(b.refreshNs)
		r.held, r.heldIncrease, r.flatUntilNs = s, increase, b.last.ns
	case r.first && s.ns-b.last.ns < b.refreshNs:
		// The first value was of unknown age.
		b.extend(s, increase)
		b.closeWithoutRate()
	default:
		b.wake(min(max(sinceChangeNs, b.refreshNs), idleRefreshes*b.refreshNs))
		b.extend(s, increase)
		endsEpoch := s.ns/b.refreshNs%refreshesPerEpoch == refreshesPerEpoch-1
		if sinceChangeNs >= b.refreshNs || !endsEpoch {
			b.closeIfSure()
		}
	}
	r.changedNs, r.first = s.ns, false
}

// wake spreads the held change, if there is one, over the refresh before it.
func (b *Builder) wake(refreshNs int64) {
	if r := &b.refresh; r.heldIncrease > 0 {
		b.idleUntil(min(r.flatUntilNs, r.held.ns-refreshNs))
		b.extend(r.held, r.heldIncrease)
		b.closeIfSure()
		r.heldIncrease = 0
	}
}

// settleIdle gives out the time up to ns, if the counter is idle.
func (b *Builder) settleIdle(ns int64) {
	if b.isIdle() {
		b.wake(b.refreshNs)
		b.idleUntil(ns)
	}
}

func (b *Builder) idleUntil(ns int64) {
	if b.increase > 0 {
		// The open interval takes as much of the idle time as it needs for a rate.
		endNs := max(b.end.ns, b.start.ns+b.shortestNs())
		if endNs > ns {
			return
		}
		b.end = sample{ns: endNs}
		b.close(rate(b.increase, endNs-b.start.ns))
	}
	b.end = sample{ns: ns}
	b.close(0)
}
