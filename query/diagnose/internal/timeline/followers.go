package timeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A follower is a piece that keeps the phase of a chain, so much later.
type follower struct {
	*piece
	lag float64
}

// followersOf returns the pieces that keep the phase of a chain's longest run.
func (s *search) followersOf(leader *piece, whole chain) (followers []follower) {
	c := whole.longestRun(leader.flow)
	middle := c.span().middle()
	// A host's ports share its clock, so one that keeps time needs no chain of its own once another has shown the lag.
	lags := map[string]float64{}
	for _, p := range s.free {
		mine, theirs := leader.trace.LaunchAt(middle).Name, p.trace.LaunchAt(middle).Name
		if p != leader && (p.port == leader.port || mine != theirs && mine != "" && theirs != "") {
			continue
		}
		lag, known := lags[p.trace.Host]
		ok := p == leader
		if ok {
			lag = 0
		} else {
			lag, ok = p.lagBehind(c, s.bin, known && math.Abs(lag) < c.seconds()/2)
			ok = ok && p.lastsAsLong(leader, whole, c, lag)
		}
		if ok {
			followers, lags[p.trace.Host] = append(followers, follower{p, lag}), lag
		}
	}
	slices.SortStableFunc(followers, func(a, b follower) int { return a.port - b.port })
	return followers
}

// lastsAsLong reports whether the piece could be in one job with a leader: it neither sits out
// a part of the chain's longest run, nor goes on with the same turns when the leader is idle.
func (p *piece) lastsAsLong(leader *piece, whole, run chain, lag float64) bool {
	seconds, all, core := run.seconds(), whole.span(), run.span()
	turn := Span{run.pauses[run.turns()/2].Start, run.pauses[run.turns()/2+1].Start}
	usual := p.trace.Bytes(Span{turn.Start - seconds, turn.End + seconds}.shifted(lag)) / 3
	for _, inside := range []Span{{core.Start + seconds/2, core.Start + 3*seconds}, {core.End - 3*seconds, core.End - seconds/2}} {
		if own := inside.shifted(lag); leader.trace.Bytes(inside) > run.bytes && p.trace.Knows(own) && p.trace.Bytes(own) == 0 {
			return false
		}
	}
	for _, outside := range []Span{{all.Start - 3.5*seconds, all.Start - 1.5*seconds}, {all.End + 1.5*seconds, all.End + 3.5*seconds}} {
		if leader.trace.Knows(outside) && leader.trace.Bytes(outside) == 0 && stat.Near(p.trace.Bytes(outside.shifted(lag)), 2*usual, 0.1) {
			return false
		}
	}
	return true
}

// extent returns the time of a follower's part in a chain, with the parts of turns before and after it, up to a far longer silence.
func (f follower) extent(c chain) Span {
	seconds, own := c.seconds(), c.span().shifted(f.lag)
	middle := c.pauses[c.turns()/2].Start + f.lag
	long := 2*f.flow.longestIn(Span{middle - seconds, middle + seconds}).Length() + seconds/10
	// The lag is only known up to a turn.
	extent := Span{own.Start - 2*seconds, own.End + 2.5*seconds}
	for i := f.flow.at(own.Start); i > 0 && f.flow[i].End > extent.Start; i-- {
		if f.flow[i].Length() > long && f.flow[i].Start < own.Start {
			extent.Start = max(f.flow[i].Start, extent.Start)
			break
		}
	}
	for i := f.flow.at(own.End); i < len(f.flow) && f.flow[i].Start < extent.End; i++ {
		if f.flow[i].Length() > long && f.flow[i].End > own.End {
			extent.End = min(f.flow[i].End, extent.End)
			break
		}
	}
	return Span{max(extent.Start, f.span.Start), min(extent.End, f.span.End)}
}

// lagBehind returns how long after each pause of a chain the piece has one of its own, if it keeps that phase.
func (p *piece) lagBehind(c chain, bin float64, clockIsRight bool) (lag float64, ok bool) {
	seconds, active := c.seconds(), p.active()
	shared := lists.Filter(c.pauses[1:], func(at pause) bool { return at.Start > active.Start-seconds/2 && at.Start < active.End+seconds/2 })
	if len(shared) < limit.fewestSteps-1 {
		return 0, false
	}
	own, steady := p.periodWithin(shared, seconds, c.loose)
	if own.bytes == 0 {
		return 0, false
	}
	if clockIsRight && steady && p.keepsTime(shared, seconds, bin) {
		return 0, true
	}
	if lag, ok := p.chainLag(c, shared, own, bin); ok {
		return lag, true
	}
	return 0, steady && p.keepsTime(shared, seconds, bin)
}

// chainLag follows the piece's own period, and compares the times with those of some pauses of another's chain.
func (p *piece) chainLag(c chain, shared []pause, own period, bin float64) (lag float64, ok bool) {
	middle := p.flow.at(shared[len(shared)/2].Start)
	mine := chainOf(p.flow, p.flow[middle:middle+1], own)
	if 2*mine.turns() < len(shared) || mine.turns() < 2 {
		return 0, false
	}
	// A clock may be off by several steps. Then the first turns, or the last, belong together.
	nearest := len(shared) / 2
	byTime := func(a pause, t float64) int { return cmp.Compare(a.Start, t) }
	theirs, _ := slices.BinarySearchFunc(c.pauses, shared[nearest].Start, byTime)
	ours, _ := slices.BinarySearchFunc(mine.pauses, shared[nearest].Start, byTime)
	least := math.Inf(1)
	for _, shift := range []int{ours - theirs, ours - theirs - 1, 0, mine.turns() - c.turns()} {
		var starts, ends []float64
		for k := max(1, 1-shift); k < c.turns() && k+shift < mine.turns(); k++ {
			starts = append(starts, mine.pauses[k+shift].Start-c.pauses[k].Start)
			ends = append(ends, mine.pauses[k+shift].End-c.pauses[k].End)
		}
		wander := min(wanderOf(starts), wanderOf(ends))
		if (wander < least/2 || wander < 2*least && math.Abs(stat.Median(starts)) < math.Abs(lag)) && 2*len(starts) >= len(shared)-2 {
			least, lag = wander, stat.Median(starts)
		}
	}
	allowed := limit.phaseDrift*c.seconds() + 2*bin
	if mine.turns() == c.turns() {
		allowed *= 3 // they also start and end together
	}
	return lag, least < allowed
}

// keepsTime reports whether the piece falls silent, or starts again, a fixed time from when another does in nearly all of its pauses.
func (p *piece) keepsTime(pauses []pause, seconds, bin float64) bool {
	pauses = stat.Sample(pauses[:len(pauses)-1], 64)
	if len(pauses) < 2*limit.fewestSteps-2 {
		return false
	}
	// Where pauses are dense, one is near any moment.
	covered := Span{pauses[0].Start, pauses[len(pauses)-1].Start}
	spacing := covered.Length() / float64(p.flow.at(covered.End)-p.flow.at(covered.Start)+1)
	tolerance := min(limit.phaseDrift/4*seconds+bin, max(spacing/8, bin))
	for _, edge := range []func(pause) float64{func(at pause) float64 { return at.Start }, func(at pause) float64 { return at.End }} {
		lags := lists.Map(pauses, func(theirs pause) float64 {
			at, nearest := p.flow.at(edge(theirs)), math.Inf(1)
			for _, own := range p.flow[max(at-1, 0):min(at+2, len(p.flow))] {
				if lag := edge(own) - edge(theirs); math.Abs(lag) < math.Abs(nearest) {
					nearest = lag
				}
			}
			return nearest
		})
		usual := stat.Median(lags)
		if stat.Share(lags, func(lag float64) bool { return math.Abs(lag-usual) < tolerance }) >= 0.8 {
			return true
		}
	}
	return false
}

// wanderOf says how much some lags change. A drift counts in full, as another job's would, and jitter by half.
func wanderOf(lags []float64) float64 {
	const few = 32
	third := len(lags) / 3
	spread := stat.Spread(stat.Sample(lags, 2*few))
	drift := math.Abs(stat.Median(stat.Sample(lags[:third], few)) - stat.Median(stat.Sample(lags[len(lags)-third:], few)))
	var jumps []float64
	for k := 1; k < min(len(lags), 2*few); k++ {
		jumps = append(jumps, lags[k]-lags[k-1])
	}
	// Periods that are nearly equal, or nearly multiples, drift the same way in every turn.
	if len(jumps) >= 8 && (stat.Quantile(jumps, 0.1) > 0 || stat.Quantile(jumps, 0.9) < 0) && drift > stat.Spread(jumps) {
		return math.Inf(1)
	}
	return max(spread/2, 1.5*drift-stat.Spread(jumps))
}

// periodWithin returns the bytes that the piece moves between the pauses of another, counted from the phase at which they vary least.
// They are steady if nearly all turns move that many.
func (p *piece) periodWithin(pauses []pause, seconds float64, loose bool) (best period, steady bool) {
	const phases, mostTurns = 8, 48
	from := max(len(pauses)/2-mostTurns/2, 0)
	pauses = pauses[from:min(from+mostTurns, len(pauses))]
	best.loose = loose
	least := limit.looseBytes
	amounts := make([]float64, len(pauses)-1)
	for phase := range phases {
		shift := seconds * (float64(phase) + 0.5) / phases
		for k := range amounts {
			amounts[k] = p.flow.bytesAt(pauses[k+1].Start+shift) - p.flow.bytesAt(pauses[k].Start+shift)
		}
		usual := stat.Median(amounts)
		if deviation := stat.MedianOf(amounts, func(a float64) float64 { return math.Abs(a - usual) }); 1.5*deviation < least*usual {
			best.bytes, least = usual, 1.5*deviation/usual
		}
		tolerance := 2 * period{usual, loose}.tolerance()
		steady = steady || stat.Share(amounts, func(a float64) bool { return math.Abs(a-usual) < tolerance }) > 0.8
		if least < limit.exactBytes/20 && steady {
			break
		}
	}
	return best, steady
}

// runs cuts a chain at its long pauses, which are stalls or lie between jobs. Each run is a range of turns.
func (c chain) runs(f flow) (runs [][2]int) {
	seconds, from := c.seconds(), 0
	for k := 1; k < c.turns(); k++ {
		if turn := (Span{c.pauses[k].Start, c.pauses[k+1].Start}); turn.Length() > 3*seconds && f.longestIn(turn).Length() > 2*seconds {
			runs, from = append(runs, [2]int{from, k}), k
		}
	}
	return append(runs, [2]int{from, c.turns()})
}

func longest(runs [][2]int) [2]int {
	return slices.MaxFunc(runs, func(a, b [2]int) int { return (a[1] - a[0]) - (b[1] - b[0]) })
}

// longestRun returns the part of a chain that is surely one job's, unless that is too short to compare with others.
func (c chain) longestRun(f flow) chain {
	if run := longest(c.runs(f)); run[1]-run[0] >= 2*limit.fewestSteps {
		c.pauses = c.pauses[run[0] : run[1]+1]
	}
	return c
}

// sameHosts keeps the longest run of a chain, and those next to it in which its
// followers do the same. After a pause, a host may run the same program with others.
func sameHosts(leader *piece, c chain, followers []follower) chain {
	runs, seconds := c.runs(leader.flow), c.seconds()
	// The first turn of a run holds its pause.
	spanOf := func(run [2]int) Span { return Span{c.pauses[min(run[0]+1, run[1])].Start, c.pauses[run[1]].Start} }
	core := longest(runs)
	isSame := func(run [2]int) bool {
		span := spanOf(run)
		if leader.trace.LaunchAt(span.middle()) != leader.trace.LaunchAt(spanOf(core).middle()) {
			return false
		}
		return run[1]-run[0] < 4 || stat.Share(stat.Sample(followers, sampleSize), func(f follower) bool {
			usual := f.trace.Bytes(spanOf(core).shifted(f.lag)) / float64(core[1]-core[0]-1)
			turns := f.trace.Bytes(span.shifted(f.lag))/usual + 1
			return !f.trace.Knows(span.shifted(f.lag+seconds)) || math.Abs(turns-float64(run[1]-run[0])) < 1.5+0.1*turns
		}) == 1
	}
	first := slices.Index(runs, core)
	last := first
	for first > 0 && isSame(runs[first-1]) {
		first--
	}
	for last+1 < len(runs) && isSame(runs[last+1]) {
		last++
	}
	c.pauses = c.pauses[runs[first][0] : runs[last][1]+1]
	return c
}
