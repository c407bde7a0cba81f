package diagnose

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/query"
)

// A JobSummary is a line in the history of what ran.
type JobSummary struct {
	*Job
	// Findings are the job's own, the costliest first. They leave out those about its clocks.
	Findings []Finding
	// Labels are those that the recordings of all its hosts share.
	Labels map[string]string
	// Until is its end, or that of its hang.
	Until time.Time
	// Running is set if the capture, or the selected time, ends before the job is known to be over.
	Running bool
	// From and To bound a range that shows it whole, with the silence around it and no other job of its hosts.
	From, To time.Time
}

// HostNames returns the names of the job's hosts.
func (j *Job) HostNames() []string { return lists.Map(j.Hosts, func(h Host) string { return h.Name }) }

// Summaries sums up each job of a loop that was found in what is covered.
func (l *Loop) Summaries(covered query.Coverage) []JobSummary {
	recordings := map[string][]query.Recording{}
	for _, r := range covered.Recordings {
		recordings[r.Host] = append(recordings[r.Host], r)
	}
	all := lists.Map(l.Jobs, func(j *Job) JobSummary { return JobSummary{Job: j, Until: j.End} })
	for _, f := range l.Findings {
		s := &all[f.Job.Number-1]
		if !f.Kind.IsAboutCapture() {
			s.Findings = append(s.Findings, f)
		}
		if f.Kind == Hang {
			s.Until = f.End
		}
	}
	lastEnd := map[Port]time.Time{}
	for i := range all {
		s := &all[i]
		own := s.recordingsIn(recordings)
		s.Labels = sharedLabels(own)
		s.setRange(lastEnd)
		// A job may go on after a checkpoint, or a stall.
		const longestPause = time.Minute
		silentToTheEnd := covered.End.Sub(s.End.Add(s.Silent)) < query.Patience
		goesOn := slices.ContainsFunc(own, func(r query.Recording) bool { return r.Running || r.End.Sub(covered.End) > query.Patience })
		s.Running = silentToTheEnd && goesOn && s.Silent < max(longestPause, 10*s.StepTime(50))
	}
	return all
}

func (j *Job) recordingsIn(byHost map[string][]query.Recording) (own []query.Recording) {
	for _, h := range j.Hosts {
		own = append(own, lists.Filter(byHost[h.Name], func(r query.Recording) bool {
			return r.Start.Before(j.End.Add(h.ClockOffset)) && r.End.After(j.Start.Add(h.ClockOffset))
		})...)
	}
	return own
}

// sharedLabels returns the labels that some recording of every host has, and none has with another value.
func sharedLabels(recordings []query.Recording) map[string]string {
	shared := map[string]string{}
	for _, r := range recordings {
		maps.Copy(shared, r.Labels)
	}
	for _, same := range lists.GroupBy(recordings, func(r query.Recording) string { return r.Host }) {
		maps.DeleteFunc(shared, func(key, value string) bool {
			labelled := lists.Filter(same, func(r query.Recording) bool { _, has := r.Labels[key]; return has })
			return len(labelled) == 0 || slices.ContainsFunc(labelled, func(r query.Recording) bool { return r.Labels[key] != value })
		})
	}
	return shared
}

// setRange takes in up to a step of the silence on either side, as the first step starts with computing, and clocks differ.
func (s *JobSummary) setRange(lastEnd map[Port]time.Time) {
	margin := max(s.StepTime(50), time.Second)
	s.From, s.To = s.Start.Add(-margin), s.End.Add(min(margin, s.Silent))
	if s.Until.After(s.To) {
		s.To = s.Until
	}
	for _, p := range s.Ports {
		if end := lastEnd[p.Port]; end.After(s.From) && !end.After(s.Start) {
			s.From = end
		}
		lastEnd[p.Port] = s.End
	}
}

// A HostHistory says how often a host held its jobs back.
type HostHistory struct {
	Host string
	// Jobs counts those that it took part in, and Judged those in which its computing could be timed, or it was blamed.
	Jobs, Judged int
	// Blamed counts the jobs in which a finding named it alone, and Lost adds up the time that they lost by those.
	Blamed int
	Lost   time.Duration
}

// ByHost returns the history of each host that took part in a job, the worst first.
func ByHost(jobs []JobSummary) []HostHistory {
	hosts := map[string]HostHistory{}
	for _, j := range jobs {
		for _, member := range j.Hosts {
			h := hosts[member.Name]
			h.Host = member.Name
			h.Jobs++
			own := lists.Filter(j.Findings, func(f Finding) bool { return f.blamesOnly(h.Host) })
			if len(own) > 0 {
				h.Blamed++
			}
			if len(own) > 0 || member.Judged.Lateness {
				h.Judged++
			}
			for _, f := range own {
				if !math.IsNaN(f.Cost) {
					h.Lost += f.Job.Lost
				}
			}
			hosts[h.Host] = h
		}
	}
	return slices.SortedFunc(maps.Values(hosts), func(a, b HostHistory) int {
		return cmp.Or(b.Blamed-a.Blamed, cmp.Compare(b.Lost, a.Lost), selector.CompareNames(a.Host, b.Host))
	})
}

// Culprits returns the hosts of which one is at fault. Those that could not be judged are none.
func (f *Finding) Culprits() []string {
	if f.Kind == NoVerdict {
		return nil
	}
	return f.Hosts
}

// blamesOnly passes over a slow stage of one host, which may be a fault of the model's split.
func (f *Finding) blamesOnly(host string) bool {
	return f.Kind != SlowStage && slices.Equal(f.Culprits(), []string{host})
}
