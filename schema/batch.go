package schema

import (
	"context"
	"fmt"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// A Writer takes a recording. Its methods are called from one goroutine.
type Writer interface {
	// Write takes rows. The batch's memory is reused once Write returns.
	Write(*Batch) error
	// Commit follows the rows of about a second, and the last rows. It may wait
	// for room until ctx ends; the recorder then drops reads and counts them.
	// It takes the rows even if ctx has ended.
	Commit(ctx context.Context, progress Progress) error
}

// Progress is the state of a recording at a commit.
type Progress struct {
	Recording Recording
	// Ports and Streams hold all that were in use since the last commit.
	// The counts run from the recording's start to the last row written.
	Ports   []Port
	Streams []Stream
	// Events holds those since the last commit.
	Events []Event
}

// MaxBatchRows is the most rows that a batch may have.
const MaxBatchRows = 1 << 20

// A Run is a stretch of a batch's rows that belong to one series, in time order.
type Run struct {
	Series *Series
	Rows   int
	// Restart is set if the first row does not follow from the series' earlier
	// rows, as when the device was added anew. No interval spans a restart.
	Restart bool
}

// Columns holds the integer columns of a batch, all of one length.
type Columns struct {
	TickNs, TimeNs, ReadNs, Value, Delta []int64
}

// A Batch is an Arrow record batch whose rows lie series by series.
type Batch struct {
	host, recording string
	runs            []Run
	columns         Columns

	// record is built when it is first asked for: most writers need only the columns.
	record arrow.Record
	build  sync.Once
}

// nameColumns is how many columns come before the integers.
const nameColumns = 4

var (
	nameType    = arrow.RunEndEncodedOf(arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String)
	arrowSchema = arrow.NewSchema([]arrow.Field{
		{Name: "host", Type: nameType},
		{Name: "recording", Type: nameType},
		{Name: "device", Type: nameType},
		{Name: "counter", Type: nameType},
		{Name: "tick_ns", Type: arrow.PrimitiveTypes.Int64},
		{Name: "time_ns", Type: arrow.PrimitiveTypes.Int64},
		{Name: "read_ns", Type: arrow.PrimitiveTypes.Int64},
		{Name: "value", Type: arrow.PrimitiveTypes.Int64},
		{Name: "delta", Type: arrow.PrimitiveTypes.Int64},
	}, nil)
)

// NewBatch makes a batch of the runs and columns, which it does not copy.
func NewBatch(recording *Recording, runs []Run, columns Columns) (*Batch, error) {
	rows := 0
	for _, run := range runs {
		if run.Series == nil || run.Rows <= 0 || run.Rows > MaxBatchRows {
			return nil, fmt.Errorf("a run needs a series and 1 to %d rows", MaxBatchRows)
		}
		rows += run.Rows
	}
	if rows == 0 || rows > MaxBatchRows {
		return nil, fmt.Errorf("a batch needs 1 to %d rows, not %d", MaxBatchRows, rows)
	}
	for i, values := range columns.inOrder() {
		if len(values) != rows {
			return nil, fmt.Errorf("column %s has %d rows, but the runs have %d", arrowSchema.Field(nameColumns+i).Name, len(values), rows)
		}
	}
	return &Batch{host: recording.Host, recording: recording.ID, runs: runs, columns: columns}, nil
}

func (c Columns) inOrder() [5][]int64 {
	return [...][]int64{c.TickNs, c.TimeNs, c.ReadNs, c.Value, c.Delta}
}

// Record returns the rows, with the columns of a capture's files. The four
// name columns are run-end encoded, and the others share the memory of [Batch.Columns].
func (b *Batch) Record() arrow.Record {
	b.build.Do(func() {
		arrays := []arrow.Array{
			nameColumn(b.runs, func(*Series) string { return b.host }),
			nameColumn(b.runs, func(*Series) string { return b.recording }),
			nameColumn(b.runs, func(s *Series) string { return s.Device }),
			nameColumn(b.runs, func(s *Series) string { return s.Counter }),
		}
		for _, values := range b.columns.inOrder() {
			arrays = append(arrays, array.NewInt64Data(arrayData(arrow.PrimitiveTypes.Int64, len(values), arrow.Int64Traits.CastToBytes(values))))
		}
		b.record = array.NewRecord(arrowSchema, arrays, int64(len(b.columns.Value)))
	})
	return b.record
}

// Runs says which rows belong to which series.
func (b *Batch) Runs() []Run { return b.runs }

// Columns returns the integer columns, without copying them.
func (b *Batch) Columns() Columns { return b.columns }

func nameColumn(runs []Run, nameOf func(*Series) string) arrow.Array {
	var text []byte
	var ends []int32
	offsets := []int32{0}
	rows := 0
	for i, run := range runs {
		rows += run.Rows
		name := nameOf(run.Series)
		if i+1 == len(runs) || nameOf(runs[i+1].Series) != name {
			text = append(text, name...)
			offsets = append(offsets, int32(len(text)))
			ends = append(ends, int32(rows))
		}
	}
	children := []arrow.ArrayData{
		arrayData(arrow.PrimitiveTypes.Int32, len(ends), arrow.Int32Traits.CastToBytes(ends)),
		arrayData(arrow.BinaryTypes.String, len(ends), arrow.Int32Traits.CastToBytes(offsets), text),
	}
	return array.NewRunEndEncodedData(array.NewData(nameType, rows, []*memory.Buffer{nil}, children, 0, 0))
}

// arrayData wraps buffers as an array without nulls.
func arrayData(kind arrow.DataType, length int, contents ...[]byte) *array.Data {
	buffers := make([]*memory.Buffer, 1, 3)
	for _, content := range contents {
		buffers = append(buffers, memory.NewBufferBytes(content))
	}
	return array.NewData(kind, length, buffers, nil, 0, 0)
}
