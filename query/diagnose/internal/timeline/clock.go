package timeline

import (
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A hostClock is a host whose clock is being compared with those of its job.
type hostClock struct {
	members       []*Member
	edges, probes []edge
	// ahead is how far its clock is. If its edges placed it, fit is the share of them that meet others.
	ahead, fit     float64
	placed, unsure bool
	// ends holds how much later than on most hosts its traffic starts and stops, where it was recorded before and after.
	ends []float64
}

// An offset is how far a clock may be ahead, and how well that fits.
type offset struct{ ahead, fit float64 }

// choose returns the best of some offsets. A loop fits nearly as well whole steps further, so if isRival
// holds for such an offset, the traffic's start and end decide. If those were not recorded, it is unsure.
func (h *hostClock) choose(offsets []offset, period float64, isRival func(offset) bool) (best offset, unsure bool) {
	best, rivals := offsets[0], lists.Filter(offsets, isRival)
	if !slices.ContainsFunc(rivals, func(o offset) bool { return math.Abs(o.ahead-best.ahead) > period/2 }) {
		return best, false
	}
	for _, o := range rivals {
		if len(h.ends) > 0 && !slices.ContainsFunc(h.ends, func(later float64) bool { return math.Abs(later-o.ahead) > period/2 }) {
			return o, false
		}
	}
	return best, true
}

func compareEnds(hosts []*hostClock, period float64) {
	for _, end := range []func(*Member) Span{
		func(m *Member) Span { return Span{m.firstFrom(math.Inf(-1)) - period, m.firstFrom(math.Inf(-1))} },
		func(m *Member) Span { return Span{m.lastBefore(math.Inf(1)), m.lastBefore(math.Inf(1)) + period/2} },
	} {
		seen := lists.Filter(hosts, func(h *hostClock) bool { return h.members[0].Knows(end(h.members[0])) })
		usual := stat.MedianOf(seen, func(h *hostClock) float64 { return end(h.members[0]).Start })
		for _, h := range seen {
			if 2*len(seen) > len(hosts) {
				h.ends = append(h.ends, end(h.members[0]).Start-usual)
			}
		}
	}
}

// alignClocks moves the members onto the median host's clock, and returns how far the leader's is ahead of that. The
// steps of the probed span are compared, up to reach apart. Hosts that only have the period by chance are left out.
func alignClocks(members []*Member, leader string, probed Span, period, reach, bin float64) (kept []*Member, leaderAhead float64) {
	const mostPorts = 256
	groups := lists.GroupBy(members, func(m *Member) string { return m.Host })
	if len(groups) < 2 {
		return members, 0
	}
	hosts := lists.Map(groups, func(same []*Member) *hostClock {
		return newHostClock(same, probed, Span{probed.Start - reach, probed.End + reach}, max(mostPorts/len(groups), 1))
	})
	lead := hosts[slices.IndexFunc(groups, func(same []*Member) bool { return same[0].Host == leader })]
	compareEnds(hosts, period)
	asRecorded := edgeSetOf(bin, hosts)
	placeByEdges(hosts, asRecorded, period, reach)
	b := newBalance(probed, bin)
	b.chooseOffsets(hosts, asRecorded, period, reach)
	hosts = b.withoutStrangers(hosts, lead, period)

	aligned := edgeSetOf(bin, hosts)
	fit := func(h *hostClock) float64 {
		share, _ := aligned.fit(h, h.ahead)
		return share
	}
	usualFit, middle := stat.MedianOf(stat.Sample(hosts, sampleSize), fit), stat.MedianOf(hosts, func(h *hostClock) float64 { return h.ahead })
	for _, h := range hosts {
		ahead := h.ahead - middle
		if math.Abs(ahead) < bin {
			ahead = 0
		}
		if h == lead {
			leaderAhead = ahead
		}
		unsure := h.unsure || len(h.probes) > 0 && usualFit > 2*fits && fit(h) < fits/2
		for _, m := range h.members {
			m.Trace, m.Clock, m.ClockUnsure = m.shifted(-ahead), ahead, unsure
		}
		kept = append(kept, h.members...)
	}
	return kept, leaderAhead
}

// chooseOffsets decides between the clocks as recorded, as their edges placed them, and as they balance best.
// A clock is moved only for a clear gain, as one stage of a pipeline can be made to meet the wrong neighbour.
func (b balance) chooseOffsets(hosts []*hostClock, edges *edgeSet, period, reach float64) {
	const clearGain, balanced, unexplained = 0.7, 0.06, 0.35
	byEdges := lists.Map(hosts, func(h *hostClock) hostClock { return *h })
	moved := lists.Filter(hosts, func(h *hostClock) bool { return h.ahead != 0 })
	// Hosts in lockstep balance at any small offset, but more of their edges meet at the right one.
	lockstep := len(moved) > 0 && stat.Share(moved, func(h *hostClock) bool { return h.fit >= fitsWell }) > 0.7 &&
		stat.MedianOf(stat.Sample(moved, sampleSize), func(h *hostClock) float64 {
			fit, _ := edges.fit(h, 0)
			return fit
		}) < fitsWell
	withEdges := b.imbalance(hosts)
	for _, h := range hosts {
		h.ahead, h.unsure = 0, false
	}
	asRecorded := b.imbalance(hosts)
	best := asRecorded
	if asRecorded > balanced && len(hosts) <= sampleSize {
		for range len(hosts)/2 + 1 {
			moved, before := b.moveOne(hosts, period, reach)
			if moved == nil {
				break
			}
			left := b.imbalance(hosts)
			if left > 0.9*best {
				moved.ahead, moved.unsure = before, false
				break
			}
			best = left
		}
	}
	sure := !slices.ContainsFunc(byEdges, func(h hostClock) bool { return h.unsure && h.ahead != 0 })
	switch {
	case lockstep && sure && withEdges <= best+1e-3, withEdges < min(clearGain*best, unexplained):
		for i, h := range hosts {
			h.ahead, h.unsure = byEdges[i].ahead, byEdges[i].unsure && byEdges[i].ahead != 0
		}
	case best > min(clearGain*asRecorded, unexplained):
		for _, h := range hosts {
			h.ahead, h.unsure = 0, false
		}
	}
	for i, h := range hosts {
		h.placed = h.placed && h.ahead == byEdges[i].ahead
	}
}

// withoutStrangers keeps the leader's side, if some hosts meet none of the others' edges and talk only among themselves.
func (b balance) withoutStrangers(hosts []*hostClock, lead *hostClock, period float64) []*hostClock {
	const selfContained = 0.12
	isPlaced := func(h *hostClock) bool { return h.placed }
	if stat.Share(hosts, isPlaced) == 1 {
		return hosts
	}
	placed := edgeSetOf(b.finest, lists.Filter(hosts, isPlaced))
	strangers := lists.Filter(hosts, func(h *hostClock) bool {
		return !h.placed && h.ahead == 0 && placed.offsets(h, period/8)[0].fit < fits/2
	})
	others := lists.Filter(hosts, func(h *hostClock) bool { return !slices.Contains(strangers, h) })
	switch {
	case len(strangers) < 2 || len(others) < 2 || max(b.imbalance(strangers), b.imbalance(others)) > selfContained:
		return hosts
	case slices.Contains(strangers, lead):
		return strangers
	}
	return others
}
