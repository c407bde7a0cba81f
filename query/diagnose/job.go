package diagnose

import (
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
)

// A Job is the traffic of ports that belong together: it repeats with one period and phase, and
// what some send the others receive. Traffic with no loop, such as a benchmark's, is a job without steps.
type Job struct {
	// Number counts the jobs from 1, in the order of their starts.
	Number int
	// Start and End bound its traffic. Silent is how long its ports then stayed silent while they were recorded.
	Start, End time.Time
	Silent     time.Duration
	// Steps are in time order.
	Steps []Step
	Hosts []Host
	Ports []JobPort
	// Roles counts the ports' roles. If the job is a Pipeline, those are its stages.
	Roles    int
	Pipeline bool
	// Bytes is what all its ports sent.
	Bytes int64
	// Unfinished describes its last silence as a hang, if that is too short to be
	// a finding and the commands go on. It is for those who set their own limit.
	Unfinished *Finding

	// writes is set if other ports of its hosts were busy in that silence, as they are with a checkpoint.
	writes bool
}

// A JobPort is a port with its role in a job, which counts from 1.
type JobPort struct {
	Port
	Role int
}

// A Step is one turn of a job's loop. It starts with the computing, and ends with the traffic that follows.
type Step struct {
	// Job is the number of its job, and Number counts that job's steps from 1.
	Job, Number int
	Start, End  time.Time
	// Network is the time in which the job's traffic flowed, and Bytes what all hosts sent.
	Network time.Duration
	Bytes   int64
	// LastHost joined last, and the others waited for it for Wait. It is empty if that cannot be told.
	LastHost string
	Wait     time.Duration
	// Joined is when it did. If the step has several bursts, Wait covers them all and Joined is that of the longest wait.
	Joined time.Time
}

// Length returns how long the step took.
func (s Step) Length() time.Duration { return s.End.Sub(s.Start) }

// A Host sums up one host's part in a job.
type Host struct {
	Name string
	// Job is the number of the job, and Role that of the host's first port in it.
	Job, Role int
	// Late is how much longer than the median host of its role it usually computes. It is negative if it is quicker.
	Late time.Duration
	// Last counts the steps whose LastHost it is, and Wait adds up how long the others waited in them.
	Last int
	Wait time.Duration
	// TxRate and RxRate are in bytes a second, while it sends and while it receives.
	TxRate, RxRate float64
	// ClockOffset is how far its clock is ahead of the median host's, as far as the traffic shows.
	// The times of steps and findings are on the median host's clock.
	ClockOffset time.Duration
	Judged      Judged
}

// Judged says in which respects a host could be compared with others.
type Judged struct {
	// Lateness is set if its computing could be timed, and Links if its transfers were long enough to show their rate.
	Lateness, Links bool
}

// StepTime returns the length that this percentage of the job's steps stay at or under, or 0 if it has none.
func (j *Job) StepTime(percentile float64) time.Duration { return stepTime(j.Steps, percentile) }

func stepTime(steps []Step, percentile float64) time.Duration {
	return time.Duration(stat.Quantile(lists.Map(steps, func(s Step) float64 { return float64(s.Length()) }), percentile/100))
}

// MeanStep returns the mean length of the steps, of their time on the network, and of their bytes. There must be some.
func (j *Job) MeanStep() (length, network time.Duration, bytes float64) {
	for _, s := range j.Steps {
		length, network, bytes = length+s.Length(), network+s.Network, bytes+float64(s.Bytes)
	}
	n := len(j.Steps)
	return length / time.Duration(n), network / time.Duration(n), bytes / float64(n)
}

// ShowsWaits reports whether the traffic showed who waited for whom. If it did not, all
// hosts start together: either none is late, or each waits in silence for the last.
func (j *Job) ShowsWaits() bool {
	return j.Pipeline || slices.ContainsFunc(j.Hosts, func(h Host) bool { return h.Last > 0 })
}

// describe sums up the timeline, once the detectors have run.
func (s *subject) describe() *Job {
	j := &Job{
		Start: s.time(s.Start), End: s.time(s.End), Silent: duration(s.Until - s.End),
		Roles: s.Roles, Pipeline: s.Pipeline != nil, Bytes: int64(s.Sent(s.Span)),
		Ports: lists.Map(s.Members, func(m *timeline.Member) JobPort { return JobPort{portOf(m), m.Role + 1} }),
	}
	j.writes = s.Until > s.End && s.othersBusyIn(timeline.Span{Start: s.End, End: s.Until})
	for k, span := range s.Steps {
		step := Step{Start: s.time(span.Start), End: s.time(span.End), Network: duration(s.Busy(span)), Bytes: int64(math.Round(s.Sent(span)))}
		if w := s.Waits[k]; w.Last != nil && !slices.ContainsFunc(s.Members, func(m *timeline.Member) bool { return m.ClockUnsure }) {
			step.LastHost, step.Wait, step.Joined = w.Last.Host, duration(w.Seconds), s.time(w.Joined)
		}
		j.Steps = append(j.Steps, step)
	}
	late := map[string]float64{}
	for _, g := range s.groups {
		times := lists.Map(g.workers, func(w *worker) float64 { return stat.Median(pick(w.own, s.ordinary)) })
		usual := stat.Median(lists.Filter(times, func(own float64) bool { return own > 0 }))
		for i, w := range g.workers {
			if times[i] > 0 {
				late[w.host] = times[i] - usual
			}
		}
	}
	for _, ports := range s.byHost() {
		m := ports[0]
		h := Host{Name: m.Host, Role: m.Role + 1, Late: duration(late[m.Host]), ClockOffset: duration(m.Clock), Judged: *s.judged[m.Host]}
		for _, m := range ports {
			h.TxRate, h.RxRate = h.TxRate+rateWhileBusy(m.Tx), h.RxRate+rateWhileBusy(m.Rx)
		}
		j.Hosts = append(j.Hosts, h)
	}
	return j
}

// rateWhileBusy weights each transfer's rate by its bytes. None counts for more than whole bins have shown.
func rateWhileBusy(l timeline.Lane) float64 {
	var sum float64
	for _, t := range l {
		sum += float64(t.Bytes) * min(float64(t.Bytes)/t.Length(), float64(t.Top))
	}
	return sum / max(l.Bytes(), 1)
}
