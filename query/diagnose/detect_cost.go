package diagnose

import (
	"cmp"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
)

// lostBeside returns how much longer some steps took than the ordinary ones near them, if there are enough of those.
// No model is as good as the job itself without the fault.
func (s *subject) lostBeside(steps []int) (lost float64, ok bool) {
	const nearby, fewest = 100, 6
	unharmed := lists.Filter(s.ordinary, func(k int) bool {
		_, harmed := slices.BinarySearch(steps, k)
		return !harmed && k > steps[0]-nearby && k < steps[len(steps)-1]+nearby
	})
	if len(unharmed) < max(fewest, min(len(steps), nearby)/2) {
		return 0, false
	}
	return stat.Sum(s.lengths(steps)) - float64(len(steps))*stat.Median(s.lengths(unharmed)), true
}

// lostTo returns the time that the job would have saved with a suspect as fast as the others of its group.
func (s *subject) lostTo(c suspect, others []*worker) (lost float64, atLeast bool) {
	if s.Pipeline != nil {
		lost = s.lostInPipeline(c, others)
	} else {
		lost, atLeast = s.lostInRounds(c, others)
	}
	// In the steps between, it may have been as slow while nobody was seen to wait.
	least := stat.Quantile(pick(c.own, c.steps), 0.1)
	slow := lists.Filter(s.ordinary, func(k int) bool {
		_, seen := slices.BinarySearch(c.steps, k)
		return seen || k > c.steps[0] && k < c.steps[len(c.steps)-1] && c.own[k] >= least
	})
	lost *= stat.Sum(pick(c.own, slow)) / stat.Sum(pick(c.own, c.steps))
	if seen, ok := s.lostBeside(slow); ok && seen < 4*stat.Sum(pick(c.excess, c.steps))+lost {
		return seen, false
	}
	// The steps that could not be timed are taken to have waited as the others did, unless all hosts had more to compute in them.
	timed := lists.Filter(s.ordinary, func(k int) bool { return c.own[k] > s.groups[c.stage].usual/2 })
	atLeast = atLeast || float64(len(timed)) < 0.95*float64(len(s.ordinary))
	usual, slower := lost/float64(len(timed)), c.lateBy()/stat.Median(pick(c.own, c.steps))
	for k := range s.Steps {
		if _, counted := slices.BinarySearch(timed, k); counted {
			continue
		}
		if s.Pipeline == nil && k > 0 && c.own[k]-c.excess[k] > 2*s.groups[c.stage].usual {
			lost += max(min(c.excess[k], slower*c.own[k]), usual)
		} else {
			lost += usual
		}
	}
	return lost, atLeast
}

// slowest returns the highest of the workers' values that are known.
func slowest(workers []*worker, value func(*worker) float64) float64 {
	most := 0.0
	for _, w := range workers {
		if v := value(w); v > most {
			most = v
		}
	}
	return most
}

// lostInPipeline takes the other copies of the pipeline for the what-if: all wait until the last one is done.
func (s *subject) lostInPipeline(c suspect, others []*worker) (lost float64) {
	for _, k := range c.steps {
		finish := func(w *worker) float64 {
			return w.highest(func(i int) float32 { return s.Pipeline.Passages[k][i].Done })
		}
		lost += max(finish(c.worker)-slowest(others, finish), 0)
		if c.stage == 0 {
			// The first stage's last backward pass, which takes twice a forward one, comes after its last transfer.
			lost += 2 * c.excess[k] * s.Pipeline.Forward / s.groups[0].usual
		}
	}
	return lost
}

// lostInRounds lets the job wait for the slowest of the others instead.
func (s *subject) lostInRounds(c suspect, others []*worker) (lost float64, atLeast bool) {
	port := s.Members[s.latestPort(c)]
	longest := func(w *worker, k int) float64 { return w.highest(func(i int) float32 { return s.Turns[k][i].Longest }) }
	var inLongest, own, silent float64
	for _, k := range c.steps {
		saved := max(c.own[k]-slowest(others, func(w *worker) float64 { return w.own[k] }), 0)
		if s.Roles > 1 {
			// Where ports have unequal loads, a delay costs only while the busiest has nothing to do.
			ready := s.Steps[k].Start + c.highest(func(i int) float32 { return s.Turns[k][i].Ready })
			delayed := timeline.Span{Start: ready - saved, End: ready}
			if sends := port.Tx.In(timeline.Span{Start: ready - s.Bin, End: s.Steps[k].End}); len(sends) > 0 {
				delayed.End = max(sends[0].End, ready)
			}
			saved = min(saved, delayed.Length()-s.busiestDuring(delayed))
		}
		lost += saved
		own += longest(c.worker, k)
		inLongest += longest(c.worker, k) - stat.MedianOf(stat.Sample(others, 16), func(w *worker) float64 { return longest(w, k) })
		silent += s.Steps[k].Length() - stat.Sum(lists.Map(s.Bursts(port, s.Steps[k]), timeline.Span.Length))
	}
	if s.Roles > 1 {
		return lost, false
	}
	// A host that is late in several rounds is slow in all, also in those that could not be timed.
	slower, excess := inLongest/own, stat.Sum(pick(c.excess, c.steps))
	if saved, ok := s.savedInOverlap(c, others, slower); ok {
		return max(lost, inLongest+saved*float64(len(c.steps))), false
	}
	if timed := stat.Sum(pick(c.own, c.steps)); excess > 1.4*inLongest && excess > 0.7*slower*timed {
		return lost * silent / timed, false
	}
	return lost, slower*silent-excess > 0.03*stat.Sum(s.lengths(c.steps))
}

// latestPort returns the place of the member that makes a suspect late.
func (s *subject) latestPort(c suspect) int {
	own := func(i int) float64 {
		return stat.MedianOf(c.steps, func(k int) float64 { return float64(s.Turns[k][i].Own) })
	}
	return slices.MaxFunc(c.members, func(a, b int) int { return cmp.Compare(own(a), own(b)) })
}

// savedInOverlap replays the rest of a step for a suspect whose transfers leave while it computes, as DDP's buckets do: with that share
// taken off the time between their starts. That holds only if it is as much slower there, which a peer's second head start shows.
func (s *subject) savedInOverlap(c suspect, others []*worker, slower float64) (saved float64, ok bool) {
	var savings []float64
	steps, port := stat.Sample(c.steps, 15), s.latestPort(c)
	for _, k := range steps {
		ready := s.Steps[k].Start + float64(s.Turns[k][port].Ready)
		bursts := s.Bursts(s.Members[port], timeline.Span{Start: ready - s.Bin, End: s.Steps[k].End})
		shows := func(w *worker) bool {
			early := s.Bursts(s.Members[w.members[0]], timeline.Span{Start: s.Steps[k].Start, End: ready - 2*s.Bin})
			return len(early) > 1 && stat.Near(early[1].Start-early[0].Start, (1-slower)*(bursts[1].Start-bursts[0].Start), 0.15)
		}
		if len(bursts) < 2 || !slices.ContainsFunc(stat.Sample(others, 8), shows) {
			continue
		}
		saving := 0.0
		for i := 1; i < len(bursts); i++ {
			saving += min(slower*(bursts[i].Start-bursts[i-1].Start), bursts[i].Start-bursts[i-1].End)
		}
		savings = append(savings, saving)
	}
	return stat.Median(savings), 3*len(savings) > len(steps)
}

// busiestDuring returns for how long the member with the most data was moving some in a span.
func (s *subject) busiestDuring(span timeline.Span) float64 {
	var busiest *timeline.Member
	most := 0.0
	for _, m := range stat.Sample(s.Members, 64) {
		if bytes := m.Bytes(timeline.Span{Start: span.Start - s.Period, End: span.End + s.Period}); bytes > most {
			busiest, most = m, bytes
		}
	}
	if busiest == nil {
		return 0
	}
	sending, _ := busiest.Tx.During(span)
	receiving, _ := busiest.Rx.During(span)
	return max(sending, receiving)
}

// lostOnLink returns how much sooner the steps of a plateau would have ended at the peers' rate.
func (s *subject) lostOnLink(p plateau, rail []*direction) (lost float64, atLeast bool) {
	if lost, ok := s.lostBeside(p.steps); ok {
		return lost, false
	}
	others, steps := stat.Sample(rail, 64), stat.Sample(p.steps, 40)
	// A transfer would have been shorter, unless another link needed that time too.
	saved := func(span timeline.Span) (seconds float64) {
		for _, t := range p.transfers.In(span) {
			most := float64(t.Bytes)
			for _, l := range others {
				_, bytes := l.During(t.Span)
				most = max(most, bytes)
			}
			seconds += max(t.Length()-most/p.peers, 0)
		}
		return seconds
	}
	savings := lists.Map(steps, func(k int) float64 {
		if s.Pipeline != nil {
			return s.savedInPipeline(p.member, k, saved)
		}
		if last, ok := s.lastBucket(p.member, s.Steps[k]); ok {
			atLeast = true
			return saved(last)
		}
		return saved(s.Steps[k])
	})
	return stat.Median(savings) * float64(len(p.steps)), atLeast
}

// lastBucket returns the last of several equal bursts that follow a long pause. Such buckets
// leave while the computing goes on, so only the last is sure to hold the step up.
func (s *subject) lastBucket(m *timeline.Member, step timeline.Span) (timeline.Span, bool) {
	all := lists.Filter(s.Bursts(m, step), func(b timeline.Span) bool { return m.Bytes(b) > m.Bytes(step)/50 })
	if len(all) < 3 {
		return step, false
	}
	last := all[len(all)-1]
	var gaps []float64
	for i := 1; i < len(all); i++ {
		gaps = append(gaps, all[i].Start-all[i-1].End)
	}
	equal := stat.Share(all, func(b timeline.Span) bool { return stat.Near(m.Bytes(b), m.Bytes(last), 0.2) }) > 0.7
	return last, equal && stat.Median(gaps) > 4*s.Bin && 3*stat.Median(gaps) < all[0].Start-step.Start
}

// savedInPipeline counts the microbatches' time as far as another copy of the stage was done sooner,
// and the time of the collective after them as far as no other stage needed it.
func (s *subject) savedInPipeline(m *timeline.Member, k int, saved func(timeline.Span) float64) float64 {
	step, passages := s.Steps[k], s.Pipeline.Passages[k]
	done := step.Start + float64(passages[slices.Index(s.Members, m)].Done)
	copyDone, stagesDone := step.Start, step.Start
	for i, other := range s.Members {
		if other.Role != m.Role {
			if last := other.Tx.In(step); len(last) > 0 {
				stagesDone = max(stagesDone, last[len(last)-1].End)
			}
		} else if other.Host != m.Host {
			copyDone = max(copyDone, step.Start+float64(passages[i].Done))
		}
	}
	microbatches := saved(timeline.Span{Start: step.Start, End: done})
	if copyDone > step.Start {
		microbatches = min(microbatches, max(done-copyDone, 0))
	}
	return microbatches + min(saved(timeline.Span{Start: done, End: step.End}), max(step.End-stagesDone, 0))
}
