package timeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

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
			if m.Role > 0 && m.Role < j.Roles-1 {
				forwards = append(forwards, own)
			} else if m.Role == 1 { // the last of two stages holds it for both passes
				forwards = append(forwards, own/3)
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
