package export

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"slices"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/rdmarec/rdmarec/internal/version"
)

const magic = "PAR1"

// A wideFile writes Parquet with thousands of columns: a time, a phase, and
// rates. The footer describes each column of each row group. The writer of parquet-go
// holds all that in memory until the end, and about 20 KiB for each column, so its
// memory grows with the file. This one keeps the descriptions in a scratch file.
type wideFile struct {
	out     *bufio.Writer
	offset  int64
	scratch *os.File
	schema  []format.SchemaElement
	rows    int64
	groups  int

	// These describe the row group that is being filled.
	chunks                 []chunk
	groupRows, groupBytes  int64
	firstMicro, lastMicro  int64
	levels, page, squeezed []byte
}

// A chunk is one column of a row group.
type chunk struct {
	pages        [][]byte
	bytes, plain int64
}

var compact thrift.CompactProtocol

func newWideFile(w io.Writer, names []string, scratchDir string) (*wideFile, error) {
	scratch, err := os.CreateTemp(scratchDir, ".rdmarec-footer-")
	if err != nil {
		return nil, err
	}
	os.Remove(scratch.Name()) // where an open file can be removed, not even a kill leaves it behind
	f := &wideFile{out: bufio.NewWriterSize(w, 1<<20), scratch: scratch, schema: schemaOf(names), chunks: make([]chunk, len(names))}
	f.write([]byte(magic))
	return f, nil
}

func (f *wideFile) removeScratch() {
	f.scratch.Close()
	os.Remove(f.scratch.Name())
}

func schemaOf(names []string) []format.SchemaElement {
	elements := []format.SchemaElement{{Name: "rates", NumChildren: thrift.New(int32(len(names)))}}
	for _, name := range names {
		elements = append(elements, format.SchemaElement{Name: name, Type: thrift.New(format.Double), RepetitionType: thrift.New(format.Optional)})
	}
	// Spark refuses timestamps in nanoseconds.
	time, phase := &elements[1], &elements[2]
	time.Type, time.RepetitionType, time.ConvertedType = thrift.New(format.Int64), thrift.New(format.Required), thrift.New(deprecated.TimestampMicros)
	time.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	phase.Type, phase.ConvertedType, phase.LogicalType.Value = thrift.New(format.ByteArray), thrift.New(deprecated.UTF8), &format.StringType{}
	return elements
}

// write leaves its error to the next Flush.
func (f *wideFile) write(data []byte) {
	n, _ := f.out.Write(data)
	f.offset += int64(n)
}

// addPage takes PLAIN values, and a 1 or 0 for each row that has one or not.
func (f *wideFile) addPage(column, rows int, present, values []byte) (err error) {
	f.page = f.page[:0]
	if column > 0 {
		if f.levels, err = (&rle.Encoding{BitWidth: 1}).EncodeLevels(f.levels, present); err != nil {
			return err
		}
		f.page = append(binary.LittleEndian.AppendUint32(f.page, uint32(len(f.levels))), f.levels...)
	}
	f.page = append(f.page, values...)
	f.squeezed = snappy.Encode(f.squeezed[:cap(f.squeezed)], f.page)
	header, err := thrift.Marshal(&compact, &format.PageHeader{
		Type: format.DataPage, UncompressedPageSize: int32(len(f.page)), CompressedPageSize: int32(len(f.squeezed)),
		DataPageHeader: thrift.New(format.DataPageHeader{NumValues: int32(rows), Encoding: format.Plain, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE}),
	})
	c, stored := &f.chunks[column], slices.Concat(header, f.squeezed)
	c.pages, c.bytes, c.plain = append(c.pages, stored), c.bytes+int64(len(stored)), c.plain+int64(len(header)+len(f.page))
	f.groupBytes += int64(len(stored))
	return err
}

// endPages follows a page of each column, and gives the first and last time in them.
func (f *wideFile) endPages(rows int, firstMicro, lastMicro int64) error {
	if f.groupRows == 0 {
		f.firstMicro = firstMicro
	}
	f.groupRows, f.lastMicro = f.groupRows+int64(rows), lastMicro
	if f.groupBytes < bytesPerGroup && f.groupRows < rowsPerGroup {
		return nil
	}
	return f.endGroup()
}

func (f *wideFile) endGroup() error {
	if f.groupRows == 0 {
		return nil
	}
	group := format.RowGroup{NumRows: f.groupRows, Columns: make([]format.ColumnChunk, len(f.chunks))}
	encodings := []format.Encoding{format.Plain, format.RLE}
	for i, c := range f.chunks {
		element := &f.schema[i+1]
		group.Columns[i].MetaData = format.ColumnMetaData{
			Type: element.Type.V, Encoding: encodings, PathInSchema: []string{element.Name}, Codec: format.Snappy,
			NumValues: f.groupRows, TotalUncompressedSize: c.plain, TotalCompressedSize: c.bytes, DataPageOffset: f.offset,
		}
		for _, page := range c.pages {
			f.write(page)
		}
		group.TotalByteSize += c.plain
	}
	// With these, an engine skips the row groups outside the time that it wants.
	times := &group.Columns[0].MetaData.Statistics
	times.MinValue, times.MaxValue = binary.LittleEndian.AppendUint64(nil, uint64(f.firstMicro)), binary.LittleEndian.AppendUint64(nil, uint64(f.lastMicro))
	clear(f.chunks)
	f.rows, f.groups, f.groupRows, f.groupBytes = f.rows+f.groupRows, f.groups+1, 0, 0
	encoded, err := thrift.Marshal(&compact, &group)
	if err == nil {
		_, err = f.scratch.Write(encoded)
	}
	return cmp.Or(err, f.out.Flush())
}

// close writes Parquet's FileMetaData in three parts: the fields before the row
// groups, those, and the fields after. Thrift numbers a field by its distance
// from the one before, so the last part counts from 1 again.
func (f *wideFile) close(key, value string) error {
	errGroup := f.endGroup()
	head, errHead := thrift.Marshal(&compact, &struct {
		Version int32                  `thrift:"1,required"`
		Schema  []format.SchemaElement `thrift:"2,required"`
		NumRows int64                  `thrift:"3,required"`
	}{1, f.schema, f.rows})
	tail, errTail := thrift.Marshal(&compact, &struct {
		KeyValues    []format.KeyValue    `thrift:"1,required"`
		CreatedBy    string               `thrift:"2,required"`
		ColumnOrders []format.ColumnOrder `thrift:"3,required"`
	}{[]format.KeyValue{{Key: key, Value: value}}, "rdmarec version " + version.String(),
		slices.Repeat([]format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}, len(f.chunks))})
	if err := cmp.Or(errGroup, errHead, errTail); err != nil {
		return err
	}
	const nextFieldIsList, longListOfStructs = 0x19, 0xfc
	start := f.offset
	f.write(binary.AppendUvarint(append(head[:len(head)-1], nextFieldIsList, longListOfStructs), uint64(f.groups)))
	copied, err := io.Copy(f.out, io.NewSectionReader(f.scratch, 0, math.MaxInt64))
	f.write(tail)
	size := f.offset + copied - start
	if size > math.MaxInt32 {
		return errors.New("the file's footer would pass Parquet's limit of 2 GiB: give a longer --step, or select less")
	}
	f.write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), magic...))
	return cmp.Or(err, f.out.Flush())
}
