package capfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/rdmarec/rdmarec/schema"
)

// A Group is an encoded row group, which fits into any file of its recording.
// The zero Group has no rows.
type Group struct {
	index index
	// series holds the series of each run.
	series []*schema.Series
	body   []byte
	span   Span
}

// Span returns the times and number of the group's rows.
func (g *Group) Span() Span { return g.span }

// Ticks is Span by the reads' deadlines, which are the recorder's own times.
// A driver's may stand still, or lie far off.
func (g *Group) Ticks() Span { return Span{g.index.firstTickNs, g.index.lastTickNs, g.span.Rows} }

// Size returns about how many bytes the group takes.
func (g *Group) Size() int64 {
	const bytesForRun = 48
	return int64(len(g.body) + bytesForRun*len(g.series))
}

// An Encoder turns batches into row groups. It writes the pages itself, since
// Parquet writers spend most of their time on names that here are a few runs.
type Encoder struct {
	index  index
	series []*schema.Series
	chunks [columnCount][]byte
	last   [columnCount]lastPage
	hinter hinter

	encoded, compressed []byte
	header              format.PageHeader
	headerBytes         bytes.Buffer
	thrift              *thrift.Encoder
	names               map[string]int
}

// lastPage lets the time columns, which are the same for all series of a read,
// be encoded once.
type lastPage struct {
	values           []int64
	offset           int
	part             pagePart
	uncompressedSize int64
}

// NewEncoder returns an encoder with an empty row group.
func NewEncoder() *Encoder {
	e := &Encoder{names: map[string]int{}}
	e.thrift = thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(&e.headerBytes))
	return e
}

// Add puts a batch into the row group. A batch that it refuses leaves no trace.
func (e *Encoder) Add(batch *schema.Batch) error {
	columns := batch.Columns()
	if err := e.check(batch.Runs(), columns); err != nil {
		return err
	}
	times, ticks, start := columns.TimeNs, columns.TickNs, 0
	for _, run := range batch.Runs() {
		first, last := ticks[0], ticks[run.Rows-1]
		if len(e.series) > 0 {
			first, last = min(first, e.index.firstTickNs), max(last, e.index.lastTickNs)
		}
		e.index.firstTickNs, e.index.lastTickNs = first, last
		e.index.runs = append(e.index.runs, Run{Span: Span{times[0], times[run.Rows-1], int64(run.Rows)}, Restart: run.Restart,
			hint: e.hinter.next(columns, start, start+run.Rows)})
		e.series = append(e.series, run.Series)
		times, ticks, start = times[run.Rows:], ticks[run.Rows:], start+run.Rows
	}
	e.addRepeatable(tickColumn, columns.TickNs)
	e.index.pages = append(e.index.pages, page{len(batch.Runs()), len(columns.Value), [...]pagePart{
		e.addRepeatable(timeColumn, columns.TimeNs),
		e.addRepeatable(readColumn, columns.ReadNs),
		e.addIntegers(valueColumn, columns.Value),
	}})
	e.addIntegers(deltaColumn, columns.Delta)
	return nil
}

func (e *Encoder) check(runs []schema.Run, columns schema.Columns) error {
	size := 0
	for _, chunk := range e.chunks {
		size += len(chunk)
	}
	if size > maxGroupBytes/2 || len(e.series)+len(runs) > maxGroupRuns {
		return fmt.Errorf("over %d MiB or %d runs since the last commit: commit more often", maxGroupBytes/2>>20, maxGroupRuns)
	}
	var ticks, times order
	start := 0
	for _, run := range runs {
		end := start + run.Rows
		if !ticks.holds(columns.TickNs[start:end]) || !times.holds(columns.TimeNs[start:end]) {
			return fmt.Errorf("%s %s: a time is negative or goes back", run.Series.Device, run.Series.Counter)
		}
		start = end
	}
	return nil
}

// order checks runs of times, most of which repeat the run before.
type order struct{ checked []int64 }

// holds reports whether the times never fall, from 0 on.
func (o *order) holds(times []int64) bool {
	if sameValues(times, o.checked) {
		return true
	}
	o.checked = times
	return times[0] >= 0 && slices.IsSorted(times)
}

// Cut ends the row group, and starts the next.
func (e *Encoder) Cut(recording *schema.Recording) *Group {
	if len(e.series) == 0 {
		return &Group{}
	}
	e.addNames(hostColumn, func(*schema.Series) string { return recording.Host })
	e.addNames(recordingColumn, func(*schema.Series) string { return recording.ID })
	e.addNames(deviceColumn, func(s *schema.Series) string { return s.Device })
	e.addNames(counterColumn, func(s *schema.Series) string { return s.Counter })

	g := &Group{index: e.index, series: slices.Clone(e.series), body: slices.Concat(e.chunks[:]...), span: e.index.span()}
	g.index.pages, g.index.runs, g.index.checksum = slices.Clone(e.index.pages), slices.Clone(e.index.runs), checksum(g.body)

	e.index, e.series = index{pages: e.index.pages[:0], runs: e.index.runs[:0]}, e.series[:0]
	e.hinter.timeNs = e.hinter.timeNs[:0]
	for i := range e.chunks {
		e.chunks[i], e.last[i].values = e.chunks[i][:0], e.last[i].values[:0]
	}
	return g
}

func (e *Encoder) addRepeatable(column int, values []int64) pagePart {
	last, chunk := &e.last[column], &e.index.chunks[column]
	if sameValues(values, last.values) {
		e.chunks[column] = append(e.chunks[column], e.chunks[column][last.offset:][:last.part.size]...)
		chunk.size += last.part.size
		chunk.uncompressedSize += last.uncompressedSize
		return last.part
	}
	before := *chunk
	last.part = e.addIntegers(column, values)
	last.offset, last.uncompressedSize = int(before.size), chunk.uncompressedSize-before.uncompressedSize
	last.values = append(last.values[:0], values...)
	return last.part
}

// sameValues compares as bytes, which is several times faster than slices.Equal.
func sameValues(a, b []int64) bool {
	return bytes.Equal(arrow.Int64Traits.CastToBytes(a), arrow.Int64Traits.CastToBytes(b))
}

func (e *Encoder) addIntegers(column int, values []int64) pagePart {
	if column <= readColumn || isMostlyStill(values) {
		e.encoded = appendByteDeltas(e.encoded[:0], values)
	} else {
		e.encoded = must(deltaEncoding.EncodeInt64(e.encoded, values))
	}
	e.header = dataPageHeader(len(values), format.DeltaBinaryPacked)
	return e.addPage(column)
}

// isMostlyStill reports whether few values differ from the one before. The jumps between runs are
// then most of a page, and the tightest packing would spread each over a block that zstd cannot shrink.
func isMostlyStill(values []int64) bool {
	left := len(values) / 16
	for i := 1; i < len(values) && left >= 0; i++ {
		if values[i] != values[i-1] {
			left--
		}
	}
	return left >= 0
}

// addNames writes a dictionary, and one page with a run of its indexes for each run of rows.
func (e *Encoder) addNames(column int, nameOf func(*schema.Series) string) {
	clear(e.names)
	e.encoded = e.encoded[:0]
	for i, series := range e.series {
		name := nameOf(series)
		if i > 0 && name == nameOf(e.series[i-1]) {
			continue
		}
		if _, known := e.names[name]; !known {
			e.names[name] = len(e.names)
			e.encoded = append(le.AppendUint32(e.encoded, uint32(len(name))), name...)
		}
	}
	e.header = format.PageHeader{Type: format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(len(e.names)), Encoding: format.Plain})}
	e.index.chunks[column].dictionarySize = e.addPage(column).size

	width := max(1, bits.Len(uint(len(e.names)-1)))
	e.encoded = append(e.encoded[:0], byte(width))
	var rows, repeats int64
	for i, series := range e.series {
		repeats += e.index.runs[i].Rows
		if name := nameOf(series); i+1 == len(e.series) || name != nameOf(e.series[i+1]) {
			e.encoded = binary.AppendUvarint(e.encoded, uint64(repeats)<<1)
			end := len(e.encoded) + (width+7)/8
			e.encoded = le.AppendUint32(e.encoded, uint32(e.names[name]))[:end]
			rows, repeats = rows+repeats, 0
		}
	}
	e.header = dataPageHeader(int(rows), format.RLEDictionary)
	e.addPage(column)
}

func dataPageHeader(rows int, encoding format.Encoding) format.PageHeader {
	return format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(rows), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE})}
}

// codecOf leaves out compression where one short name is all there is.
func codecOf(column int) format.CompressionCodec {
	if column == hostColumn || column == recordingColumn {
		return format.Uncompressed
	}
	return format.Zstd
}

// addPage appends e.header and e.encoded to a column.
func (e *Encoder) addPage(column int) pagePart {
	data := e.encoded
	if codecOf(column) == format.Zstd {
		e.compressed = compress(e.compressed[:0], data)
		data = e.compressed
	}
	e.header.UncompressedPageSize, e.header.CompressedPageSize = int32(len(e.encoded)), int32(len(data))
	e.header.CRC = int32(crc32.ChecksumIEEE(data))
	e.headerBytes.Reset()
	must(0, e.thrift.Encode(&e.header))

	start := len(e.chunks[column])
	e.chunks[column] = append(append(e.chunks[column], e.headerBytes.Bytes()...), data...)
	written := e.chunks[column][start:]
	e.index.chunks[column].size += int64(len(written))
	e.index.chunks[column].uncompressedSize += int64(e.headerBytes.Len() + len(e.encoded))
	return pagePart{int64(e.headerBytes.Len()), int64(len(written)), checksum(written)}
}
