package diagnose

import (
	"context"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/cause"
)

// A Cause is what the hosts' signals say of a finding: why its host was late, with the
// figures, or else which kinds of cause were looked at. Its Kind is empty if none was seen.
type Cause = cause.Answer

// A CauseKind says why a host held a job back. Later releases may add kinds.
type CauseKind = cause.Kind

// The kinds of cause.
const (
	CPUWait      = cause.CPUWait
	CPUQuota     = cause.CPUQuota
	IOWait       = cause.IOWait
	Memory       = cause.Memory
	GPUThrottled = cause.GPUThrottled
	Stopped      = cause.Stopped
	Exited       = cause.Exited
)

// An asker puts a question to the hosts' signals.
type asker func(cause.Question) (Cause, error)

// findCauses adds what the hosts' signals and commands show: why each delay came about, which also
// settles the host that is meant, and whether a job that fell silent had finished or hung.
func (l *Loop) findCauses(ctx context.Context, c *query.Capture, selection query.Selection) error {
	recordings := c.Recordings()
	ask := func(q cause.Question) (Cause, error) { return cause.Find(ctx, c, recordings, selection, q) }
	// Each takes another read, so only the costliest get one.
	const mostAsked = 64
	for i := range min(len(l.Findings), mostAsked) {
		if err := l.Jobs[l.Findings[i].Job.Number-1].explain(&l.Findings[i], ask); err != nil {
			return err
		}
	}

	byHost := map[string][]query.Recording{}
	for _, r := range recordings {
		byHost[r.Host] = append(byHost[r.Host], r)
	}
	for _, j := range l.Jobs {
		commands := j.commands(byHost)
		switch {
		case commands.finishedWell == len(j.Hosts):
			l.Findings = slices.DeleteFunc(l.Findings, func(f Finding) bool { return f.Kind == Hang && f.Job.Number == j.Number })
		case commands.mayHang() && !hasKind(l.FindingsOf(j), Hang):
			f := j.silence(l.Simulated)
			if err := j.explain(&f, ask); err != nil {
				return err
			}
			if j.hangs(commands, f.Job.Cause) {
				l.Findings = append(l.Findings, f)
			} else if j.isUnusuallySilent() {
				j.Unfinished = &f
			}
		}
	}
	slices.SortStableFunc(l.Findings, byCost)
	return nil
}

func (j *Job) explain(f *Finding, ask asker) (err error) {
	switch {
	case f.Kind == Stall || f.Kind == Hang:
		f.Job.Cause, err = j.explainStandstill(f, ask)
	case f.Kind == LateHost || f.Kind == Slowdown || f.Kind == SlowStage && len(f.Hosts) == 1:
		f.Job.Cause, err = ask(j.questionOfLateness(f))
	}
	if f.Job.Cause.Kind != "" {
		f.narrowTo(f.Job.Cause.Host)
	}
	return err
}

func (f *Finding) narrowTo(host string) {
	if !slices.Equal(f.Hosts, []string{host}) {
		f.Hosts, f.Ports = []string{host}, lists.Filter(f.Ports, func(p Port) bool { return p.Host == host })
		f.Devices = lists.Distinct(f.Ports, func(p Port) string { return p.Device })
	}
	f.Job.Unseen = false
}

// question has all the job's hosts as suspects.
func (j *Job) question() cause.Question {
	q := cause.Question{Step: j.StepTime(50), Ahead: map[string]time.Duration{}}
	for _, h := range j.Hosts {
		q.Suspects, q.Ahead[h.Name] = append(q.Suspects, h.Name), h.ClockOffset
	}
	q.Peers = q.Suspects
	return q
}

// explainStandstill lets a process that was stopped, or has ended, overrule the traffic, which only shows who fell silent first.
func (j *Job) explainStandstill(f *Finding, ask asker) (Cause, error) {
	const usual = 30 * time.Second
	q := j.question()
	q.During, q.Delay, q.Hang = []cause.Span{{Start: f.Start, End: f.End}}, f.Job.Amount, f.Kind == Hang
	// The first step has the job's start in it, and the last may have the start of the trouble.
	from, to := slices.MaxFunc([]time.Time{j.Start.Add(q.Step), f.Start.Add(-usual)}, time.Time.Compare), f.Start.Add(-q.Step)
	if from.Before(to) {
		q.Usual = []cause.Span{{Start: from, End: to}}
	}
	answer, err := ask(q)
	if err != nil || len(f.Hosts) == 0 || answer.Kind == Stopped || answer.Kind == Exited || slices.Contains(f.Hosts, answer.Host) {
		return answer, err
	}
	q.Suspects = f.Hosts
	return ask(q)
}

// questionOfLateness compares the suspects with their role, if it has other hosts. Its usual times are the steps that were spared.
func (j *Job) questionOfLateness(f *Finding) cause.Question {
	q := j.question()
	q.During, q.Delay = []cause.Span{{Start: f.Start, End: f.End}}, max(f.Job.Lost, f.Job.Amount*time.Duration(f.Job.Steps))
	if i := slices.IndexFunc(j.Hosts, func(h Host) bool { return slices.Contains(f.Hosts, h.Name) }); i >= 0 {
		q.Suspects = f.Hosts
		if role := lists.Filter(j.Hosts, func(h Host) bool { return h.Role == j.Hosts[i].Role }); len(role) > 1 {
			q.Peers = lists.Map(role, func(h Host) string { return h.Name })
		}
	}
	isWithin := func(s Step) bool { return s.End.After(f.Start) && s.Start.Before(f.End) }
	within := lists.Filter(j.Steps, isWithin)
	if len(within) == 0 || f.Job.Steps == 0 {
		return q
	}
	// The late steps are the longest of those within the finding.
	lateStep := stepTime(within, 100-50*float64(min(f.Job.Steps, len(within)))/float64(len(within)))
	isSpared := func(s Step) bool { return s.Length() < lateStep-f.Job.Lost/time.Duration(2*f.Job.Steps) }
	spansOf := func(steps []Step) []cause.Span {
		return lists.Map(steps, func(s Step) cause.Span { return cause.Span{Start: s.Start, End: s.End} })
	}
	q.Usual = spansOf(lists.Filter(j.Steps[1:], isSpared))
	// Signals are read too seldom to tell one short step from the next.
	if late := lists.Filter(within, func(s Step) bool { return !isSpared(s) }); q.Step >= time.Second && len(late) > 0 {
		q.During = spansOf(late)
	}
	return q
}
