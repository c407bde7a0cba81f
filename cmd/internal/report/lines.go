package report

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	mostLines, mostLinesOfPort = 16_000, 32
	// mostExactSamples is how many samples the lines may have and still be kept whole.
	mostExactSamples = 400_000
)

// A line is a series that is drawn.
type line struct {
	*series
	// cells are its windows on the report's grid, if that has one.
	cells     []cell
	stretches []*stretch
}

// chooseLines picks the series to draw. If there are too many, those of flagged ports and throughput stay.
func (r *report) chooseLines() {
	var chosen []*series
	wanted := 0
	for _, p := range r.ports {
		own := lists.Filter(p.series, (*series).isWorthDrawing)
		wanted += len(own)
		chosen = append(chosen, own[:min(len(own), mostLinesOfPort)]...)
	}
	if len(chosen) > mostLines {
		first := func(s *series) bool { return s.port.flagged }
		second := func(s *series) bool { return !first(s) && s.IsThroughput() }
		last := func(s *series) bool { return !first(s) && !second(s) }
		chosen = slices.Concat(lists.Filter(chosen, first), lists.Filter(chosen, second), lists.Filter(chosen, last))[:mostLines]
	}
	for _, s := range chosen {
		l := &line{series: s}
		r.lines, s.port.lines = append(r.lines, l), append(s.port.lines, l)
	}
	if wanted > len(chosen) {
		r.note("The charts leave out %d of %d series. Choose with --host, --device or --counter.", wanted-len(chosen), wanted)
	}
}

// matters reports whether the report is about a series. On a port that has no throughput, any stands in for it.
func (s *series) matters() bool {
	return s.IsThroughput() || s.IsTrouble() || s.Group == schema.Corrections || s.Named || !s.Part && !slices.ContainsFunc(s.port.series, (*series).IsThroughput)
}

func (s *series) isWorthDrawing() bool { return s.IsThroughput() || s.Max > 0 && s.matters() }

// display returns the unit in which the page shows a series, and the factor that leads to it.
func (s *series) display() (unit string, factor float64) {
	switch {
	case s.Kind == schema.Gauge && s.Unit == schema.Bytes:
		return "B", 1
	case s.Kind == schema.Gauge:
		return "", 1
	case s.Unit == schema.Bytes:
		return "b/s", 8
	case s.isTime():
		return "%", 100 / s.Full()
	}
	return "/s", 1
}

// lane names the chart that a series shares with those of its port that are like it.
func (s *series) lane() string {
	switch {
	case s.IsThroughput():
		return "Throughput"
	case s.IsTrouble() && s.Group == schema.Errors:
		return "Errors"
	case s.IsTrouble() && s.isTime():
		return "Paused"
	case s.IsTrouble():
		return "Congestion"
	case s.Kind == schema.Gauge:
		return "Gauges"
	}
	return "Counters"
}

// readLines reads the lines at full resolution if they are short, and else onto a grid.
func (r *report) readLines(ctx context.Context) error {
	var samples int64
	for _, l := range r.lines {
		if l.Step > 0 {
			samples += int64(l.Seconds/l.Step.Seconds()) + 1
		} else {
			samples += l.Samples
		}
	}
	if samples <= mostExactSamples {
		return r.readStretch(ctx, r.selection, r.lines)
	}
	r.grid = newGrid(r.covered.Start, r.covered.End, r.lines)
	return r.timeline(ctx, r.selection, r.lines, r.grid.width, r.grid.add)
}

// timeline yields the windows of some lines.
func (r *report) timeline(ctx context.Context, selection query.Selection, lines []*line, width time.Duration, yield func(*line, query.Window)) error {
	if len(lines) == 0 {
		return nil
	}
	byKey := map[seriesKey]*line{}
	for _, l := range lines {
		byKey[keyOf(&l.Series)] = l
	}
	selection.Counters = nil
	for _, same := range lists.GroupBy(lines, (*line).counter) {
		selection.Counters = append(selection.Counters, globOf(same[0].Counter))
	}
	seen := map[*query.Series]*line{}
	return r.capture.Timeline(ctx, selection, r.shape, width, func(s *query.Series, w query.Window) {
		l, known := seen[s]
		if !known {
			l = byKey[keyOf(s)]
			seen[s] = l
		}
		if l != nil {
			yield(l, w)
		}
	})
}

type seriesKey struct {
	port    diagnose.Port
	counter string
	kind    schema.Kind
	unit    schema.Unit
}

func keyOf(s *query.Series) seriesKey {
	return seriesKey{diagnose.Port{Host: s.Host, Device: s.Device}, s.Counter, s.Kind, s.Unit}
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `!`, `\!`)

// globOf returns a glob that matches a name, and as little else as it can.
func globOf(name string) string {
	return cmp.Or(strings.ToValidUTF8(globEscaper.Replace(name), "*"), "*")
}

// A stretch is a part of a line at full resolution.
type stretch struct {
	// Start is in seconds since the origin. The intervals follow each other from there.
	Start     float64 `json:"start"`
	LengthsNs []int64 `json:"lengthsNs"`
	Rates     []code  `json:"rates"`
	// Uncertain has the places of the intervals in which reads were missed.
	Uncertain []int `json:"uncertain,omitempty"`
	end       time.Time
}

// readStretch adds the selected time to some lines, at full resolution.
func (r *report) readStretch(ctx context.Context, selection query.Selection, lines []*line) error {
	open := map[*line]*stretch{}
	return r.timeline(ctx, selection, lines, 0, func(l *line, w query.Window) {
		s := open[l]
		if s == nil {
			s = &stretch{Start: r.offset(w.Start), end: w.Start}
			open[l], l.stretches = s, append(l.stretches, s)
		}
		_, factor := l.display()
		s.extend(w.Start, math.NaN())
		s.extend(w.End, w.Mean*factor)
		if w.Uncertain && w.Mean > 0 {
			s.Uncertain = append(s.Uncertain, len(s.Rates)-1)
		}
	})
}

func (s *stretch) extend(to time.Time, rate float64) {
	if to.After(s.end) {
		s.LengthsNs, s.Rates = append(s.LengthsNs, int64(to.Sub(s.end))), append(s.Rates, encode(rate))
		s.end = to
	}
}
