package capfile

import (
	"bytes"
	"slices"
	"strconv"
	"sync"

	"github.com/rdmarec/rdmarec/schema"
)

// Facts are what one commit says beside its rows.
type Facts struct {
	// Ports holds those that are new to the file, or have changed.
	Ports   []schema.Port   `json:"ports"`
	Streams []schema.Stream `json:"streams"`
	Events  []schema.Event  `json:"events"`
	// StartNs is the first tick_ns, or 0 if the commit has no rows.
	StartNs int64 `json:"-"`
}

// Facts returns those of the commit that the decoder is at.
func (d *Decoder) Facts() (Facts, error) {
	facts := Facts{StartNs: d.index.firstTickNs}
	_, rest := cutSeries(d.update)
	err := parseJSON(rest, &facts)
	return facts, err
}

// streamForm is how a stream begins in a commit's JSON, up to its counts.
var streamForm = [...]string{`{"id":`, `,"interval_ns":`, `,"usual_read_ns":`}

// Paces yields the interval and usual read time of each stream in the commit that the decoder
// is at. It picks them out of the text: parsing that takes as long as reading a tenth of the rows.
func (d *Decoder) Paces(yield func(stream int, intervalNs, usualReadNs int64)) error {
	_, text, _ := bytes.Cut(d.update, []byte(`"streams":[`))
	for {
		var numbers [len(streamForm)]int64
		for i, key := range streamForm {
			var found bool
			if _, text, found = bytes.Cut(text, []byte(key)); !found && i == 0 {
				return nil
			}
			digits, _, _ := bytes.Cut(text, []byte(","))
			var err error
			if numbers[i], err = strconv.ParseInt(string(digits), 10, 64); err != nil {
				return errLayout
			}
		}
		yield(int(numbers[0]), numbers[1], numbers[2])
	}
}

// cutSeries takes the list of series out of a footer's or a commit's JSON. It is
// most of the text, and takes a millisecond to parse. No string can hold these keys, as quotes are escaped.
func cutSeries(text []byte) (list, rest []byte) {
	const key = `"series":`
	start := bytes.Index(text, []byte(key+"[{")) + len(key)
	if start < len(key) {
		return nil, text
	}
	for _, next := range []string{`}],"ports":[`, `}],"streams":[`} {
		if length := bytes.Index(text[start:], []byte(next)) + len("}]"); length >= len("}]") {
			return text[start : start+length], slices.Concat(text[:start], []byte("null"), text[start+length:])
		}
	}
	return nil, text
}

// SeriesLists lets one list of series serve days of files, and hosts that are
// alike. It keeps the last of each length. Its methods may run at once.
type SeriesLists struct{ byLength sync.Map }

type seriesList struct {
	text   []byte
	series []schema.Series
}

// parse reads JSON into a value, whose list of series may then be shared. A nil receiver shares none.
func (l *SeriesLists) parse(text []byte, into any, series *[]schema.Series) error {
	list, rest := cutSeries(text)
	if l == nil || list == nil {
		return parseJSON(text, into)
	}
	if known, ok := l.byLength.Load(len(list)); ok && bytes.Equal(known.(seriesList).text, list) {
		err := parseJSON(rest, into)
		*series = known.(seriesList).series
		return err
	}
	if err := parseJSON(text, into); err != nil {
		return err
	}
	*series = slices.Clip(*series)
	l.byLength.Store(len(list), seriesList{bytes.Clone(list), *series})
	return nil
}
