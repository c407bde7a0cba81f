package loop

import (
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// A run is one chain of a job's steps, as it is examined.
type run struct {
	*job
	chain *chain
	// after is the time from its last step to the next chain, or to the window's end.
	after               span
	stepBins, pauseBins int
	// lullBins is how long a host's longest silence in a step usually is, and jitter
	// the share by which that of a typical host varies.
	lullBins int
	jitter   float64
	// quietBins is the usual length of the longest time in a step in which all hosts are quiet.
	quietBins int
}

func (j *job) newRun(index int) *run {
	c := &j.chains[index]
	r := &run{job: j, chain: c, stepBins: c.stepBins(), pauseBins: c.pauseBins, after: span{c.pauses[c.steps()].start, j.bins()}}
	if index+1 < len(j.chains) {
		r.after.end = j.chains[index+1].pauses[0].end
	}
	var lulls, quiets []int
	var jitters []float64
	for _, h := range j.hosts {
		h.findSilences(c, h.rx[c.pauses[0].start:r.after.start].sum()/float64(c.steps()))
		var own []int
		for k := 1; k < c.steps(); k++ {
			own = append(own, h.lull(c.step(k)).bins())
		}
		usual := quantile(own, 0.5)
		lulls = append(lulls, usual)
		// For a normal distribution, the standard deviation is 1.5 times the median one.
		jitters = append(jitters, 1.5*float64(medianOf(own, func(bins int) int { return max(abs(bins-usual)-slack, 0) }))/float64(max(usual, 1)))
	}
	for k := range c.steps() {
		quiets = append(quiets, r.longestQuiet(c.step(k)).bins())
	}
	r.quietBins = quantile(quiets, 0.5)
	r.lullBins = max(quantile(slices.Clone(lulls), 0.6), r.quietBins/2)
	var typical []float64
	for i, bins := range lulls {
		if 2*bins >= r.lullBins {
			typical = append(typical, jitters[i])
		}
	}
	r.jitter = quantile(typical, 0.25)
	return r
}

// lull returns the host's longest silence that ends in a step.
func (h *host) lull(step span) (lull span) {
	for _, s := range h.silencesIn(step) {
		if s.bySending && !s.inCollective && s.end <= step.end && s.bins() > lull.bins() {
			lull = s.span
		}
	}
	return lull
}

func (r *run) longestQuiet(within span) span { return longest(r.total.quiets(within, r.quietLevel)) }

// trafficEndNs returns when the traffic before a pause ended. If the last busy bin holds half as much as
// the one before, the traffic is taken to have lasted for half of it.
func (r *run) trafficEndNs(pause span) int64 {
	last := pause.start - 1
	if last < 1 || r.total[last] >= r.total[last-1] {
		return r.timeNs(last) + r.binNs
	}
	return r.timeNs(last) + int64(float64(r.binNs)*float64(r.total[last]/r.total[last-1]))
}

// step measures step k. It returns false if the window lacks its start.
func (r *run) step(k int) (Step, bool) {
	bins, pause := r.chain.step(k), r.chain.pauses[k]
	s := Step{StartNs: r.trafficEndNs(pause), EndNs: r.trafficEndNs(r.chain.pauses[k+1]), pauseNs: int64(pause.bins()) * r.binNs}
	if k == 0 && (pause.start == 0 || pause.bins() > 2*r.pauseBins) {
		// No traffic marks where the job began to compute.
		if bins.start = pause.end - r.pauseBins; 10*pause.bins() < 9*r.pauseBins {
			return Step{}, false
		}
		bins.start = max(bins.start, 0)
		s.StartNs, s.pauseNs = r.timeNs(bins.start), int64(r.pauseBins)*r.binNs
	}
	for _, h := range r.hosts {
		s.Bytes += h.tx[bins.start:bins.end].sum()
	}
	s.NetworkNs = min(int64(r.total[bins.start:bins.end].busyBins(r.quietLevel)*float64(r.binNs)), s.Ns())
	return s, true
}

// busyBins returns for how many bins the flow is above a level. A bin at
// the edge of a burst counts by its share of the next one in.
func (f flow) busyBins(level float32) (bins float64) {
	for i, bytes := range f {
		if bytes <= level {
			continue
		}
		before, after := f[max(i-1, 0)], f[min(i+1, len(f)-1)]
		if i > 0 && before <= level || i+1 == len(f) || after <= level {
			bins += float64(bytes / max(bytes, before, after))
		} else {
			bins++
		}
	}
	return bins
}

// delayOf returns a wait as the history keeps it.
func (r *run) delayOf(w wait) delay {
	hosts := lists.Map(w.late, func(h *host) string { return h.name })
	slices.Sort(hosts)
	excess := float64(w.excess-slack) / float64(max(w.usual, r.lullBins))
	return delay{hosts: hosts, received: w.received, ns: int64(w.bins) * r.binNs, clear: excess > max(0.05, 1.5*r.jitter), gross: excess > max(0.2, 5*r.jitter) && w.bins > 3*slack}
}

// lateness returns for each host how many bins after the median one it joins a step.
func (r *run) lateness(step span, waits []wait) []int {
	joins := lists.Map(r.hosts, func(h *host) int {
		for _, s := range h.silencesIn(step) {
			switch {
			case 2*s.bins() < r.lullBins:
			case slices.ContainsFunc(waits, func(w wait) bool { return w.silent.end == s.resumed && w.late[0] == h }):
				return s.resumed // it received before it was ready
			default:
				return s.end
			}
		}
		return step.start + r.pauseBins
	})
	middle := quantile(slices.Clone(joins), 0.5)
	return lists.Map(joins, func(bin int) int { return bin - middle })
}
