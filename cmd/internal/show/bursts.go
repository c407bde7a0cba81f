package show

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
)

// Bursts prints bursts: every one as CSV or JSON, or a table of each series and of the largest.
type Bursts struct {
	w          io.Writer
	records    *table.Stream[query.Burst]
	below, all bool
	largest    query.LargestBursts
	// still holds the stalls in which nothing moved, until it is known whether their series ever did.
	still map[*query.Series]*query.LargestBursts
}

// NewBursts starts the output. The table lists the top largest, and every series only if all is set.
func NewBursts(w io.Writer, format table.Format, below bool, top int, all bool) *Bursts {
	b := &Bursts{w: w, below: below, all: all, still: map[*query.Series]*query.LargestBursts{}, largest: query.LargestBursts{Most: top, ByLength: below}}
	if format != table.Table {
		b.records = b.columns(query.Coverage{}, time.Time{}).Stream(w, format)
	}
	return b
}

// columns needs what is covered, and the capture's start, only for the table.
func (b *Bursts) columns(covered query.Coverage, start time.Time) table.Columns[query.Burst] {
	type burst = query.Burst
	peak := ">peak"
	if b.below {
		peak = ">lowest"
	}
	return table.Columns[burst]{
		table.Field("host", func(b burst) string { return b.Series.Host }).Shown("host", func(b burst) string { return hostCell(covered, b.Series.Host) }),
		table.Name("device", func(b burst) string { return b.Series.Device }),
		table.Name("counter", func(b burst) string { return b.Series.Counter }),
		table.Fact("unit", func(b burst) string { return string(b.Series.Unit) }),
		table.Figure("start", ">start", func(b burst) time.Time { return b.Start }, func(t time.Time) string { return fmt.Sprintf("%.4fs", t.Sub(start).Seconds()) }),
		table.Field("end", func(b burst) time.Time { return b.End }),
		table.Field("seconds", func(b burst) time.Duration { return b.End.Sub(b.Start) }).Shown(">length", burstLength),
		table.Field("threshold", func(b burst) float64 { return b.Threshold }),
		table.Field("peak", func(b burst) float64 { return b.Peak }).Shown(peak, func(b burst) string { return Rate(b.Series, b.Peak) }),
		table.Field("mean", func(b burst) float64 { return b.Mean }),
		table.Field("delta", func(b burst) any { return exact(b.Delta) }).Shown(">delta", func(b burst) string { return Delta(b.Series.Unit, b.Delta) }),
		table.Name("phase", func(b burst) string { return b.Phase }),
		table.Field("moved", func(b burst) []string { return countersOf(b.Moved) }),
		table.Field("near", func(b burst) []string { return countersOf(b.Near) }),
		table.Field("notes", burstNotes),
	}
}

func burstLength(b query.Burst) string {
	if b.Uncertain {
		return "≤" + text.Duration(b.End.Sub(b.Start))
	}
	return text.Duration(b.End.Sub(b.Start))
}

func burstNotes(b query.Burst) []string {
	var notes []query.Note
	if b.Series.Simulated {
		notes = append(notes, query.NoteSimulated)
	}
	if b.Uncertain {
		notes = append(notes, query.NoteGaps)
	}
	return noteWords(notes)
}

func movements(b query.Burst) []string {
	return append(lists.Map(b.Moved, func(m query.Movement) string { return m.Counter + " +" + Delta(m.Unit, m.Delta) }),
		lists.Map(b.Near, func(m query.Movement) string { return m.Counter + " (near)" })...)
}

// Streams reports whether Add prints.
func (b *Bursts) Streams() bool { return b.records != nil }

// Add takes a burst.
func (b *Bursts) Add(burst query.Burst) error {
	if b.Streams() {
		return b.records.Add(burst)
	}
	into := &b.largest
	if burst.Delta != nil && burst.Delta.Sign() == 0 {
		if b.still[burst.Series] == nil {
			b.still[burst.Series] = &query.LargestBursts{Most: into.Most, ByLength: into.ByLength}
		}
		into = b.still[burst.Series]
	}
	into.Add(burst)
	return nil
}

func countersOf(movements []query.Movement) []string {
	var counters []string
	for _, m := range movements {
		counters = append(counters, m.Counter)
	}
	return counters
}

// Close ends the output of a capture that began at start.
func (b *Bursts) Close(covered query.Coverage, start time.Time, summaries []query.BurstSummary) error {
	if b.Streams() {
		return b.records.Close()
	}
	summaries = lists.Filter(summaries, func(s query.BurstSummary) bool { return !math.IsNaN(s.Threshold) })
	shown := lists.Filter(summaries, func(s query.BurstSummary) bool { return b.all || !s.Idle })
	for _, s := range shown {
		if still := b.still[s.Series]; still != nil {
			for _, stall := range still.Bursts {
				b.largest.Add(stall)
			}
		}
	}
	var (
		tables []*table.Text
		footer []string
	)
	if idle := len(summaries) - len(shown); idle > 0 {
		footer = append(footer, fmt.Sprintf("--all shows %s.", text.Counted(idle, "idle counter")))
	}
	const mostSeries = 24
	if !b.all && len(covered.Hosts) > 1 && len(shown) > mostSeries {
		footer = append(footer, fmt.Sprintf("Of %s series, the %d with the most time in %s are listed. --all lists every one.", text.Count(int64(len(shown))), worstFew, b.noun()))
		tables = append(tables, b.spreadTable(shown))
		slices.SortStableFunc(shown, func(x, y query.BurstSummary) int { return cmp.Compare(y.TimeShare, x.TimeShare) })
		shown = shown[:worstFew]
	}
	if len(b.largest.Bursts) > 0 {
		footer = append(footer, "Starts count from "+when.Format(start, 6)+", as --from does. --format csv lists all.")
	}
	if slices.ContainsFunc(b.largest.Bursts, func(burst query.Burst) bool { return len(burst.Near) > 0 }) {
		footer = append(footer, "A counter that is only near was read too slowly to tell whether it moved just then.")
	}
	if slices.ContainsFunc(b.largest.Bursts, func(burst query.Burst) bool { return burst.Uncertain }) {
		footer = append(footer, "≤ marks one that lies mostly in missed reads: it may have been shorter, and its rate uneven.")
	}
	return printPage(b.w, Headline(covered), append(tables, b.seriesTable(covered, shown), b.largestTable(covered, start)), footer)
}

func (b *Bursts) noun() string {
	if b.below {
		return "stalls"
	}
	return "bursts"
}

// spreadTable has a line for each counter, with the spread over its ports.
func (b *Bursts) spreadTable(summaries []query.BurstSummary) *table.Text {
	t := table.NewText("counter", ">series", ">fewest "+b.noun(), ">median", ">most", ">least of time", ">median", ">most")
	counters := lists.GroupBy(summaries, func(s query.BurstSummary) string { return s.Series.Counter })
	for _, alike := range counters[:min(len(counters), mostSpreadLines)] {
		counts := lists.SpreadOf(alike, func(s query.BurstSummary) float64 { return float64(s.Count) })
		shares := lists.SpreadOf(alike, func(s query.BurstSummary) float64 { return s.TimeShare })
		t.Add(alike[0].Series.Counter, text.Count(int64(len(alike))), amount("", counts.Least), amount("", counts.Median), amount("", counts.Most),
			percent(shares.Least), percent(shares.Median), percent(shares.Most))
	}
	if more := len(counters) - mostSpreadLines; more > 0 {
		t.Add(fmt.Sprintf("and %d more", more))
	}
	return t
}

func (b *Bursts) seriesTable(covered query.Coverage, summaries []query.BurstSummary) *table.Text {
	side := ">above"
	if b.below {
		side = ">below"
	}
	t := table.NewText("host", "device", "counter", side, ">"+b.noun(), ">shortest", ">mean", ">longest", ">of time", ">of delta")
	for _, s := range summaries {
		cells := []string{hostCell(covered, s.Series.Host), s.Series.Device, s.Series.Counter, Rate(s.Series, s.Threshold), text.Count(s.Count)}
		if s.Count > 0 {
			cells = append(cells, text.Duration(s.Shortest), text.Duration(s.Mean), text.Duration(s.Longest), percent(s.TimeShare), percent(s.DeltaShare))
		}
		t.Add(cells...)
	}
	t.Fit(tableWidth, "shortest", "mean")
	return t
}

func (b *Bursts) largestTable(covered query.Coverage, start time.Time) *table.Text {
	t := b.columns(covered, start).TextWithLines(b.largest.Bursts, "moved", movements)
	t.Fit(tableWidth, "delta")
	return t
}
