package export

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// footerKey is not [schema.FooterKey], as an export is no capture.
const footerKey = "rdmarec_export"

const (
	// maxColumns is the most that parquet-go reads.
	maxColumns = 65_535
	// These bound the memory in use: the cells that wait to become pages, and
	// the compressed bytes of a row group.
	cellsPerBlock = 1 << 20
	bytesPerGroup = 24 << 20
	rowsPerGroup  = 1 << 20
)

// Parquet writes the grid, and returns the number of rows. It keeps a temporary file in scratchDir.
func Parquet(ctx context.Context, w io.Writer, grid *query.Grid, scratchDir string) (rows int64, err error) {
	if len(grid.Series)+2 > maxColumns {
		return 0, usage.Errorf("%s series are selected, and Parquet's readers take %s: narrow them with --counter or --host, add them up with --sum, or write CSV",
			text.Count(int64(len(grid.Series))), text.Count(maxColumns-2))
	}
	names := columnNames(grid.Series)
	footer, err := json.Marshal(describe(grid, names[2:]))
	if err != nil {
		return 0, err
	}
	file, err := newWideFile(w, names, scratchDir)
	if err != nil {
		return 0, err
	}
	defer file.removeScratch()
	blockRows := min(max(cellsPerBlock/len(names), 64), 1<<16)
	b := block{file: file, columns: len(grid.Series), rates: make([]float64, 0, blockRows*len(grid.Series))}
	err = grid.Rows(ctx, func(row query.GridRow) error {
		b.micros, b.phases, b.rates = append(b.micros, row.Time.UnixMicro()), append(b.phases, row.Phase), append(b.rates, row.Rates...)
		if rows++; len(b.micros) < blockRows {
			return nil
		}
		return b.write()
	})
	if err == nil {
		err = b.write()
	}
	if err != nil {
		return 0, err
	}
	return rows, file.close(footerKey, string(footer))
}

// A block gathers rows, to write a page of each column.
type block struct {
	file    *wideFile
	columns int
	micros  []int64
	phases  []string
	rates   []float64 // row by row

	present, values []byte
}

func (b *block) write() error {
	rows := len(b.micros)
	if rows == 0 {
		return nil
	}
	for column := range b.columns + 2 {
		b.encode(column)
		if err := b.file.addPage(column, rows, b.present, b.values); err != nil {
			return err
		}
	}
	err := b.file.endPages(rows, b.micros[0], b.micros[rows-1])
	b.micros, b.phases, b.rates = b.micros[:0], b.phases[:0], b.rates[:0]
	return err
}

// encode gives a column's values in Parquet's PLAIN encoding, and says which rows have one.
func (b *block) encode(column int) {
	b.present, b.values = b.present[:0], b.values[:0]
	for row := range b.micros {
		before := len(b.values)
		switch {
		case column == 0:
			b.values = binary.LittleEndian.AppendUint64(b.values, uint64(b.micros[row]))
		case column == 1 && b.phases[row] != "":
			b.values = append(binary.LittleEndian.AppendUint32(b.values, uint32(len(b.phases[row]))), b.phases[row]...)
		case column > 1 && !math.IsNaN(b.rates[row*b.columns+column-2]):
			b.values = binary.LittleEndian.AppendUint64(b.values, math.Float64bits(b.rates[row*b.columns+column-2]))
		}
		b.present = append(b.present, byte(min(len(b.values)-before, 1)))
	}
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
