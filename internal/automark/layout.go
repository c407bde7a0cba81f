package automark

import (
	"bytes"
	"regexp"
)

// A layout describes a benchmark's table. The expressions see a line without
// its launcher's tag, and without spaces at either end.
type layout struct {
	benchmark string
	// title names the test in its group. It comes before the heading, if at all.
	title *regexp.Regexp
	// heading begins with # and has the groups "column" and, unless unit is set, "unit".
	heading *regexp.Regexp
	unit    string
	// row begins with two numbers, and has the size and the figure as its groups.
	row *regexp.Regexp
	// rowStart matches a row that other output cut off before its figures.
	rowStart *regexp.Regexp
	// units gives the true meaning of a printed unit, where that differs.
	units map[string]string
}

const (
	number = `\d+(?:\.\d+)?(?:e[-+]?\d+)?`
	// The size, count, type and perhaps redop; then time, algbw, busbw and #wrong, out of place.
	ncclStart   = `^(\d+)\s+\d+\s+[a-z]\w*(?:\s+[a-z]+)?`
	ncclFigures = `\s+` + number + `\s+` + number + `\s+(` + number + `)\s+(?:N/A|` + number + `)(?:\s|$)`
)

var (
	re = regexp.MustCompile

	ncclTitle     = re(`^# Collective test starting: (\S+)`)
	perftestTitle = re(`^(\w[\w ]* (?:BW|Latency) Test)\b`)
	perftestUnits = map[string]string{"MB/sec": "MiB/s", "MiB/sec": "MiB/s", "Gb/sec": "Gb/s", "usec": "us"}
	osuTitle      = re(`^# (OSU .*?)(?: v[\d.]+\S*)?$`)
	osuRow        = re(`^(\d+)\s+(` + number + `)(?:\s+(?:` + number + `|Pass|Fail|passed|failed))*$`)
)

// Each heading and title has "Test", or a # and one of headingWords.
var headingWords = [][]byte{[]byte("busbw"), []byte("#bytes"), []byte("Size"), []byte("OSU"), []byte("Collective")}

// mayHoldHeading spares most lines the expressions.
func mayHoldHeading(text []byte) bool {
	return bytes.Contains(text, []byte("Test")) || bytes.IndexByte(text, '#') >= 0 && holdsAny(text, headingWords)
}

// layouts are tried in this order.
var layouts = []layout{
	{
		// rccl-tests prints the same.
		benchmark: "nccl-tests",
		title:     ncclTitle,
		heading:   re(`^#\s*size\s.*\sroot\s.*?\salgbw\s+(?P<column>busbw)\b`),
		unit:      "GB/s",
		row:       re(ncclStart + `(?:\s+-?\d+)?` + ncclFigures),
		rowStart:  re(ncclStart + `\s+-?\d+`),
	},
	{
		// Older versions have no root for most collectives.
		benchmark: "nccl-tests",
		title:     ncclTitle,
		heading:   re(`^#\s*(?:size|bytes)\s.*?\salgbw\s+(?P<column>busbw)\b`),
		unit:      "GB/s",
		row:       re(ncclStart + ncclFigures),
		rowStart:  re(`^\d+\s+\d+\s+[a-z]\w*`),
	},
	{
		benchmark: "perftest",
		title:     perftestTitle,
		heading:   re(`^#bytes\s+#iterations\s+BW peak\S*\s+(?P<column>BW average)\[(?P<unit>[^\]]+)\]`),
		row:       re(`^(\d+)\s+\d+\s+(?:` + number + `|-?nan|inf)\s+(` + number + `)(?:\s|$)`),
		units:     perftestUnits,
	},
	{
		benchmark: "perftest",
		title:     perftestTitle,
		heading:   re(`^#bytes\s+#iterations\s+t_min\S*\s+t_max\S*\s+(?P<column>t_typical)\[(?P<unit>[^\]]+)\]`),
		row:       re(`^(\d+)\s+\d+\s+` + number + `\s+` + number + `\s+(` + number + `)(?:\s|$)`),
		units:     perftestUnits,
	},
	{
		// A latency test with --duration.
		benchmark: "perftest",
		title:     perftestTitle,
		heading:   re(`^#bytes\s+#iterations\s+(?P<column>t_avg)\[(?P<unit>[^\]]+)\]`),
		row:       re(`^(\d+)\s+\d+\s+(` + number + `)(?:\s|$)`),
		units:     perftestUnits,
	},
	{
		benchmark: "osu",
		title:     osuTitle,
		heading:   re(`^# ?Size\s+(?P<column>[A-Za-z][\w. -]*?) ?\((?P<unit>us|MB/s)\)`),
		row:       osuRow,
	},
	{
		// osu_mbw_mr.
		benchmark: "osu",
		title:     osuTitle,
		heading:   re(`^# ?Size\s+(?P<column>(?P<unit>MB/s))\s+Messages/s`),
		row:       osuRow,
	},
}
