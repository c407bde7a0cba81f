package capfile

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/rdmarec/rdmarec/schema"
)

var columnNames = [columnCount]string{"host", "recording", "device", "counter", "tick_ns", "time_ns", "read_ns", "value", "delta"}

// Tail returns the bytes that finish the file at the ledger's Size.
// If last is set, the recording ends with this file.
func (l *Ledger) Tail(last bool) []byte {
	metadata := l.Metadata
	metadata.Last = last
	text := must(json.Marshal(metadata))
	footer := l.encodeFooter(string(text))

	t := table{footerChecksum: checksum(footer), jsonOffset: int64(bytes.LastIndex(footer, text)), jsonSize: int64(len(text)),
		spans: l.Spans, groups: l.Groups}
	tail := appendFrame(nil, tableFrame, t.append(nil))
	tail = le.AppendUint32(tail, uint32(len(tail)))
	tail = le.AppendUint32(append(tail, footer...), uint32(len(footer)))
	return append(tail, parquetMagic...)
}

// A table lies before the footer, and spares readers both Thrift and a pass over the frames.
type table struct {
	footerChecksum       uint32
	jsonOffset, jsonSize int64
	spans                []Span
	groups               []GroupEntry
}

func (t *table) append(dst []byte) []byte {
	dst = appendNumbers(dst, int64(t.footerChecksum), t.jsonOffset, t.jsonSize, int64(len(t.spans)))
	var previous GroupEntry
	for _, span := range t.spans {
		dst, previous.Span = span.append(dst, previous.Span), span
	}
	dst = appendNumbers(dst, int64(len(t.groups)))
	for _, group := range t.groups {
		dst, previous = group.append(appendNumbers(dst, group.offset-previous.offset), previous.Span), group
	}
	return dst
}

func parseTable(contents []byte) (*table, error) {
	const mostRows = 1 << 45
	n := numbers{rest: contents}
	t := &table{footerChecksum: n.checksum(), jsonOffset: n.within(0, maxFooterBytes), jsonSize: n.within(0, maxFooterBytes)}
	var previous GroupEntry
	t.spans = make([]Span, n.count(MaxSeries))
	for i := range t.spans {
		previous.Span = n.span(previous.Span, mostRows)
		t.spans[i] = previous.Span
	}
	t.groups = make([]GroupEntry, n.count(maxGroups))
	for i := range t.groups {
		previous.offset += n.within(1, 1<<40)
		previous.Span = n.span(previous.Span, mostRows)
		t.groups[i] = previous
	}
	if n.bad {
		return nil, errLayout
	}
	return t, nil
}

func marshalThrift(value any) []byte { return must(thrift.Marshal(new(thrift.CompactProtocol), value)) }

// encodeFooter writes Parquet's FileMetaData around the row groups, which were
// encoded one by one: as structs they would take seven times the memory.
func (l *Ledger) encodeFooter(metadata string) []byte {
	before := marshalThrift(&struct {
		Version int32                  `thrift:"1,required"`
		Schema  []format.SchemaElement `thrift:"2,required"`
		NumRows int64                  `thrift:"3,required"`
	}{1, parquetSchema(), l.Rows})

	// Thrift stores each field's id as a step from the last, so these become 5 to 7.
	after := struct {
		KeyValues    []format.KeyValue    `thrift:"1,required"`
		CreatedBy    string               `thrift:"2,required"`
		ColumnOrders []format.ColumnOrder `thrift:"3,required"`
	}{
		KeyValues: []format.KeyValue{{Key: "ARROW:schema", Value: arrowSchemaHint()}, {Key: schema.FooterKey, Value: metadata}},
		// Spark parses this, and wants the form "NAME version X.Y.Z (build B)".
		CreatedBy: "rdmarec version 1.0.0 (build format-1)",
	}
	for range columnCount {
		after.ColumnOrders = append(after.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}

	const nextFieldIsList, longListOfStructs = 0x19, 0xfc
	withoutStop := before[:len(before)-1]
	footer := binary.AppendUvarint(append(withoutStop, nextFieldIsList, longListOfStructs), uint64(l.rowGroupCount))
	return append(append(footer, l.rowGroups...), marshalThrift(&after)...)
}

func parquetSchema() []format.SchemaElement {
	elements := []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(columnCount))}}
	for column, name := range columnNames {
		element := format.SchemaElement{Name: name, Type: thrift.New(format.Int64), RepetitionType: thrift.New(format.Required)}
		if column < tickColumn {
			element.Type, element.ConvertedType = thrift.New(format.ByteArray), thrift.New(deprecated.UTF8)
			element.LogicalType = format.LogicalType{Value: &format.StringType{}}
		}
		elements = append(elements, element)
	}
	return elements
}

// arrowSchemaHint makes pandas and Polars load the names as categoricals.
// It cannot be the batches' own schema: Polars fails on run-end types.
var arrowSchemaHint = sync.OnceValue(func() string {
	fields := make([]arrow.Field, columnCount)
	for column, name := range columnNames {
		fields[column] = arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64}
		if column < tickColumn {
			fields[column].Type = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
		}
	}
	var message bytes.Buffer
	must(0, ipc.NewWriter(&message, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close())
	return base64.StdEncoding.EncodeToString(message.Bytes())
})

func (l *Ledger) encodeRowGroup(x *index, span Span, offset int64) []byte {
	group := format.RowGroup{NumRows: span.Rows, FileOffset: offset, TotalCompressedSize: x.size(), Ordinal: int16(l.rowGroupCount),
		Columns: make([]format.ColumnChunk, columnCount)}
	for column, c := range x.chunks {
		meta := format.ColumnMetaData{
			Type: format.Int64, Encoding: []format.Encoding{format.DeltaBinaryPacked}, PathInSchema: columnNames[column : column+1],
			Codec: codecOf(column), NumValues: span.Rows, TotalUncompressedSize: c.uncompressedSize, TotalCompressedSize: c.size,
			DataPageOffset: offset + c.dictionarySize,
		}
		if column < tickColumn {
			meta.Type, meta.Encoding, meta.DictionaryPageOffset = format.ByteArray, []format.Encoding{format.Plain, format.RLEDictionary}, offset
		}
		// Every row group holds every counter, so only these can prune.
		switch column {
		case hostColumn:
			meta.Statistics = format.Statistics{MinValue: []byte(l.Recording.Host), MaxValue: []byte(l.Recording.Host)}
		case tickColumn:
			meta.Statistics = bounds(x.firstTickNs, x.lastTickNs)
		case timeColumn:
			meta.Statistics = bounds(span.FirstNs, span.LastNs)
		}
		group.Columns[column].MetaData = meta
		group.TotalByteSize += c.uncompressedSize
		offset += c.size
	}
	return marshalThrift(&group)
}

func bounds(least, most int64) format.Statistics {
	return format.Statistics{MinValue: le.AppendUint64(nil, uint64(least)), MaxValue: le.AppendUint64(nil, uint64(most))}
}
