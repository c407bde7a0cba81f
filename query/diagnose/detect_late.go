package diagnose

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
)

// A suspect is a worker that computed for too long in some steps.
type suspect struct {
	*worker
	stage int
	steps []int
}

func (c suspect) lateBy() float64 { return stat.Median(pick(c.excess, c.steps)) }

// lateHosts finds the hosts that compute for longer than their group in most steps of a stretch, or far
// longer in too many for chance. Some host is last in every step, so being last now and then is no finding.
func (s *subject) lateHosts(found []Finding) (findings []Finding) {
	var suspects []suspect
	for stage, g := range s.groups {
		veryLate := s.veryLateSteps(g)
		for _, w := range g.workers {
			if 2*len(pick(w.excess, s.ordinary)) < max(len(s.ordinary), 1) {
				continue
			}
			s.judged[w.host].Lateness = true
			steps := slices.Concat(s.lateStretch(g, w), oftenLate(w, veryLate))
			slices.Sort(steps)
			if len(steps) > 0 && (s.Pipeline == nil || !s.wasWaiting(w, steps)) {
				suspects = append(suspects, suspect{w, stage, slices.Compact(steps)})
			}
		}
	}
	total := func(c suspect) float64 { return stat.Sum(pick(c.excess, c.steps)) / s.groups[c.stage].usual }
	slices.SortStableFunc(suspects, func(a, b suspect) int { return cmp.Compare(total(b), total(a)) })

	// Whoever is late only in the steps of a later host may have been waiting for it.
	explained := make([]bool, len(s.Steps))
	for i, c := range suspects {
		if stat.Share(c.steps, func(k int) bool { return explained[k] }) > 0.5 {
			continue
		}
		tied := lists.Filter(suspects[i:], func(other suspect) bool {
			return stat.Quantile(pick(other.excess, c.steps), 0.25)/s.groups[other.stage].usual > 0.7*c.lateBy()/s.groups[c.stage].usual || other.worker == c.worker
		})
		for _, k := range c.steps {
			explained[k] = true
		}
		// One that computes for longer is late only if it is also the last.
		isLast := func(k int) bool {
			last := s.Waits[k].Last
			return last == nil && len(tied) > 1 || last != nil && slices.ContainsFunc(tied, func(t suspect) bool { return t.host == last.Host })
		}
		if s.Pipeline == nil && stat.Share(c.steps, isLast) < 0.5 {
			continue
		}
		f := s.lateFinding(tied)
		// Behind a slow link, a host's sends leave late and it seems to start late.
		slowLink := slices.ContainsFunc(found, func(link Finding) bool { return link.Kind == SlowLink && link.Job.Lost > f.Job.Lost })
		if f.Job.Lost.Seconds() > threshold.cost*stat.Sum(s.lengths(c.steps)) && f.Job.Lost.Seconds() > threshold.cost*s.spanOf(c.steps).Length() && !slowLink {
			findings = append(findings, f)
		}
	}
	return findings
}

// lateStretch returns the steps of the stretch in which a worker is mostly late, if that is beyond chance.
func (s *subject) lateStretch(g *group, w *worker) []int {
	least := max(threshold.late*g.usual, s.Bin/2)
	steps := lists.Filter(s.ordinary, func(k int) bool { return !math.IsNaN(w.excess[k]) })
	from, to := stat.MaxSubarray(lists.Map(steps, func(k int) float64 { return min(max(w.excess[k]/least-1, -1), 1) }))
	if 4*(to-from) >= 3*len(steps) {
		from, to = 0, len(steps)
	}
	excess := pick(w.excess, steps[from:to])
	spread := max(g.spreadBeside(w), s.Bin/4)
	if len(excess) < 4 || stat.Quantile(excess, 0.35) < least || stat.Median(excess)*math.Sqrt(float64(len(excess))) < threshold.sigmas*1.25*spread {
		return nil
	}
	if to-from < len(steps) && (len(excess) < 8 || stat.Median(excess) < 3*spread) {
		return nil
	}
	return lists.Filter(steps[from:to], func(k int) bool { return w.excess[k] > least/2 })
}

// veryLateSteps returns, for each worker of a group, the steps in which it was the latest, and by far.
func (s *subject) veryLateSteps(g *group) map[*worker][]int {
	steps := map[*worker][]int{}
	for _, w := range g.workers {
		steps[w] = nil
	}
	for _, k := range s.ordinary {
		most := 0.0
		for _, w := range g.workers {
			if w.excess[k] > most {
				most = w.excess[k]
			}
		}
		for _, w := range g.workers {
			if w.excess[k] > max(0.8*most, threshold.veryLate*g.usual, 2*s.Bin) && w.excess[k] > 4*g.spreadBeside(w) {
				steps[w] = append(steps[w], k)
			}
		}
	}
	return steps
}

// oftenLate returns a worker's very late steps, if it has more of those than its share.
func oftenLate(w *worker, veryLate map[*worker][]int) []int {
	own := len(veryLate[w])
	if own < 3 {
		return nil
	}
	all := map[int]bool{}
	for _, steps := range veryLate {
		for _, k := range steps {
			all[k] = true
		}
	}
	hosts := float64(len(veryLate))
	if 4*own < 3*len(all) && hosts*stat.BinomialTail(own, len(all), 1/hosts) > threshold.chance {
		return nil
	}
	return veryLate[w]
}

// lateFinding describes hosts that cannot be told apart. The first is the latest.
func (s *subject) lateFinding(tied []suspect) Finding {
	c := tied[0]
	g := s.groups[c.stage]
	others := lists.Filter(g.workers, func(w *worker) bool {
		return !slices.ContainsFunc(tied, func(t suspect) bool { return t.worker == w })
	})
	lost, atLeast := s.lostTo(c, others)
	f := s.finding(LateHost, s.spanOf(c.steps), lost)
	f.CostAtLeast, f.Job.Steps, f.Job.Amount = atLeast, len(c.steps), duration(c.lateBy())
	f.Job.Usual = duration(stat.Median(pick(c.own, c.steps)) - c.lateBy())
	port := s.latestPort(c)
	f.Job.needsAllHosts = stat.Share(c.steps, func(k int) bool { return s.Turns[k][port].Heard }) > 0.5

	var members []*timeline.Member
	for _, t := range tied {
		for _, i := range t.members {
			if stat.MedianOf(c.steps, func(k int) float64 { return t.own[k] - float64(s.Turns[k][i].Own) }) < t.lateBy()/2 {
				members = append(members, s.Members[i])
			}
		}
	}
	if s.Pipeline != nil {
		f.Job.Stage, f.Job.needsAllHosts = c.stage+1, true
		members = append(members, s.unreadyReceiver(c, lost/float64(len(c.steps)))...)
	}
	s.blame(&f, members)
	return f
}

// unreadyReceiver returns the next stage of a suspect that is late only with its first microbatch. A
// transfer starts when both ends are ready, so that stage may be the one that is late, as with its data.
func (s *subject) unreadyReceiver(c suspect, lostInAStep float64) []*timeline.Member {
	if c.stage+1 == len(s.groups) || lostInAStep > 2*c.lateBy() {
		return nil
	}
	ready := func(w *worker) float64 {
		return stat.MedianOf(c.steps, func(k int) float64 { return float64(s.Turns[k][w.members[0]].Ready) })
	}
	return s.membersOf(slices.MaxFunc(s.groups[c.stage+1].workers, func(a, b *worker) int { return cmp.Compare(ready(a), ready(b)) }))
}
