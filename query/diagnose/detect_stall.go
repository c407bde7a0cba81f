package diagnose

import (
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
)

// isStall reports whether a silence of all hosts is far too long for this job.
func (s *subject) isStall(quiet timeline.Span, usual float64) bool {
	const fewestBins, withoutSteps = 20, 0.5
	least := max(threshold.stallPauses*usual, threshold.stallSteps*s.Period, fewestBins*s.Bin)
	if len(s.Steps) == 0 {
		least = max(4*usual, withoutSteps, least)
	}
	return quiet.Length()-usual > least
}

// A stop is a stall in the step of that number.
type stop struct {
	Finding
	step int
}

// stalls finds the times at which the job stood still, and then went on.
func (s *subject) stalls() []Finding {
	if len(s.Steps) == 0 {
		return s.stallsWithoutSteps()
	}
	const warmUp = 5
	var stops []stop
	usual := s.UsualQuiet()
	for k, step := range s.Steps {
		quiet, lost := s.Quiet(step), step.Length()-s.Period
		if !s.isStall(quiet, usual) || lost < threshold.stallSteps*s.Period || !s.wasRecorded(quiet) || s.othersBusyIn(quiet) {
			continue
		}
		if f := s.standstill(Stall, quiet, s.StandstillIn(quiet), lost); k >= warmUp || k > 0 && len(f.Hosts) > 0 {
			stops = append(stops, stop{f, k})
		}
	}
	return joinStops(withoutCheckpoints(stops))
}

// stallsWithoutSteps takes a rare, long silence for a stall if the same ports go on as before. A series of benchmarks does not.
func (s *subject) stallsWithoutSteps() (findings []Finding) {
	const most = 3
	quiets, usual := s.Quiets(), s.UsualQuiet()
	long := lists.Filter(quiets, func(quiet timeline.Span) bool { return s.isStall(quiet, usual) })
	if len(long) > most || len(s.Hosts) < 2 {
		return nil
	}
	for _, quiet := range long {
		side := min(2*quiet.Length(), quiet.Start-s.Start, s.End-quiet.End)
		goesOn := func(m *timeline.Member) bool {
			_, before := m.Tx.During(timeline.Span{Start: quiet.Start - side, End: quiet.Start})
			_, after := m.Tx.During(timeline.Span{Start: quiet.End, End: quiet.End + side})
			return before > 0 && stat.Near(before, after, 0.5)
		}
		if side < 10*usual || side < quiet.Length()/4 || !s.wasRecorded(quiet) || s.othersBusyIn(quiet) {
			continue
		}
		if stat.Share(s.Members, goesOn) == 1 {
			findings = append(findings, s.standstill(Stall, quiet, s.StandstillIn(quiet), quiet.Length()-usual))
		}
	}
	return findings
}

// hang finds the silence in which a job ended, if a step had been begun. A job that is done is silent too.
func (s *subject) hang() []Finding {
	quiet := timeline.Span{Start: s.End, End: s.Until}
	if !s.isStall(quiet, s.UsualQuiet()) || s.othersBusyIn(quiet) {
		return nil
	}
	seen := s.StandstillIn(quiet)
	if !seen.Begun {
		return nil
	}
	quiet.Start = min(seen.Due, quiet.End)
	return []Finding{s.standstill(Hang, quiet, seen, quiet.Length())}
}

func (s *subject) standstill(kind Kind, quiet timeline.Span, seen timeline.Standstill, lost float64) Finding {
	f := s.finding(kind, quiet, lost)
	f.Job.Amount, f.Job.Steps, f.Job.needsAllHosts = duration(lost), 1, seen.Heard || kind == Hang
	// To name most hosts is to name none.
	if hosts := len(lists.Distinct(seen.Absent, func(m *timeline.Member) string { return m.Host })); hosts <= max(len(s.Hosts)/2, min(2, len(s.Hosts)-1)) {
		s.blame(&f, seen.Absent)
	}
	return f
}

func (s *subject) wasRecorded(span timeline.Span) bool {
	return stat.Share(s.Members, func(m *timeline.Member) bool { return m.Knows(span) }) > 0.5
}

// othersBusyIn reports whether ports outside the job were far busier than usual in a span, as they are while a checkpoint is written.
func (s *subject) othersBusyIn(span timeline.Span) bool {
	var during, all float64
	for _, t := range s.Others {
		during, all = during+t.Bytes(span), all+t.Bytes(timeline.Span{Start: s.Start, End: max(s.End, span.End)})
	}
	elsewhere := max(s.End, span.End) - s.Start - span.Length()
	return during > s.Sent(s.Span)/float64(max(len(s.Steps), 10))/10 && during/span.Length() > 2*(all-during)/elsewhere
}

// withoutCheckpoints leaves out stalls that come after every so many steps.
func withoutCheckpoints(stops []stop) (kept []stop) {
	const fewestApart = 4
	for i, st := range stops {
		// It is one of three at equal distances: the first, the second or the third.
		regular := false
		for first := max(i-2, 0); first <= i && first+2 < len(stops); first++ {
			apart := stops[first+1].step - stops[first].step
			regular = regular || apart >= fewestApart && stops[first+2].step-stops[first+1].step == apart
		}
		if !regular {
			kept = append(kept, st)
		}
	}
	return kept
}

// joinStops makes one finding of the same hosts' stalls in steps that follow each other.
func joinStops(stops []stop) (findings []Finding) {
	for i, st := range stops {
		if i == 0 || st.step != stops[i-1].step+1 || !slices.Equal(st.Hosts, stops[i-1].Hosts) {
			findings = append(findings, st.Finding)
			continue
		}
		f := &findings[len(findings)-1]
		f.End, f.Job.Steps = st.End, f.Job.Steps+1
		f.Job.Lost += st.Job.Lost
		f.Job.Amount = f.Job.Lost
	}
	return findings
}
