package report

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/rdmarec/rdmarec/query"
)

const mostCells, mostCellsOfLine = 3_000_000, 50_000

// A grid is the windows that all lines share.
type grid struct {
	start time.Time
	width time.Duration
	count int
	lines []*line
}

// A cell is a line's window, in the unit that the page shows. It is empty if no time in it has a rate.
type cell struct {
	seconds, min, mean, max float32
	// missed is the part of seconds in which the rate is uncertain.
	missed float32
}

func newGrid(start, end time.Time, lines []*line) *grid {
	finest := max(lines[0].Resolution, lines[0].Step)
	for _, l := range lines {
		finest = min(finest, max(l.Resolution, l.Step))
	}
	g := &grid{lines: lines}
	g.width = tidy(max(end.Sub(start)/time.Duration(min(mostCells/len(lines), mostCellsOfLine)), finest))
	g.start = start.Add(-time.Duration(start.UnixNano()) % g.width)
	g.count = int(end.Sub(g.start)/g.width) + 1
	for _, l := range lines {
		l.cells = make([]cell, g.count)
	}
	return g
}

// tidy rounds up to one digit.
func tidy(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 10 {
		unit *= 10
	}
	return max((d+unit-1)/unit*unit, 1)
}

func (g *grid) add(l *line, w query.Window) {
	_, factor := l.display()
	if i := int(w.Start.Sub(g.start) / g.width); i >= 0 && i < g.count {
		c := cell{float32(w.Seconds), float32(w.Min * factor), float32(w.Mean * factor), float32(w.Max * factor), 0}
		if w.Uncertain && w.Max > 0 {
			c.missed = c.seconds
		}
		l.cells[i] = l.cells[i].join(c)
	}
}

func (c cell) join(d cell) cell {
	switch {
	case c.seconds == 0:
		return d
	case d.seconds == 0:
		return c
	}
	seconds := c.seconds + d.seconds
	return cell{seconds, min(c.min, d.min), c.mean + (d.mean-c.mean)*(d.seconds/seconds), max(c.max, d.max), c.missed + d.missed}
}

// coarsen joins the windows in pairs.
func (g *grid) coarsen() {
	g.width, g.count = 2*g.width, (g.count+1)/2
	for _, l := range g.lines {
		joined := make([]cell, g.count)
		for i, c := range l.cells {
			joined[i/2] = joined[i/2].join(c)
		}
		l.cells = joined
	}
}

// appendCodes appends the line's minima, then its means, then its maxima.
func (l *line) appendCodes(out []byte) []byte {
	for part := range 3 {
		for _, c := range l.cells {
			value := noRate
			if c.seconds > 0 {
				value = encode(float64([...]float32{c.min, c.mean, c.max}[part]))
			}
			out = binary.LittleEndian.AppendUint16(out, uint16(value))
		}
	}
	return out
}

// A code is a rate to three digits: after the two below, 900 codes for each power
// of ten from 1e-30 on. The function decode in page/data.js reads it.
type code uint16

const (
	noRate code = iota
	zeroRate
	firstRate
)

func encode(rate float64) code {
	const leastPower, perPower = -30, 900
	switch {
	case math.IsNaN(rate) || rate < 0:
		return noRate
	case rate < 1e-30:
		return zeroRate
	}
	power := math.Floor(math.Log10(rate))
	digits := math.Round(rate / math.Pow10(int(power)-2))
	return firstRate + code((power-leastPower)*perPower+digits-100)
}
