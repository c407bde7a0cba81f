package diagnose

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
)

// shortestPlateau is the number of bins that a transfer must last for its rate to be known: it then fills one.
const shortestPlateau = 2.1

// A direction is the sending or the receiving of a member: one of its lanes.
type direction struct {
	timeline.Lane
	member   *timeline.Member
	receives bool
	// tops holds its highest rate in each step, and top their median.
	tops []float64
	top  float64
}

// A plateau is the time that a lane spends at a top rate which is too low.
type plateau struct {
	*direction
	steps       []int
	transfers   timeline.Lane
	rate, peers float64
}

// slowLinks finds the links that hold the job back. All links carry like bytes, so means show nothing.
// A slow link is one that never reaches its peers' rate, though it is busy for long enough.
func (s *subject) slowLinks() (findings []Finding) {
	if len(s.Hosts) < 2 {
		return nil
	}
	rails := s.rails()
	for _, rail := range rails {
		if f, ok := s.slowInRail(rail); ok {
			findings = append(findings, f)
		} else if f, ok := s.slowRail(rail, rails); ok {
			findings = append(findings, f)
		}
	}
	return findings
}

// stretches returns the steps, or the whole of a job that has none.
func (s *subject) stretches() []timeline.Span {
	if len(s.Steps) == 0 {
		return []timeline.Span{s.Span}
	}
	return s.Steps
}

// rails returns the lanes of the ports of each name.
func (s *subject) rails() [][]*direction {
	var lanes []*direction
	for _, m := range s.Members {
		for _, l := range []*direction{{Lane: m.Tx, member: m}, {Lane: m.Rx, member: m, receives: true}} {
			l.tops = lists.Map(s.stretches(), func(step timeline.Span) float64 { return topOf(l.In(step)) })
			if l.top = stat.Median(l.tops); l.top > 0 {
				lanes = append(lanes, l)
			}
			if slices.ContainsFunc(l.Lane, func(t timeline.Transfer) bool { return t.Length() >= shortestPlateau*s.Bin }) {
				s.judged[m.Host].Links = true
			}
		}
	}
	// Hosts may name their one port differently.
	return lists.GroupBy(lanes, func(l *direction) string {
		if len(s.Members) == len(s.Hosts) {
			return ""
		}
		return l.member.Device
	})
}

// topOf returns the rate that the fastest sixth of some transfers' bytes reach. A small transfer
// may pass a shaper in one piece, and a read that is late makes a bin look fuller.
func topOf(transfers timeline.Lane) float64 {
	var few [8]timeline.Transfer
	byTop := append(few[:0], transfers...)
	slices.SortFunc(byTop, func(a, b timeline.Transfer) int { return cmp.Compare(b.Top, a.Top) })
	rest := transfers.Bytes() / 6
	for _, t := range byTop {
		if rest -= float64(t.Bytes); rest <= 0 {
			return float64(t.Top)
		}
	}
	return 0
}

func usualTop(l *direction) float64 { return l.top }

func (s *subject) slowInRail(rail []*direction) (Finding, bool) {
	peers := stat.Quantile(lists.Map(rail, usualTop), 0.76)
	var slow []plateau
	for _, l := range rail {
		from, to := stat.MaxSubarray(lists.Map(l.tops, func(top float64) float64 {
			if top < threshold.slowLink*peers {
				return 0.3
			}
			return -0.7
		}))
		if to-from < min(max(5, min(len(l.tops)/2, 10)), len(l.tops)) {
			continue
		}
		if p, ok := s.plateauOf(l, from, to, peers); ok && !p.isShareOfAnother(rail) {
			slow = append(slow, p)
		}
	}
	if len(slow) == 0 {
		return Finding{}, false
	}
	// Those that only talk to the slow one carry a part of its bytes. In a ring, its neighbour carries them all.
	worst := slices.MaxFunc(slow, func(a, b plateau) int { return cmp.Compare(a.transfers.Bytes(), b.transfers.Bytes()) })
	slow = lists.Filter(slow, func(p plateau) bool { return p.transfers.Bytes() > 0.8*worst.transfers.Bytes() })
	if senders := lists.Filter(slow, func(p plateau) bool { return !p.receives }); worst.member.Lossy && len(senders) > 0 {
		slow = senders // a slow receiver would not keep them from ever reaching their full rate
	}
	f := s.linkFinding(worst, rail, lists.Map(slow, func(p plateau) *direction { return p.direction }))
	// The other end of a slow link is slow too, unless a network between them queues the bytes.
	f.Job.needsAllHosts = len(slow) == 1 && (slow[0].receives || !slow[0].member.Lossy)
	return f, len(s.Steps) == 0 || f.Job.Lost.Seconds() > threshold.cost/2*s.spanOf(worst.steps).Length()
}

// plateauOf returns false unless the lane moves most of its bytes at its top rate, for long enough to measure that.
func (s *subject) plateauOf(l *direction, from, to int, peers float64) (plateau, bool) {
	p := plateau{direction: l, peers: peers, rate: stat.Median(l.tops[from:to])}
	for k := from; k < to; k++ {
		p.steps = append(p.steps, k)
	}
	all := l.In(timeline.Span{Start: s.stretches()[from].Start, End: s.stretches()[to-1].End})
	p.transfers = lists.Filter(all, func(t timeline.Transfer) bool {
		rate := float64(t.Bytes) / t.Length()
		return t.Length() >= shortestPlateau*s.Bin && rate > p.rate/2 && rate < threshold.slowLink*peers
	})
	return p, p.rate > peers/50 && p.transfers.Bytes() > 0.6*all.Bytes()
}

// isShareOfAnother reports whether a faster link in the other direction is busy all through the plateau, and none as slow.
// The lane then gets only a share of that link, as each child does when its parent in a tree sends to all.
func (p plateau) isShareOfAnother(rail []*direction) bool {
	size := func(t timeline.Transfer) float64 { return float64(t.Bytes) }
	largest := stat.Quantile(lists.Map(p.transfers, size), 1)
	sample := stat.Sample(lists.Filter(p.transfers, func(t timeline.Transfer) bool { return size(t) >= largest/4 }), 32)
	carries := func(least, most float64) func(*direction) bool {
		return func(other *direction) bool {
			return other.receives != p.receives && other.member.Host != p.member.Host && stat.Share(sample, func(t timeline.Transfer) bool {
				seconds, bytes := other.During(t.Span)
				return seconds > 0.85*t.Length() && bytes > least*float64(t.Bytes) && bytes < most*float64(t.Bytes)
			}) > 0.6
		}
	}
	return slices.ContainsFunc(rail, carries(1.2, math.Inf(1))) && !slices.ContainsFunc(rail, carries(0.95, 1.05))
}

func (s *subject) linkFinding(p plateau, rail, lanes []*direction) Finding {
	span, lost, atLeast := s.Span, math.NaN(), false
	if len(s.Steps) > 0 {
		span = s.spanOf(p.steps)
		lost, atLeast = s.lostOnLink(p, rail)
	}
	f := s.finding(SlowLink, span, lost)
	f.CostAtLeast, f.Job.Steps, f.Job.Rate, f.Job.PeerRate = atLeast, min(len(p.steps), len(s.Steps)), p.rate, p.peers
	var links []Link
	for _, same := range lists.GroupBy(lanes, func(l *direction) *timeline.Member { return l.member }) {
		links = append(links, Link{Port: portOf(same[0].member), Tx: !same[0].receives, Rx: same[len(same)-1].receives})
	}
	f.setLinks(links)
	return f
}

// slowRail serves a rail that back-pressure slows as a whole, so that its links all look alike. A port that runs at
// the speed it claims, where the others claim more, is the cause. Else only other rails can show that it is slow.
func (s *subject) slowRail(rail []*direction, rails [][]*direction) (Finding, bool) {
	claim := func(l *direction) float64 { return l.member.LinkRate }
	top, claimed, sample := stat.MedianOf(rail, usualTop), stat.MedianOf(rail, claim), rail[0]
	culprits := lists.Filter(rail, func(l *direction) bool {
		return claim(l) > 0 && claim(l) < threshold.slowLink*claimed && l.top > 0.8*claim(l) && top < 1.1*claim(l)
	})
	peers := claimed * top / max(stat.MedianOf(culprits, claim), 1)
	if len(culprits) == 0 {
		like := lists.Filter(rails, func(other []*direction) bool {
			return claim(other[0]) == claim(sample) && stat.Near(other[0].Bytes(), sample.Bytes(), 0.1)
		})
		peers = stat.Quantile(lists.Map(like, func(other []*direction) float64 { return stat.MedianOf(other, usualTop) }), 0.76)
	}
	if top >= threshold.slowLink*peers {
		return Finding{}, false
	}
	p, ok := s.plateauOf(sample, 0, len(sample.tops), peers)
	f := s.linkFinding(p, rail, culprits)
	if f.Job.Claimed = len(culprits) > 0; f.Job.Claimed {
		f.Job.PeerRate = claimed
	} else {
		f.setLinks([]Link{{Port: Port{Device: sample.member.Device}}})
	}
	return f, ok
}
