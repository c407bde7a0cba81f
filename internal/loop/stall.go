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
	stall = &Finding{Kind: Stall, StartNs: r.timeNs(quiet.start), EndNs: r.timeNs(quiet.end), LostNs: float64(lostNs), Ns: lostNs, Steps: 1, OfSteps: 1}
	for _, w := range waits {
		if 2*w.heldUp().overlap(quiet) > quiet.bins() {
			stall.Hosts = r.delayOf(w).hosts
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
// a step that began on time: some hosts joined it and others did not, or its traffic stopped half way.
func (r *run) hang() *Finding {
	quiet := r.longestQuiet(r.after)
	if !r.isStall(quiet) || r.othersBusyIn(quiet) {
		return nil
	}
	dueBin := r.after.start + r.pauseBins
	if quiet.start > dueBin+2*r.stepBins {
		return nil
	}
	// A host whose recording stops with its traffic may have died, so it is among the suspects.
	watched := span{r.after.start, min(dueBin+r.stepBins, quiet.end)}
	absent := lists.Filter(r.hosts, func(h *host) bool {
		return !slices.ContainsFunc(h.silencesIn(watched), func(s silence) bool {
			return s.bySending && s.end < watched.end && 2*s.bins() > r.lullBins
		})
	})
	step := r.chain.step(1)
	share := r.total[r.after.start:quiet.start].sum() / r.total[step.start:step.end].sum()
	onTime := 10*abs(r.chain.pauses[r.chain.steps()].bins()-r.pauseBins) < 3*r.pauseBins+10*slack
	joinedOnTime := count(r.hosts, func(h *host) bool { return 10*abs(h.lull(watched).bins()-r.lullBins) < 3*r.lullBins+10*slack })

	f := &Finding{Kind: Stall, Hang: true, StartNs: r.timeNs(max(quiet.start, dueBin)), EndNs: r.timeNs(quiet.end), Steps: 1, OfSteps: 1}
	f.Ns = f.EndNs - f.StartNs
	f.LostNs = float64(f.Ns)
	switch {
	case len(absent) > 0 && len(absent) < len(r.hosts) && 3*joinedOnTime >= len(r.hosts) && share < 0.9:
		f.Hosts = lists.Map(absent, func(h *host) string { return h.name })
		slices.Sort(f.Hosts)
	case !onTime || share < 0.1 || share > 0.9:
		return nil
	}
	return f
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
