package automark

import (
	"bytes"
	"regexp"
	"sync"
)

// The suites, as a result names them. rccl-tests prints the same as nccl-tests.
const (
	nccl     = "nccl-tests"
	perftest = "perftest"
	osu      = "osu"
	imb      = "imb"
)

// A layout describes a benchmark's table. The expressions see a line without
// its launcher's tag, and without spaces at either end.
type layout struct {
	benchmark string
	// heading has the groups "column" and, unless unit is set, "unit".
	heading func() *regexp.Regexp
	unit    string
	// figure is the place of that column in a row, where the size has 0. If it is not set, each word of the heading is a column.
	figure int
}

// re compiles an expression when it is first used, so that a recorder starts without them.
func re(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// layouts are tried in this order.
var layouts = []layout{
	{benchmark: nccl, heading: re(`^#\s*(?:size|bytes)\s.*?\salgbw\s+(?P<column>busbw)\b`), unit: "GB/s"},

	{benchmark: perftest, heading: re(`^#bytes\s+#iterations\s+BW peak\S*\s+(?P<column>BW average)\[(?P<unit>[^\]]+)\]`), figure: 3},
	{benchmark: perftest, heading: re(`^#bytes\s+#iterations\s+t_min\S*\s+t_max\S*\s+(?P<column>t_typical)\[(?P<unit>[^\]]+)\]`), figure: 4},
	// With --duration.
	{benchmark: perftest, heading: re(`^#bytes\s+#iterations\s+(?P<column>t_avg)\[(?P<unit>[^\]]+)\]`), figure: 2},

	// osu_mbw_mr.
	{benchmark: osu, heading: re(`^# ?Size\s+(?P<column>(?P<unit>MB/s))(?:\s|$)`), figure: 1},
	{benchmark: osu, heading: re(`^# ?Size\s+(?P<column>[A-Za-z][\w. -]*?) ?\((?P<unit>us|MB/s)\)`), figure: 1},

	{benchmark: imb, heading: re(`^#bytes\s+#repetitions\s(?:.*\s)?(?P<column>Mbytes/sec)`), unit: "MB/s"},
	{benchmark: imb, heading: re(`^#bytes\s+#repetitions\s(?:.*\s)?(?P<column>t_avg|t_ovrl|t)\[(?P<unit>usec)\]`)},
}

// trueUnits gives the meaning of a printed unit, where that differs.
var trueUnits = map[string]string{"MB/sec": "MiB/s", "MiB/sec": "MiB/s", "Gb/sec": "Gb/s", "usec": "us"}

// titles name the test in their group. One comes before the heading, if at all.
var titles = map[string]func() *regexp.Regexp{
	nccl:     re(`^# Collective test starting: (\S+)`),
	perftest: re(`^(\w[\w ]* (?:BW|Latency)(?: forwarding| Multicast)* Test)\b`),
	osu:      re(`^# (OSU .*?)(?: v[\d.]+\S*)?$`),
	imb:      re(`^# Benchmarking (\S+)`),
}

// These lines say more of the table that follows.
var (
	osuDatatype = re(`^# Datatype: (\w+)`)

	imbList      = re(`^# List of Benchmarks to run`)
	imbProcesses = re(`^# (?:#processes = (\d+)|\( (\d+ groups of \d+) processes)`)
	imbMode      = re(`^#\s+MODE: (\S+)`)

	perftestServer = re(`^\* Waiting for client to connect`)
	perftestDevice = re(`^Dual-port\s*: \w+\s+Device\s*: (\S+)`)
	// With --report-both, a row is followed by a table for each of its two halves.
	perftestHalf = re(`^(?:Local|Remote) results:$`)
)

// Each of the lines above has one of plainWords, or a # and one of headingWords.
var (
	plainWords   = bytes.Split([]byte("Test|Waiting for client|Dual-port| results:"), []byte("|"))
	headingWords = bytes.Fields([]byte("busbw #bytes Size OSU Collective Benchmark Datatype processes MODE"))
)

// mayHoldHeading spares most lines the expressions.
func mayHoldHeading(text []byte) bool {
	return holdsAny(text, plainWords) || bytes.IndexByte(text, '#') >= 0 && holdsAny(text, headingWords)
}

var (
	columnGap  = re(`\s\s+|\t|\s*\|\s*`)
	columnName = re(`(?i)^#|/s|[(\[].*[)\]]|^(?:size|bytes?|len|length|count|iter\w*|rep\w*|time|[mun]s(?:ecs?)?|lat|latency|bw|bandwidth|rate|min|max|avg|mean)$`)
)

// looksLikeHeading tells the heading of an unknown table from the messages that come between rows.
// It is a comment, or most of its words stand apart or are usual names of columns.
func looksLikeHeading(text []byte) bool {
	if bytes.IndexByte(text, ':') >= 0 {
		return false
	}
	if comment, ok := bytes.CutPrefix(text, []byte("#")); ok {
		// nccl-tests has a line of units under its heading.
		comment = bytes.TrimLeft(comment, " \t#-=")
		return len(comment) > 0 && comment[0] != '('
	}
	words := bytes.Fields(text)
	names := 0
	for _, word := range words {
		if _, isNumber := parseNumber(word); isNumber {
			return false
		}
		if columnName().Match(word) {
			names++
		}
	}
	columns := len(columnGap().FindAllIndex(text, -1)) + 1
	return len(words) > 1 && (2*names > len(words) || columns > 1 && 2*columns >= len(words))
}
