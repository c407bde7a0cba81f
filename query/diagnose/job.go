package diagnose

import (
	"context"

	"github.com/rdmarec/rdmarec/query"
)

// JobEvidence is the evidence of a finding about the job's steps.
type JobEvidence struct{}

// A Loop holds the steps of a job.
type Loop struct{}

// findInJob adds the job's loop and the findings about it. The findings about
// ports and gaps are there already, and all are sorted afterwards.
func (d *Diagnosis) findInJob(_ context.Context, _ *query.Capture, _ query.Selection, _ []query.Row) error {
	return nil
}
