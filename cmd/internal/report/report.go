// Package report writes a capture's findings and charts as one HTML file that
// needs nothing else.
//
// Every rate comes from package query. The text of the page is laid out here;
// the script in the folder page draws the charts. Nothing that grows with the
// capture is kept without a bound, so the file stays small enough to send.
package report

import (
	"context"
	"io"
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// A report holds what has been read of a capture.
type report struct {
	capture   *query.Capture
	selection query.Selection
	shape     query.Shape
	covered   query.Coverage
	// origin is the capture's start, from which the page counts time, as --from does.
	origin time.Time
	phases []query.Phase

	ports       []*port
	portsByName map[diagnose.Port]*port

	diagnosis *diagnose.Diagnosis
	// findings are in the order of the page, on which all but the first few are folded away.
	findings []finding
	unfolded int
	notes    []string

	lines  []*line
	grid   *grid
	bursts burstList
	steps  *stepsData
	sweeps []*sweepData
}

// Write reads the selected part of a capture and writes its report.
// Unless step is 0, its charts have rates over windows of that length.
func Write(ctx context.Context, w io.Writer, c *query.Capture, selection query.Selection, step time.Duration) error {
	r, err := read(ctx, c, selection, query.Shape{Step: step})
	if err != nil {
		return err
	}
	return r.write(w)
}

func read(ctx context.Context, c *query.Capture, selection query.Selection, shape query.Shape) (*report, error) {
	diagnosis, err := diagnose.Diagnose(ctx, c, selection)
	if err != nil {
		return nil, err
	}
	rows, err := c.Summarize(ctx, selection, shape, percentiles()...)
	if err != nil {
		return nil, err
	}
	r := &report{capture: c, selection: selection, shape: shape, phases: c.Phases(), diagnosis: diagnosis}
	r.covered = r.diagnosis.Covered
	r.origin, _ = c.Span()
	r.readPorts(rows)
	r.readFindings()
	r.noteCaveats()
	r.chooseLines()
	if err := r.readLines(ctx); err != nil {
		return nil, err
	}
	if err := r.readBursts(ctx); err != nil {
		return nil, err
	}
	if err := r.readSweeps(ctx); err != nil {
		return nil, err
	}
	return r, r.readSteps(ctx)
}

// offset returns a time as the page has it: in seconds since the origin.
func (r *report) offset(t time.Time) float64 { return t.Sub(r.origin).Seconds() }
