package timeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A Pipeline describes a job whose stages pass microbatches on. In most of a step a stage's computing cannot be told
// from its waiting. But the first microbatch runs through an empty pipeline, so the time that each stage holds it is its own.
type Pipeline struct {
	// Forward is the usual time for which a stage holds the first microbatch.
	Forward float64
	// Passages holds, by step and member, how the microbatches passed it.
	Passages [][]Passage

	microbatch float64
	job        *Job
}

// Most bursts of a pipeline go one way. An exchange or a collective goes both.
const (
	bothWays = iota
	sends
	receives
)

func (b burst) way() int {
	switch {
	case b.rx < b.tx/5:
		return sends
	case b.tx < b.rx/5:
		return receives
	}
	return bothWays
}

// fillOf returns the burst of a step with which a first stage would start to fill the pipeline, and how much it looks so.
// Such a stage receives the last microbatches back, and then sends several new ones before any returns.
func fillOf(bursts []burst, step Span) (fill burst, score float64) {
	from, _ := slices.BinarySearchFunc(bursts, step.Start, func(b burst, t float64) int { return cmp.Compare(b.Start, t) })
	for i := from; i < len(bursts) && bursts[i].Start < step.End; i++ {
		if bursts[i].way() != sends {
			continue
		}
		// A collective, or a piece of one, may lie between the last microbatch and the first.
		back, ahead := i-1, i
		for back >= 0 && (bursts[back].way() == bothWays || bursts[back].way() == sends && back < i-1 && bursts[back+1].way() == bothWays) {
			back--
		}
		lastBack := back
		for back >= 0 && bursts[back].way() == receives {
			back--
		}
		for ahead < len(bursts) && bursts[ahead].way() == sends {
			ahead++
		}
		if back == lastBack {
			continue
		}
		own := float64(ahead-i+lastBack-back) - 0.1*float64(min(i-1-lastBack, 5))
		// The last stage of GPipe looks the same, but its sends are the slower backward passes.
		if ahead-i > 1 && lastBack-back > 1 && bursts[i+1].Start-bursts[i].Start > bursts[lastBack].Start-bursts[lastBack-1].Start {
			own -= 0.25 * own
		}
		if own > score {
			fill, score = bursts[i], own
		}
	}
	return fill, score
}

// findPipeline cuts the steps anew where the pipeline is empty, and numbers the stages, if the job is one.
func (j *Job) findPipeline() {
	sample := slices.Clone(stat.Sample(j.Steps[min(1, len(j.Steps)-1):], 9))
	scores, best := map[*Member]float64{}, 0.0
	for _, m := range j.Members {
		scores[m] = stat.MedianOf(sample, func(step Span) float64 {
			_, score := fillOf(burstsOf(j.Bin, m.within(Span{step.Start - j.Period, step.End + j.Period})), step)
			return score
		})
		best = max(best, scores[m])
	}
	if best < 1.5 {
		return
	}
	likely := slices.DeleteFunc(slices.Clone(j.Members), func(m *Member) bool { return scores[m] < max(1.5, 0.9*best) })
	slices.SortStableFunc(likely, func(a, b *Member) int { return cmp.Compare(scores[b], scores[a]) })
	// In a short pipeline, a turn in the middle of a step can look as much like the start.
	for _, first := range likely[:min(4, len(likely))] {
		if j.followFrom(first, sample) {
			return
		}
	}
	steps := stat.Sample(j.Steps, 9)
	sends := stat.MedianOf(steps, func(step Span) float64 { return likely[0].sendsAlone(j.Bin, step) })
	j.Tangled = (best >= 2.8 || sends >= 6) && stat.MedianOf(steps, likely[0].sameSize) > 0.6
}

// followFrom takes the job for a pipeline that starts at first. If it is none, the job is left as it was.
func (j *Job) followFrom(first *Member, sample []Span) bool {
	steps, start, period := slices.Clone(j.Steps), j.Start, j.Period
	microbatch := j.cutAtFills(first, sample)
	if len(j.Steps) >= len(steps)-2 && len(j.Steps) > 2 && j.findStages(microbatch) {
		j.Pipeline = &Pipeline{microbatch: microbatch, job: j}
		return true
	}
	j.Steps, j.Start, j.Period, j.Roles = steps, start, period, 1
	for _, m := range j.Members {
		m.Role = 0
	}
	return false
}

// sendsAlone counts the bursts of a step in which a member sends and receives nothing.
func (m *Member) sendsAlone(bin float64, step Span) float64 {
	bursts := burstsOf(bin, m.within(step))
	return float64(len(slices.DeleteFunc(bursts, func(b burst) bool { return b.way() != sends })))
}

// takesTurns reports whether the members exchange data in pairs, one pair after another. That is the
// middle of a pipeline's step, whose microbatches pass for steps if too few of the real ones were recorded.
func (j *Job) takesTurns() bool {
	if j.Roles == 1 || len(j.Steps) == 0 {
		return false
	}
	step := j.UsualStep(j.Steps[len(j.Steps)/2].Start)
	var bursts []burst
	busy := 0.0
	for _, t := range j.traces() {
		own := burstsOf(j.Bin, t.within(step))
		bursts, busy = append(bursts, own...), max(busy, stat.Sum(lists.Map(own, burst.Length)))
	}
	// The clocks may have been moved until the turns fell together.
	moved := slices.ContainsFunc(j.Members, func(m *Member) bool { return math.Abs(m.Clock) > j.Period/10 })
	return stat.Share(bursts, func(b burst) bool { return b.way() == bothWays }) > 0.9 && (moved || j.Busy(step) > 1.3*busy)
}

// sameSize returns the share of a member's sends in a step that have one size, as microbatches do, if there are several.
func (m *Member) sameSize(step Span) float64 {
	sizes := lists.Map(m.Tx.In(step), func(t Transfer) float64 { return float64(t.Bytes) })
	if len(sizes) < 3 {
		return 0
	}
	usual := stat.Median(sizes)
	return stat.Share(sizes, func(size float64) bool { return stat.Near(size, usual, 0.1) })
}

// cutAtFills starts each step with the silence before its first microbatch, whose bytes it returns.
func (j *Job) cutAtFills(first *Member, steps []Span) (microbatch float64) {
	type candidate struct {
		pause        int
		offset, size float64
	}
	bursts := burstsOf(j.Bin, first.Trace)
	usual := j.UsualStep(steps[len(steps)/2].Start)
	whole := j.all.bytesAt(usual.End) - j.all.bytesAt(usual.Start)
	var candidates []candidate
	for _, step := range steps {
		if fill, score := fillOf(bursts, step); score > 0 {
			// Another copy of the first stage may have begun a little sooner, so the silence is sought from where this one fell silent.
			at := j.all.at(j.silenceIn(Span{first.lastBefore(fill.Start - j.Bin/2), fill.Start}, 0))
			candidates = append(candidates, candidate{at, j.all[at].bytes - j.all.bytesAt(step.Start), fill.tx})
		}
	}
	if len(candidates) == 0 {
		j.Steps = nil
		return 0
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.offset, b.offset) })
	fill := candidates[len(candidates)/2]
	c := j.all.follow(fill.pause, period{bytes: whole})
	j.setSteps(lists.Map(c.pauses, func(p pause) Span { return p.Span }))
	return stat.MedianOf(candidates, func(c candidate) float64 { return c.size })
}

// findStages follows the first microbatch: each stage receives it when the one before sends it.
func (j *Job) findStages(microbatch float64) bool {
	steps := stat.Sample(j.Steps[1:], 9)
	type times struct {
		*Member
		in, out []float64
	}
	var placed, rest []times
	for _, m := range j.Members {
		t := times{Member: m}
		for _, step := range steps {
			t.in, t.out = append(t.in, m.Rx.firstFrom(step.Start)-step.Start), append(t.out, m.Tx.firstFrom(step.Start)-step.Start)
		}
		first := stat.MedianOf(steps, func(step Span) float64 { return m.Tx.In(step).headBytes() })
		held := stat.MedianOf(steps, func(step Span) float64 { return m.holds(step) })
		sent := stat.MedianOf(steps, func(step Span) float64 { return m.Tx.In(step).Bytes() })
		leads := stat.Share(steps, func(step Span) bool { return m.Tx.firstFrom(step.Start) < m.Rx.firstFrom(step.Start) })
		switch {
		case sent < 2.5*microbatch || !stat.Near(first, microbatch, 0.8) || leads > 0.25 && leads < 0.75:
			return false
		case stat.Median(t.out) < stat.Median(t.in)-2*j.Bin:
			m.Role, placed = 0, append(placed, t)
		case held < j.Bin:
			return false // it passes data on as it comes, as a node of a tree does
		default:
			rest = append(rest, t)
		}
	}
	if len(placed) == 0 || 3*len(rest) < 2*len(placed) {
		return false
	}
	slices.SortFunc(rest, func(a, b times) int { return cmp.Compare(stat.Median(a.in), stat.Median(b.in)) })
	for _, t := range rest {
		apart := func(sender times) (sum float64) {
			for k := range steps {
				sum += min(math.Abs(t.in[k]-sender.out[k]), j.Period)
			}
			return sum
		}
		sender := slices.MinFunc(placed, func(a, b times) int { return cmp.Compare(apart(a), apart(b)) })
		t.Role, placed = sender.Role+1, append(placed, t)
	}
	// Every stage has as many ports, or the first microbatch was not followed rightly.
	stages := lists.GroupBy(j.Members, func(m *Member) int { return m.Role })
	j.Roles = len(stages)
	return !slices.ContainsFunc(stages, func(stage []*Member) bool { return !stat.Near(float64(len(stage)), float64(len(stages[0])), 0.25) })
}

func (l Lane) headBytes() float64 {
	if len(l) == 0 {
		return 0
	}
	return float64(l[0].Bytes)
}
