package foreign

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/rdmarec/rdmarec/internal/capfile"
)

const (
	hostColumn = iota
	recordingColumn
	deviceColumn
	counterColumn
	timeColumn
	readColumn
	valueColumn
	columnCount

	nameColumns = counterColumn + 1
)

var (
	columnNames = [columnCount]string{"host", "recording", "device", "counter", "time_ns", "read_ns", "value"}
	errDamaged  = errors.New("it is damaged")
)

func isOptional(column int) bool { return column == recordingColumn || column == readColumn }

func readFooter(in io.ReaderAt, size int64) (*format.FileMetaData, error) {
	length, err := capfile.FooterSize(in, size)
	if err != nil {
		return nil, err
	}
	encoded := make([]byte, length)
	if _, err := in.ReadAt(encoded, size-8-length); err != nil {
		return nil, err
	}
	footer := new(format.FileMetaData)
	if _, err := decodeThrift(encoded, footer); err != nil {
		return nil, errors.New("its footer is damaged or too large")
	}
	var rows int64
	for _, group := range footer.RowGroups {
		if group.NumRows < 0 || group.NumRows > maxRows-rows {
			return nil, fmt.Errorf("it has over %d million rows: cut out fewer", maxRows/1_000_000)
		}
		rows += group.NumRows
	}
	if rows != footer.NumRows {
		return nil, errDamaged
	}
	return footer, nil
}

// decodeThrift returns how many bytes the struct took. It walks them first, as
// the library sets no bound on nesting, or on how many large structs it makes.
func decodeThrift(encoded []byte, into any) (int, error) {
	var protocol thrift.CompactProtocol
	w := thriftWalker{reader: protocol.NewReaderFromBytes(encoded)}
	if err := w.skip(thrift.STRUCT, 0); err != nil {
		return 0, err
	}
	size := w.reader.BytesRead()
	return size, thrift.Unmarshal(&protocol, encoded[:size], into)
}

type thriftWalker struct {
	reader   thrift.Reader
	elements int
}

func (w *thriftWalker) skip(kind thrift.Type, depth int) (err error) {
	const maxDepth, maxElements = 16, 1 << 19
	if depth > maxDepth {
		return errDamaged
	}
	switch kind {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = w.reader.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = w.reader.ReadInt64()
	case thrift.DOUBLE:
		_, err = w.reader.ReadFloat64()
	case thrift.BINARY:
		_, err = w.reader.ReadBytes()
	case thrift.LIST:
		var list thrift.List
		list, err = w.reader.ReadList()
		if list.Type == thrift.STRUCT {
			if w.elements += int(list.Size); w.elements > maxElements {
				return errDamaged
			}
		}
		for left := list.Size; left > 0 && err == nil; left-- {
			err = w.skip(list.Type, depth+1)
		}
	case thrift.STRUCT:
		err = w.skipFields(depth + 1)
	default:
		err = errDamaged
	}
	return err
}

func (w *thriftWalker) skipFields(depth int) error {
	for {
		field, err := w.reader.ReadField()
		if err != nil || field.Type == thrift.STOP {
			return err
		}
		if field.Type != thrift.TRUE && field.Type != thrift.FALSE { // those lie in the field's header
			if err := w.skip(field.Type, depth); err != nil {
				return err
			}
		}
	}
}

// A field is a column as the schema describes it.
type field struct {
	name               string
	kind               format.Type
	nullable, unsigned bool
}

// findFields picks the known columns among the schema's top level.
func findFields(elements []format.SchemaElement) (fields [columnCount]*field, err error) {
	var nested int64
	for _, element := range elements[min(1, len(elements)):] {
		topLevel := nested == 0
		nested = max(nested-1, 0) + int64(element.NumChildren.V)
		for i, name := range columnNames {
			if topLevel && element.Name == name {
				if fields[i], err = newField(element, i < nameColumns); err != nil {
					return fields, err
				}
			}
		}
	}
	var missing []string
	for i, field := range fields {
		if field == nil && !isOptional(i) {
			missing = append(missing, columnNames[i])
		}
	}
	if len(missing) > 0 {
		return fields, fmt.Errorf("it is no capture: it lacks the columns %s", strings.Join(missing, ", "))
	}
	return fields, nil
}

func newField(element format.SchemaElement, isName bool) (*field, error) {
	f := &field{name: element.Name, kind: element.Type.V, nullable: element.RepetitionType.V == format.Optional}
	plain := element.Type.Valid && element.RepetitionType.V != format.Repeated
	if isName {
		if !plain || f.kind != format.ByteArray {
			return nil, fmt.Errorf("column %s is not text: cast it to VARCHAR", f.name)
		}
		return f, nil
	}
	converted, hasConverted := element.ConvertedType.Get()
	f.unsigned = hasConverted && converted >= deprecated.Uint8 && converted <= deprecated.Uint64
	switch logical := element.LogicalType.Value.(type) {
	case nil:
		plain = plain && (!hasConverted || converted >= deprecated.Uint8 && converted <= deprecated.Int64)
	case *format.IntType:
		f.unsigned = !logical.IsSigned
	case *format.TimestampType:
		_, nanoseconds := logical.Unit.Value.(*format.NanoSeconds)
		plain = plain && nanoseconds
	default:
		plain = false
	}
	if !plain || f.kind != format.Int64 && f.kind != format.Int32 {
		return nil, fmt.Errorf("column %s does not hold plain integers: cast it to BIGINT, with times in nanoseconds", f.name)
	}
	return f, nil
}
