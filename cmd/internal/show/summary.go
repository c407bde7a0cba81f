package show

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A Summary says how the query command prints its rows.
type Summary struct {
	Format      table.Format
	Shape       query.Shape
	Percentiles []float64
	// PercentilesChosen has the table show them all, and not just p50 and p99.
	PercentilesChosen bool
	Sort              string
	Top               int
	All               bool

	// hidden counts the rows that the table leaves out as minor.
	hidden int
}

func (s *Summary) columns() []rowColumn {
	return append(nameColumns(s.Shape), valueColumns(s.Percentiles)...)
}

// Check settles which column to sort by, and fails if there is no such column.
func (s *Summary) Check() error {
	if s.Sort == "" && s.Top > 0 {
		s.Sort = "mean"
	}
	if strings.HasPrefix(s.Sort, "p") {
		s.Sort = strings.ReplaceAll(s.Sort, ".", "_")
	}
	if keys := keysOf(s.columns()); s.Sort != "" && !slices.Contains(keys, s.Sort) {
		return usage.Errorf("cannot --sort by %q: the columns are %s", s.Sort, strings.Join(keys, ", "))
	}
	return nil
}

// Wanted says which rows are printed, and in what order.
func (s *Summary) Wanted() query.Top {
	top := query.Top{Most: s.Top}
	if s.Format == table.Table && !s.All {
		top.Keep = func(r *query.Row) bool {
			minor := r.Minor()
			if minor {
				s.hidden++
			}
			return !minor
		}
	}
	for _, c := range s.columns() {
		if c.Key == s.Sort {
			top.Compare = c.compare
		}
	}
	return top
}

// Print prints the rows that were wanted.
func (s *Summary) Print(w io.Writer, covered query.Coverage, rows []query.Row) error {
	if s.Format == table.Table && !s.All && s.Sort == "" && !s.PercentilesChosen && !s.Shape.SumHosts && len(covered.Hosts) > mostListedHosts && len(rows) > screenRows {
		return s.printSpread(w, covered, rows)
	}
	if s.Format == table.Table {
		return s.printTable(w, covered, rows)
	}
	notes := table.Field("notes", func(r *query.Row) []string { return noteWords(r.Notes) })
	return append(withoutOrder(s.columns()), notes).Write(w, s.Format, lists.Pointers(rows))
}

func (s *Summary) printSpread(w io.Writer, covered query.Coverage, rows []query.Row) error {
	t, lines := spreadOfRows(s.Shape, rows)
	footer := append([]string{"These are the mean rates of the rows that moved, or were named. --top 20 shows the highest."}, stepAdvice(rows)...)
	if lines > t.Len() {
		footer = append(footer, text.Counted(lines-t.Len(), "more line")+" did not fit.")
	}
	footer = append(footer, fmt.Sprintf("--all or --format csv lists all %s.", text.Counted(len(rows)+s.hidden, "row")))
	footer = append(footer, s.signalsLine(covered, rows)...)
	return printPage(w, Headline(covered), []*table.Text{t}, footer)
}

func (s *Summary) printTable(w io.Writer, covered query.Coverage, rows []query.Row) error {
	notes := newNoteColumn(len(rows), func(i int) []query.Note { return rows[i].Notes })
	t := s.table(covered, rows, notes)
	if !s.PercentilesChosen && s.Sort != "p50" {
		t.Fit(tableWidth, "p50")
	}
	if t.Width() > tableWidth {
		notes.brief = true
		t = s.table(covered, rows, notes)
		dispensable := []string{"p50", "of link", "delta", "p99"}
		if s.PercentilesChosen {
			dispensable = []string{"of link", "delta", "max"}
		}
		t.Fit(tableWidth, slices.DeleteFunc(dispensable, func(key string) bool { return key == s.Sort })...)
	}
	footer := append(notes.footer(), stepAdvice(rows)...)
	if s.hidden > 0 {
		footer = append(footer, hiddenLine(s.hidden))
	}
	footer = append(footer, s.signalsLine(covered, rows)...)
	return printPage(w, Headline(covered), []*table.Text{t}, footer)
}

// signalsLine tells of the hosts' signals, if they were recorded and passed over.
func (s *Summary) signalsLine(covered query.Coverage, rows []query.Row) []string {
	recorded := slices.ContainsFunc(covered.Recordings, func(r query.Recording) bool {
		return slices.ContainsFunc(r.Streams, func(stream schema.Stream) bool { return stream.Source == schema.SourceHost })
	})
	if !recorded || s.All || s.Top > 0 || s.Shape.SumDevices || s.Shape.SumHosts || slices.ContainsFunc(rows, func(r query.Row) bool { return hostsignal.Is(r.Device, r.Counter) }) {
		return nil
	}
	return []string{"Beside the ports' rows, --device host or --all shows the hosts' signals."}
}

func hiddenLine(hidden int) string {
	return fmt.Sprintf("--all shows %s: idle counters, and those that tx_bytes and the like are made from.", text.Counted(hidden, "more row"))
}

func (s *Summary) table(covered query.Coverage, rows []query.Row, notes *noteColumn) *table.Text {
	shown := []string{"delta", "mean", "p50", "p99", "max", s.Sort}
	for _, p := range s.Percentiles {
		if s.PercentilesChosen {
			shown = append(shown, percentileKey(p))
		}
	}
	columns := append(nameColumns(s.Shape), lists.Filter(valueColumns(s.Percentiles), func(c rowColumn) bool { return slices.Contains(shown, c.Key) })...)
	all := slices.Insert(withoutOrder(columns), slices.Index(keysOf(columns), "mean")+1, table.Remark(">of link", shareOfLink))
	all[0].Cell = func(r *query.Row) string { return hostCell(covered, r.Host) }
	return append(all, table.Remark("notes", func(r *query.Row) string { return notes.cell(r.Notes) })).Text(lists.Pointers(rows))
}

func shareOfLink(r *query.Row) string {
	if r.Unit != schema.Bytes || r.Full() == 0 {
		return ""
	}
	return percent(r.Mean / r.Full())
}

// stepAdvice says over what windows the rates were taken, and when longer ones are called for.
func stepAdvice(rows []query.Row) (lines []string) {
	var steps []time.Duration
	var tooFine time.Duration
	for _, r := range rows {
		if r.Step > 0 {
			steps = append(steps, r.Step)
		}
		if slices.Contains(r.Notes, query.NoteAboveLinkSpeed) && r.Mean <= r.Full() {
			tooFine = max(tooFine, r.Step, r.Resolution)
		} else if slices.Contains(r.Notes, query.NoteAboveLinkSpeed) && len(lines) == 0 {
			lines = append(lines, "A mean is above the link's speed, which no --step will change: the driver may claim too low a speed.")
		}
	}
	if tooFine > 0 {
		lines = append(lines, fmt.Sprintf("A rate is above the link's speed, as when a counter moves in lumps: try --step %v.", 10*tooFine))
	}
	if len(steps) == 0 {
		return lines
	}
	if shortest, longest := slices.Min(steps), slices.Max(steps); shortest != longest {
		return append(lines, fmt.Sprintf("Rates are over windows of %v to %v.", shortest, longest))
	}
	return append(lines, fmt.Sprintf("Rates are over windows of %v.", steps[0]))
}

// printPage prints a headline, tables and a footer, with a blank line between them.
func printPage(w io.Writer, headline string, tables []*table.Text, footer []string) error {
	if _, err := fmt.Fprintln(w, headline); err != nil {
		return err
	}
	for _, t := range tables {
		if t.Len() > 0 {
			fmt.Fprintln(w)
		}
		if err := t.Print(w); err != nil {
			return err
		}
	}
	if len(footer) == 0 {
		return nil
	}
	_, err := fmt.Fprintf(w, "\n%s\n", strings.Join(footer, "\n"))
	return err
}
