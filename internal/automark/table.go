package automark

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/rdmarec/rdmarec/schema"
)

const (
	// echoNs is how soon after the first rank another may print the same heading or row.
	echoNs = int64(500 * time.Millisecond)
	// remembered is how many of the latest rows a copy is looked for among.
	remembered = 256
)

// A tableReader finds benchmarks' rows in the lines of one or more ranks.
type tableReader struct {
	// titles holds the latest title of each benchmark, until a heading takes it.
	titles map[string]string
	table  *table
	recent []printedRow
	// cutOff is the start of a row whose figures are still to come.
	cutOff []byte
}

// A table is what follows a heading.
type table struct {
	layout *layout
	// next is the next row, as far as it is known.
	next      schema.Result
	tag       string
	headingNs int64
	// ranks have printed the heading, so each row may come as often.
	ranks   int
	hasRows bool
}

type printedRow struct {
	table  *table
	text   string
	size   int64
	timeNs int64
	copies int
}

// read returns the result that a line holds, or nil if it holds none or one that has been printed before.
func (r *tableReader) read(line []byte, mayBeHeading bool, nowNs int64) *schema.Result {
	tag, text := cutTag(line)
	switch {
	case len(text) == 0:
	case isDigit(text[0]):
		if r.table != nil && (r.cutOff != nil || beginsWithTwoNumbers(text)) {
			return r.readRow(text, nowNs)
		}
	case !mayBeHeading || !mayHoldHeading(text):
	case text[0] == '#' && r.readHeading(string(bytes.TrimSpace(tag)), text, nowNs):
	default:
		r.readTitle(text)
	}
	return nil
}

func (r *tableReader) readTitle(text []byte) {
	for _, l := range layouts {
		if groups := l.title.FindSubmatch(text); groups != nil {
			r.titles = map[string]string{l.benchmark: name(groups[1])}
			return
		}
	}
}

func (r *tableReader) readHeading(tag string, text []byte, nowNs int64) bool {
	for i := range layouts {
		l := &layouts[i]
		groups := l.heading.FindSubmatch(text)
		if groups == nil {
			continue
		}
		switch t := r.table; {
		case t != nil && t.layout == l && !t.hasRows && nowNs-t.headingNs < echoNs:
			t.ranks++
			t.next.StartNs = nowNs
		case t != nil && t.layout == l && tag != t.tag && nowNs-t.headingNs < echoNs:
			t.ranks++
		default:
			unit := l.unit
			if unit == "" {
				unit = name(groups[l.heading.SubexpIndex("unit")])
			}
			r.table = &table{layout: l, tag: tag, headingNs: nowNs, ranks: 1, next: schema.Result{
				StartNs: nowNs, Benchmark: l.benchmark, Test: r.titles[l.benchmark],
				Column: name(groups[l.heading.SubexpIndex("column")]), ReportedUnit: cmp.Or(l.units[unit], unit),
			}}
		}
		r.titles, r.cutOff = nil, nil
		return true
	}
	return false
}

func (r *tableReader) readRow(text []byte, nowNs int64) *schema.Result {
	t := r.table
	groups := t.layout.row.FindSubmatch(text)
	if groups == nil && r.cutOff != nil {
		text = slices.Concat(r.cutOff, []byte(" "), text)
		groups = t.layout.row.FindSubmatch(text)
	} else if groups == nil && t.layout.rowStart != nil {
		r.cutOff = bytes.Clone(t.layout.rowStart.Find(text))
	}
	if groups == nil {
		return nil
	}
	r.cutOff = nil
	size, sizeErr := strconv.ParseInt(string(groups[1]), 10, 64)
	figure, _ := strconv.ParseFloat(string(groups[2]), 64)
	if sizeErr != nil || math.IsInf(figure, 0) || r.isCopy(text, size, nowNs) {
		return nil
	}
	if len(r.recent) == remembered {
		r.recent = r.recent[1:]
	}
	r.recent = append(r.recent, printedRow{t, string(text), size, nowNs, 1})
	result := t.next
	result.EndNs, result.Size, result.Reported = max(nowNs, result.StartNs+shortestPhaseNs), size, figure
	t.next.StartNs, t.hasRows = result.EndNs, true
	return &result
}

// isCopy cannot go by the figure alone, as each end of a latency test has its
// own, nor by the size alone, as one rank may print a size several times.
func (r *tableReader) isCopy(text []byte, size, nowNs int64) bool {
	for i := range r.recent {
		row := &r.recent[i]
		if row.size != size {
			continue
		}
		if row.table == r.table && row.copies < r.table.ranks || row.text == string(text) && nowNs-row.timeNs < echoNs {
			row.copies++
			return true
		}
	}
	return false
}

// cutTag splits off what launchers put before a rank's lines: "[1,0]<stdout>:"
// (Open MPI), "0: " (srun -l), "[0] " (MPICH), "[default0]:" (torchrun), "node1: " (pdsh).
func cutTag(line []byte) (tag, text []byte) {
	line = bytes.TrimSpace(line)
	text = line
	// Open MPI's begins with a [, or with the day of the week.
	if len(text) > 0 && text[0] >= 'A' && text[0] <= '[' {
		if _, rest, found := bytes.Cut(text, []byte("<stdout>:")); found {
			text = bytes.TrimSpace(rest)
		}
	}
	for end := tagLength(text); end > 0; end = tagLength(text) {
		text = bytes.TrimSpace(text[end:])
	}
	return line[:len(line)-len(text)], text
}

// tagLength measures a first word that ends in a colon, or a first pair of brackets. Without one it is 0.
func tagLength(text []byte) int {
	if len(text) > 0 && text[0] == '[' {
		end := bytes.IndexByte(text, ']') + 1
		if end > 0 && end < len(text) && text[end] == ':' {
			end++
		}
		return end
	}
	if end := bytes.IndexByte(text, ' '); end > 0 && text[end-1] == ':' {
		return end
	}
	return 0
}

// beginsWithTwoNumbers spares lines that begin with a date, say, the row's expression.
func beginsWithTwoNumbers(text []byte) bool {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	for i < len(text) && (text[i] == ' ' || text[i] == '\t') {
		i++
	}
	return i < len(text) && isDigit(text[i])
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }
