package automark

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	// echoNs is how soon after one process another may print the same heading or row.
	echoNs = int64(500 * time.Millisecond)
	// remembered is how many of a rank's latest rows a copy is looked for among.
	remembered = 64
)

// A table is what follows a heading.
type table struct {
	layout *layout
	// columns are the heading's words, if each is a column. figure is the place of the one to report.
	columns []string
	figure  int
	// width is how many words its rows have, once one has come.
	width int
	// next is the next row, as far as it is known.
	next      schema.Result
	headingNs int64
	// printers have printed the heading with no tag to tell them apart, so each size may come as often.
	printers int
	hasRows  bool
	// begun has the cells of a row that other output has cut off, at begunNs.
	begun   []string
	begunNs int64
}

// newTable returns nil unless the text is a known heading.
func newTable(text []byte, nowNs int64) *table {
	for i := range layouts {
		l := &layouts[i]
		groups := l.heading().FindSubmatch(text)
		if groups == nil {
			continue
		}
		t := &table{layout: l, figure: l.figure, headingNs: nowNs, printers: 1}
		t.next = schema.Result{StartNs: nowNs, Benchmark: l.benchmark, Column: name(groups[l.heading().SubexpIndex("column")]), ReportedUnit: l.unit}
		if l.unit == "" {
			t.next.ReportedUnit = name(groups[l.heading().SubexpIndex("unit")])
		}
		if unit, differs := trueUnits[t.next.ReportedUnit]; differs {
			t.next.ReportedUnit = unit
		}
		if l.figure == 0 {
			t.columns = slices.DeleteFunc(strings.Fields(string(text[1:])), func(column string) bool { return column == "timestamp" })
			t.figure = slices.IndexFunc(t.columns, func(column string) bool { return strings.Split(column, "[")[0] == t.next.Column })
		}
		if t.figure > 0 {
			return t
		}
	}
	return nil
}

type printedRow struct {
	table  *table
	text   string
	result schema.Result
	// copies counts the rows of its size that have come in its table, itself included.
	copies int
}

// readRow passes on the rows that a text ends, unless they have been printed before.
func (r *rank) readRow(text []byte, nowNs int64) {
	t := r.table
	if t.layout.benchmark != nccl {
		words := bytes.Fields(text)
		if row, ok := t.parsePlain(words); ok {
			r.add(row, string(bytes.Join(words, []byte(" "))), nowNs)
		}
		return
	}
	const ownCells = 3 // the size, count and type, with which only a row begins
	if cells := ncclCells(text, t.columns); len(cells) >= ownCells {
		r.endRow()
		t.begun, t.begunNs = cells, nowNs
	} else if t.begun != nil {
		if cells = ncclCells(text, t.columns[len(t.begun):]); len(cells) >= ownCells {
			t.begun, t.begunNs = append(t.begun, cells...), nowNs
		}
	}
	if len(t.begun) == len(t.columns) {
		r.endRow()
	}
}

// endRow passes on the row that has begun, as far as it came.
func (r *rank) endRow() {
	if t := r.table; t != nil && t.begun != nil {
		if row, ok := t.parseNCCL(t.begun); ok {
			r.add(row, strings.Join(t.begun, " "), t.begunNs)
		}
		t.begun = nil
	}
}

func (r *rank) add(row schema.Result, text string, nowNs int64) {
	t := r.table
	// Of a server and its client, either may print first.
	isPair := t.printers == 2 && r.servers == 1
	var sibling *printedRow
	for i := range r.recent {
		earlier := &r.recent[i]
		if e := earlier.result; e.Size != row.Size || e.Type != row.Type || e.Operation != row.Operation || e.Root != row.Root {
			continue
		}
		isDue := earlier.table == t && earlier.copies < t.printers
		agrees := earlier.text == text || isPair && isDue && capture.Agree(schema.Result{Reported: row.Reported, Server: true}, earlier.result)
		if agrees && (isDue || nowNs-earlier.result.EndNs < echoNs) {
			earlier.copies++
			return
		}
		if isDue {
			sibling = earlier
		}
	}
	copies := 1
	if sibling != nil { // two tests run side by side
		sibling.copies++
		row.StartNs, copies = sibling.result.StartNs, sibling.copies
	}
	row.EndNs = max(nowNs, row.StartNs+shortestPhaseNs)
	row.Server = r.servers >= t.printers
	t.next.StartNs, t.hasRows = row.EndNs, true
	if row.Benchmark == imb {
		r.imbSinceNs = row.EndNs
	}
	if len(r.recent) == remembered {
		r.recent = r.recent[1:]
	}
	r.recent = append(r.recent, printedRow{t, text, row, copies})
	r.found = append(r.found, row)
}
