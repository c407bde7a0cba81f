package show

import (
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/query"
)

// Bursts prints bursts: every one as CSV or JSON, or a table of each series and of the largest.
type Bursts struct {
	w       io.Writer
	records *table.Records
	below   bool
	largest query.LargestBursts
}

// NewBursts starts the output. The table lists the top largest.
func NewBursts(w io.Writer, format table.Format, below bool, top int) *Bursts {
	b := &Bursts{w: w, below: below, largest: query.LargestBursts{Most: top, ByLength: below}}
	if format != table.Table {
		b.records = table.NewRecords(w, format,
			"host", "device", "counter", "unit", "start", "end", "seconds", "threshold", "peak", "mean", "delta", "phase", "moved", "near", "notes")
	}
	return b
}

// Streams reports whether Add prints.
func (b *Bursts) Streams() bool { return b.records != nil }

// Add takes a burst.
func (b *Bursts) Add(burst query.Burst) error {
	if s := burst.Series; b.Streams() {
		var notes []query.Note
		if s.Simulated {
			notes = append(notes, query.NoteSimulated)
		}
		return b.records.Write(s.Host, s.Device, s.Counter, table.Known(string(s.Unit)), burst.Start, burst.End, burst.End.Sub(burst.Start).Seconds(),
			burst.Threshold, burst.Peak, burst.Mean, exact(burst.Delta), table.Known(burst.Phase), countersOf(burst.Moved), countersOf(burst.Near), noteWords(notes))
	}
	b.largest.Add(burst)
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
	var footer []string
	if len(b.largest.Bursts) > 0 {
		footer = append(footer, "Starts count from "+when.Format(start, 6)+", as --from does. --format csv lists all.")
	}
	if slices.ContainsFunc(b.largest.Bursts, func(burst query.Burst) bool { return len(burst.Near) > 0 }) {
		footer = append(footer, "A counter that is only near was read too slowly to tell whether it moved just then.")
	}
	return printPage(b.w, Headline(covered), []*table.Text{b.seriesTable(covered, summaries), b.largestTable(covered, start)}, footer)
}

func (b *Bursts) seriesTable(covered query.Coverage, summaries []query.BurstSummary) *table.Text {
	side, noun := ">above", ">bursts"
	if b.below {
		side, noun = ">below", ">stalls"
	}
	t := table.NewText("host", "device", "counter", side, noun, ">shortest", ">mean", ">longest", ">of time", ">of delta")
	for _, s := range summaries {
		cells := []string{hostCell(covered, s.Series.Host), s.Series.Device, s.Series.Counter, Rate(s.Series, s.Threshold), text.Count(s.Count)}
		if s.Count > 0 {
			cells = append(cells, text.Duration(s.Shortest), text.Duration(s.Mean), text.Duration(s.Longest), percent(s.TimeShare), percent(s.DeltaShare))
		}
		if !math.IsNaN(s.Threshold) {
			t.Add(cells...)
		}
	}
	t.Fit(tableWidth, "shortest", "mean")
	return t
}

func (b *Bursts) largestTable(covered query.Coverage, start time.Time) *table.Text {
	peak := ">peak"
	if b.below {
		peak = ">lowest"
	}
	t := table.NewText("host", "device", "counter", ">start", ">length", peak, ">delta", "phase", "moved")
	for _, burst := range b.largest.Bursts {
		s := burst.Series
		var moved []string
		for _, m := range burst.Moved {
			moved = append(moved, m.Counter+" +"+Delta(m.Unit, m.Delta))
		}
		for _, m := range burst.Near {
			moved = append(moved, m.Counter+" (near)")
		}
		cells := []string{
			hostCell(covered, s.Host), s.Device, s.Counter, fmt.Sprintf("%.4fs", burst.Start.Sub(start).Seconds()),
			text.Duration(burst.End.Sub(burst.Start)), Rate(s, burst.Peak), Delta(s.Unit, burst.Delta), burst.Phase,
		}
		if len(moved) == 0 {
			t.Add(cells...)
		}
		for _, m := range moved {
			t.Add(append(cells, m)...)
			clear(cells)
		}
	}
	t.Fit(tableWidth, "delta")
	return t
}
