package capfile

import (
	"bytes"

	"github.com/rdmarec/rdmarec/schema"
)

const (
	hostColumn = iota
	recordingColumn
	deviceColumn
	counterColumn
	tickColumn
	timeColumn
	readColumn
	valueColumn
	deltaColumn
	columnCount

	// Readers decode time_ns, read_ns and value, so the index lists just their pages.
	indexedColumns = valueColumn - timeColumn + 1
)

// A Span holds the first and last time_ns of some rows, and their number.
type Span struct {
	FirstNs, LastNs, Rows int64
}

// Extend widens the span by another.
func (s *Span) Extend(other Span) {
	switch {
	case other.Rows == 0:
	case s.Rows == 0:
		*s = other
	default:
		*s = Span{min(s.FirstNs, other.FirstNs), max(s.LastNs, other.LastNs), s.Rows + other.Rows}
	}
}

// append stores the times as differences, which repeat from one run to the next.
func (s Span) append(dst []byte, previous Span) []byte {
	return appendNumbers(dst, s.Rows, s.FirstNs-previous.FirstNs, s.LastNs-previous.LastNs)
}

func (n *numbers) span(previous Span, mostRows int64) Span {
	s := Span{Rows: n.within(0, mostRows)}
	s.FirstNs = previous.FirstNs + n.next()
	s.LastNs = previous.LastNs + n.next()
	n.bad = n.bad || s.FirstNs < 0 || s.LastNs < s.FirstNs
	return s
}

// A Run is a stretch of a page's rows that belong to one series.
type Run struct {
	Span
	// Series is an index into the file's series.
	Series  int
	Restart bool
	hint
}

// An index describes the row group that follows its frame.
type index struct {
	checksum                uint32
	firstTickNs, lastTickNs int64
	chunks                  [columnCount]chunk
	pages                   []page
	runs                    []Run
	// series is one more than the highest that a parsed run has.
	series int
}

// A chunk is one column of a row group. Its sizes include page headers.
type chunk struct {
	size, uncompressedSize, dictionarySize int64
}

// A page is one batch, which is a Parquet page in each integer column.
type page struct {
	runs, rows int
	columns    [indexedColumns]pagePart
}

type pagePart struct {
	headerSize, size int64
	// checksum covers the header too, as Parquet's does not.
	checksum uint32
}

func (x *index) size() (size int64) {
	for _, c := range x.chunks {
		size += c.size
	}
	return size
}

func (x *index) span() (all Span) {
	for i := range x.runs {
		all.Extend(x.runs[i].Span)
	}
	return all
}

func (x *index) append(dst []byte) []byte {
	dst = appendNumbers(dst, int64(x.checksum), x.firstTickNs, x.lastTickNs-x.firstTickNs)
	for _, c := range x.chunks {
		dst = appendNumbers(dst, c.size, c.uncompressedSize, c.dictionarySize)
	}
	dst = appendNumbers(dst, int64(len(x.pages)))
	for _, p := range x.pages {
		dst = appendNumbers(dst, int64(p.runs))
		for _, part := range p.columns {
			dst = appendNumbers(dst, part.headerSize, part.size, int64(part.checksum))
		}
	}
	var previous Run
	for _, run := range x.runs {
		var restart int64
		if run.Restart {
			restart = 1
		}
		dst = run.append(appendNumbers(dst, int64(run.Series-previous.Series), restart), previous.Span)
		previous = run
	}
	return dst
}

// parse reads an index into x's memory, and returns what follows it.
func (x *index) parse(contents []byte) (rest []byte, err error) {
	n := numbers{rest: contents}
	x.checksum = n.checksum()
	x.firstTickNs = n.next()
	x.lastTickNs = x.firstTickNs + n.next()
	for i := range x.chunks {
		size := n.within(0, maxGroupBytes)
		x.chunks[i] = chunk{size, n.within(0, 1<<40), n.within(0, size)}
	}
	x.pages, x.runs = x.pages[:0], x.runs[:0]
	var sizes [indexedColumns]int64
	for left := n.count(maxGroupRuns); left > 0 && !n.bad; left-- {
		p := page{runs: int(n.within(1, maxGroupRuns))}
		for i := range p.columns {
			headerSize := n.within(0, MaxPageBytes)
			p.columns[i] = pagePart{headerSize, n.within(headerSize, MaxPageBytes), n.checksum()}
			sizes[i] += p.columns[i].size
		}
		x.pages = append(x.pages, p)
	}
	for i, size := range sizes {
		n.bad = n.bad || size != x.chunks[timeColumn+i].size
	}
	if !x.parseRuns(&n) {
		return nil, errLayout
	}
	return n.rest, nil
}

func (x *index) parseRuns(n *numbers) (ok bool) {
	// The runs of one stream mostly follow each other, and so repeat the same few bytes.
	var run Run
	var repeated []byte
	x.series = 0
	for i := range x.pages {
		p := &x.pages[i]
		for range p.runs {
			if len(repeated) > 0 && bytes.HasPrefix(n.rest, repeated) {
				n.rest, run.Series = n.rest[len(repeated):], run.Series+1
			} else {
				before, text := run, n.rest
				run.Series += int(n.within(-MaxSeries, MaxSeries))
				run.Restart = n.within(0, 1) == 1
				run.Span = n.span(run.Span, schema.MaxBatchRows)
				if repeated = nil; run.Series == before.Series+1 && run.Span == before.Span {
					repeated = text[:len(text)-len(n.rest)]
				}
			}
			if p.rows += int(run.Rows); n.bad || run.Rows == 0 || p.rows > schema.MaxBatchRows || run.Series < 0 || len(x.runs) == maxGroupRuns {
				return false
			}
			x.runs, x.series = append(x.runs, run), max(x.series, run.Series+1)
		}
	}
	return !n.bad
}

// An update is what a commit changes in a file's metadata.
type update struct {
	Hints   []byte          `json:"runs,omitempty"`
	Series  []schema.Series `json:"series,omitempty"`
	Ports   []schema.Port   `json:"ports,omitempty"`
	Streams []schema.Stream `json:"streams,omitempty"`
	Events  []schema.Event  `json:"events,omitempty"`
}

// Tally sums up ports and streams over commits or files.
type Tally struct {
	ports   map[string]int
	streams map[int]int
}

// AddPorts returns all with the latest facts of each port.
func (t *Tally) AddPorts(all, more []schema.Port) []schema.Port {
	for _, port := range more {
		*entry(&t.ports, port.Device, &all) = port
	}
	return all
}

// AddStreams returns all with the latest facts of each stream, and its counts added up.
func (t *Tally) AddStreams(all, more []schema.Stream) []schema.Stream {
	for _, stream := range more {
		total := entry(&t.streams, stream.ID, &all)
		stream.Counts = stream.Add(total.Counts)
		*total = stream
	}
	return all
}

// entry returns the element of list that has the key, which it adds if need be.
func entry[K comparable, T any](positions *map[K]int, key K, list *[]T) *T {
	if *positions == nil {
		*positions = map[K]int{}
	}
	at, known := (*positions)[key]
	if !known {
		at = len(*list)
		(*positions)[key] = at
		*list = append(*list, *new(T))
	}
	return &(*list)[at]
}
