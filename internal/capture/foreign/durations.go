package foreign

import (
	"encoding/base64"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/parquet-go/parquet-go"
)

// arrowDurations returns the nanoseconds in one unit of each column of durations.
// Parquet has no such type: pandas and Polars write plain integers, and only the
// Arrow schema in the footer tells timedelta64[us] from nanoseconds.
//
// Arrow's own reader allocates for as many fields as a damaged schema claims,
// so this looks in place. It panics on an offset that points outside.
func arrowDurations(file *parquet.File) map[string]int64 {
	// The slots and codes are those of Arrow's Message.fbs and Schema.fbs.
	const (
		prefixBytes                         = 8
		messageHeader, schemaFields         = 8, 6
		fieldName, fieldTypeCode, fieldType = 4, 8, 10
		durationUnit                        = 4
		durationCode, defaultUnit           = 18, 1
	)
	encoded, _ := file.Lookup("ARROW:schema")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) <= prefixBytes {
		return nil
	}
	root := flatbuffers.Table{Bytes: data[prefixBytes:]}
	if flatbuffers.GetInt32(data) != -1 { // before Arrow 0.15, the prefix was just the length
		root.Bytes = data[4:]
	}
	at := func(position flatbuffers.UOffsetT) *flatbuffers.Table {
		return &flatbuffers.Table{Bytes: root.Bytes, Pos: root.Indirect(position)}
	}
	slot := func(t *flatbuffers.Table, slot flatbuffers.VOffsetT) flatbuffers.UOffsetT {
		return flatbuffers.UOffsetT(t.Offset(slot))
	}
	message := at(0)
	schema := at(message.Pos + slot(message, messageHeader))
	fields, scales := slot(schema, schemaFields), map[string]int64{}
	for i := range flatbuffers.UOffsetT(schema.VectorLen(fields)) {
		if field := at(schema.Vector(fields) + 4*i); field.GetByteSlot(fieldTypeCode, 0) == durationCode {
			unit := at(field.Pos+slot(field, fieldType)).GetInt16Slot(durationUnit, defaultUnit)
			scales[field.String(field.Pos+slot(field, fieldName))] = [...]int64{1e9, 1e6, 1e3, 1}[unit]
		}
	}
	return scales
}
