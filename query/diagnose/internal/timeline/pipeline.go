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

// A Passage holds the times of one member's part in a step of a pipeline. What it did not show is NaN.
type Passage struct {
	// Again is a second measure of its speed: how long the first stage took
	// for its second microbatch, and any other for the last one on the way back.
	Again float32
	// Done is when its last microbatch had passed, from the step's start.
	Done float32
	// Sends counts the microbatches that it sent by then, and Moving is the time that it spent on their transfers.
	Sends, Moving float32
	// Called is set if it called another host well before it sent its first microbatch, so it may have been waiting.
	Called bool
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
	sample := stat.Sample(j.Steps[min(1, len(j.Steps)-1):], 9)
	scores := lists.Map(j.Members, func(m *Member) float64 {
		return stat.MedianOf(sample, func(step Span) float64 {
			_, score := fillOf(burstsOf(j.Bin, m.within(Span{step.Start - j.Period, step.End + j.Period})), step)
			return score
		})
	})
	best := slices.Max(scores)
	if best < 1.5 {
		return
	}
	first := j.Members[slices.Index(scores, best)]
	steps, start, period := slices.Clone(j.Steps), j.Start, j.Period
	microbatch := j.cutAtFills(first, slices.Clone(sample))
	if len(j.Steps) >= len(steps)-2 && len(j.Steps) > 2 && j.findStages(microbatch) {
		j.Pipeline = &Pipeline{microbatch: microbatch, job: j}
		return
	}
	j.Steps, j.Start, j.Period, j.Roles = steps, start, period, 1
	j.Tangled = best >= 2.8 && stat.MedianOf(stat.Sample(steps, 9), func(step Span) float64 { return first.sameSize(step) }) > 0.6
	for _, m := range j.Members {
		m.Role = 0
	}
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
		first := stat.MedianOf(steps, func(step Span) float64 { return m.Tx[min(m.Tx.next(step.Start), len(m.Tx)-1):].headBytes() })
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

// holds returns the time from the end of a member's input to the start of its first output in a step.
func (m *Member) holds(step Span) float64 {
	out := m.Tx.firstFrom(step.Start)
	inputs := m.Rx.In(Span{step.Start, out})
	switch {
	case len(inputs) == 0:
		return out - step.Start
	case len(inputs) > 3: // the last stage of GPipe answers only when it has had them all
		return out - inputs[len(inputs)-1].End
	}
	return out - inputs[0].End
}

// drained returns when the last microbatch of a step has come back.
func (p *Pipeline) drained(step Span) float64 {
	k := slices.Index(p.job.Steps, step)
	done := 0.0
	for _, passage := range p.Passages[k] {
		if passage.Done > float32(done) {
			done = float64(passage.Done)
		}
	}
	return step.Start + done
}

// measureStages notes how the microbatches passed each member in each step.
func (j *Job) measureStages() {
	p, nan := j.Pipeline, float32(math.NaN())
	p.Passages = make([][]Passage, len(j.Steps))
	var forwards []float64
	returned := j.returnedBytes()
	for k, step := range j.Steps {
		p.Passages[k] = make([]Passage, len(j.Members))
		for i, m := range j.Members {
			out := m.Tx.firstFrom(step.Start)
			if !m.Knows(step) || out > step.End {
				j.Turns[k][i].Own, p.Passages[k][i] = nan, Passage{Again: nan, Done: nan}
				continue
			}
			own := m.holds(step)
			j.Turns[k][i] = Turn{Own: float32(own), Ready: float32(out - step.Start)}
			p.Passages[k][i] = p.passage(m, step, returned[m.Role])
			p.Passages[k][i].Called = m.lastCall(Span{out - own/3, out - 1.5*j.Bin}) > 0
			if m.Role < j.Roles-1 && (m.Role > 0 || j.Roles == 2) {
				forwards = append(forwards, own)
			}
		}
		j.Waits[k] = j.slowestCopy(k)
	}
	p.Forward = stat.Median(forwards)
}

// lastLane is the one that carries a member's last microbatch: the first stage receives it, and the others send it back.
func (m *Member) lastLane() Lane {
	if m.Role == 0 {
		return m.Rx
	}
	return m.Tx
}

// returnedBytes returns, for each stage, the bytes of its last lane that are microbatches: those before the first collective.
func (j *Job) returnedBytes() []float64 {
	large := func(t Transfer) bool { return float64(t.Bytes) > 2.5*j.Pipeline.microbatch }
	amounts := make([][]float64, j.Roles)
	for _, m := range j.Members {
		for _, step := range stat.Sample(j.Steps, 9) {
			for _, t := range m.Tx.In(step) {
				if _, bytes := m.Rx.During(t.Span); large(t) && bytes > 0.7*float64(t.Bytes) {
					step.End = t.Start - j.Bin
					break
				}
			}
			amounts[m.Role] = append(amounts[m.Role], m.lastLane().In(step).Bytes())
		}
	}
	// The last microbatch that a stage sends may merge with the collective, and the first stage may receive the start of one early.
	bytes := lists.Map(amounts, func(all []float64) float64 { return stat.Quantile(all, 0.7) })
	bytes[0] = stat.Quantile(amounts[0], 0.3)
	return bytes
}

func (p *Pipeline) passage(m *Member, step Span, returned float64) Passage {
	lane := m.lastLane().In(step)
	done := min(lane.Passes(returned-p.microbatch/2), step.End)
	sending, sent := m.Tx.During(Span{step.Start, done})
	// Microbatches that follow each other at once are one transfer, so they are counted by their bytes.
	size := max(stat.MedianOf(m.Tx.In(Span{step.Start, done}), func(t Transfer) float64 { return float64(t.Bytes) }), p.microbatch)
	receiving, _ := m.Rx.During(Span{step.Start, done})
	count := min(sent/size+0.5, 1.25*float64(len(m.Tx.In(Span{step.Start, done}))))
	passage := Passage{Again: float32(math.NaN()), Done: float32(done - step.Start), Sends: float32(count), Moving: float32(sending + receiving)}
	if last := lane.next(done) - 1; m.Role > 0 && last > 0 {
		passage.Again = float32(lane[last].Start - m.lastBefore(lane[last].Start-2*p.job.Bin))
	} else if sends := m.Tx.In(step); m.Role == 0 && len(sends) > 1 && m.Rx.firstFrom(step.Start) > sends[1].End {
		// A call shows that it was ready before the next stage was.
		gap := Span{sends[0].End, sends[1].Start}
		if call := m.lastCall(Span{gap.middle(), gap.End}); call > gap.Start {
			gap.End = call
		}
		passage.Again = float32(gap.Length())
	}
	return passage
}

// slowestCopy returns the member that held its first microbatch for the longest beyond the other hosts of its stage,
// if its pipeline also finished last.
func (j *Job) slowestCopy(k int) (wait Wait) {
	slowest, most := -1, j.Bin
	stages := make([][]int, j.Roles)
	for i, m := range j.Members {
		if j.Turns[k][i].Own > 0 {
			stages[m.Role] = append(stages[m.Role], i)
		}
	}
	own := func(i int) float64 { return float64(j.Turns[k][i].Own) }
	done := func(i int) float64 { return float64(j.Pipeline.Passages[k][i].Done) }
	for _, stage := range stages {
		if len(stage) < 2 {
			continue
		}
		last := slices.MaxFunc(stage, func(a, b int) int { return cmp.Compare(done(a), done(b)) })
		others := lists.Filter(stage, func(i int) bool { return j.Members[i].HostIndex != j.Members[last].HostIndex })
		if excess := own(last) - stat.MedianOf(others, own); len(others) > 0 && excess > most {
			slowest, most = last, excess
			wait.Seconds = done(last) - slices.Max(lists.Map(others, done))
		}
	}
	if slowest < 0 || wait.Seconds <= j.Bin {
		return Wait{}
	}
	return Wait{Last: j.Members[slowest], Seconds: wait.Seconds, Joined: j.Steps[k].Start + done(slowest)}
}
