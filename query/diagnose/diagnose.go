package diagnose

import (
	"context"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
)

// A Diagnosis holds what was found in a capture, what it was found in, and how far the search reached.
// The tables, the report and the trace all render it.
type Diagnosis struct {
	// Findings has the costliest first. Those of unknown cost follow, in the order of the kinds.
	Findings []Finding
	// Covered says which hosts and what time were looked at. Its time leaves out
	// that of hosts which a Clock finding sets apart from the others.
	Covered query.Coverage
	// Rows sums up each selected series, and Ports has the same rows port by port.
	Rows  []query.Row
	Ports []*PortSummary
	// Checks says what was compared, and what could not be, for Congestion, Errors and Setup.
	Checks map[Kind]Check
	// Loop holds the job's steps, if they were looked for.
	Loop *Loop
}

// Diagnose looks for what is wrong in the selected part of a capture. Its rows have the percentiles that are asked for.
func Diagnose(ctx context.Context, c *query.Capture, selection query.Selection, percentiles ...float64) (*Diagnosis, error) {
	// The steps come first, so that their memory is free again for the rows.
	loop, err := Steps(ctx, c, selection)
	if err != nil {
		return nil, err
	}
	d := &Diagnosis{Loop: loop}
	if d.Rows, err = c.Summarize(ctx, selection, query.Shape{}, percentiles...); err != nil {
		return nil, err
	}
	if d.Covered, err = c.Coverage(selection); err != nil {
		return nil, err
	}
	d.findStrayClocks()
	d.Ports = summarizePorts(d.Covered, d.Rows)
	d.comparePorts()
	d.findGaps()
	if err := d.findInJob(ctx, c, selection); err != nil {
		return nil, err
	}
	// This comes last, as any read may find damage.
	if problems := c.Problems(); len(problems) > 0 {
		f := d.about(Unreadable, nil)
		f.Problems = problems
		d.Findings = append(d.Findings, f)
	}
	slices.SortStableFunc(d.Findings, byCost)
	return d, nil
}

// about starts a finding about some ports that held for all of the time covered.
func (d *Diagnosis) about(kind Kind, ports []*PortSummary) Finding {
	return Finding{
		Kind: kind, Start: d.Covered.Start, End: d.Covered.End, Cost: math.NaN(),
		Hosts:     lists.Distinct(ports, func(p *PortSummary) string { return p.Host }),
		Devices:   lists.Distinct(ports, func(p *PortSummary) string { return p.Device }),
		Ports:     lists.Distinct(ports, (*PortSummary).Name),
		Simulated: slices.ContainsFunc(ports, (*PortSummary).Simulated),
	}
}
