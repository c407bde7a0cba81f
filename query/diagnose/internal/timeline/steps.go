package timeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// setSteps cuts the job where the common silence begins in each pause of a chain.
func (j *Job) setSteps(pauses []Span) {
	inner := lists.Filter(pauses, func(p Span) bool { return !math.IsInf(p.Length(), 0) })
	if len(pauses) < 3 {
		j.Steps = nil
		return
	}
	usual := stat.MedianOf(inner, func(p Span) float64 { return j.all.longestIn(p).Length() })
	cuts := lists.Map(pauses, func(p Span) float64 { return j.silenceIn(p, usual) })
	// The first step's computing cannot be told from the time before the job, so it is given the usual length.
	var leads []float64
	for k := 1; k < len(pauses)-1; k++ {
		leads = append(leads, pauses[k].End-cuts[k])
	}
	cuts[0] = max(cuts[0], pauses[0].End-stat.Median(leads))
	j.cutAt(cuts)
}

// silenceIn returns the start of the first common silence in a span that is about as long as usual, or as the longest there if that is 0.
func (j *Job) silenceIn(s Span, usual float64) float64 {
	least := cmp.Or(usual, j.all.longestIn(s).Length()) / 2
	for i := j.all.at(s.Start); i < len(j.all) && j.all[i].Start < s.End; i++ {
		if j.all[i].Overlap(s) >= least {
			return max(j.all[i].Start, s.Start)
		}
	}
	return s.Start
}

// cutAt keeps the steps that most members recorded whole.
func (j *Job) cutAt(cuts []float64) {
	j.Steps = j.Steps[:0]
	for k := 1; k < len(cuts); k++ {
		step := Span{cuts[k-1], cuts[k]}
		if len(j.Steps) > 0 {
			step.Start = j.Steps[len(j.Steps)-1].End
		}
		if step.Length() > 0 && (k > 1 || j.knownShare(step) > 0.5) && (k < len(cuts)-1 || j.knownShare(Span{step.End, step.End + 2*j.Bin}) >= max(j.knownShare(Span{step.Start, step.Start + j.Bin}), 0.5)) {
			j.Steps = append(j.Steps, step)
		}
	}
	j.Period = stat.MedianOf(j.Steps, Span.Length)
	if len(j.Steps) > 0 && j.Steps[0].Length() > 2*j.Period {
		j.Steps = j.Steps[1:] // it holds the job's start
	}
	if len(j.Steps) > 0 {
		j.Start = j.Steps[0].Start
	}
}

func (j *Job) knownShare(s Span) float64 {
	return stat.Share(stat.Sample(j.Members, sampleSize), func(m *Member) bool { return m.Knows(s) })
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
