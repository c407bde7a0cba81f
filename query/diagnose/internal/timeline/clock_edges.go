package timeline

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// What one host starts or stops sending, another starts or stops receiving at that moment. So the
// edges of a host's transfers meet those of the other hosts, once its clock has been corrected.
const (
	// A host fits if this share of its edges meets others, and fits well from the second share on.
	fits, fitsWell = 0.25, 0.85
	// An offset must fit better than none by this much.
	clearlyBetter = 0.15
	probeEdges    = 64
)

// An edge is the start or the end of a transfer.
type edge struct {
	at   float64
	host *hostClock
	// kind is 0 and 1 for the start and end of sending, and 2 and 3 for those of receiving.
	kind int
}

// An edgeSet holds edges by kind, in time order.
type edgeSet struct {
	bin    float64
	byKind [4][]edge
}

func edgeSetOf(bin float64, hosts []*hostClock) *edgeSet {
	s := &edgeSet{bin: bin}
	for _, h := range hosts {
		for _, e := range h.edges {
			s.byKind[e.kind] = append(s.byKind[e.kind], edge{e.at - h.ahead, h, e.kind})
		}
	}
	for _, edges := range s.byKind {
		slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })
	}
	return s
}

// near returns the edges that could meet a probe, if its clock is so far ahead.
func (s *edgeSet) near(probe edge, ahead, reach float64) []edge {
	edges := s.byKind[probe.kind^2]
	find := func(at float64) int { return sort.Search(len(edges), func(i int) bool { return edges[i].at >= at }) }
	return edges[find(probe.at-ahead-reach):find(probe.at-ahead+reach)]
}

// fit returns the share of a host's probes that meet an edge of another host, and by how much they usually miss it.
func (s *edgeSet) fit(h *hostClock, ahead float64) (share, miss float64) {
	var misses []float64
	for _, probe := range h.probes {
		nearest := math.Inf(1)
		for _, e := range s.near(probe, ahead, 1.5*s.bin) {
			if off := probe.at - ahead - e.at; e.host != h && math.Abs(off) < math.Abs(nearest) {
				nearest = off
			}
		}
		if !math.IsInf(nearest, 0) {
			share, misses = share+min(1.5-math.Abs(nearest)/s.bin, 1), append(misses, nearest)
		}
	}
	return share / float64(max(len(h.probes), 1)), stat.Median(misses)
}

// offsets lets each probe vote for the offsets at which it would meet an edge, and returns the best few, the best first.
func (s *edgeSet) offsets(h *hostClock, reach float64) (best []offset) {
	const few = 6
	bins := int(reach/s.bin) + 2
	votes, voter := make([]int, 2*bins+2), make([]int, 2*bins+2)
	for n, probe := range h.probes {
		for _, e := range s.near(probe, 0, reach) {
			place := bins + int(math.Floor((probe.at-e.at)/s.bin))
			for i := place; i <= place+1; i++ {
				if voter[i] != n+1 {
					votes[i], voter[i] = votes[i]+1, n+1
				}
			}
		}
	}
	for range few {
		top := slices.Index(votes, slices.Max(votes))
		ahead := float64(top-bins) * s.bin
		_, miss := s.fit(h, ahead)
		fit, _ := s.fit(h, ahead+miss)
		best = append(best, offset{ahead + miss, fit})
		clear(votes[max(top-2, 0):min(top+3, len(votes))])
	}
	slices.SortStableFunc(best, func(a, b offset) int { return cmp.Compare(b.fit, a.fit) })
	return best
}

// newHostClock takes its probes from a span, half of them from the largest transfers: those are the collectives, which all share.
func newHostClock(members []*Member, probed, known Span, ports int) *hostClock {
	h := &hostClock{members: members}
	type sized struct {
		edge
		bytes float32
	}
	var candidates []sized
	for _, m := range stat.Sample(members, ports) {
		for way, lane := range []Lane{m.Tx.In(known), m.Rx.In(known)} {
			for i, t := range lane {
				for end, at := range []float64{t.Start, t.End} {
					if end == 0 && i > 0 && lane[i-1].End == at || end == 1 && i+1 < len(lane) && lane[i+1].Start == at {
						continue
					}
					h.edges = append(h.edges, edge{at, h, 2*way + end})
					if at > probed.Start && at < probed.End {
						candidates = append(candidates, sized{h.edges[len(h.edges)-1], t.Bytes})
					}
				}
			}
		}
	}
	size := func(e sized) float64 { return float64(e.bytes) }
	large := stat.Quantile(lists.Map(candidates, size), 0.99) / 4
	for _, group := range [][]sized{candidates, lists.Filter(candidates, func(e sized) bool { return size(e) >= large })} {
		for n := 0; n < probeEdges/2 && len(group) > 0; n++ {
			_, share := math.Modf(0.618034 * float64(n+len(h.probes)))
			h.probes = append(h.probes, group[int(share*float64(len(group)))].edge)
		}
	}
	return h
}

// placeByEdges places each host against those before it. The first is one whose clock agrees with some others.
func placeByEdges(hosts []*hostClock, asRecorded *edgeSet, period, reach float64) {
	first, firstFit := hosts[0], -1.0
	for _, h := range stat.Sample(hosts, 8) {
		if fit, _ := asRecorded.fit(h, 0); fit > firstFit+clearlyBetter {
			first, firstFit = h, fit
		}
	}
	first.placed, first.fit = true, 1
	for placeMore(hosts, asRecorded, period, reach) {
	}
}

// placeMore places the hosts that fit those placed so far, and reports whether there were any. Those that need no offset come first.
func placeMore(hosts []*hostClock, asRecorded *edgeSet, period, reach float64) bool {
	rest := lists.Filter(hosts, func(h *hostClock) bool { return !h.placed })
	if len(rest) == 0 {
		return false
	}
	placed := edgeSetOf(asRecorded.bin, lists.Filter(hosts, func(h *hostClock) bool { return h.placed }))
	best, top := map[*hostClock]offset{}, 0.0
	for _, h := range rest {
		none, _ := placed.fit(h, 0)
		found, unsure := offset{0, none}, false
		if none < fitsWell {
			found, unsure = bestOffset(h, placed, asRecorded, period, reach, len(rest) <= sampleSize)
		}
		// One stage's collective can be made to meet another's, so a host that all others explain needs a good reason to move.
		own, _ := asRecorded.fit(h, 0)
		explained := own > 0.7 && none >= fits/2 && found.fit < fitsWell
		if found.fit < none+clearlyBetter || explained {
			found, unsure = offset{0, none}, false
			h.placed = none >= fits || explained
		}
		best[h], h.unsure, top = found, unsure, max(top, found.fit)
	}
	anyAsRecorded := slices.ContainsFunc(rest, func(h *hostClock) bool { return h.placed })
	for _, h := range rest {
		if found := best[h]; !h.placed && found.ahead != 0 && (found.fit >= fitsWell || !anyAsRecorded && found.fit >= max(top-clearlyBetter, fits)) {
			h.placed, h.ahead, h.fit = true, found.ahead, found.fit
		}
	}
	return slices.ContainsFunc(rest, func(h *hostClock) bool { return h.placed })
}

// bestOffset is unsure if an offset of another number of steps fits as well: only the steps' jitter tells those apart.
func bestOffset(h *hostClock, placed, asRecorded *edgeSet, period, reach float64, searchFar bool) (best offset, unsure bool) {
	best = placed.offsets(h, period/8+4*placed.bin)[0]
	own, _ := asRecorded.fit(h, 0)
	if best.fit >= fitsWell || own >= fitsWell || !searchFar {
		return best, false
	}
	far := placed.offsets(h, reach)
	if far[0].fit < best.fit+clearlyBetter {
		return best, false
	}
	if far[0].fit < own {
		return offset{}, false
	}
	return h.choose(far, period, func(o offset) bool { return o.fit > far[0].fit-clearlyBetter })
}
