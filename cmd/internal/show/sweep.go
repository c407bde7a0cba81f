package show

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

// Sweep prints a benchmark's rows beside what the ports carried.
func Sweep(w io.Writer, format table.Format, covered query.Coverage, rows []diagnose.SweepRow) error {
	if format == table.Table {
		return printSweepTable(w, covered, rows)
	}
	records := table.NewRecords(w, format, "benchmark", "size", "start", "end", "reported", "reported_unit", "bytes", "wire_rate",
		"slowest_host", "slowest_device", "moved", "notes", "test", "reported_column", "packets", "slowest_rate", "suspects", "near")
	for _, r := range rows {
		var slowest diagnose.Link
		if r.Slowest != nil {
			slowest = *r.Slowest
		}
		err := records.Write(r.Benchmark, r.Size, time.Unix(0, r.StartNs), time.Unix(0, r.EndNs), r.Reported, r.ReportedUnit, r.Bytes, r.WireRate,
			table.Known(slowest.Host), table.Known(slowest.Device), countersOf(r.Moved), noteWords(r.Notes),
			table.Known(r.Test), r.Column, r.Packets, r.SlowestRate, lists.Map(r.Suspects, linkName), countersOf(r.Near))
		if err != nil {
			return err
		}
	}
	return records.Close()
}

func linkName(l diagnose.Link) string { return l.Host + " " + l.Device }

func printSweepTable(w io.Writer, covered query.Coverage, rows []diagnose.SweepRow) error {
	notes := newNoteColumn(len(rows), func(i int) []query.Note { return rows[i].Notes })
	tests := lists.GroupBy(rows, func(r diagnose.SweepRow) [4]string { return [4]string{r.Benchmark, r.Test, r.Column, r.ReportedUnit} })
	titles := lists.Map(tests, func(rows []diagnose.SweepRow) string {
		return text.Safe(strings.TrimSuffix(rows[0].Benchmark+": "+rows[0].Test, ": "))
	})
	headline := Headline(covered) + "\n" + strings.Join(titles, ", then ")
	tables := lists.Map(tests, func(rows []diagnose.SweepRow) *table.Text { return sweepTable(rows, notes) })
	return printPage(w, headline, tables, append(notes.footer(), sweepAdvice(rows)...))
}

func sweepTable(rows []diagnose.SweepRow, notes *noteColumn) *table.Text {
	t := table.NewText(">size", ">"+rows[0].Column, ">time", ">sent", ">packets", ">wire rate", "slowest", "moved", "notes")
	bytes := &query.Series{Unit: schema.Bytes}
	for _, r := range rows {
		var slowest, packets string
		if r.Slowest != nil {
			slowest = linkName(*r.Slowest) + " at " + Rate(bytes, r.SlowestRate)
		} else if n := len(r.Suspects); n == 2 {
			slowest = linkName(r.Suspects[0]) + " or " + linkName(r.Suspects[1])
		} else if n > 0 {
			slowest = "one of " + text.Counted(n, "port")
		}
		if !math.IsNaN(r.Packets) {
			packets = amount(schema.Packets, r.Packets)
		}
		t.Add(text.Count(r.Size), strconv.FormatFloat(r.Reported, 'f', 2, 64)+" "+r.ReportedUnit, text.Duration(time.Duration(r.EndNs-r.StartNs)),
			amount(schema.Bytes, r.Bytes), packets, Rate(bytes, r.WireRate), slowest, movedCell(r), notes.cell(r.Notes))
	}
	t.Fit(tableWidth, "packets", "time")
	return t
}

// movedCell names the first counter, and counts the rest.
func movedCell(r diagnose.SweepRow) string {
	var cell string
	switch {
	case len(r.Moved) > 0:
		cell = r.Moved[0].Counter + " +" + Delta(r.Moved[0].Unit, r.Moved[0].Delta)
	case len(r.Near) > 0:
		cell = r.Near[0].Counter + " (near)"
	}
	if more := len(r.Moved) + len(r.Near) - 1; more > 0 {
		cell += fmt.Sprintf(", %d more", more)
	}
	return cell
}

func sweepAdvice(rows []diagnose.SweepRow) []string {
	with := func(note query.Note) []diagnose.SweepRow {
		return lists.Filter(rows, func(r diagnose.SweepRow) bool { return slices.Contains(r.Notes, note) })
	}
	lines := []string{"The wire rate is that of the median busy port, while it sent."}
	if len(with(diagnose.NoteReceived)) > 0 {
		lines = append(lines, "received: these ports mostly received, so the wire rate is of that.")
	}
	if short := with(diagnose.NoteTooShort); len(short) > 0 {
		lines = append(lines, fmt.Sprintf("%s went by too fast for a sample every %s: run more iterations, or record at a higher --rate.",
			text.Counted(len(short), "size"), text.Duration(short[0].Resolution)))
	}
	if len(with(diagnose.NoteWarmUp)) > 0 {
		lines = append(lines, "warm-up: the first row also holds the benchmark's warm-up over all sizes.")
	}
	if len(with(diagnose.NoteNoBytes)) > 0 {
		lines = append(lines, "no-bytes: no selected port counted bytes then. For Soft-RoCE, record with --source auto,netdev.")
	}
	if len(with(query.NoteGaps)) > 0 {
		lines = append(lines, "gaps: a port's bytes are unknown for some of the time, so more may have been sent.")
	}
	if slices.ContainsFunc(rows, func(r diagnose.SweepRow) bool { return len(r.Moved)+len(r.Near) > 1 }) {
		lines = append(lines, "query --phase SIZE shows all that moved, port by port.")
	}
	return lines
}
