package top

import (
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/schema"
)

type style int

const (
	plain style = iota
	strong
	faint
	heading
	sent
	received
	warning
	alarm
)

type span struct {
	text  string
	style style
}

// A line may stand for a place, which the user can then open.
type line struct {
	spans []span
	place place
}

func say(s style, words string) line { return line{spans: []span{{words, s}}} }

func (l line) String() string {
	return strings.TrimRight(strings.Join(lists.Map(l.spans, func(s span) string { return s.text }), ""), " ")
}

// A page is what one view comes to. Only its body scrolls.
type page struct {
	title line
	// remarks has the lines of each sentence above the table.
	remarks [][]line
	heading line
	body    []line
}

// choices are what the user has asked to see.
type choices struct {
	window time.Duration
	order  int
	filter string
	opened place
	// otherRows asks for a row for each port where there would be one for each host, and the other way round.
	otherRows bool
}

// Print writes a view as a plain table, with all its rows and findings.
func Print(w io.Writer, v *live.View, window time.Duration, now time.Time) error {
	const width = 110
	p := (&choices{window: window}).page(v, now, width)
	lines := slices.Concat([]line{p.title}, slices.Concat(p.remarks...), []line{p.heading}, p.body)
	_, err := io.WriteString(w, strings.Join(lists.Map(lines, line.String), "\n")+"\n\n")
	return err
}

func (c *choices) page(v *live.View, now time.Time, width int) *page {
	p := &page{title: c.title(v, now)}
	remark := func(s style, sentence string) { p.remarks = append(p.remarks, wrap(s, sentence, width)) }
	var jobs []string
	if v.Diagnosis != nil && !v.Diagnosis.Stale(now) {
		jobs = jobLines(v.Diagnosis)
	} else if len(v.Hosts) > 0 && !slices.ContainsFunc(v.Hosts, func(h *live.Host) bool { return !h.Stale(now) }) {
		remark(warning, "Nothing is being recorded now. rdmarec query and rdmarec diagnose read what is stored.")
	}
	// On a low screen, many jobs must not push the findings out.
	const mostBefore = 2
	for _, job := range jobs[:min(len(jobs), mostBefore)] {
		remark(plain, job)
	}
	findings := findingsOf(v, now)
	first, rest := verdict.Foremost(findings, 1)
	for _, f := range slices.Concat(first, rest) {
		tone := warning
		if verdict.Accuses(f) {
			tone = alarm
		}
		if c.opened == (place{}) || slices.Contains(f.Hosts, c.opened.host) {
			remark(tone, verdict.Line(f, areNumbered(v.Diagnosis)))
		}
	}
	for _, job := range jobs[min(len(jobs), mostBefore):] {
		remark(plain, job)
	}
	for _, problem := range v.Problems {
		remark(warning, text.Safe(problem.Error()))
	}
	rows := c.rows(v, now)
	l := newLayout(rows, width)
	p.heading, p.body = l.heading(c.byHost(v)), lists.Map(rows, l.line)
	if c.opened != (place{}) {
		p.body = append(p.body, c.details(v, now, width)...)
	} else if len(rows) == 0 && len(v.Hosts) > 0 {
		p.body = []line{say(faint, "No row passes the filter.")}
	}
	return p
}

func (c *choices) title(v *live.View, now time.Time) line {
	title := say(strong, now.Format(time.TimeOnly)+" ")
	if v.Simulated {
		title.spans = append(title.spans, span{"simulated: ", warning})
	}
	about := text.Counted(len(v.Hosts), "host")
	if silent := len(lists.Filter(v.Hosts, func(h *live.Host) bool { return h.Stale(now) && !h.Ended })); silent > 0 {
		about += fmt.Sprintf(" (%d stale)", silent)
	}
	about += ", " + text.Counted(countPorts(v), "port")
	figures := "means and peaks"
	if c.byHost(v) {
		figures = "sums, and any port's peak,"
	}
	about += fmt.Sprintf("; %s of %s", figures, c.window)
	title.spans = append(title.spans, span{about, plain})
	return title
}

// wrap breaks a sentence between words, and indents the lines after the first.
func wrap(s style, sentence string, width int) (lines []line) {
	current := ""
	for i, word := range strings.Split(sentence, " ") {
		switch {
		case i == 0:
			current = word
		case uniseg.StringWidth(current)+1+uniseg.StringWidth(word) > width:
			lines, current = append(lines, say(s, current)), "  "+word
		default:
			current += " " + word
		}
	}
	return append(lines, say(s, current))
}

// details lists the facts of an opened port, and the counters that moved in what is opened.
func (c *choices) details(v *live.View, now time.Time, width int) []line {
	lines, still := []line{{}}, 0
	counters := table.NewText("PORT", "COUNTER", ">MEAN", ">PEAK", ">IN A MINUTE", "GROUP")
	for _, h := range v.Hosts {
		for _, p := range c.portsOf(h) {
			device := text.Shorten(p.Device, longestName)
			if c.opened.device != "" {
				lines, device = append(wrap(faint, facts(p.Port), width), line{}), ""
			}
			for _, s := range p.Series {
				switch {
				case s.Stale(now) || !c.passes(s.Counter):
				case s.Minute.Increase == 0 && !s.Minute.Saturated && (s.Kind != schema.Gauge || s.Minute.Mean == 0):
					still++
				default:
					counters.Add(device, text.Shorten(s.Counter, 48), show.Rate(&s.Series, s.Window.Mean), show.Rate(&s.Series, s.Window.Peak), increase(s), string(s.Group))
				}
			}
		}
	}
	counters.Fit(width, "GROUP", "IN A MINUTE")
	var printed strings.Builder
	_ = counters.Print(&printed) // a Builder does not fail
	s := heading
	for one := range strings.Lines(printed.String()) {
		lines, s = append(lines, say(s, strings.TrimSuffix(one, "\n"))), plain
	}
	if still > 0 {
		lines = append(lines, say(faint, text.Counted(still, "counter")+" stood still in the last minute."))
	}
	return lines
}

func increase(s *live.Series) string {
	switch {
	case s.Minute.Saturated:
		return "stuck"
	case s.Kind == schema.Gauge:
		return "gauge"
	}
	delta, _ := big.NewFloat(s.Minute.Increase).Int(nil)
	return show.Delta(s.Unit, delta)
}

func facts(p schema.Port) string {
	var said []string
	add := func(known bool, fact string) {
		if known {
			said = append(said, verdict.Name(fact))
		}
	}
	for _, word := range []string{p.Driver, p.LinkLayer, p.State} {
		add(word != "", word)
	}
	add(p.BitsPerSecond > 0, text.SI(float64(p.BitsPerSecond), "b/s"))
	add(p.MTU > 0, fmt.Sprint("MTU ", p.MTU))
	add(p.Firmware != "", "firmware "+p.Firmware)
	return strings.Join(said, ", ")
}
