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
	// jobs are those whose steps are drawn, the one to start with first.
	jobs    []*job
	jobData []*jobData
	sweeps  []*sweepData
}

// Write reads the selected part of a capture and writes its report.
// The selection's counters, and step unless it is 0, shape only the charts.
func Write(ctx context.Context, w io.Writer, c *query.Capture, selection query.Selection, step time.Duration) error {
	r, err := read(ctx, c, selection, query.Shape{Step: step})
	if err != nil {
		return err
	}
	return r.write(w)
}

func read(ctx context.Context, c *query.Capture, selection query.Selection, shape query.Shape) (*report, error) {
	r := &report{capture: c, selection: selection, shape: shape, phases: c.Phases()}
	r.origin, _ = c.Span()
	rows, err := r.diagnose(ctx)
	if err != nil {
		return nil, err
	}
	r.covered = r.diagnosis.Covered
	r.layOutPorts(rows)
	r.layOutJobs()
	r.layOutFindings()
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
	return r, r.readJobs(ctx)
}

// diagnose fills in the diagnosis, and returns the rows to draw. Unless the user shapes the charts, those are its own.
func (r *report) diagnose(ctx context.Context) (rows []query.Row, err error) {
	if len(r.selection.Counters) == 0 && r.shape.Step == 0 {
		if r.diagnosis, err = diagnose.Diagnose(ctx, r.capture, r.selection, percentiles()...); err != nil {
			return nil, err
		}
		return r.diagnosis.Rows, nil
	}
	if rows, err = r.capture.Summarize(ctx, r.selection, r.shape, percentiles()...); err != nil {
		return nil, err
	}
	r.diagnosis, err = diagnose.Diagnose(ctx, r.capture, r.withAllCounters())
	return rows, err
}

// withAllCounters returns the selection for what is judged, and not just drawn.
func (r *report) withAllCounters() query.Selection {
	selection := r.selection
	selection.Counters = nil
	return selection
}

// offset returns a time as the page has it: in seconds since the origin.
func (r *report) offset(t time.Time) float64 { return t.Sub(r.origin).Seconds() }
