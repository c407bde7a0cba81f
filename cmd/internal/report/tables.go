package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

const mostRows = 100

// A table is text for the page, which leaves it out if it has no rows.
type table struct {
	Title   string
	Columns []column
	Rows    []row
	// More counts the rows that were left out, which the command Lister lists.
	More   int
	Lister string
}

type column struct {
	Name string
	// Style is "number", "prose", "code" or empty.
	Style string
	// Used is set if any row has something in it.
	Used bool
}

type row struct {
	Cells []string
	// Link, if set, makes the first cell a button that shows the row in the charts.
	Link *link
}

// A link leads to a stretch of time, and to the port with this place unless that is empty.
type link struct {
	Port     string
	From, To float64
}

// newTable takes the columns as "NAME" or "NAME:STYLE".
func newTable(title string, columns ...string) *table {
	t := &table{Title: title, Lister: "info"}
	for _, c := range columns {
		name, style, _ := strings.Cut(c, ":")
		t.Columns = append(t.Columns, column{Name: name, Style: style})
	}
	return t
}

func (t *table) add(to *link, cells ...string) {
	if len(t.Rows) == mostRows {
		t.More++
		return
	}
	for i, cell := range cells {
		t.Columns[i].Used = t.Columns[i].Used || cell != ""
	}
	t.Rows = append(t.Rows, row{cells, to})
}

// since writes a time as --from takes it.
func (r *report) since(t time.Time) string {
	d := t.Sub(r.origin).Round(time.Millisecond)
	return strings.TrimSuffix(d.Truncate(time.Minute).String(), "0s") + fmt.Sprintf("%.3fs", (d%time.Minute).Seconds())
}

func (r *report) burstTable() *table {
	t := newTable("", "Start:number", "Port", "Counter", "Uncertain", "Length:number", "Peak:number", "Total:number", "Phase", "Rose during it:prose", "Full resolution")
	for _, b := range r.bursts.largest {
		kept, uncertain := "", ""
		if b.Uncertain {
			uncertain = "reads were missed"
		}
		if b.edgesOnly {
			kept = "at both ends"
		}
		t.add(&link{strconv.Itoa(b.line.port.place), r.offset(b.from), r.offset(b.to)}, r.since(b.Start), b.line.port.name(), verdict.Name(b.Series.Counter),
			uncertain, text.Duration(b.End.Sub(b.Start)), show.Rate(b.Series, b.Peak), show.Delta(b.Series.Unit, b.Delta), verdict.Name(b.Phase), rises(b.Moved, b.Near), kept)
	}
	return t
}

// rises lists the counters that rose during something, and those that rose near it.
func rises(during, near []query.Movement) string {
	rise := func(m query.Movement) string { return verdict.Name(m.Counter) + " +" + show.Delta(m.Unit, m.Delta) }
	return strings.Join(append(lists.Map(during, rise), lists.Map(near, func(m query.Movement) string { return rise(m) + " (only near it)" })...), ", ")
}

// recordingTable has a row for the recordings that were made alike.
func (r *report) recordingTable() *table {
	t := newTable("Recordings", "Hosts:prose", "Command:code", "Labels:code", "Sampled every", "Kernel", "rdmarec")
	describe := func(recording query.Recording) [5]string {
		var intervals []int64
		for _, s := range recording.Streams {
			intervals = append(intervals, s.IntervalNs)
		}
		slices.Sort(intervals)
		paces := verdict.Some(slices.Compact(intervals), func(ns int64) string { return text.Duration(time.Duration(ns)) })
		return [...]string{words(recording.ShownCommand()), words(text.Pairs(recording.Labels)), paces, verdict.Name(recording.Kernel), verdict.Name(recording.Version)}
	}
	for _, alike := range lists.GroupBy(r.covered.Recordings, describe) {
		var hosts []string
		for _, recording := range alike {
			hosts = append(hosts, recording.Host)
		}
		cells := describe(alike[0])
		t.add(nil, append([]string{verdict.Some(slices.Compact(hosts), verdict.Name)}, cells[:]...)...)
	}
	return t
}

// words quotes those that a shell would take apart.
func words(all []string) string {
	quoted := slices.Clone(all)
	for i, word := range all {
		if word == "" || strings.ContainsAny(word, " \t\n'\"\\$`&|;<>()*?[#~") {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return text.Shorten(strings.Join(quoted, " "), 1000)
}

// portTable has a row for the ports that have the same facts.
func (r *report) portTable() *table {
	columns := []string{"Ports:prose", "Driver", "Link layer"}
	for _, f := range verdict.Facts {
		columns = append(columns, capitalized(f.Name))
	}
	describe := func(p *port) []string {
		cells := []string{verdict.Name(p.Driver), verdict.Name(p.LinkLayer)}
		for _, f := range verdict.Facts {
			cells = append(cells, f.Value(p.Port))
		}
		if p.Changed.IsZero() {
			return append(cells, "")
		}
		return append(cells, r.since(p.Changed))
	}
	t := newTable("Ports", append(columns, "Only since:number")...)
	ports := lists.Filter(r.ports, func(p *port) bool { return p.QPSet == nil })
	for _, alike := range lists.GroupBy(ports, func(p *port) string { return strings.Join(describe(p), "\n") }) {
		t.add(nil, append([]string{verdict.Some(alike, (*port).name)}, describe(alike[0])...)...)
	}
	return t
}

func (r *report) phaseTable() *table {
	t := newTable("Phases", "Phase:prose", "First at:number", "Times:number", "Length in all:number")
	for _, total := range query.TotalPhases(r.namedPhases()) {
		first := total.First
		t.add(&link{"", r.offset(first.Start), r.offset(first.End)}, verdict.Name(first.Name), r.since(first.Start), text.Count(int64(total.Times)), text.Duration(total.Length))
	}
	return t
}

func (r *report) eventTable() *table {
	t := newTable("Events", "Time", "Host", "Device", "Event", "Detail:prose")
	for _, e := range diagnose.Events(r.covered) {
		if p := r.portsByName[diagnose.Port{Host: e.Host, Device: e.Device}]; e.Device != "" && (p == nil || p.QPSet != nil) {
			continue
		}
		if e.Kind == schema.ClockStepped && e.Detail == "" {
			e.Detail = "by " + text.Duration(time.Duration(e.StepNs))
		}
		t.add(nil, when.Format(time.Unix(0, e.TimeNs), 3), verdict.Name(e.Host), verdict.Name(e.Device), verdict.Name(string(e.Kind)), verdict.Name(e.Detail))
	}
	return t
}
