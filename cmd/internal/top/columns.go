package top

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
)

const (
	unknown                         = "-"
	longestName                     = 32
	shortestHistory, longestHistory = 4, 30
	// noteWidth has room for "late-host", and causeWidth for " (cpu-quota)" after it.
	noteWidth, causeWidth = 10, 12
)

// A column has a fixed width, so that nothing moves as its figures change.
type column struct {
	heading string
	width   int
	// It is left out, if room is short, before the columns of lower rank.
	rank  int
	style style
	cell  func(r *row, width int) string
}

// A layout fits the columns to a width.
type layout struct {
	nameWidth int
	columns   []column
}

func newLayout(rows []*row, width int) *layout {
	l := &layout{nameWidth: len("HOST PORT")}
	// All histories share one scale.
	highest := 0.0
	for _, r := range rows {
		l.nameWidth = min(max(l.nameWidth, uniseg.StringWidth(r.name)), longestName)
		for _, s := range []*live.Series{r.tx, r.rx} {
			for i := 0; s != nil && i < len(s.History); i++ {
				if s.History[i] > highest {
					highest = s.History[i]
				}
			}
		}
	}
	direction := func(name string, color style, of func(*row) *live.Series) []column {
		return []column{
			{name + " b/s", 6, 0, plain, func(r *row, _ int) string { return brief(8 * live.Mean(of(r))) }},
			{"PEAK", 5, 1, strong, func(r *row, _ int) string { return brief(8 * live.Peak(of(r))) }},
			{"LINK", 4, 3, plain, func(r *row, _ int) string { return percent(live.Share(of(r))) }},
			{"", shortestHistory, 4, color, func(r *row, width int) string { return bars(of(r), highest, width) }},
		}
	}
	l.columns = append(direction("TX", sent, func(r *row) *live.Series { return r.tx }), direction("RX", received, func(r *row) *live.Series { return r.rx })...)
	l.columns = append(l.columns,
		column{"PAUSE", 5, 2, plain, func(r *row, _ int) string { return percent(live.Share(r.pause)) }},
		column{"CNG/s", 5, 2, plain, func(r *row, _ int) string { return brief(live.Mean(r.congestion)) }},
		column{"ERR", 5, 2, plain, func(r *row, _ int) string { return brief(live.MinuteCount(r.errors)) }},
	)
	l.fit(width)
	return l
}

func (l *layout) width() int {
	total := l.nameWidth
	for _, c := range l.columns {
		total += 1 + c.width
	}
	return total
}

// fit leaves out columns until the rest fit, and gives the room that is left to the notes and the histories.
func (l *layout) fit(width int) {
	const shortName = 20
	for rank := 4; rank > 0 && l.width() > width; rank-- {
		if rank == 3 {
			l.nameWidth = max(l.nameWidth-(l.width()-width), min(l.nameWidth, shortName))
		}
		if l.width() > width {
			l.columns = slices.DeleteFunc(l.columns, func(c column) bool { return c.rank == rank })
		}
	}
	l.nameWidth = max(l.nameWidth-max(l.width()-width, 0), 1)
	spare := width - l.width()
	if spare >= noteWidth {
		spare = min((spare-noteWidth)*3/4, spare-noteWidth-causeWidth)
	}
	for i := range l.columns {
		if c := &l.columns[i]; c.heading == "" {
			c.width = min(c.width+max(spare, 0)/2, longestHistory)
		}
	}
}

func (l *layout) heading(byHost bool) line {
	cells := []string{pad("HOST PORT", l.nameWidth)}
	if byHost {
		cells[0] = pad("HOST", l.nameWidth)
	}
	for _, c := range l.columns {
		title := c.heading
		if title == "" {
			title = pad(fmt.Sprintf("%ds", c.width), c.width)
		}
		cells = append(cells, fmt.Sprintf("%*s", c.width, title))
	}
	return say(heading, strings.Join(cells, " "))
}

func (l *layout) line(r *row) line {
	name := map[concern]style{over: faint, faulty: warning, stale: warning, named: alarm}[r.concern]
	spans := []span{{pad(r.name, l.nameWidth), name}}
	if r.absent != "" {
		return line{append(spans, span{" " + r.absent, name}), r.place}
	}
	for _, c := range l.columns {
		spans = append(spans, span{fmt.Sprintf(" %*s", c.width, c.cell(r, c.width)), c.style})
	}
	return line{append(spans, span{" " + strings.Join(r.notes, ", "), name}), r.place}
}

// pad gives a name a width. One that is too long loses its middle, as hosts and ports differ at the ends.
func pad(name string, width int) string {
	for runes, kept := []rune(name), width-1; uniseg.StringWidth(name) > width && kept >= 0; kept-- {
		if kept < len(runes) {
			name = string(runes[:kept/3]) + "…" + string(runes[len(runes)-(kept-kept/3):])
		}
	}
	return name + strings.Repeat(" ", max(width-uniseg.StringWidth(name), 0))
}

// brief writes a number in five characters: 29.4G.
func brief(x float64) string {
	switch {
	case math.IsNaN(x):
		return unknown
	case x > 0 && x < 1:
		return "<1"
	}
	return strings.ReplaceAll(text.SI(x, ""), " ", "")
}

// percent writes a share in four characters. What is not nothing never shows as 0%.
func percent(share float64) string {
	switch {
	case math.IsNaN(share):
		return unknown
	case share > 0 && share < 0.001:
		return "<.1%"
	case share > 0 && share < 0.0995:
		return fmt.Sprintf("%.1f%%", 100*share)
	case share >= 9.995:
		return ">10x"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// levels lack the full block, so that rows stay apart.
var levels = []rune("▁▂▃▄▅▆▇")

// bars draws a second in each character: a blank if its rate is unknown, and a dot if nothing moved.
func bars(s *live.Series, highest float64, width int) string {
	if s == nil {
		return ""
	}
	var drawn []rune
	for _, rate := range s.History[max(len(s.History)-width, 0):] {
		switch {
		case math.IsNaN(rate):
			drawn = append(drawn, ' ')
		case rate <= 0:
			drawn = append(drawn, '.')
		default:
			drawn = append(drawn, levels[int(math.Round(rate/highest*float64(len(levels)-1)))])
		}
	}
	return string(drawn)
}
