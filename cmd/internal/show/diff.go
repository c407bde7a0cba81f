package show

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

// A Diff says how the diff command prints.
type Diff struct {
	Format  table.Format
	All     bool
	ByPhase bool
}

// differsInHosts reports whether the runs add up different numbers of hosts.
func differsInHosts(p diagnose.Pair) bool {
	return p.Delta.Change != p.Delta.ChangePerHost && !math.IsNaN(p.Delta.Change) || p.Mean.Change != p.Mean.ChangePerHost && !math.IsNaN(p.Mean.Change)
}

func recordedOnly(p diagnose.Pair) string {
	switch {
	case p.Before == nil:
		return "after"
	case p.After == nil:
		return "before"
	}
	return ""
}

func notesOfPair(p diagnose.Pair) []query.Note {
	var notes []query.Note
	for _, r := range []*query.Row{p.Before, p.After} {
		if r != nil {
			notes = append(notes, r.Notes...)
		}
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}

func exactDelta(r *query.Row) any {
	if r == nil {
		return nil
	}
	return exact(r.Delta)
}

// Print prints two runs side by side. Only the table has their timings.
func (d *Diff) Print(w io.Writer, c *diagnose.Comparison) error {
	if d.Format == table.Table {
		return d.printTable(w, c)
	}
	return d.columns().Write(w, d.Format, c.Pairs)
}

func (d *Diff) columns() table.Columns[diagnose.Pair] {
	type pair = diagnose.Pair
	columns := table.Columns[pair]{
		table.Fact("host", func(p pair) string { return p.Host }),
		table.Field("device", func(p pair) string { return p.Device }),
		table.Field("counter", func(p pair) string { return p.Counter }),
		table.Field("kind", func(p pair) string { return string(p.Kind) }),
		table.Fact("unit", func(p pair) string { return string(p.Unit) }),
		table.Field("mean_before", func(p pair) float64 { return p.Mean.Before }),
		table.Field("mean_after", func(p pair) float64 { return p.Mean.After }),
		table.Field("mean_change", func(p pair) float64 { return p.Mean.Change }),
		table.Field("p99_before", func(p pair) float64 { return p.P99.Before }),
		table.Field("p99_after", func(p pair) float64 { return p.P99.After }),
		table.Field("p99_change", func(p pair) float64 { return p.P99.Change }),
		table.Field("delta_before", func(p pair) any { return exactDelta(p.Before) }),
		table.Field("delta_after", func(p pair) any { return exactDelta(p.After) }),
		table.Field("delta_change", func(p pair) float64 { return p.Delta.Change }),
		table.Fact("moved_only", func(p pair) string { return p.MovedOnly }),
		table.Fact("recorded_only", recordedOnly),
		table.Field("notes", func(p pair) []string { return noteWords(notesOfPair(p)) }),
		table.Field("mean_change_per_host", func(p pair) float64 { return p.Mean.ChangePerHost }),
		table.Field("p99_change_per_host", func(p pair) float64 { return p.P99.ChangePerHost }),
		table.Field("delta_change_per_host", func(p pair) float64 { return p.Delta.ChangePerHost }),
	}
	if d.ByPhase {
		columns = append(columns, table.Fact("phase", pair.Phase))
	}
	return columns
}

func (d *Diff) printTable(w io.Writer, c *diagnose.Comparison) error {
	pairs := c.Pairs
	if !d.All {
		pairs = lists.Filter(pairs, func(p diagnose.Pair) bool {
			return p.Before != nil && !p.Before.Minor() || p.After != nil && !p.After.Minor()
		})
	}
	tables, footer := d.timingTable(c.Timings)
	shown, withHost := len(pairs), len(c.Before.Hosts)+len(c.After.Hosts) > 2
	if !d.All && withHost && len(pairs) > mostPairs {
		tables, pairs = append(tables, changeSpreadTable(pairs)), pairs[:worstFew]
		footer = append(footer, fmt.Sprintf("These are the %d largest changes of %s. --all or --format csv lists every one.", worstFew, text.Count(int64(shown))))
	}
	notes := newNoteColumn(len(pairs), func(i int) []query.Note { return notesOfPair(pairs[i]) })
	t := d.pairTable(pairs, withHost, notes)
	if t.Width() > tableWidth {
		notes.brief = true
		t = d.pairTable(pairs, withHost, notes)
	}
	footer = append(footer, notes.footer()...)
	if len(pairs) > 0 && pairs[0].Host == query.Summed {
		footer = append(footer, "The runs were on different hosts, so each row adds up a run's hosts.")
	}
	if slices.ContainsFunc(pairs, diagnose.Pair.RatesDiffer) {
		footer = append(footer, "The runs were read at different rates, which alone can change a p99: give a --step.")
	}
	if shown < len(c.Pairs) {
		footer = append(footer, hiddenLine(len(c.Pairs)-shown))
	}
	return printPage(w, "before: "+Headline(c.Before)+"\nafter:  "+Headline(c.After), append(tables, t), footer)
}

// pairTable gives each series three lines, as nine numbers do not fit one.
func (d *Diff) pairTable(pairs []diagnose.Pair, withHost bool, notes *noteColumn) *table.Text {
	t := table.NewText("host", "device", "counter", "phase", "", ">before", ">after", ">change", ">per host", "notes")
	withPerHost := slices.ContainsFunc(pairs, differsInHosts)
	perHost := func(f diagnose.Figure) string {
		if !withPerHost {
			return ""
		}
		return changeCell(f.ChangePerHost)
	}
	for _, p := range pairs {
		var host, remark string
		if withHost {
			host = p.Host
		}
		if p.MovedOnly != "" {
			remark = "moved only " + p.MovedOnly
		} else if only := recordedOnly(p); only != "" {
			remark = "recorded only " + only
		}
		remark = strings.Trim(remark+"; "+notes.cell(notesOfPair(p)), "; ")
		s := &p.Series
		t.Add(host, p.Device, p.Counter, d.phaseCell(p.Phase()), "mean", Rate(s, p.Mean.Before), Rate(s, p.Mean.After), changeCell(p.Mean.Change), perHost(p.Mean), remark)
		t.Add("", "", "", "", "p99", Rate(s, p.P99.Before), Rate(s, p.P99.After), changeCell(p.P99.Change), perHost(p.P99))
		if p.Kind != schema.Gauge {
			t.Add("", "", "", "", "delta", amount(p.Unit, p.Delta.Before), amount(p.Unit, p.Delta.After), changeCell(p.Delta.Change), perHost(p.Delta))
		}
	}
	return t
}

func changeCell(change float64) string {
	switch {
	case math.IsNaN(change):
		return unknown
	case math.IsInf(change, 0):
		return "from 0"
	case math.Abs(change) < 0.0005:
		return "0.0%"
	case change >= 9:
		return amount("", math.Round(change+1)) + "×"
	}
	return fmt.Sprintf("%+.1f%%", change*100)
}
