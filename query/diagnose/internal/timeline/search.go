package timeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A piece is a stretch of one port's traffic that belongs to no job yet.
type piece struct {
	port  int
	span  Span
	trace Trace
	flow  flow
	tried bool
}

func (p *piece) bytes() float64 { return p.flow[len(p.flow)-1].bytes }

func (p *piece) active() Span { return Span{p.flow[0].End, p.flow[len(p.flow)-1].Start} }

// A search shares the traffic of a window out among jobs.
type search struct {
	bin    float64
	traces []Trace
	free   []*piece
	jobs   []*Job
	// budget bounds the vain tries, and failures counts them for each name of a device.
	budget   int
	failures map[string]int
}

// findJobs lets the busiest port lead: its loop is a job, which the ports that keep its phase join.
func findJobs(traces []Trace, bin float64) []*Job {
	const vainTries = 300
	s := &search{bin: bin, traces: traces, budget: vainTries, failures: map[string]int{}}
	for port := range traces {
		s.release(port, always)
	}
	for leader := s.nextLeader(); leader != nil && s.budget > 0; leader = s.nextLeader() {
		leader.tried = true
		if c, ok := findChain(leader.flow, bin, &s.budget); ok {
			s.gather(leader, c)
		} else {
			s.failures[leader.trace.Device]++
		}
	}
	s.gatherLoose()
	s.findKin()
	s.gatherRest()
	for _, j := range s.jobs {
		s.surround(j)
	}
	slices.SortStableFunc(s.jobs, func(a, b *Job) int { return cmp.Compare(a.Start, b.Start) })
	return s.jobs
}

func (s *search) release(port int, span Span) {
	if t := s.traces[port].within(span); len(t.Tx)+len(t.Rx) > 0 {
		s.free = append(s.free, &piece{port: port, span: span, trace: t, flow: flowOf(s.bin, t)})
	}
}

// nextLeader prefers devices that have not failed, or storage ports would use up the tries.
func (s *search) nextLeader() (leader *piece) {
	best := 0.0
	for _, p := range s.free {
		if p.tried || len(p.flow) <= limit.fewestSteps {
			continue
		}
		if claim := math.Ldexp(p.bytes(), -2*min(s.failures[p.trace.Device], 100)); claim > best {
			leader, best = p, claim
		}
	}
	return leader
}

// A follower is a piece that keeps the phase of a chain, so much later.
type follower struct {
	*piece
	lag float64
}

// gather makes a job of the pieces that follow a leader's chain.
func (s *search) gather(leader *piece, c chain) {
	followers := s.followersOf(leader, c.longestRun(leader.flow))
	// Only a loop that every port shows, and at the same moments, is a step. A pipeline's microbatches are not.
	if inner, ok := c.inner(leader.flow, s.bin); ok {
		differs := func(f follower) bool {
			return !stat.Near(f.bytes(), leader.bytes(), 0.3) || f.piece != leader && !f.keepsTime(inner.pauses[1:], inner.seconds(), s.bin)
		}
		if !slices.ContainsFunc(followers, differs) &&
			!s.isPipeline(leader, followers, c) {
			c = inner
		}
	}
	c = sameHosts(leader, c, followers)
	if c.turns() < limit.fewestSteps-1 {
		return
	}
	j, spans := s.jobOf(leader, followers, c)
	if j == nil {
		return
	}
	s.jobs = append(s.jobs, j)
	s.free = slices.DeleteFunc(s.free, func(p *piece) bool { _, taken := spans[p]; return taken })
	for _, f := range followers {
		if span, taken := spans[f.piece]; taken {
			s.release(f.port, Span{f.span.Start, span.Start})
			s.release(f.port, Span{span.End, f.span.End})
		}
	}
}

func (s *search) isPipeline(leader *piece, followers []follower, c chain) bool {
	j, _ := s.jobOf(leader, followers, c)
	if j != nil {
		j.findPipeline()
	}
	return j != nil && j.Pipeline != nil
}

func (s *search) followersOf(leader *piece, c chain) (followers []follower) {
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
		}
		if ok {
			followers, lags[p.trace.Host] = append(followers, follower{p, lag}), lag
		}
	}
	slices.SortStableFunc(followers, func(a, b follower) int { return a.port - b.port })
	return followers
}

// lagBehind returns how long after each pause of a chain the piece has one of its own, if it keeps that phase.
func (p *piece) lagBehind(c chain, bin float64, clockIsRight bool) (lag float64, ok bool) {
	seconds, active := c.seconds(), p.active()
	shared := lists.Filter(c.pauses[1:], func(at pause) bool { return at.Start > active.Start-seconds/2 && at.Start < active.End+seconds/2 })
	if len(shared) < limit.fewestSteps-1 {
		return 0, false
	}
	own, ok := p.periodWithin(shared, seconds, c.loose)
	if !ok {
		return 0, false
	}
	if clockIsRight && p.keepsTime(shared, seconds, bin) {
		return 0, true
	}
	if lag, ok := p.chainLag(c, shared, own, bin); ok {
		return lag, true
	}
	return 0, p.keepsTime(shared, seconds, bin)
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
	return max(spread/2, 1.5*drift-stat.Spread(jumps))
}

// periodWithin returns the bytes that the piece moves between the pauses of another, counted from the phase at which they vary least.
func (p *piece) periodWithin(pauses []pause, seconds float64, loose bool) (period, bool) {
	const phases, mostTurns = 8, 48
	from := max(len(pauses)/2-mostTurns/2, 0)
	pauses = pauses[from:min(from+mostTurns, len(pauses))]
	best, least := period{loose: loose}, limit.looseBytes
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
		if least < limit.exactBytes/20 {
			break
		}
	}
	return best, best.bytes > 0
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

// jobOf returns the job of a chain, and the span that it takes of each piece.
func (s *search) jobOf(leader *piece, followers []follower, c chain) (*Job, map[*piece]Span) {
	seconds := c.seconds()
	spans, pieces := map[*piece]Span{}, map[*Member]*piece{}
	var members []*Member
	for _, f := range followers {
		// The margins hold parts of steps. They reach to either side, as the lag is only known up to a step.
		span := Span{c.span().Start + min(f.lag, 0) - 1.5*seconds, c.span().End + max(f.lag, 0) + 2*seconds}
		span = Span{max(span.Start, f.span.Start), min(span.End, f.span.End)}
		if n := len(members); n > 0 && members[n-1].Port == f.trace.Port {
			continue
		}
		m := &Member{Trace: f.trace.within(span)}
		members, spans[f.piece], pieces[m] = append(members, m), span, f.piece
	}
	const probedSteps = 16
	half := c.turns() / 2
	probed := Span{c.pauses[max(half-probedSteps/2, 0)].End, c.pauses[min(half+probedSteps/2, c.turns())].Start}
	// The leader's own clock may be the one that is off.
	if lag := stat.MedianOf(followers, func(f follower) float64 { return f.lag }); math.Abs(lag) > seconds {
		probed = probed.shifted(lag)
	}
	kept, ahead := alignClocks(members, leader.trace.Host, probed, seconds, min(c.span().Length(), 2*probedSteps*seconds), s.bin)
	for _, m := range members {
		if !slices.Contains(kept, m) {
			delete(spans, pieces[m])
		}
	}
	j := &Job{Bin: s.bin, Varies: c.loose}
	j.setMembers(kept)
	j.setSteps(lists.Map(c.pauses, func(p pause) Span { return p.shifted(-ahead) }))
	if c.loose {
		j.preferOuterLoop()
	} else {
		j.splitSteps()
	}
	// In a loop, a port does the same in every step. In a test between pairs it sends at one time, and receives at another.
	sometimes := func(m *Member) bool {
		sends := stat.Share(j.Steps, func(step Span) bool { return len(m.Tx.In(step)) > 0 || !m.Knows(step) })
		return sends > 0.1 && sends < 0.7
	}
	if len(j.Steps) < limit.fewestSteps-2 || stat.Share(stat.Sample(j.Members, sampleSize), sometimes) > 0.5 {
		return nil, nil
	}
	return j, spans
}

// splitSteps cuts each step in a few, if those move equal bytes and each starts with the same
// long pause. Coarse bins, or a host that is late in every other step, make them look different.
func (j *Job) splitSteps() {
	if len(j.Steps) == 0 {
		return
	}
	usual := j.UsualStep(j.Steps[len(j.Steps)/2].Start)
	middle, whole := j.all.at(usual.Start), j.all.bytesAt(usual.End)-j.all.bytesAt(usual.Start)
	const mostParts, seeds = 4, 3
	for parts := mostParts; parts > 1; parts-- {
		for seed := middle; seed < min(middle+seeds, len(j.all)-1); seed++ {
			if j.all[seed].Length() < 0.15*j.Period/float64(parts) {
				continue
			}
			if c := j.all.follow(seed, period{bytes: whole / float64(parts)}); c.turns() >= parts*(len(j.Steps)-1) && j.isStep(c) {
				j.setSteps(lists.Map(c.pauses, func(p pause) Span { return p.Span }))
				return
			}
		}
	}
}

// isStep reports whether each turn of a chain starts with the same long pause, and all members take part in it.
func (j *Job) isStep(c chain) bool {
	if !c.isLoop(j.Bin) {
		return false
	}
	lengths := lists.Map(stat.Sample(c.pauses[1:c.turns()], 61), pause.Length)
	short, some := stat.Quantile(lengths, 0.1), c.pauses[c.turns()/2-2:][:5]
	return short > 0.25*c.seconds() && stat.Quantile(lengths, 0.9) < 1.2*short+2*j.Bin && !slices.ContainsFunc(j.traces(), func(t Trace) bool {
		sent := lists.Map([]int{0, 1, 2, 3}, func(k int) float64 { return t.Tx.In(Span{some[k].Start, some[k+1].Start}).Bytes() })
		return !stat.Near(slices.Min(sent), slices.Max(sent), 3*limit.exactBytes)
	})
}

// preferOuterLoop looks again in the traffic of all members. Where amounts vary, one port may show only a step's layers.
func (j *Job) preferOuterLoop() {
	bytes, ok := evenPausesOf(j.all.inner())
	if !ok {
		return
	}
	c := chainOf(j.all, j.all, period{bytes, true})
	if !c.isLoop(j.Bin) || c.span().Length() < 0.7*j.Length() {
		return
	}
	if _, nested := c.inner(j.all, j.Bin); !nested && c.seconds() > 0.8*j.Period {
		j.setSteps(lists.Map(c.pauses, func(p pause) Span { return p.Span }))
	}
}

// surround notes what else happened on the job's hosts.
func (s *search) surround(j *Job) {
	members := map[*Port]*Member{}
	clocks := map[string]float64{}
	for _, m := range j.Members {
		members[m.Port], clocks[m.Host] = m, m.Clock
	}
	var ends, others []float64
	for _, t := range s.traces {
		if m := members[t.Port]; m != nil {
			end := max(m.lastBefore(math.Inf(1)), j.End) + m.Clock
			j.End = end - m.Clock
			ends, others = append(ends, t.knownUntil(end)-m.Clock), append(others, t.firstFrom(end)-m.Clock)
		} else if _, ok := clocks[t.Host]; ok {
			j.Others = append(j.Others, t)
		}
	}
	// A job that hangs gives none of its hosts to another.
	j.Until = max(min(stat.Quantile(ends, 0.51), stat.Quantile(others, 0.25)), j.End)
}
