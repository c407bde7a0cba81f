package diagnose

import (
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
)

// A subject is a job's timeline, as the detectors take it.
type subject struct {
	*timeline.Job
	// origin is the timeline's time 0.
	origin time.Time
	// ordinary lists the steps that can be compared: not the first, nor those with a stall or a checkpoint.
	ordinary []int
	// groups holds the hosts that do the same work.
	groups []*group
	// judged says in which respects each host could be compared.
	judged map[string]*Judged
}

func newSubject(j *timeline.Job, origin time.Time) *subject {
	s := &subject{Job: j, origin: origin, judged: map[string]*Judged{}}
	usual := j.UsualQuiet()
	for k := 1; k < len(j.Steps); k++ {
		if !s.isStall(j.Quiet(j.Steps[k]), usual) {
			s.ordinary = append(s.ordinary, k)
		}
	}
	for _, host := range j.Hosts {
		s.judged[host] = new(Judged)
	}
	s.groups = s.groupHosts()
	return s
}

// detect runs the detectors. A later one gets the findings so far, and leaves out what those explain.
func (s *subject) detect() []Finding {
	found := slices.Concat(s.unusedPorts(), s.slowLinks())
	if !s.Tangled && !slices.ContainsFunc(s.Members, func(m *timeline.Member) bool { return m.ClockUnsure }) {
		found = slices.Concat(found, s.stalls(), s.hang())
		for _, detector := range []func([]Finding) []Finding{s.lateHosts, s.lateCopy, s.slowStage, s.uneven, s.slowdown} {
			found = append(found, detector(found)...)
		}
	}
	return slices.Concat(found, s.clocks(), s.noVerdict(found))
}

func (s *subject) time(seconds float64) time.Time { return s.origin.Add(duration(seconds)) }

func duration(seconds float64) time.Duration { return time.Duration(math.Round(seconds * 1e9)) }

// finding starts a finding that held for a span, and by which the job lost so many seconds, or NaN.
func (s *subject) finding(kind Kind, span timeline.Span, lost float64) Finding {
	f := Finding{Kind: kind, Start: s.time(span.Start), End: s.time(span.End), Cost: math.NaN(), Job: &JobEvidence{}}
	if !math.IsNaN(lost) {
		f.Job.Lost, f.Cost = duration(lost), 0
	}
	return f
}

// blame makes a finding be about some members. It names their devices only if their hosts have others in the job.
func (s *subject) blame(f *Finding, members []*timeline.Member) {
	members = lists.Filter(s.Members, func(m *timeline.Member) bool { return slices.Contains(members, m) })
	f.Hosts = lists.Distinct(members, func(m *timeline.Member) string { return m.Host })
	all := lists.Filter(s.Members, func(m *timeline.Member) bool { return slices.Contains(f.Hosts, m.Host) })
	if len(members) < len(all) {
		f.Devices = lists.Distinct(members, func(m *timeline.Member) string { return m.Device })
		f.Ports = lists.Map(members, portOf)
	}
}

func portOf(m *timeline.Member) Port { return Port{m.Host, m.Device} }

// spanOf returns the time from the first of some steps to the end of the last.
func (s *subject) spanOf(steps []int) timeline.Span {
	return timeline.Span{Start: s.Steps[steps[0]].Start, End: s.Steps[steps[len(steps)-1]].End}
}

func (s *subject) lengths(steps []int) []float64 {
	return lists.Map(steps, func(k int) float64 { return s.Steps[k].Length() })
}

func hasKind(findings []Finding, kinds ...Kind) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return slices.Contains(kinds, f.Kind) })
}
