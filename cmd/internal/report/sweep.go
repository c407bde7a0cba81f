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
	// Rates are the wire's, the benchmark's and the slowest port's, in bits a second.
	Rates   [3]code `json:"rates"`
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
	s := &sweepData{Title: verdict.Name(strings.TrimSuffix(rows[0].Benchmark+": "+rows[0].Test, ": ")), Column: verdict.Name(rows[0].Column)}
	s.Table = newTable("", "Size:number", "Benchmark:number", "Wire rate:number", "Slowest:prose", "Rose during it:prose", "Notes")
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
		var slowest string
		if row.Slowest != nil {
			size.Rates[2], slowest = encode(8*row.SlowestRate), verdict.PortName(row.Slowest.Port)+" at "+show.Rate(bytes, row.SlowestRate)
			size.Readout += "; " + slowest
		} else if len(row.Suspects) > 0 {
			slowest = "one of " + verdict.Some(row.Suspects, func(l diagnose.Link) string { return verdict.PortName(l.Port) })
		}
		notes := lists.Map(row.Notes, func(n query.Note) string { return string(n) })
		during := &link{"", r.offset(time.Unix(0, row.StartNs)), r.offset(time.Unix(0, row.EndNs))}
		s.Table.add(during, size.Label, reported, wire, slowest, rises(row.Moved, row.Near), strings.Join(notes, ", "))
		s.Sizes = append(s.Sizes, size)
	}
	return s
}

// sizeLabel writes a size exactly, in the largest unit that divides it.
func sizeLabel(size int64) string {
	units := []string{"B", "KiB", "MiB", "GiB"}
	for ; size > 0 && size%1024 == 0 && len(units) > 1; size /= 1024 {
		units = units[1:]
	}
	return text.Count(size) + " " + units[0]
}
