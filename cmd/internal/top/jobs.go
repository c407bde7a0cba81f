package top

import (
	"fmt"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// jobLines gives the step time of each job that has one, or says why none has.
func jobLines(l *diagnose.Loop) []string {
	if len(l.Steps) == 0 {
		return []string{noSteps(l)}
	}
	return lists.Map(lists.Filter(l.Jobs, func(j *diagnose.Job) bool { return len(j.Steps) > 0 }), func(j *diagnose.Job) string {
		subject := "A step"
		if j.Pipeline {
			subject += " of " + text.Counted(j.Roles, "stage")
		}
		line := fmt.Sprintf("%s takes %s (p90 %s): %s in the last minute.",
			subject, text.Duration(j.StepTime(50)), text.Duration(j.StepTime(90)), text.Counted(len(j.Steps), "step"))
		if j.Silent > 2*j.StepTime(90) {
			line += " It then fell silent for " + text.Duration(j.Silent) + "."
		}
		if len(l.Jobs) > 1 {
			line = fmt.Sprintf("Job %d, on %s: %s", j.Number, verdict.Some(j.Hosts, func(h diagnose.Host) string { return verdict.Name(h.Name) }), line)
		}
		return line
	})
}

func noSteps(l *diagnose.Loop) string {
	switch l.Absence {
	case diagnose.NoBytes:
		return "No steps: no port has counters of the bytes that it sends and receives."
	case diagnose.NoTraffic:
		return "No steps: no traffic in the last minute."
	case diagnose.TooCoarse:
		return fmt.Sprintf("No steps: rates over %s are too coarse to show them.", text.Duration(l.Resolution))
	}
	return "No steps: the last minute's traffic shows no loop."
}
