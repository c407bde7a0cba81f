package capfile

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/rdmarec/rdmarec/schema"
)

// A Header opens a file.
type Header struct {
	FormatVersion int              `json:"format_version"`
	Recording     schema.Recording `json:"recording"`
	FileNumber    int              `json:"file_number"`
	Owner         Owner            `json:"owner"`
}

// An Owner says where a file's writer runs, so that recovery can tell if it has gone.
type Owner struct {
	Machine string `json:"machine,omitempty"`
	Boot    string `json:"boot,omitempty"`
	// Locked is set if the writer holds a lock on the file.
	Locked bool `json:"locked,omitempty"`
}

// A GroupEntry says where a row group's frame lies, and what times it covers.
type GroupEntry struct {
	Span
	offset int64
}

// Offset returns where the commit begins in its file.
func (g GroupEntry) Offset() int64 { return g.offset }

// Contents says what a file holds.
type Contents struct {
	schema.Metadata
	Span
	// Spans has one for each series.
	Spans []Span
	// Groups has one for each commit, even if it had no rows.
	Groups []GroupEntry
}

// A Ledger follows a file as it grows, whether it is being written or read
// back after a crash, so that both end in the same footer.
type Ledger struct {
	Contents
	// Size is where the next frame goes.
	Size int64

	// readOnly is set if nothing will be written, so that neither seriesByKey nor rowGroups is needed.
	readOnly    bool
	tally       Tally
	seriesByKey map[[2]string]int
	// rowGroups holds their Parquet metadata, encoded.
	rowGroups     []byte
	rowGroupCount int
	metadataBytes int
}

// Begin returns the ledger of a new file, and the file's first bytes.
func Begin(header Header) (*Ledger, []byte) {
	header.FormatVersion = schema.FormatVersion
	start := appendFrame([]byte(parquetMagic), headerFrame, must(json.Marshal(header)))
	return newLedger(header, int64(len(start))), start
}

func newLedger(header Header, size int64) *Ledger {
	l := &Ledger{Size: size, seriesByKey: map[[2]string]int{}}
	l.Metadata = schema.Metadata{FormatVersion: header.FormatVersion, Recording: header.Recording, FileNumber: header.FileNumber,
		Ports: []schema.Port{}, Series: []schema.Series{}, Streams: []schema.Stream{}, Events: []schema.Event{}}
	return l
}

// An Entry is a commit, made ready for one place in one file.
type Entry struct {
	// Frame and then Body go at the ledger's Size.
	Frame, Body []byte

	index         *index
	update        update
	metadataBytes int
}

// ErrFull says that a commit would take a file past one of its limits.
var ErrFull = fmt.Errorf("a file holds at most %d series and %d MiB of facts about them: select fewer counters", MaxSeries, maxMetadataBytes>>20)

// maxMetadataBytes leaves the rest of the footer to the row groups.
const maxMetadataBytes = maxFooterBytes / 2

// Prepare encodes a commit, whose counts cover just the time since the last.
// The ledger stays as it is until Record.
func (l *Ledger) Prepare(g *Group, progress schema.Progress) (*Entry, error) {
	u := update{Streams: progress.Streams, Events: progress.Events}
	for _, port := range progress.Ports {
		if at, known := l.tally.ports[port.Device]; !known || !reflect.DeepEqual(port, l.Ports[at]) {
			u.Ports = append(u.Ports, port)
		}
	}
	added := map[[2]string]int{}
	for i, series := range g.series {
		key := [2]string{series.Device, series.Counter}
		at, known := l.seriesByKey[key]
		if !known {
			if at, known = added[key]; !known {
				at = len(l.Series) + len(u.Series)
				added[key], u.Series = at, append(u.Series, *series)
			}
		}
		g.index.runs[i].Series = at
	}
	u.Hints = hintsOf(&g.index)
	text := must(json.Marshal(u))
	e := &Entry{Body: g.body, index: &g.index, update: u}
	e.weigh(text)
	if !l.hasRoom(e) {
		return nil, ErrFull
	}
	e.Frame = appendFrame(nil, groupFrame, append(g.index.append(nil), text...))
	return e, nil
}

// weigh bounds what the update adds to the footer. Counts alone add nothing.
func (e *Entry) weigh(updateJSON []byte) {
	if u := e.update; len(u.Series)+len(u.Ports)+len(u.Events) > 0 {
		e.metadataBytes = len(updateJSON)
	}
}

func (l *Ledger) hasRoom(e *Entry) bool {
	return len(l.Groups) < maxGroups && len(l.Series)+len(e.update.Series) <= MaxSeries &&
		l.metadataBytes+e.metadataBytes <= maxMetadataBytes && len(l.rowGroups) < maxFooterBytes-maxMetadataBytes-1<<20
}

// Record notes that the entry is now in the file.
func (l *Ledger) Record(e *Entry) { l.record(e, l.Size+int64(len(e.Frame))) }

func (l *Ledger) record(e *Entry, bodyOffset int64) {
	for i, series := range e.update.Series {
		if !l.readOnly {
			l.seriesByKey[[2]string{series.Device, series.Counter}] = len(l.Series) + i
		}
	}
	if l.Spans = append(l.Spans, make([]Span, len(e.update.Series))...); len(l.Series) == 0 && len(e.update.Series) > 0 {
		l.Series = e.update.Series // other files may share them
	} else {
		l.Series = append(l.Series, e.update.Series...)
	}
	l.Ports = l.tally.AddPorts(l.Ports, e.update.Ports)
	l.Streams = l.tally.AddStreams(l.Streams, e.update.Streams)
	l.Events = append(l.Events, e.update.Events...)
	l.metadataBytes += e.metadataBytes

	for _, run := range e.index.runs {
		l.Spans[run.Series].Extend(run.Span)
	}
	span := e.index.span()
	l.Extend(span)
	l.Groups = append(l.Groups, GroupEntry{span, l.Size})
	if span.Rows > 0 && !l.readOnly {
		l.rowGroups = append(l.rowGroups, l.encodeRowGroup(e.index, span, bodyOffset)...)
		l.rowGroupCount++
	}
	l.Size = bodyOffset + e.index.size()
}
