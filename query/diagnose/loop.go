package diagnose

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
)

// A Loop holds the jobs in some traffic, with their steps, as the bytes show them.
type Loop struct {
	// Jobs are in the order of their starts.
	Jobs []*Job
	// Steps holds those of all jobs, job by job. If there are none, Absence says why.
	Steps   []Step
	Absence Absence
	// Findings are those about the jobs and their clocks, the costliest first.
	Findings []Finding
	// Resolution is the length of the windows in which the bytes were looked at.
	Resolution time.Duration
	Simulated  bool

	// selection is that of the bytes, and txCounters names those that each port sent.
	selection  query.Selection
	txCounters map[Port]string
}

// An Absence says why there are no steps. Later releases may add reasons.
type Absence string

// The reasons for which there are no steps.
const (
	// NoBytes means that no selected port has counters of the bytes that it sends and receives.
	NoBytes Absence = "no-bytes"
	// NoTraffic means that those counters stood still.
	NoTraffic Absence = "no-traffic"
	// TooCoarse means that they were read, or refreshed, too seldom to show the steps of most jobs.
	TooCoarse Absence = "too-coarse"
	// NoLoop means that no pattern came back after equal bytes at least five times.
	NoLoop Absence = "no-loop"
)

// StepTime returns the length that this percentage of the steps stay at or under, or 0 if there are none.
// StepTime(50) is the usual step time.
func (l *Loop) StepTime(percentile float64) time.Duration { return stepTime(l.Steps, percentile) }

// Alike reports whether every host of every job was judged, and nothing held a job back.
func (l *Loop) Alike() bool {
	doubtful := func(j *Job) bool {
		return !j.ShowsWaits() || slices.ContainsFunc(j.Hosts, func(h Host) bool { return !h.Judged.Lateness })
	}
	return len(l.Jobs) > 0 && !slices.ContainsFunc(l.Jobs, doubtful) &&
		!slices.ContainsFunc(l.Findings, func(f Finding) bool { return !f.Kind.IsAboutCapture() })
}

// FindingsOf returns the findings about one job, the costliest first.
func (l *Loop) FindingsOf(j *Job) []Finding {
	return lists.Filter(l.Findings, func(f Finding) bool { return f.Job.Number == j.Number })
}

// A judgement is a job with its findings, while more of it may follow.
type judgement struct {
	*Job
	findings []Finding
	// kin are the hosts that may be the job's, though they could not be put in step with it.
	kin []string
	// launch is the recording of its command on its first host, if that was wrapped.
	launch string
}

// A collector judges the pieces of jobs that a timeline hands out, and joins those of one job.
type collector struct {
	origin time.Time
	jobs   []*judgement
	// latest holds the last job of each port.
	latest map[Port]*judgement
}

func newCollector(origin time.Time) *collector {
	return &collector{origin: origin, latest: map[Port]*judgement{}}
}

func (c *collector) add(piece *timeline.Job) {
	s := newSubject(piece, c.origin)
	next := &judgement{findings: s.placeDelays(s.detect()), kin: piece.Kin, launch: piece.Members[0].LaunchAt(piece.Start + piece.Length()/2).Recording}
	next.Job = s.describe()
	before := c.latest[next.Ports[0].Port]
	switch {
	case before != nil && before.goesOnAs(next):
		before.extend(next)
		next = before
	case before != nil && !next.End.After(before.End):
		return // it was seen in the last window
	case before != nil && len(next.Steps) == 0 && len(before.Steps) > 0 && before.Silent < 2*before.StepTime(50) &&
		next.End.Sub(next.Start) < before.End.Sub(before.Start)/4:
		return // it is an interlude of that job
	default:
		// A job's first steps may have been too few for a loop.
		c.jobs = slices.DeleteFunc(c.jobs, func(j *judgement) bool { return j == before && len(j.Steps) == 0 && !j.Start.Before(next.Start) })
		c.jobs = append(c.jobs, next)
	}
	for _, p := range next.Ports {
		c.latest[p.Port] = next
	}
}

// goesOnAs reports whether a piece is more of this job. It has the same steps, and overlaps
// the job, ends its hang, or follows other traffic of its ports, such as an evaluation's.
func (j *judgement) goesOnAs(next *judgement) bool {
	// After a longer hang, the job has more likely been started anew.
	const longestBreak, longestStall = 10 * time.Minute, 3 * time.Minute
	if len(j.Steps) == 0 || len(next.Steps) == 0 {
		return len(j.Steps)+len(next.Steps) == 0 && next.Start.Before(j.End)
	}
	bytes := func(steps []Step) float64 {
		return stat.MedianOf(steps, func(s Step) float64 { return float64(s.Bytes) })
	}
	samePorts := slices.EqualFunc(j.Ports, next.Ports, func(a, b JobPort) bool { return a.Port == b.Port })
	return samePorts && j.launch == next.launch && stat.Near(bytes(j.Steps[max(len(j.Steps)-100, 0):]), bytes(next.Steps), 0.2) &&
		(next.Start.Before(j.End) || next.Start.Sub(j.End) < longestBreak && j.Silent < 2*next.StepTime(50) ||
			next.Start.Sub(j.End) < longestStall && hasKind(j.findings, Hang))
}

// extend adds what is new in a later piece of the job.
func (j *judgement) extend(next *judgement) {
	seen := j.End
	if n := len(j.Steps); n > 0 {
		seen = j.Steps[n-1].End
	}
	for _, step := range next.Steps {
		if step.Start.Add(step.Length() / 2).After(seen) {
			if step.Start.Before(seen) {
				step.Start, step.Network = seen, min(step.Network, step.End.Sub(seen))
			}
			j.Steps, j.Bytes = append(j.Steps, step), j.Bytes+step.Bytes
		}
	}
	if len(next.Steps) == 0 {
		j.Bytes += int64(float64(next.Bytes) * max(next.End.Sub(seen).Seconds(), 0) / next.End.Sub(next.Start).Seconds())
	}
	if next.Start.Before(j.End) {
		// The later piece shows how the silence ended.
		j.findings = slices.DeleteFunc(j.findings, func(f Finding) bool { return f.Kind == Hang })
	} else if i := slices.IndexFunc(j.findings, func(f Finding) bool { return f.Kind == Hang }); i >= 0 {
		j.findings[i].Kind = Stall
	}
	for _, f := range next.findings {
		j.merge(f, seen)
	}
	j.End, j.Silent, j.kin = next.End, next.Silent, next.kin
}

// merge adds the part of a finding that lies after a time.
func (j *judgement) merge(f Finding, seen time.Time) {
	if f.Kind == Hang || f.Kind == Stall {
		if f.End.After(seen) {
			j.findings = append(j.findings, f)
		}
		return
	}
	fresh := min(f.End.Sub(seen).Seconds()/f.End.Sub(f.Start).Seconds(), 1)
	if fresh <= 0 {
		return
	}
	lost, steps := duration(fresh*f.Job.Lost.Seconds()), int(math.Round(fresh*float64(f.Job.Steps)))
	i := slices.IndexFunc(j.findings, func(known Finding) bool { return known.Kind == f.Kind && slices.Equal(known.Hosts, f.Hosts) })
	if i < 0 {
		j.findings = append(j.findings, f)
		return
	}
	known := &j.findings[i]
	known.Job.addDelays(f.Job, seen)
	known.End, known.CostAtLeast = f.End, known.CostAtLeast || f.CostAtLeast
	known.Job.Lost, known.Job.Steps = known.Job.Lost+lost, known.Job.Steps+steps
}

// finish numbers the jobs, and gives each finding its share of its job's time.
func (c *collector) finish(l *Loop, leftOut func(Finding) []string, damaged bool) {
	slices.SortStableFunc(c.jobs, func(a, b *judgement) int { return a.Start.Compare(b.Start) })
	steps := 0
	for _, j := range c.jobs {
		steps += len(j.Steps)
	}
	l.Steps = slices.Grow(l.Steps, steps)
	for i, j := range c.jobs {
		j.Number = i + 1
		j.allowForUnseen(leftOut, damaged)
		l.Steps = append(l.Steps, j.Steps...)
		j.Steps = l.Steps[len(l.Steps)-len(j.Steps):]
		j.count()
		end := j.End
		for _, f := range j.findings {
			if f.Kind == Hang {
				end = f.End
			}
		}
		for _, f := range j.findings {
			f.Simulated, f.Job.Number, f.Job.OfSteps, f.Job.Steps = l.Simulated, j.Number, len(j.Steps), min(f.Job.Steps, len(j.Steps))
			if !math.IsNaN(f.Cost) {
				f.Cost = min(f.Job.Lost.Seconds()/end.Sub(j.Start).Seconds(), 1)
			}
			l.Findings = append(l.Findings, f)
		}
		l.Jobs = append(l.Jobs, j.Job)
	}
	slices.SortStableFunc(l.Findings, byCost)
}

func byCost(a, b Finding) int {
	return cmp.Or(cmp.Compare(b.Cost, a.Cost), slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind))
}

// count numbers the job's steps, and adds up for each host how long the others waited for it.
func (j *Job) count() {
	hosts := map[string]*Host{}
	for i := range j.Hosts {
		h := &j.Hosts[i]
		h.Job, h.Last, h.Wait, hosts[h.Name] = j.Number, 0, 0, h
	}
	for i := range j.Steps {
		step := &j.Steps[i]
		step.Job, step.Number = j.Number, i+1
		if h := hosts[step.LastHost]; h != nil {
			h.Last, h.Wait = h.Last+1, h.Wait+step.Wait
		}
	}
}

// allowForUnseen widens the findings that a host which was not read, or not put in step, could explain.
// If the selection leaves out more than a few hosts, it is taken to pick one job from a larger cluster.
func (j *judgement) allowForUnseen(leftOut func(Finding) []string, damaged bool) {
	const few = 3
	for i := range j.findings {
		f := &j.findings[i]
		if !f.Job.needsAllHosts || len(f.Hosts) == 0 {
			continue
		}
		unseen := leftOut(*f)
		if len(unseen) > few {
			unseen = nil
		}
		unseen = append(unseen, j.kin...)
		if f.Job.Unseen = damaged || len(unseen) > 0; !f.Job.Unseen {
			continue
		}
		for k, s := range j.Steps {
			if slices.Contains(f.Hosts, s.LastHost) {
				j.Steps[k] = Step{Start: s.Start, End: s.End, Network: s.Network, Bytes: s.Bytes}
			}
		}
		f.Hosts, f.Ports = append(f.Hosts, unseen...), nil
		if damaged {
			f.Hosts = nil
		}
	}
}
