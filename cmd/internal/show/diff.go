package show

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A Run is one side of a diff. Its rows have the 99th percentile, and no other.
type Run struct {
	Covered query.Coverage
	Rows    []query.Row
}

// A Diff says how the diff command prints.
type Diff struct {
	Format table.Format
	All    bool
}

// A pair is a series before and after. A run that lacks it has nil.
type pair [2]*query.Row

// pairUp ignores the host if each run has just one.
func pairUp(before, after Run) []pair {
	type key struct {
		host, device, counter string
		kind                  schema.Kind
	}
	var pairs []pair
	index := map[key]int{}
	for side, run := range []Run{before, after} {
		for i := range run.Rows {
			r := &run.Rows[i]
			k := key{r.Host, r.Device, r.Counter, r.Kind}
			if len(before.Covered.Hosts) == 1 && len(after.Covered.Hosts) == 1 {
				k.host = ""
			}
			if at, ok := index[k]; !ok || pairs[at][side] != nil {
				index[k], pairs = len(pairs), append(pairs, pair{})
			}
			pairs[index[k]][side] = r
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(b.weight(), a.weight()) })
	return pairs
}

func (p pair) series() *query.Series { return &cmp.Or(p[1], p[0]).Series }

func (p pair) host() string {
	if p[0] != nil && p[1] != nil && p[0].Host != p[1].Host {
		return ""
	}
	return p.series().Host
}

func (p pair) differsInPace() bool {
	return p[0] != nil && p[1] != nil && p[0].Resolution != p[1].Resolution
}

func meanOf(r *query.Row) float64 { return r.Mean }

func p99Of(r *query.Row) float64 { return r.Percentiles[0] }

func deltaOf(r *query.Row) float64 {
	if r.Delta == nil {
		return math.NaN()
	}
	delta, _ := r.Delta.Float64()
	return delta
}

func (p pair) values(of func(*query.Row) float64) (before, after float64) {
	values := [2]float64{math.NaN(), math.NaN()}
	for side, r := range p {
		if r != nil {
			values[side] = of(r)
		}
	}
	return values[0], values[1]
}

// change is a share of the value before. From 0 it is infinite.
func (p pair) change(of func(*query.Row) float64) float64 {
	before, after := p.values(of)
	if before == after {
		return 0
	}
	return (after - before) / math.Abs(before)
}

// movedOnly names the run in which alone the series moved, if there is one.
// A run that did not record it cannot tell.
func (p pair) movedOnly() string {
	switch {
	case p[0] == nil || p[1] == nil || p[0].Idle() == p[1].Idle():
		return ""
	case p[0].Idle() && hasMoved(p[1]):
		return "after"
	case p[1].Idle() && hasMoved(p[0]):
		return "before"
	}
	return ""
}

func hasMoved(r *query.Row) bool { return r.Delta == nil || r.Delta.Sign() > 0 }

func (p pair) recordedOnly() string {
	switch {
	case p[0] == nil:
		return "after"
	case p[1] == nil:
		return "before"
	}
	return ""
}

// weight ranks a halving like a doubling. It leaves out the delta, which grows with a run's length.
func (p pair) weight() float64 {
	switch {
	case p.movedOnly() != "":
		return math.Inf(1)
	case p.recordedOnly() != "":
		return -1
	}
	weight := 0.0
	for _, of := range []func(*query.Row) float64{meanOf, p99Of} {
		before, after := p.values(of)
		if share := math.Abs(after-before) / max(math.Abs(before), math.Abs(after)); share > weight {
			weight = share
		}
	}
	return weight
}

func (p pair) notes() []query.Note {
	var notes []query.Note
	for _, r := range p {
		if r != nil {
			notes = append(notes, r.Notes...)
		}
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}

func (p pair) delta(side int) any {
	if p[side] == nil {
		return nil
	}
	return exact(p[side].Delta)
}

// Print prints two runs side by side.
func (d *Diff) Print(w io.Writer, before, after Run) error {
	pairs := pairUp(before, after)
	if d.Format == table.Table {
		return d.printTable(w, before.Covered, after.Covered, pairs)
	}
	records := table.NewRecords(w, d.Format, "host", "device", "counter", "kind", "unit",
		"mean_before", "mean_after", "mean_change", "p99_before", "p99_after", "p99_change",
		"delta_before", "delta_after", "delta_change", "moved_only", "recorded_only", "notes")
	for _, p := range pairs {
		s := p.series()
		meanBefore, meanAfter := p.values(meanOf)
		p99Before, p99After := p.values(p99Of)
		err := records.Write(table.Known(p.host()), s.Device, s.Counter, string(s.Kind), table.Known(string(s.Unit)),
			meanBefore, meanAfter, p.change(meanOf), p99Before, p99After, p.change(p99Of),
			p.delta(0), p.delta(1), p.change(deltaOf), table.Known(p.movedOnly()), table.Known(p.recordedOnly()), noteWords(p.notes()))
		if err != nil {
			return err
		}
	}
	return records.Close()
}

func (d *Diff) printTable(w io.Writer, before, after query.Coverage, pairs []pair) error {
	all := len(pairs)
	pairs = slices.DeleteFunc(pairs, func(p pair) bool {
		return !d.All && (p[0] == nil || isMinor(p[0])) && (p[1] == nil || isMinor(p[1]))
	})
	notes := newNoteColumn(len(pairs), func(i int) []query.Note { return pairs[i].notes() })
	t := diffTable(pairs, len(before.Hosts)+len(after.Hosts) > 2, notes)
	if t.Width() > tableWidth {
		notes.brief = true
		t = diffTable(pairs, len(before.Hosts)+len(after.Hosts) > 2, notes)
	}
	footer := notes.footer()
	if len(pairs) > 0 && pairs[0].series().Host == query.Summed {
		footer = append(footer, "The runs were on different hosts, so each row adds up a run's hosts.")
	}
	if slices.ContainsFunc(pairs, pair.differsInPace) {
		footer = append(footer, "The runs were read at different rates, which alone can change a p99: compare with query --step.")
	}
	if len(pairs) < all {
		footer = append(footer, hiddenLine(all-len(pairs)))
	}
	return printPage(w, "before: "+Headline(before)+"\nafter:  "+Headline(after), []*table.Text{t}, footer)
}

// diffTable gives each series three lines, as nine numbers do not fit one.
func diffTable(pairs []pair, withHost bool, notes *noteColumn) *table.Text {
	t := table.NewText("host", "device", "counter", "", ">before", ">after", ">change", "notes")
	for _, p := range pairs {
		s := p.series()
		var host, remark string
		if withHost {
			host = s.Host
		}
		if only := p.movedOnly(); only != "" {
			remark = "moved only " + only
		} else if only := p.recordedOnly(); only != "" {
			remark = "recorded only " + only
		}
		remark = strings.Trim(remark+"; "+notes.cell(p.notes()), "; ")
		before, after := p.values(meanOf)
		t.Add(host, s.Device, s.Counter, "mean", Rate(s, before), Rate(s, after), changeCell(p.change(meanOf)), remark)
		before, after = p.values(p99Of)
		t.Add("", "", "", "p99", Rate(s, before), Rate(s, after), changeCell(p.change(p99Of)))
		if before, after = p.values(deltaOf); s.Kind != schema.Gauge {
			t.Add("", "", "", "delta", amount(s.Unit, before), amount(s.Unit, after), changeCell(p.change(deltaOf)))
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
