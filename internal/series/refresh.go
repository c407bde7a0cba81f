package series

const (
	// A counter that is flat for over this many refresh times is idle.
	idleRefreshes = 2
	// Changes that come faster than the refresh time are joined. The pairs must not
	// depend on where a query starts to read, so they fall into step once in this
	// many refresh times: no join ends in the last one.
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

func (b *Builder) isIdle() bool { return b.last.Ns-b.refresh.changedNs > idleRefreshes*b.refreshNs }

// refreshed takes a sample whose value has changed.
func (b *Builder) refreshed(s sample, increase uint64) {
	r := &b.refresh
	sinceChangeNs := s.Ns - r.changedNs
	switch {
	case b.isIdle():
		b.wake(b.refreshNs)
		r.held, r.heldIncrease, r.flatUntilNs = s, increase, b.last.Ns
	case r.first && s.Ns-b.last.Ns < b.refreshNs:
		// The first value was of unknown age.
		b.extend(s, increase)
		b.closeWithoutRate()
	default:
		b.wake(min(max(sinceChangeNs, b.refreshNs), idleRefreshes*b.refreshNs))
		b.extend(s, increase)
		endsEpoch := s.Ns/b.refreshNs%refreshesPerEpoch == refreshesPerEpoch-1
		if sinceChangeNs >= b.refreshNs || !endsEpoch {
			b.closeIfSure()
		}
	}
	r.changedNs, r.first = s.Ns, false
}

// wake spreads the held change, if there is one, over the refresh before it.
func (b *Builder) wake(refreshNs int64) {
	if r := &b.refresh; r.heldIncrease > 0 {
		b.idleUntil(min(r.flatUntilNs, r.held.Ns-refreshNs))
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
		endNs := max(b.end.Ns, b.start.Ns+b.shortestNs())
		if endNs > ns {
			return
		}
		b.end = sample{Reading: Reading{Ns: endNs}}
		b.close(Rate(b.increase, endNs-b.start.Ns))
	}
	b.end = sample{Reading: Reading{Ns: ns}}
	b.close(0)
}
