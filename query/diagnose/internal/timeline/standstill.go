package timeline

import (
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A Standstill tells what the members had done when a job fell silent.
type Standstill struct {
	// Due is when the traffic should have gone on.
	Due float64
	// Absent holds the members that the others were waiting for. It is empty if none was seen to wait.
	Absent []*Member
	// Heard is set if they had received data, as one that waits for an unrecorded host has too.
	Heard bool
	// Begun is set if a step had been begun and was not finished.
	Begun bool
}

// StandstillIn examines a silence of the whole job.
func (j *Job) StandstillIn(quiet Span) Standstill {
	s := Standstill{Due: quiet.Start}
	switch {
	case len(j.Hosts) < 2:
	case j.Pipeline != nil:
		s = j.pipelineStandstill(quiet)
	default:
		s = j.roundStandstill(quiet)
	}
	s.Begun = s.Begun || j.stoppedInBurst(quiet.Start)
	if len(s.Absent) == 0 {
		return s
	}
	// A host whose recording stops may have died.
	for _, m := range j.Members {
		if !m.Knows(Span{quiet.Start, min(s.Due+j.Period, quiet.End)}) && !slices.Contains(s.Absent, m) {
			s.Absent = append(s.Absent, m)
		}
	}
	return s
}

// stepStart returns when the step began in which a silence starts.
func (j *Job) stepStart(quiet float64) float64 {
	start := j.Steps[0].Start
	for _, step := range j.Steps {
		if step.End <= quiet+j.Bin {
			start = step.End
		}
	}
	return start
}

func (j *Job) roundStandstill(quiet Span) Standstill {
	s := Standstill{Due: quiet.Start}
	i := slices.IndexFunc(j.rounds, func(r round) bool { return r.end > quiet.middle() })
	if i < 0 {
		return s
	}
	usual := j.UsualQuiet()
	arrivals := j.arrivals(j.rounds[i].lull, max(usual, 3*j.Bin), nil)
	var present []float64
	for _, a := range arrivals {
		switch {
		case a.ready < quiet.middle():
			present = append(present, a.ready)
		case !a.passive || a.awaited:
			s.Absent, s.Heard = append(s.Absent, a.Member), s.Heard || a.resumed < quiet.middle()
		}
	}
	if 4*len(present) < len(arrivals) || len(s.Absent) == 0 {
		return Standstill{Due: max(quiet.Start, j.rounds[i].lull.Start+usual)}
	}
	s.Due = max(quiet.Start, stat.Median(present))
	if len(j.Steps) > 0 {
		s.Begun = j.isOverdue(s.Absent, quiet, stat.Median(present)) && !j.movedWholeSteps(j.rounds[i].lull.Start)
	} else {
		s.Begun = j.alwaysTakePart(s.Absent, i)
	}
	return s
}

// staysSilent reports whether nobody calls in a long span. The hosts of a job that ends take leave of each other.
func (j *Job) staysSilent(s Span) bool {
	const steps = 4
	s.End = min(s.End, s.Start+2*steps*j.Period)
	return s.Length() > (steps-1)*j.Period && !slices.ContainsFunc(j.Members, func(m *Member) bool { return m.lastCall(s) > s.Start })
}

// movedWholeSteps reports whether the traffic from a time on completes the part of a step with which the job began.
func (j *Job) movedWholeSteps(from float64) bool {
	usual, all := j.UsualStep(from), j.all[len(j.all)-1].bytes
	whole, last := j.all.bytesAt(usual.End)-j.all.bytesAt(usual.Start), all-j.all.bytesAt(from)
	parts := j.all.bytesAt(j.Steps[0].Start) + all - j.all.bytesAt(j.Steps[len(j.Steps)-1].End)
	return !j.Varies && j.knownShare(Span{j.all[0].End - j.Period, j.all[0].End}) > 0.5 && parts > whole/2 &&
		math.Abs(math.Remainder(parts, whole)) < min(last/2, limit.exactBytes*whole)
}

// alwaysTakePart reports whether some members sent in each of many rounds before one, in which the others then sent far less than usual.
func (j *Job) alwaysTakePart(absent []*Member, round int) bool {
	const rounds = 12
	if round < rounds {
		return false
	}
	var amounts []float64
	for i := round - rounds; i < round; i++ {
		span := Span{j.rounds[i].lull.Start, j.rounds[i+1].lull.Start}
		if slices.ContainsFunc(absent, func(m *Member) bool { return len(m.Tx.In(span)) == 0 }) {
			return false
		}
		amounts = append(amounts, j.all.bytesAt(span.End)-j.all.bytesAt(span.Start))
	}
	moved := j.all.bytesAt(j.Until) - j.all.bytesAt(j.rounds[round].lull.Start)
	return moved > 0 && moved < stat.Median(amounts)/2
}

// isOverdue reports whether, in a usual step, some members have sent more by the time that the others are as far as they got.
func (j *Job) isOverdue(absent []*Member, quiet Span, othersReady float64) bool {
	start, usual := j.stepStart(quiet.Start), j.UsualStep(quiet.Start)
	done, near := Span{start, quiet.middle()}, 0.15*j.Period+2*j.Bin
	if j.all.bytesAt(done.End) == j.all.bytesAt(done.Start) {
		// Only calls were made. A job that ends makes some too, and among three or more hosts some data would have flowed.
		due := j.all[j.all.at(usual.Start+j.Bin)].End - usual.Start
		return len(j.Hosts) == 2 && stat.Near(othersReady-start, due, 0.3) && j.staysSilent(Span{othersReady + due/2, quiet.End})
	}
	if othersReady > start+j.Period+2*near {
		return false
	}
	reached, due := usual.Start, math.Inf(1)
	for _, m := range j.Members {
		lane, sent := m.Tx.In(Span{usual.Start, usual.End + j.Period}), m.Tx.In(done).Bytes()
		slack := limit.exactBytes * sent
		if slices.Contains(absent, m) {
			due = min(due, lane.Passes(sent+slack))
		} else {
			reached = max(reached, lane.Passes(sent-slack))
		}
	}
	return reached < usual.End && (due < reached+near || math.Abs(othersReady-start-(due-usual.Start)) < near)
}

// stoppedInBurst reports whether the last traffic came on time, and stopped after bytes at which the job never pauses.
func (j *Job) stoppedInBurst(stop float64) bool {
	if len(j.Steps) < 3 || j.Varies {
		return false
	}
	start, usual := j.stepStart(stop), j.UsualStep(stop)
	moved, whole := j.all.bytesAt(stop)-j.all.bytesAt(start), j.all.bytesAt(usual.End)-j.all.bytesAt(usual.Start)
	if moved < whole/10 || moved > whole*9/10 || math.Abs(j.all.timeAt(j.all.bytesAt(usual.Start)+moved)-usual.Start-(stop-start)) > 0.15*j.Period {
		return false
	}
	return !slices.ContainsFunc(j.Steps[len(j.Steps)-3:], func(step Span) bool {
		return j.all.hasPauseNear(j.all.bytesAt(step.Start)+moved, period{bytes: whole})
	})
}

// pipelineStandstill compares each member with itself in a usual step. The absent
// are at either end of the first transfer that is missing, unless they asked for it.
func (j *Job) pipelineStandstill(quiet Span) Standstill {
	start, usual := j.stepStart(quiet.Start), j.UsualStep(quiet.Start)
	done, ahead := Span{start, quiet.middle()}, Span{usual.Start, usual.End + j.Period}
	dues := lists.Map(j.Members, func(m *Member) float64 {
		slack := j.Pipeline.microbatch / 2
		return min(m.Tx.In(ahead).Passes(m.Tx.In(done).Bytes()+slack), m.Rx.In(ahead).Passes(m.Rx.In(done).Bytes()+slack)) - usual.Start
	})
	first := slices.Min(dues)
	s := Standstill{Due: max(start+first, quiet.Start), Heard: true}
	var suspects []*Member
	for i, m := range j.Members {
		if dues[i] <= first+j.Pipeline.Forward/2+2*j.Bin {
			suspects = append(suspects, m)
		}
	}
	if len(suspects) == 0 {
		return Standstill{Due: quiet.Start}
	}
	lastCall := func(m *Member) float64 {
		return m.lastCall(Span{m.lastBefore(done.End) + 1.5*j.Bin, min(s.Due+j.Period/2, done.End)})
	}
	lastSign := func(m *Member) float64 { return max(lastCall(m), m.lastBefore(done.End)) }
	earliest := slices.Min(lists.Map(suspects, lastSign))
	s.Absent = lists.Filter(suspects, func(m *Member) bool { return lastCall(m) < earliest+j.Pipeline.Forward/3+j.Bin })
	// A stage that has not yet had a microbatch asks for one in every step, if the library makes receivers do so.
	neverAsked := lists.Filter(s.Absent, func(m *Member) bool {
		asks := m.lastCall(Span{usual.Start, m.firstFrom(usual.Start) - j.Bin}) - usual.Start
		return m.Role > 0 && m.Bytes(done) == 0 && max(lastCall(m)-start, 0) < asks-j.Pipeline.Forward/3-j.Bin
	})
	if len(neverAsked) > 0 {
		s.Absent = neverAsked
	}

	moved := j.all.bytesAt(done.End) - j.all.bytesAt(done.Start)
	if moved > 0 {
		s.Begun = moved < j.all.bytesAt(j.Pipeline.drained(usual))-j.all.bytesAt(usual.Start)-j.Pipeline.microbatch && quiet.Start < start+1.5*j.Period
	} else {
		s.Begun = len(s.Absent) < len(suspects) && j.staysSilent(Span{s.Due + j.Period/4, quiet.End}) &&
			stat.Share(j.Members, func(m *Member) bool { return lastCall(m) > earliest+j.Pipeline.Forward/3+j.Bin }) >= 0.5
	}
	return s
}
