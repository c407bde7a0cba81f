package timeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// episodes groups the free pieces by time, and cuts them where all are silent for long.
func (s *search) episodes() (groups [][]*Member) {
	type part struct {
		Span
		*piece
	}
	var parts []part
	for _, p := range s.free {
		for from, i := 0, 1; i < len(p.flow); i++ {
			if p.flow[i].Length() > limit.jobGap {
				parts, from = append(parts, part{Span{p.flow[from].End, p.flow[i].Start}, p}), i
			}
		}
	}
	parts = lists.Filter(parts, func(p part) bool { return !s.isAside(p.trace, p.Span) })
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.Start, b.Start) })
	for len(parts) > 0 {
		n, end := 1, parts[0].End
		for ; n < len(parts) && parts[n].Start < end+limit.jobGap; n++ {
			end = max(end, parts[n].End)
		}
		slices.SortStableFunc(parts[:n], func(a, b part) int { return a.port - b.port })
		var members []*Member
		for _, same := range lists.GroupBy(parts[:n], func(p part) int { return p.port }) {
			// A job may lie between two pieces of a port. The longer stands for both.
			longest := slices.MaxFunc(same, func(a, b part) int { return cmp.Compare(a.Length(), b.Length()) })
			members = append(members, &Member{Trace: longest.trace.within(Span{same[0].Start, same[len(same)-1].End})})
		}
		groups, parts = append(groups, members), parts[n:]
	}
	return groups
}

// isAside reports whether traffic only goes with a job of its host: as its start or its end, or on a port for storage.
func (s *search) isAside(t Trace, span Span) bool {
	return slices.ContainsFunc(s.jobs, func(j *Job) bool {
		if span.Overlap(Span{j.Start - limit.jobGap, j.End + limit.jobGap}) == 0 || !slices.Contains(j.Hosts, t.Host) {
			return false
		}
		i := slices.IndexFunc(j.Members, func(m *Member) bool { return m.Port == t.Port })
		return i < 0 || len(t.Tx.In(span))+len(t.Rx.In(span)) < (len(j.Members[i].Tx)+len(j.Members[i].Rx))/4 || t.Bytes(span) < j.Members[i].Bytes(always)/4
	})
}

// gatherLoose looks for a loop in the free ports together. Where amounts vary widely, no single port may show it.
func (s *search) gatherLoose() {
	for _, members := range s.episodes() {
		j := &Job{Bin: s.bin}
		j.setMembers(members)
		budget := 4
		c, ok := findChain(j.all, s.bin, &budget)
		if !ok || len(j.Hosts) < 2 || c.span().Length() < 0.7*j.Length() {
			continue
		}
		j.Varies = c.loose
		j.setSteps(lists.Map(c.pauses, func(p pause) Span { return p.Span }))
		if len(j.Steps) >= limit.fewestSteps && !slices.ContainsFunc(members, func(m *Member) bool {
			return stat.Share(j.Steps, func(step Span) bool { return m.Bytes(step) > 0 }) < 0.9
		}) {
			s.jobs = append(s.jobs, j)
			s.free = slices.DeleteFunc(s.free, func(p *piece) bool { return p.active().Overlap(j.Span) > p.active().Length()/2 })
		}
	}
}

// gatherRest makes a job without steps of the traffic that is left, such as a benchmark's.
func (s *search) gatherRest() {
	for _, j := range slices.Clone(s.jobs) {
		if s.isStorage(j) {
			s.jobs = slices.DeleteFunc(s.jobs, func(other *Job) bool { return other == j })
		}
	}
	for i := 0; i < len(s.jobs); i++ {
		if s.dissolve(s.jobs[i]) {
			s.jobs, i = slices.Delete(s.jobs, i, i+1), -1
		}
	}
	for _, members := range s.episodes() {
		j := &Job{Bin: s.bin}
		j.setMembers(members)
		s.jobs = append(s.jobs, j)
	}
}

// isStorage reports whether a loop moves data one way only, beside a job on the same hosts.
func (s *search) isStorage(j *Job) bool {
	var sent, received float64
	for _, m := range j.Members {
		sent, received = sent+m.Tx.Bytes(), received+m.Rx.Bytes()
	}
	return !stat.Near(sent, received, 0.9) && slices.ContainsFunc(s.jobs, func(other *Job) bool {
		return other != j && other.Overlap(j.Span) > j.Length()/2 && slices.Contains(other.Hosts, j.Hosts[0])
	})
}

// dissolve frees a brief loop that lies amid more traffic of its ports, as one size of a benchmark's sweep does.
func (s *search) dissolve(j *Job) bool {
	const brief = 3
	near := max(0.2, 2*j.Period)
	if j.Length() > brief && len(j.Steps) >= 3*limit.fewestSteps {
		return false
	}
	touches := func(p *piece, m *Member) bool {
		return p.trace.Port == m.Port && p.trace.Bytes(Span{j.Start - near, j.End + near}) > 0
	}
	beside := 0.0
	for _, p := range s.free {
		if touches(p, j.Members[0]) {
			beside += p.active().Length()
		}
	}
	if beside < float64(len(j.Steps))*j.Period/2 {
		return false
	}
	for _, m := range j.Members {
		span, port := j.shifted(m.Clock), slices.IndexFunc(s.traces, func(t Trace) bool { return t.Port == m.Port })
		s.free = slices.DeleteFunc(s.free, func(p *piece) bool {
			if touches(p, m) {
				span = Span{min(span.Start, p.span.Start), max(span.End, p.span.End)}
			}
			return touches(p, m)
		})
		s.release(port, span)
	}
	return true
}

// findKin pairs jobs that may be one, torn apart by a clock that is far off: they have other hosts and one
// period, and they last equally long or one is a lone host.
func (s *search) findKin() {
	const farthestClock = 600
	for _, a := range s.jobs {
		for _, b := range s.jobs {
			together := stat.Near(a.Period, b.Period, 0.01) && math.Abs(a.Length()-b.Length()) < a.Period
			// Hosts that were recorded meanwhile, and did the same much later, ran another job.
			near := math.Abs(a.Start-b.Start) < farthestClock || !b.Members[0].Knows(a.Span)
			if a != b && near && (together || stat.Near(a.Period, b.Period, 0.02) && min(len(a.Hosts), len(b.Hosts)) == 1) &&
				!slices.ContainsFunc(a.Hosts, func(host string) bool { return slices.Contains(b.Hosts, host) }) {
				a.Kin = append(a.Kin, b.Hosts...)
			}
		}
	}
}
