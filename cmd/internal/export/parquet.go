package export

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// footerKey is not [schema.FooterKey], as an export is no capture.
const footerKey = "rdmarec_export"

// These bound the memory in use: the cells of a block, of a page of every
// column, and of a row group, which the writer holds compressed.
const (
	cellsPerBlock = 1 << 17
	cellsPerPages = 1 << 20
	cellsPerGroup = 1 << 23
)

// Parquet writes the grid, and returns the number of rows.
func Parquet(ctx context.Context, w io.Writer, grid *query.Grid) (rows int64, err error) {
	names := columnNames(grid.Series)
	footer, err := json.Marshal(describe(grid, names[2:]))
	if err != nil {
		return 0, err
	}
	blockRows := max(cellsPerBlock/len(names), 16)
	b := block{
		writer: parquet.NewGenericWriter[any](w, schemaOf(names), parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1),
			parquet.PageBufferSize(8*max(cellsPerPages/len(names), blockRows)), parquet.KeyValueMetadata(footerKey, string(footer))),
		columns: len(grid.Series),
	}
	err = grid.Rows(ctx, func(row query.GridRow) error {
		b.micros, b.phases, b.rates = append(b.micros, row.Time.UnixMicro()), append(b.phases, row.Phase), append(b.rates, row.Rates...)
		if rows++; len(b.micros) < blockRows {
			return nil
		}
		if err := b.write(); err != nil || rows/int64(blockRows)%(cellsPerGroup/cellsPerBlock) != 0 {
			return err
		}
		return b.writer.Flush()
	})
	if err == nil {
		err = b.write()
	}
	if err != nil {
		return 0, err
	}
	return rows, b.writer.Close()
}

// A block gathers rows, to write them column by column.
type block struct {
	writer  *parquet.GenericWriter[any]
	columns int
	micros  []int64
	phases  []string
	rates   []float64 // row by row
	values  []parquet.Value
}

func (b *block) write() error {
	for column, writer := range b.writer.ColumnWriters() {
		if _, err := writer.WriteRowValues(b.column(column)); err != nil {
			return err
		}
	}
	b.micros, b.phases, b.rates = b.micros[:0], b.phases[:0], b.rates[:0]
	return nil
}

func (b *block) column(column int) []parquet.Value {
	b.values = slices.Grow(b.values[:0], len(b.micros))[:len(b.micros)]
	null, zero := parquet.NullValue().Level(0, 0, column), parquet.DoubleValue(0).Level(0, 1, column)
	for row := range b.values {
		switch value := &b.values[row]; {
		case column == 0:
			*value = parquet.Int64Value(b.micros[row]).Level(0, 0, column)
		case column == 1 && b.phases[row] != "":
			*value = parquet.ByteArrayValue([]byte(b.phases[row])).Level(0, 1, column)
		case column == 1 || math.IsNaN(b.rates[row*b.columns+column-2]):
			*value = null
		case b.rates[row*b.columns+column-2] == 0: // as most are, and a copy is much cheaper
			*value = zero
		default:
			*value = parquet.DoubleValue(b.rates[row*b.columns+column-2]).Level(0, 1, column)
		}
	}
	return b.values
}

// inOrder is a group whose fields keep their order, and are not sorted by name.
type inOrder struct {
	parquet.Group
	fields []parquet.Field
}

func (g inOrder) Fields() []parquet.Field { return g.fields }

func schemaOf(names []string) *parquet.Schema {
	// Spark refuses timestamps in nanoseconds.
	nodes := []parquet.Node{parquet.Timestamp(parquet.Microsecond), parquet.Optional(parquet.Encoded(parquet.String(), &parquet.RLEDictionary))}
	nodes = append(nodes, slices.Repeat([]parquet.Node{parquet.Optional(parquet.Leaf(parquet.DoubleType))}, len(names)-len(nodes))...)
	root := inOrder{Group: parquet.Group{}}
	for i, name := range names {
		root.Group[name] = nodes[i]
		root.fields = append(root.fields, parquet.Group{name: nodes[i]}.Fields()...)
	}
	return parquet.NewSchema("rates", root)
}

type description struct {
	StepNs  int64               `json:"step_ns"`
	Columns []columnDescription `json:"columns"`
}

type columnDescription struct {
	Name      string      `json:"name"`
	Kind      schema.Kind `json:"kind"`
	Unit      schema.Unit `json:"unit,omitempty"`
	Simulated bool        `json:"simulated,omitempty"`
}

func describe(grid *query.Grid, names []string) description {
	d := description{StepNs: int64(grid.Step)}
	for i, s := range grid.Series {
		d.Columns = append(d.Columns, columnDescription{names[i], s.Kind, s.Unit, s.Simulated})
	}
	return d
}
