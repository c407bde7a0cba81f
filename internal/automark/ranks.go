package automark

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/schema"
)

// mostRanks bounds the memory. The tables of further ranks are passed over.
const mostRanks = 4096

// A tableReader finds benchmarks' rows in the lines of one or more ranks.
type tableReader struct {
	// ranks has those that have printed a title or a heading, by their tags.
	ranks map[string]*rank
	// open counts those whose table has not ended.
	open int
}

// A rank is all that prints under one launcher's tag, or under none.
type rank struct {
	name string
	// table is the latest. It has ended unless isOpen is set.
	table  *table
	isOpen bool
	// coming is what has been said of the next table.
	coming preamble
	// servers counts the ends of the table's test that waited for a client.
	servers int
	// imbSinceNs is when IMB began its next benchmark, if that is known. It prints a heading only once it has run the first size.
	imbSinceNs int64
	recent     []printedRow
	found      []schema.Result
}

type preamble struct {
	benchmark, title, dataType string
	devices                    []string
	servers                    int
	// halves counts the tables to come that only split up a row.
	halves int
}

func (p *preamble) addToTitle(detail string) { p.title = name([]byte(p.title + ", " + detail)) }

// read returns the results that a line ends.
func (t *tableReader) read(line []byte, mayBeHeading bool, nowNs int64) []schema.Result {
	tag, text := cutTag(line)
	if len(text) == 0 {
		return nil
	}
	mayBeKnown := mayBeHeading && mayHoldHeading(text)
	mayBeRow := beginsWithNumber(text)
	mayEnd := t.open > 0 && !mayBeRow && looksLikeHeading(text)
	if !mayBeKnown && !mayBeRow && !mayEnd {
		return nil
	}
	name := rankOf(tag)
	if t.ranks[name] == nil {
		if !mayBeKnown || len(t.ranks) == mostRanks {
			return nil
		}
		if t.ranks == nil {
			t.ranks = map[string]*rank{}
		}
		t.ranks[name] = &rank{name: name}
	}
	r := t.ranks[name]
	if r.isOpen {
		t.open--
	}
	switch {
	case mayBeRow:
		if r.isOpen {
			r.readRow(text, nowNs)
		}
	case mayBeKnown && (r.readHeading(text, nowNs) || r.readPreamble(text, nowNs)):
	case mayEnd:
		r.endTable()
	}
	if r.isOpen {
		t.open++
	}
	return r.take()
}

// finish returns the rows whose ends never came.
func (t *tableReader) finish() (results []schema.Result) {
	for _, name := range slices.Sorted(maps.Keys(t.ranks)) {
		t.ranks[name].endTable()
		results = append(results, t.ranks[name].take()...)
	}
	return results
}

func (r *rank) take() (found []schema.Result) {
	found, r.found = r.found, nil
	return found
}

func (r *rank) endTable() {
	r.endRow()
	r.isOpen = false
}

func (r *rank) readHeading(text []byte, nowNs int64) bool {
	t := newTable(text, nowNs)
	if t == nil {
		return false
	}
	last, said := r.table, r.coming
	if r.endTable(); said.halves > 0 {
		r.coming.halves--
		return true
	}
	r.coming, r.isOpen = preamble{}, true
	isLikeLast := last != nil && last.layout == t.layout && last.next.Column == t.next.Column && last.next.ReportedUnit == t.next.ReportedUnit
	if said.benchmark == t.layout.benchmark {
		t.next.Test = said.title
	} else if isLikeLast {
		t.next.Test = last.next.Test
	}
	if t.layout.benchmark == osu {
		t.next.Type = said.dataType
	}
	if isLikeLast && !last.hasRows && nowNs-last.headingNs < echoNs && last.next.Test == t.next.Test && last.next.Type == t.next.Type {
		last.printers, r.servers = last.printers+1, r.servers+said.servers
		last.next.StartNs, last.next.Device = nowNs, ""
		return true
	}
	if len(said.devices) == 1 {
		t.next.Device = said.devices[0]
	}
	if t.layout.benchmark == imb {
		t.next.StartNs = cmp.Or(r.imbSinceNs, nowNs)
	}
	t.next.Rank = r.name
	r.table, r.servers, r.imbSinceNs = t, said.servers, 0
	return true
}

// readPreamble reports whether the text is one of the known lines that come before a heading.
func (r *rank) readPreamble(text []byte, nowNs int64) bool {
	for benchmark, title := range titles {
		if groups := title().FindSubmatch(text); groups != nil {
			r.readTitle(benchmark, name(groups[1]))
			return true
		}
	}
	var groups [][]byte
	is := func(line func() *regexp.Regexp) bool {
		groups = line().FindSubmatch(text)
		return groups != nil
	}
	switch {
	case is(osuDatatype):
		r.coming.dataType = name(groups[1])
		// Some versions print it after the heading, and do not repeat that.
		if r.isOpen && r.table.layout.benchmark == osu {
			r.table.next.Type, r.table.next.StartNs = r.coming.dataType, nowNs
		}
	case is(imbList):
		r.endTable()
		r.coming, r.imbSinceNs = preamble{}, nowNs
	case is(imbProcesses):
		r.coming.addToTitle(cmp.Or(string(groups[1]), string(groups[2])) + " processes")
	case is(imbMode):
		r.coming.addToTitle(strings.ToLower(string(groups[1])))
	case is(perftestDevice):
		// Two are enough to know that the table's cannot be told.
		r.coming.devices = append(r.coming.devices[:min(len(r.coming.devices), 1)], name(groups[1]))
	case is(perftestServer):
		r.coming.servers++
	case is(perftestHalf):
		r.coming.halves++
	default:
		return false
	}
	return true
}

func (r *rank) readTitle(benchmark, title string) {
	// A second perftest may start while the first prints its rows.
	if r.isOpen && (benchmark != perftest || r.table.layout.benchmark != perftest) {
		r.endTable()
	}
	if benchmark == imb && r.coming.benchmark == imb { // the table of the title before was not read
		r.imbSinceNs = 0
	}
	r.coming.benchmark, r.coming.title, r.coming.dataType, r.coming.halves = benchmark, title, "", 0
}

// beginsWithNumber spares lines that begin with a date, say, the work of reading a row.
func beginsWithNumber(text []byte) bool {
	end := leadingDigits(text)
	return end > 0 && end < len(text) && strings.IndexByte(" \t.e", text[end]) >= 0
}
