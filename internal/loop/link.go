package loop

import (
	"cmp"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// slowShare is the share of its peers' top rate under which a link counts as slow.
const slowShare = 0.78

// A lane is one direction of one of the job's ports, during a run.
type lane struct {
	Link
	// flow is on the port's own clock, which is clockBins ahead.
	flow      flow
	clockBins int
	// tops holds the most bytes in a bin, over a few bins, in each step.
	tops []float32
}

// A plateau is the time that a lane spends at a top rate which is too low.
type plateau struct {
	*lane
	steps      span
	top, peers float32
	spans      []span
	bins       int
	bytes      float64
}

// slowLinks finds the links that hold the run back. All links carry like bytes in a step, so means show nothing.
// A slow link is the one that never reaches its peers' rate, and is busy while they are not.
func (r *run) slowLinks() (findings []Finding) {
	if len(r.hosts) < 2 {
		return nil
	}
	step := r.chain.step(1)
	// Rates are taken over a few bins, which evens out packets but is shorter than a burst.
	const widest, widestNs = 8, 10e6
	width := max(min(int(r.total[step.start:step.end].busyBins(r.quietLevel))/8, widest, int(widestNs/r.binNs)), 1)
	rails := r.rails(width)
	for _, rail := range rails {
		if f, ok := r.slowInRail(rail, width); ok {
			findings = append(findings, f)
		} else if f, ok := r.slowRail(rail, rails, width); ok {
			findings = append(findings, f)
		}
	}
	return findings
}

// rails returns the lanes of the ports of each name.
func (r *run) rails(width int) (rails [][]*lane) {
	places, clocks := map[string]int{}, map[string]int{}
	for _, h := range r.hosts {
		clocks[h.name] = h.clockBins
	}
	for _, port := range r.members {
		p := r.ports[port]
		if _, known := places[p.Device]; !known {
			places[p.Device], rails = len(rails), append(rails, nil)
		}
		for direction, f := range []flow{r.tx(port), r.rx(port)} {
			l := &lane{Link: Link{p, direction == 1}, flow: f, clockBins: clocks[p.Host]}
			for k := range r.chain.steps() {
				l.tops = append(l.tops, l.in(r.chain.step(k)).top(width))
			}
			rails[places[p.Device]] = append(rails[places[p.Device]], l)
		}
	}
	// Hosts may name their one port differently.
	if len(r.members) == len(r.hosts) {
		return [][]*lane{slices.Concat(rails...)}
	}
	return rails
}

// in returns the lane's flow in a span of the job's clock.
func (l *lane) in(s span) flow {
	clip := func(bin int) int { return min(max(bin+l.clockBins, 0), len(l.flow)) }
	return l.flow[clip(s.start):clip(s.end)]
}

// around returns the mean of the bins around one.
func (l *lane) around(bin, width int) float32 {
	return float32(l.in(span{bin - width/2, bin - width/2 + width}).sum()) / float32(width)
}

// top returns the highest mean of so many bins in a row.
func (f flow) top(width int) float32 {
	first := min(width, len(f))
	sum := float32(f[:first].sum())
	top := sum
	for i, bytes := range f[first:] {
		if sum += bytes - f[i]; sum > top {
			top = sum
		}
	}
	return top / float32(width)
}

func (l *lane) usualTop() float32 { return quantile(slices.Clone(l.tops), 0.5) }

func (r *run) slowInRail(rail []*lane, width int) (Finding, bool) {
	peers := quantile(lists.Map(rail, (*lane).usualTop), 0.75)
	var slow []plateau
	for _, l := range rail {
		from, to := densest(len(l.tops), 0.7, func(k int) bool { return l.tops[k] < slowShare*peers })
		if to-from < max(fewestSteps, min(len(l.tops)/2, 2*fewestSteps)) {
			continue
		}
		if p, ok := r.plateauOf(l, span{from, to}, peers, width); ok && !p.isShareOfAnother(rail, width) {
			slow = append(slow, p)
		}
	}
	if len(slow) == 0 {
		return Finding{}, false
	}
	// Those that only talk to the slow one carry a part of its bytes. In a ring, its neighbour carries them all.
	worst := slices.MaxFunc(slow, func(a, b plateau) int { return cmp.Compare(a.bytes, b.bytes) })
	slow = lists.Filter(slow, func(p plateau) bool { return p.bytes > 0.8*worst.bytes })
	if senders := lists.Filter(slow, func(p plateau) bool { return !p.Receives }); worst.Lossy && len(senders) > 0 {
		slow = senders // a slow receiver would not keep them from ever reaching their full rate
	}
	f := r.linkFinding(worst, lists.Map(slow, func(p plateau) Link { return p.Link }))
	f.LostNs = worst.lostBins(rail) * float64(r.binNs)
	return f, true
}

func (r *run) linkFinding(p plateau, links []Link) Finding {
	perSecond := 1e9 / float64(r.binNs)
	f := Finding{
		Kind: SlowLink, Links: links, Rate: float64(p.top) * perSecond, PeerRate: float64(p.peers) * perSecond,
		StartNs: r.timeNs(r.chain.pauses[p.steps.start].end), EndNs: r.timeNs(r.chain.pauses[p.steps.end].start),
		Steps: p.steps.bins(), Hosts: lists.Map(links, func(l Link) string { return l.Host }),
	}
	// The other end of a slow link is slow too, unless a network between them queues the bytes.
	f.NeedsAllHosts = len(links) == 1 && (links[0].Receives || !links[0].Lossy)
	slices.Sort(f.Hosts)
	f.Hosts = slices.Compact(f.Hosts)
	return f
}

// plateauOf returns false unless the lane moves most of its bytes at its top rate, for long enough to measure that.
func (r *run) plateauOf(l *lane, steps span, peers float32, width int) (plateau, bool) {
	p := plateau{lane: l, steps: steps, peers: peers, top: quantile(slices.Clone(l.tops[steps.start:steps.end]), 0.5)}
	all := span{r.chain.pauses[steps.start].start, r.chain.pauses[steps.end].start}
	for i := all.start; i < all.end; i++ {
		start := i
		for i < all.end && l.around(i, width) > p.top/2 {
			i++
		}
		if i-start >= 2*width {
			p.spans, p.bins, p.bytes = append(p.spans, span{start, i}), p.bins+i-start, p.bytes+l.in(span{start, i}).sum()
		}
	}
	return p, p.top > peers/50 && p.bins >= 4*width*steps.bins() && p.bytes > 0.6*l.in(all).sum()
}

// isShareOfAnother reports whether a faster link in the other direction is busy all through the plateau.
// The lane then gets only a share of that link, as each child does when its parent in a tree sends to all.
func (p plateau) isShareOfAnother(rail []*lane, width int) bool {
	return slices.ContainsFunc(rail, func(other *lane) bool {
		return other.Receives != p.Receives && other.Host != p.Host && 10*other.binsAbove(p.spans, 1.2*p.top, width) > 8*p.bins
	})
}

func (l *lane) binsAbove(spans []span, level float32, width int) (bins int) {
	for _, s := range spans {
		for i := s.start; i < s.end; i += width {
			if l.around(i+width/2, width) > level {
				bins += min(width, s.end-i)
			}
		}
	}
	return bins
}

// lostBins returns how much sooner the plateaus would have ended at the peers' rate, unless another link needed that time too.
func (p plateau) lostBins(rail []*lane) (lost float64) {
	for _, s := range p.spans {
		var most float64
		for _, l := range rail {
			most = max(most, l.in(s).sum())
		}
		atFullRate := most / p.in(s).sum() * float64(p.top/p.peers)
		lost += float64(s.bins()) * max(1-atFullRate, 0)
	}
	return lost
}

// slowRail serves a rail that back-pressure slows as a whole, so that its links all look alike. A port that runs at
// the speed it claims, where the others claim more, is the cause. Else only other rails can show that it is slow.
func (r *run) slowRail(rail []*lane, rails [][]*lane, width int) (Finding, bool) {
	perBin := float64(r.binNs) / 1e9
	top := medianOf(rail, (*lane).usualTop)
	claimed := float32(medianOf(rail, func(l *lane) float64 { return l.LinkRate }) * perBin)
	culprits := lists.Filter(rail, func(l *lane) bool {
		own := float32(l.LinkRate * perBin)
		return own > 0 && own < slowShare*claimed && l.usualTop() > 0.8*own && top < 1.1*own
	})
	peers, sample := claimed*top/max(float32(medianOf(culprits, func(l *lane) float64 { return l.LinkRate })*perBin), 1), rail[0]
	if len(culprits) == 0 {
		like := lists.Filter(rails, func(other []*lane) bool {
			return other[0].LinkRate == sample.LinkRate && abs(other[0].flow.sum()-sample.flow.sum()) < sample.flow.sum()/10
		})
		peers = quantile(lists.Map(like, func(other []*lane) float32 { return medianOf(other, (*lane).usualTop) }), 0.75)
	}
	if top >= slowShare*peers {
		return Finding{}, false
	}
	p, ok := r.plateauOf(sample, span{0, r.chain.steps()}, peers, width)
	f := r.linkFinding(p, lists.Map(culprits, func(l *lane) Link { return l.Link }))
	if f.Claimed = len(culprits) > 0; f.Claimed {
		f.PeerRate, f.NeedsAllHosts = float64(claimed)/perBin, false
	} else {
		f.Links = []Link{{Port: Port{Device: sample.Device}}}
	}
	f.LostNs = p.lostBins(rail) * float64(r.binNs)
	return f, ok
}
