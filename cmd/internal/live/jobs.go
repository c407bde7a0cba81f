package live

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

const (
	// Unless [Options.HangAfter] is set, a silence must last hangSteps, and leastHang.
	hangSteps, leastHang = 10, time.Minute
	// A host that waits for storage may be writing a checkpoint, and gets so many times as long.
	checkpointFactor = 10
	// A job with longer steps has too few in a minute.
	longestQuickStep = Minute / 8
	// workShare is the share of its usual bytes in a second above which a port is at work. Keep-alives stay far below.
	workShare = 0.01
)

// A job is remembered from the last diagnosis that showed its steps, as its silence may outlast any window.
type job struct {
	*diagnose.Job
	step time.Duration
	// findings are those of that diagnosis.
	findings []diagnose.Finding
	// quiet is when its traffic was last seen, and counted the time up to which that was looked for.
	quiet, counted time.Time
	// hang is what the present silence was last found to be, or nil. It had then lasted for judged.
	hang   *diagnose.Finding
	judged time.Duration
}

func (j *job) isSlow() bool { return j.step > longestQuickStep }

func (j *job) sharesPort(other *diagnose.Job) bool {
	own := make(map[diagnose.Port]bool, len(j.Ports))
	for _, p := range j.Ports {
		own[p.Port] = true
	}
	return slices.ContainsFunc(other.Ports, func(p diagnose.JobPort) bool { return own[p.Port] })
}

// judge takes what a diagnosis says of the job's silence.
func (j *job) judge(l *diagnose.Loop, found *diagnose.Job) {
	j.quiet, j.judged, j.hang = found.End, found.Silent, found.Unfinished
	for _, f := range l.FindingsOf(found) {
		if f.Kind == diagnose.Hang {
			j.hang = &f
		}
	}
}

// isSameSilence allows for a job's quiet being known only to the second.
func (j *job) isSameSilence(found *diagnose.Job) bool {
	return found.End.Sub(j.quiet).Abs() <= time.Second && j.sharesPort(found)
}

// hangUntil returns the hang as it stands at a later time. Its share of the job's time is unknown.
func (j *job) hangUntil(end time.Time) diagnose.Finding {
	f, evidence := *j.hang, *j.hang.Job
	evidence.Amount = max(end.Sub(f.Start), evidence.Amount)
	f.End, f.Cost, f.Job, evidence.Lost = f.Start.Add(evidence.Amount), math.NaN(), &evidence, evidence.Amount
	return f
}

// hangAfter is how long a job must be silent before it counts as hung.
func (w *viewer) hangAfter(j *job) time.Duration {
	limit := cmp.Or(w.options.HangAfter, max(hangSteps*j.step, leastHang))
	if j.hang != nil && j.hang.Job.Cause.Kind == diagnose.IOWait {
		return checkpointFactor * limit
	}
	return limit
}

// remember takes in the jobs of a diagnosis that ended at some time. One of a minute
// cannot replace a slow job, as it would take the layers of that job's steps for steps.
func (w *viewer) remember(l *diagnose.Loop, end time.Time, isLong bool) {
	for _, found := range l.Jobs {
		if len(found.Steps) == 0 || end.Sub(found.End.Add(found.Silent)) > query.Patience {
			continue
		}
		next := &job{Job: found, step: found.StepTime(50), findings: l.FindingsOf(found), counted: found.End}
		next.judge(l, found)
		isKnownBetter := func(known *job) bool {
			switch {
			case !known.sharesPort(found):
				return false
			case isLong:
				return known.End.After(end) && !next.isSlow()
			}
			return known.isSlow()
		}
		if slices.ContainsFunc(w.jobs, isKnownBetter) {
			continue
		}
		// As a silence fills the minute, ever fewer steps are left to judge it by.
		if i := slices.IndexFunc(w.jobs, func(known *job) bool { return known.isSameSilence(found) }); i >= 0 && !isLong && found.Silent > Minute/4 {
			if known := w.jobs[i]; known.hang == nil && next.hang != nil && known.judged < w.hangAfter(known) {
				known.hang = next.hang
			}
			continue
		}
		w.jobs = append(slices.DeleteFunc(w.jobs, func(known *job) bool { return known.sharesPort(found) }), next)
	}
}

// listen notes which jobs have had traffic up to a time, and forgets those that are over.
func (w *viewer) listen(end time.Time) {
	hosts, bytes := map[string]*query.TailHost{}, map[diagnose.Port][]*query.TailSeries{}
	for _, h := range w.tail.Hosts() {
		hosts[h.Name] = h
		for _, s := range h.Series {
			if port := (diagnose.Port{Host: h.Name, Device: s.Device}); s.Direction() != "" {
				bytes[port] = append(bytes[port], s)
			}
		}
	}
	w.jobs = slices.DeleteFunc(w.jobs, func(j *job) bool {
		j.listen(bytes, end)
		isRecorded := slices.ContainsFunc(j.Hosts, func(h diagnose.Host) bool { return hosts[h.Name] != nil && !hosts[h.Name].Ended })
		isHung := j.hang != nil && j.judged >= w.hangAfter(j)
		return !isRecorded || !isHung && end.Sub(j.quiet) > max(LookBack, 2*w.hangAfter(j)) ||
			j.quiet.Sub(j.End) > max(LookBack, hangSteps*j.step) // its ports carry something else
	})
}

// listen takes the job to go on in each second in which half of its ports are at work.
func (j *job) listen(bytes map[diagnose.Port][]*query.TailSeries, end time.Time) {
	least := workShare * float64(j.Bytes) / float64(len(j.Ports)) / max(j.End.Sub(j.Start).Seconds(), 1)
	// The second in which it fell silent has its last traffic, on some host's clock.
	from := slices.MaxFunc([]time.Time{j.counted, j.End.Add(time.Second), end.Add(-Minute)}, time.Time.Compare).Truncate(time.Second)
	for to := from.Add(time.Second); !to.After(end); from, to = to, to.Add(time.Second) {
		atWork := lists.Filter(j.Ports, func(p diagnose.JobPort) bool {
			return slices.ContainsFunc(bytes[p.Port], func(s *query.TailSeries) bool { return s.Between(from, to).Increase > least })
		})
		if j.counted = to; 2*len(atWork) >= len(j.Ports) {
			j.quiet, j.hang, j.judged = to, nil, 0
		}
	}
}
