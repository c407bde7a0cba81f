package verdict

import "github.com/rdmarec/rdmarec/query/diagnose"

// jobSentences returns the summary of a finding that has evidence from the job's steps, then its details.
func jobSentences(f *diagnose.Finding) []string {
	return []string{string(f.Kind) + " on " + Some(f.Hosts, Name) + "."}
}

// jobChecks says what was compared in the job's steps, and what could not be.
func jobChecks(*diagnose.Diagnosis) []Check { return nil }
