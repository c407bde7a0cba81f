package loop

import (
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// longestUnnamedStall is the time after which a pause for which nobody waited is taken for the gap between two jobs.
const longestUnnamedStall = time.Minute

// isStall reports whether a time in which all hosts are quiet is far too long for this loop.
func (r *run) isStall(quiet span) bool {
	const fewestBins = 20
	excess := r.timeNs(quiet.end) - r.timeNs(quiet.start) - int64(r.quietBins)*r.binNs
	return excess > int64(max(3*r.lullBins/2, r.stepBins/2, fewestBins))*r.binNs
}

// stallIn returns the stall in a step, if it has one. It also reports whether a port outside the job was busy instead,
// as it is while a checkpoint is written.
func (r *run) stallIn(k int, step Step, waits []wait) (stall *Finding, checkpoint bool) {
	quiet := r.longestQuiet(r.chain.step(k))
	lostNs := step.Ns() - int64(r.stepBins)*r.binNs
	if !r.isStall(quiet) || lostNs < int64(r.stepBins/2)*r.binNs || 2*count(r.hosts, func(h *host) bool { return h.knows(quiet) }) <= len(r.hosts) {
		return nil, false
	}
	if r.othersBusyIn(quiet) {
		return nil, true
	}
	stall = &Finding{Kind: Stall, StartNs: r.timeNs(quiet.start), EndNs: r.timeNs(quiet.end), LostNs: float64(lostNs), Ns: lostNs, Steps: 1}
	for _, w := range waits {
		if 2*w.heldUp().overlap(quiet) > quiet.bins() {
			stall.Hosts, stall.NeedsAllHosts = r.delayOf(w).hosts, w.received
		}
	}
	return stall, false
}

// othersBusyIn reports whether the ports outside the job moved over a step's bytes in a span, at several times their usual rate.
func (r *run) othersBusyIn(s span) bool {
	var during, all float64
	for port := range r.ports {
		if _, member := slices.BinarySearch(r.members, port); !member {
			during += r.tx(port)[s.start:s.end].sum() + r.rx(port)[s.start:s.end].sum()
			all += r.tx(port).sum() + r.rx(port).sum()
		}
	}
	step := r.chain.step(1)
	return during > r.total[step.start:step.end].sum()/10 && during/float64(s.bins()) > 2*(all-during)/float64(r.bins()-s.bins())
}

// hang returns the stall in which the run ended, if it did. A job that is done is quiet too, so there must be
// a step that was begun: some hosts joined it and others did not, or its traffic stopped in the middle of a burst.
func (r *run) hang() *Finding {
	quiet, dueBin := r.longestQuiet(r.after), r.after.start+r.pauseBins
	if !r.isStall(quiet) || quiet.start > dueBin+r.stepBins || r.othersBusyIn(quiet) {
		return nil
	}
	f := &Finding{Kind: Stall, Hang: true, StartNs: r.timeNs(max(quiet.start, dueBin)), EndNs: r.timeNs(quiet.end), Steps: 1}
	f.Ns = f.EndNs - f.StartNs
	f.LostNs = float64(f.Ns)

	// A host whose recording stops may have died, so it is among the absent.
	begun := span{r.after.start, min(dueBin+r.stepBins, quiet.end)}
	var absent []string
	onTime, overdue := 0, false
	// In the step before, a host that is overdue had sent by about the bytes at which this one stopped.
	before := r.chain.step(r.chain.steps() - 1)
	share := r.total[begun.start:begun.end].sum() / r.total[before.start:before.end].sum()
	before.end = before.start + r.total[before.start:before.end].passes([]float64{max(0.9*share, 0.1)})[0]
	for _, h := range r.hosts {
		switch joined := h.firstSend(span{begun.start + r.pauseBins/2, begun.end}); {
		case joined < 0:
			absent = append(absent, h.name)
			overdue = overdue || h.firstSend(span{before.start + r.pauseBins/2, before.end}) >= 0
		case 10*abs(joined-begun.start-r.lullBins) < 3*r.lullBins+10*slack:
			onTime++
		}
	}
	if overdue && 4*onTime >= len(r.hosts) {
		f.Hosts, f.NeedsAllHosts = slices.Sorted(slices.Values(absent)), true
		return f
	}
	if 2*count(r.hosts, func(h *host) bool { return h.knows(begun) && r.stoppedInBurst(h, begun) }) > len(r.hosts) {
		return f
	}
	return nil
}

func (h *host) bytes(s span) float64 { return h.tx[s.start:s.end].sum() + h.rx[s.start:s.end].sum() }

// usualBytes returns what a host sends and receives in a step.
func (r *run) usualBytes(h *host) float64 { return h.bytes(r.chain.step(r.chain.steps() - 1)) }

// stoppedInBurst reports whether a host began a step on time, and stopped after bytes at which it never pauses.
func (r *run) stoppedInBurst(h *host, begun span) bool {
	moved, usual := h.bytes(begun), r.usualBytes(h)
	if moved < usual/10 || moved > usual*9/10 || 10*abs(r.chain.pauses[r.chain.steps()].bins()-r.pauseBins) > 3*r.pauseBins+10*slack {
		return false
	}
	for k := max(r.chain.steps()-3, 0); k < r.chain.steps(); k++ {
		step := r.chain.step(k)
		for _, s := range h.silencesIn(step) {
			if 5*s.bins() >= r.lullBins && abs(h.bytes(span{step.start, max(s.start, step.start)})-moved) < 2*exactShare*usual {
				return false
			}
		}
	}
	return true
}

// withoutCheckpoints leaves out stalls that come after every so many steps.
func withoutCheckpoints(stalls []Finding, steps []Step) []Finding {
	places := lists.Map(stalls, func(f Finding) int {
		k, _ := slices.BinarySearchFunc(steps, f.StartNs, func(s Step, ns int64) int { return int(min(max(s.StartNs-ns, -1), 1)) })
		return k
	})
	var kept []Finding
	for i, f := range stalls {
		// It is one of three at equal distances: the first, the second or the third.
		regular := false
		for first := max(i-2, 0); first <= i && first+2 < len(places); first++ {
			regular = regular || abs(places[first+2]-2*places[first+1]+places[first]) == 0
		}
		if !regular || f.Hang {
			kept = append(kept, f)
		}
	}
	return kept
}
