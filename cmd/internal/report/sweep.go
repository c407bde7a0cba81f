package report

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

const mostSweeps, mostSizes = 8, 1000

// sweepData is one run of a benchmark through its sizes. page/data.js has the same types.
type sweepData struct {
	// Column is the benchmark's name for its own figure.
	Column string     `json:"column"`
	Sizes  []sizeData `json:"sizes"`
	Table  *table     `json:"-"`
	Title  string     `json:"-"`
}

type sizeData struct {
	Label string `json:"label"`
	// Rates are in bits a second: the median port's, the benchmark's, the slowest port's, the host's, and the host's both ways.
	Rates   [5]code `json:"rates"`
	Readout string  `json:"readout"`
}

func (r *report) readSweeps(ctx context.Context) error {
	rows, err := diagnose.Sweep(ctx, r.capture, r.withAllCounters())
	if errors.Is(err, diagnose.ErrNoResults) {
		return nil
	}
	var runs [][]diagnose.SweepRow
	for _, run := range lists.GroupBy(rows, func(r diagnose.SweepRow) int { return r.Run }) {
		runs = slices.AppendSeq(runs, slices.Chunk(run, mostSizes))
	}
	if len(runs) > mostSweeps {
		r.note("Only the first %d of %s through message sizes are drawn. rdmarec sweep lists them all.", mostSweeps, text.Counted(len(runs), "run"))
	}
	r.sweeps = lists.Map(runs[:min(len(runs), mostSweeps)], r.layOutSweep)
	return err
}

func (r *report) layOutSweep(rows []diagnose.SweepRow) *sweepData {
	title := verdict.Name(show.SweepTitle(rows))
	if slices.ContainsFunc(rows, func(row diagnose.SweepRow) bool { return slices.Contains(row.Notes, diagnose.NoteConcurrent) }) {
		title += ", printed by " + verdict.Name(show.PrinterOf(rows[0]))
	}
	s := &sweepData{Title: title, Column: verdict.Name(rows[0].Column)}
	s.Table = newTable("", "Size:number", "Benchmark:number", "Wrong values:number", "Wire rate:number", "Host rate:number", "Both ways:number",
		"Slowest:prose", "Rose during it:prose", "Notes")
	s.Table.Lister = "sweep"
	bytes := &query.Series{Unit: schema.Bytes}
	for _, row := range rows {
		size := sizeData{Label: sizeLabel(row.Size)}
		reported := strconv.FormatFloat(row.Reported, 'f', -1, 64) + " " + verdict.Name(row.ReportedUnit)
		size.Rates[0], size.Rates[1] = encode(8*row.WireRate), encode(8*row.ReportedRate)
		if !math.IsNaN(row.ReportedRate) && row.ReportedUnit != "Gb/s" {
			reported += " (" + text.SI(8*row.ReportedRate, "b/s") + ")"
		}
		wire := show.Rate(bytes, row.WireRate)
		size.Readout = size.Label + ": " + s.Column + " " + reported + ", on the wire " + wire
		if math.IsNaN(row.WireRate) {
			size.Readout = strings.TrimSuffix(size.Readout, wire) + "unknown"
		}
		var host, bothWays, slowest string
		if row.Ports > 1 {
			size.Rates[3], host = encode(8*row.HostRate), show.Rate(bytes, row.HostRate)
			size.Readout += " a port, " + host + " a host"
		}
		if !math.IsNaN(row.BothWaysRate) {
			size.Rates[4], bothWays = encode(8*row.BothWaysRate), show.Rate(bytes, row.BothWaysRate)
			size.Readout += ", " + bothWays + " both ways"
		}
		if row.Failed {
			size.Readout += "; " + show.WrongCell(row) + " wrong"
		}
		if row.Slowest != nil {
			size.Rates[2], slowest = encode(8*row.SlowestRate), verdict.PortName(row.Slowest.Port)+" at "+show.Rate(bytes, row.SlowestRate)
			size.Readout += "; " + slowest
		} else if len(row.Suspects) > 0 {
			slowest = "one of " + verdict.Some(row.Suspects, func(l diagnose.Link) string { return verdict.PortName(l.Port) })
		}
		notes := lists.Map(row.Notes, func(n query.Note) string { return string(n) })
		during := &link{"", r.offset(time.Unix(0, row.StartNs)), r.offset(time.Unix(0, row.EndNs))}
		s.Table.add(during, size.Label, reported, show.WrongCell(row), wire, host, bothWays, slowest, rises(row.Moved, row.Near), strings.Join(notes, ", "))
		s.Sizes = append(s.Sizes, size)
	}
	return s
}

// sizeLabels returns the label of each phase that is a benchmark's row.
func (r *report) sizeLabels() map[schema.Mark]string {
	labels := map[schema.Mark]string{}
	for _, result := range r.capture.Results() {
		labels[schema.Mark{TimeNs: result.StartNs, Name: strconv.FormatInt(result.Size, 10)}] = sizeLabel(result.Size)
	}
	return labels
}

// sizeLabel writes a size exactly, in the largest unit that divides it.
func sizeLabel(size int64) string {
	units := []string{"B", "KiB", "MiB", "GiB"}
	for ; size > 0 && size%1024 == 0 && len(units) > 1; size /= 1024 {
		units = units[1:]
	}
	return text.Count(size) + " " + units[0]
}
