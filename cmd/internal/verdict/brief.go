package verdict

import (
	"fmt"

	"github.com/rdmarec/rdmarec/query/diagnose"
)

// Accuses reports whether a finding says that something is wrong with the job or its ports. Others only say how far the search reached.
func Accuses(f *diagnose.Finding) bool {
	return !f.Kind.IsAboutCapture() && f.Kind != diagnose.NoVerdict
}

// Tag is what stands beside each host that a finding names: "late-host (cpu-quota)", or
// "late-host?" if it is only sure that one of them is meant.
func Tag(f *diagnose.Finding) string {
	switch {
	case f.Job == nil || f.Kind == diagnose.NoVerdict:
	case f.Job.Cause.Kind != "":
		return fmt.Sprintf("%s (%s)", f.Kind, f.Job.Cause.Kind)
	case f.Job.Unseen || len(f.Hosts) > 1 && f.Kind != diagnose.SlowStage && f.Kind != diagnose.UnusedPort && !f.Job.Claimed:
		return string(f.Kind) + "?"
	}
	return string(f.Kind)
}

// Line is a finding's kind and its summary, with its job if there are several.
func Line(f *diagnose.Finding, severalJobs bool) string {
	if f.Job != nil && severalJobs {
		return fmt.Sprintf("%s in job %d: %s", f.Kind, f.Job.Number, Summary(f))
	}
	return fmt.Sprintf("%s: %s", f.Kind, Summary(f))
}
