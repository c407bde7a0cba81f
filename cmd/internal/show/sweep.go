package show

import (
	"cmp"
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
		"slowest_host", "slowest_device", "moved", "notes", "test", "reported_column", "packets", "slowest_rate", "suspects", "near",
		"host_rate", "both_ways_rate", "type", "operation", "root", "wrong", "host", "rank", "device")
	for _, r := range rows {
		var slowest diagnose.Link
		if r.Slowest != nil {
			slowest = *r.Slowest
		}
		err := records.Write(r.Benchmark, r.Size, time.Unix(0, r.StartNs), time.Unix(0, r.EndNs), r.Reported, r.ReportedUnit, r.Bytes, r.WireRate,
			table.Known(slowest.Host), table.Known(slowest.Device), countersOf(r.Moved), noteWords(r.Notes),
			table.Known(r.Test), r.Column, r.Packets, r.SlowestRate, lists.Map(r.Suspects, linkName), countersOf(r.Near),
			r.HostRate, r.BothWaysRate, table.Known(r.Type), table.Known(r.Operation), table.Known(r.Root), wrongValues(r),
			table.Known(r.Host), table.Known(r.Rank), table.Known(r.Device))
		if err != nil {
			return err
		}
	}
	return records.Close()
}

// wrongValues is nil if the benchmark did not check, or did not count them.
func wrongValues(r diagnose.SweepRow) any {
	if !r.Checked || r.Failed && r.Wrong == 0 {
		return nil
	}
	return r.Wrong
}

// SweepTitle names the test of some rows, with the type, operation and root that they all share.
func SweepTitle(rows []diagnose.SweepRow) string {
	title := strings.TrimSuffix(rows[0].Benchmark+": "+rows[0].Test, ": ")
	if variants := lists.Distinct(rows, variantOf); len(variants) == 1 && variants[0] != "" {
		title += " (" + variants[0] + ")"
	}
	return title
}

func variantOf(r diagnose.SweepRow) string {
	if r.Root != "" {
		return joinWords(r.Type, r.Operation, "root", r.Root)
	}
	return joinWords(r.Type, r.Operation)
}

// PrinterOf says who printed a row.
func PrinterOf(r diagnose.SweepRow) string { return joinWords(cmp.Or(r.Rank, r.Host), r.Device) }

func joinWords(words ...string) string {
	return strings.Join(lists.Filter(words, func(word string) bool { return word != "" }), " ")
}

// WrongCell says that a row had wrong values, and how many if that is known.
func WrongCell(r diagnose.SweepRow) string {
	switch {
	case r.Wrong > 0:
		return text.Count(r.Wrong)
	case r.Failed:
		return "some"
	}
	return ""
}

// whereItDiffers returns a function that gives a row's cell, which is empty if all rows have the same.
func whereItDiffers(rows []diagnose.SweepRow, cell func(diagnose.SweepRow) string) func(diagnose.SweepRow) string {
	if len(lists.Distinct(rows, cell)) > 1 {
		return cell
	}
	return func(diagnose.SweepRow) string { return "" }
}

func linkName(l diagnose.Link) string { return l.Host + " " + l.Device }

func printSweepTable(w io.Writer, covered query.Coverage, rows []diagnose.SweepRow) error {
	notes := newNoteColumn(len(rows), func(i int) []query.Note { return rows[i].Notes })
	tests := lists.GroupBy(rows, func(r diagnose.SweepRow) [4]string { return [4]string{r.Benchmark, r.Test, r.Column, r.ReportedUnit} })
	headline := Headline(covered)
	for _, rows := range tests {
		if err := printPage(w, headline+"\n"+text.Safe(SweepTitle(rows)), []*table.Text{sweepTable(rows, notes)}, nil); err != nil {
			return err
		}
		headline = ""
	}
	_, err := fmt.Fprintf(w, "\n%s\n", strings.Join(append(notes.footer(), sweepAdvice(rows)...), "\n"))
	return err
}

func sweepTable(rows []diagnose.SweepRow, notes *noteColumn) *table.Text {
	t := table.NewText(">size", "of", "printed by", ">"+rows[0].Column, ">wrong", ">time", ">sent", ">packets", ">wire rate", ">host rate", ">both ways", "slowest", "moved", "notes")
	variant, printer := whereItDiffers(rows, variantOf), whereItDiffers(rows, PrinterOf)
	bytes := &query.Series{Unit: schema.Bytes}
	for _, r := range rows {
		var slowest, packets, host, bothWays string
		if r.Ports > 1 {
			host = Rate(bytes, r.HostRate)
		}
		if !math.IsNaN(r.BothWaysRate) {
			bothWays = Rate(bytes, r.BothWaysRate)
		}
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
		t.Add(text.Count(r.Size), variant(r), printer(r), strconv.FormatFloat(r.Reported, 'f', 2, 64)+" "+r.ReportedUnit, WrongCell(r),
			text.Duration(time.Duration(r.EndNs-r.StartNs)), amount(schema.Bytes, r.Bytes), packets, Rate(bytes, r.WireRate), host, bothWays, slowest, movedCell(r), notes.cell(r.Notes))
	}
	t.Fit(tableWidth, "packets", "time", "sent")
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
	if slices.ContainsFunc(rows, func(r diagnose.SweepRow) bool { return r.Ports > 1 }) {
		lines = append(lines, "The host rate is that of the median host's ports together: compare a collective's figure with it.")
	}
	if slices.ContainsFunc(rows, func(r diagnose.SweepRow) bool { return !math.IsNaN(r.BothWaysRate) }) {
		lines = append(lines, "Both ways is what that host sent and received, as the benchmark's figure counts both.")
	}
	if wrong := with(diagnose.NoteWrong); len(wrong) > 0 {
		lines = append(lines, "wrong: the benchmark found wrong values in "+text.Counted(len(wrong), "row")+".")
	}
	if len(with(diagnose.NoteAllSizes)) > 0 {
		lines = append(lines, "all-sizes: with -a, perftest's server prints one row for the whole run. Wrap the client too.")
	}
	if len(with(diagnose.NoteConcurrent)) > 0 {
		lines = append(lines, "concurrent: another test ran at the same time, and any port that they share counts for both.")
	}
	if len(with(diagnose.NoteReceived)) > 0 {
		lines = append(lines, "received: these ports mostly received, so the wire rate is of that.")
	}
	if short := with(diagnose.NoteTooShort); len(short) > 0 {
		lines = append(lines, fmt.Sprintf("%s went by too fast for a sample every %s: run more iterations, or record at a higher --rate.",
			text.Counted(len(short), "size"), text.Duration(short[0].Resolution)))
	}
	if len(with(diagnose.NoteWarmUp)) > 0 {
		lines = append(lines, "warm-up: the row also holds the benchmark's warm-up over all sizes.")
	}
	if len(with(diagnose.NoteNoBytes)) > 0 {
		lines = append(lines, "no-bytes: no selected port counted bytes then. For Soft-RoCE, record with --source auto,netdev.")
	}
	if len(with(diagnose.NoteNoTraffic)) > 0 {
		lines = append(lines, "no-traffic: no selected port carried the benchmark. It may have used TCP sockets, shared memory or other ports.")
	}
	if len(with(query.NoteGaps)) > 0 {
		lines = append(lines, "gaps: a port's bytes are unknown for some of the time, so more may have been sent.")
	}
	if slices.ContainsFunc(rows, func(r diagnose.SweepRow) bool { return len(r.Moved)+len(r.Near) > 1 }) {
		lines = append(lines, "query --phase SIZE shows all that moved, port by port.")
	}
	return lines
}
