package top

import (
	"fmt"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// jobLines gives the step time of each job that has one, or says why none has.
func jobLines(d *live.Diagnosis) []string {
	if len(d.Jobs) == 0 {
		return []string{noSteps(d.Loop)}
	}
	numbered := areNumbered(d)
	return lists.Map(d.Jobs, func(j live.Job) string {
		subject := "A step"
		if j.Pipeline {
			subject += " of " + text.Counted(j.Roles, "stage")
		}
		line := fmt.Sprintf("%s takes %s (p90 %s), over the last %s.", subject, text.Duration(j.Step), text.Duration(j.StepTime(90)), text.Counted(len(j.Steps), "step"))
		// Between two diagnoses, traffic is looked for only by the second.
		if j.Silent > max(2*j.StepTime(90), 2*time.Second) {
			line += " No traffic for " + j.Silent.Truncate(time.Second).String() + "."
		}
		hosts := verdict.Some(j.Hosts, func(h diagnose.Host) string { return verdict.Name(h.Name) })
		switch {
		case numbered:
			return fmt.Sprintf("Job %d, on %s: %s", j.Number, hosts, line)
		case len(d.Jobs) > 1:
			return fmt.Sprintf("On %s: %s", hosts, line)
		}
		return line
	})
}

// areNumbered reports whether there are several jobs whose numbers tell them apart. One that is remembered has its number from another count.
func areNumbered(d *live.Diagnosis) bool {
	return len(d.Loop.Jobs) > 1 && !slices.ContainsFunc(d.Jobs, func(j live.Job) bool { return !slices.Contains(d.Loop.Jobs, j.Job) })
}

func noSteps(l *diagnose.Loop) string {
	switch l.Absence {
	case "":
		return "No steps: the last minute's job has ended."
	case diagnose.NoBytes:
		return "No steps: no port has counters of the bytes that it sends and receives."
	case diagnose.NoTraffic:
		return "No steps: no traffic in the last minute."
	case diagnose.TooCoarse:
		return fmt.Sprintf("No steps: rates over %s are too coarse to show them.", text.Duration(l.Resolution))
	}
	return "No steps: the last minute's traffic shows no loop."
}
