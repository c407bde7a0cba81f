package diagnose

import (
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// commands counts a job's hosts by what became of the commands that were wrapped there.
type commands struct {
	hosts, wrapped int
	// toTheEnd were silent until their recordings end.
	toTheEnd int
	// The cutShort were ended by a signal, or outlasted their recordings. The others have failed by themselves, or still run.
	finishedWell, cutShort int
}

func (j *Job) commands(byHost map[string][]query.Recording) commands {
	// A rank may die a step before the others fall silent, and a port's last read lie a little before its host's.
	const lastRead, timedOut = time.Second, 124
	c, from := commands{hosts: len(j.Hosts)}, j.End.Add(-j.StepTime(50)-lastRead)
	for _, h := range j.Hosts {
		i := slices.IndexFunc(byHost[h.Name], func(r query.Recording) bool {
			return len(r.Command) > 0 && r.Start.Before(j.End.Add(h.ClockOffset)) && r.End.After(from.Add(h.ClockOffset))
		})
		if i < 0 {
			continue
		}
		r := byHost[h.Name][i]
		c.wrapped++
		if r.End.Add(-h.ClockOffset).Before(j.End.Add(j.Silent + lastRead)) {
			c.toTheEnd++
		}
		exits := lists.Filter(r.Events, func(e schema.Event) bool { return e.Kind == schema.CommandExited })
		switch {
		case slices.ContainsFunc(exits, func(e schema.Event) bool { return hostsignal.SignalOf(e.Status) != 0 || e.Status == timedOut }), len(exits) == 0 && !r.Running:
			c.cutShort++
		case r.Ended && !slices.ContainsFunc(exits, func(e schema.Event) bool { return e.Status != 0 }):
			c.finishedWell++
		}
	}
	return c
}

// mayHang reports whether most of a job's commands had not finished when its last silence ended.
func (c commands) mayHang() bool {
	return c.hosts > 1 && 2*c.toTheEnd > c.hosts && 2*c.finishedWell < c.wrapped
}

// silence describes the time after a job's traffic as a hang.
func (j *Job) silence(simulated bool) Finding {
	return Finding{
		Kind: Hang, Start: j.End, End: j.End.Add(j.Silent), Cost: j.Silent.Seconds() / (j.End.Sub(j.Start) + j.Silent).Seconds(), Simulated: simulated,
		Job: &JobEvidence{Number: j.Number, Steps: 1, OfSteps: len(j.Steps), Amount: j.Silent, Lost: j.Silent, BetweenSteps: true},
	}
}

// hangs reports whether a silence in which no step was begun is a hang, by its cause or by its length.
// A command that goes on, or has failed by itself, may have been writing its results.
func (j *Job) hangs(c commands, why Cause) bool {
	const shortest, long, clearLead = 2 * time.Second, time.Minute, time.Second
	step := j.StepTime(50)
	switch {
	case why.Kind == Stopped:
		return j.Silent > max(3*step/2, shortest/4)
	case why.Kind == Exited && hostsignal.IsCrash(why.Exit.Status):
		return true
	// Ranks that are told to end may also give a status of their own, and take their time.
	case why.Kind == Exited && why.Exit.Status > 0 && (why.Exit.Lead == 0 || why.Exit.Lead > clearLead):
		return true
	case !j.isUnusuallySilent():
		return false
	case 2*c.cutShort > c.wrapped:
		return j.Silent > max(5*step, shortest)
	}
	return j.Silent > max(10*step, long)
}

// isUnusuallySilent reports whether the job's last silence is longer than any that it has come back from, and is no checkpoint.
func (j *Job) isUnusuallySilent() bool {
	return len(j.Steps) > 0 && j.Silent >= 2*j.StepTime(100) && !j.writes
}
