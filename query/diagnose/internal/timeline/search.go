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

// gather makes a job of the pieces that follow a leader's chain.
func (s *search) gather(leader *piece, c chain) {
	followers := s.followersOf(leader, c)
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

// jobOf returns the job of a chain, and the span that it takes of each piece.
func (s *search) jobOf(leader *piece, followers []follower, c chain) (*Job, map[*piece]Span) {
	seconds := c.seconds()
	spans, pieces := map[*piece]Span{}, map[*Member]*piece{}
	var members []*Member
	for _, f := range followers {
		span := f.extent(c)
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
