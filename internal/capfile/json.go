package capfile

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rdmarec/rdmarec/schema"
)

// lenient reads what encoding/json would, and spares the search for repeated names.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func parseJSON(text []byte, into any, options ...json.Options) error {
	if err := json.Unmarshal(text, into, append(options, lenient)...); err != nil {
		return fmt.Errorf("its metadata is malformed: %w", err)
	}
	return nil
}

// ParseMetadata reads a header or footer. It refuses a later format, whatever its other keys hold.
func ParseMetadata(text []byte, into any) error {
	var head struct {
		FormatVersion int `json:"format_version"`
	}
	if err := parseJSON(text, &head); err != nil {
		return err
	}
	if head.FormatVersion > schema.FormatVersion {
		return &versionError{"format", head.FormatVersion, schema.FormatVersion}
	}
	return parseJSON(text, into)
}

// SeriesLists lets one list of series serve days of files, and hosts that are
// alike. It keeps the last of each length. Its methods may run at once.
type SeriesLists struct {
	byLength sync.Map
	// sharing makes a parser take its lists of series from here.
	sharing json.Options
	once    sync.Once
}

type seriesList struct {
	text   []byte
	series []schema.Series
}

// parse reads JSON into a value, whose list of series may then be shared. A nil receiver shares none.
func (l *SeriesLists) parse(text []byte, into any) error {
	if l == nil {
		return parseJSON(text, into)
	}
	l.once.Do(func() { l.sharing = json.WithUnmarshalers(json.UnmarshalFromFunc(l.parseList)) })
	return parseJSON(text, into, l.sharing)
}

func (l *SeriesLists) parseList(in *jsontext.Decoder, series *[]schema.Series) error {
	text, err := in.ReadValue()
	if err != nil {
		return err
	}
	if known, ok := l.byLength.Load(len(text)); ok && bytes.Equal(known.(seriesList).text, text) {
		*series = known.(seriesList).series
		return nil
	}
	var parsed []schema.Series
	if err := json.Unmarshal(text, &parsed, lenient); err != nil {
		return err
	}
	*series = slices.Clip(parsed)
	l.byLength.Store(len(text), seriesList{bytes.Clone(text), *series})
	return nil
}
