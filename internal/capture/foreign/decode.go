package foreign

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/rdmarec/rdmarec/internal/capfile"
)

const maxPackedBytes = 2 << 30

var errGroupLimit = errors.New("a row group is damaged, or over the limit of 200 million rows or 2 GiB: write smaller ones")

// groupRows are the rows of one row group, series by series.
type groupRows struct {
	byNames map[names]*packedRows
	inOrder []*packedRows
	bytes   int64
	// These are of the row that was added last.
	latest *packedRows
	names  names
}

// packedRows hold each row as three varints: its differences from the row before.
type packedRows struct {
	names names
	capfile.Span
	data     []byte
	last     row
	unsorted bool
}

func (p *packedRows) add(r row) {
	p.data = binary.AppendVarint(p.data, r.timeNs-p.last.timeNs)
	p.data = binary.AppendVarint(p.data, r.readNs-p.last.readNs)
	p.data = binary.AppendVarint(p.data, r.value-p.last.value)
	p.last, p.unsorted = r, p.unsorted || r.timeNs < p.last.timeNs
	p.Extend(capfile.Span{FirstNs: r.timeNs, LastNs: r.timeNs, Rows: 1})
}

// unpack turns r into the row after it, and returns the data that is left.
func (r *row) unpack(data []byte) []byte {
	for _, field := range [...]*int64{&r.timeNs, &r.readNs, &r.value} {
		difference, size := binary.Varint(data)
		*field, data = *field+difference, data[size:]
	}
	return data
}

type row struct{ timeNs, readNs, value int64 }

// A batch has the same rows of each column. Its values are used in place, as
// copying them takes longer than decoding them.
type batch [columnCount][]parquet.Value

const batchRows = 256

func (g *group) decode(ctx context.Context) (rows *groupRows, err error) {
	defer catchDamage(&err)
	source, fields := g.file.parquet.RowGroups()[g.index], &g.file.fields
	var values batch
	var columns [columnCount]*columnReader
	for i, field := range fields {
		if field.index < 0 {
			values[i] = slices.Repeat([]parquet.Value{field.constant}, batchRows)
			continue
		}
		columns[i] = &columnReader{pages: source.ColumnChunks()[field.index].Pages()}
		defer columns[i].close()
	}
	rows = &groupRows{byNames: map[names]*packedRows{}}
	for left, count := source.NumRows(), 0; left > 0; left -= int64(count) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		used := count
		count = int(min(left, batchRows))
		for i, column := range columns {
			if column == nil {
				continue
			}
			if values[i] = values[i][used:]; len(values[i]) == 0 {
				if values[i], err = column.next(); err != nil {
					return nil, fmt.Errorf("column %s: %w: %w", columnNames[i], errDamaged, err)
				}
			}
			count = min(count, len(values[i]))
		}
		for at := range count {
			if err := rows.add(fields, &values, at); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}

func nullError(column int) error {
	return fmt.Errorf("column %s holds a null: leave out those rows", columnNames[column])
}

func (g *groupRows) add(fields *[columnCount]field, values *batch, at int) (err error) {
	var numbers [columnCount]int64
	for i := valueColumn; i >= nameColumns; i-- {
		switch v := &values[i][at]; {
		case v.Kind() == parquet.Int64 && fields[i].scale == 1:
			numbers[i] = v.Int64()
		case !isAbsent(*v):
			if numbers[i], err = fields[i].number(i, *v); err != nil {
				return fmt.Errorf("column %s %w", columnNames[i], err)
			}
		case i == valueColumn: // an absent value is no row
			return nil
		case !isOptional(i):
			return nullError(i)
		}
	}
	r := row{numbers[timeColumn], numbers[readColumn], numbers[valueColumn]}
	if r.timeNs < 0 || r.readNs < 0 {
		return errors.New("it holds a negative time_ns or read_ns")
	}
	if err := g.findSeries(fields, values, at); err != nil {
		return err
	}
	before := len(g.latest.data)
	g.latest.add(r)
	if g.bytes += int64(len(g.latest.data) - before); g.bytes > maxPackedBytes {
		return errGroupLimit
	}
	return nil
}

// findSeries makes latest the series of a row.
func (g *groupRows) findSeries(fields *[columnCount]field, values *batch, at int) error {
	changed := g.latest == nil
	for i := range g.names {
		var text []byte
		switch v := &values[i][at]; v.Kind() {
		case parquet.ByteArray:
			text = v.ByteArray()
		case parquet.Int32, parquet.Int64: // hosts that are named by number may have become integers
			text = strconv.AppendInt(nil, fields[i].integer(*v), 10)
		default:
			if !isOptional(i) {
				return nullError(i)
			}
		}
		if len(text) > maxNameBytes {
			return fmt.Errorf("column %s holds a name of over %d bytes", columnNames[i], maxNameBytes)
		}
		if string(text) != g.names[i] {
			g.names[i], changed = string(text), true
		}
	}
	if changed {
		g.latest = g.byNames[g.names]
	}
	if g.latest == nil {
		if len(g.inOrder) == capfile.MaxSeries {
			return errSeriesLimit
		}
		g.latest = &packedRows{names: g.names}
		g.byNames[g.names], g.inOrder = g.latest, append(g.inOrder, g.latest)
	}
	return nil
}

// A columnReader reads a column of a row group. Its values point into its page.
type columnReader struct {
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	buffer [batchRows]parquet.Value
}

// next returns at least one value, in place of those before.
func (c *columnReader) next() (_ []parquet.Value, err error) {
	for {
		if c.page != nil {
			n, err := c.values.ReadValues(c.buffer[:])
			if n > 0 {
				return c.buffer[:n], nil
			}
			if err != nil && !errors.Is(err, io.EOF) {
				return nil, err
			}
			parquet.Release(c.page)
			c.page = nil
		}
		if c.page, err = c.pages.ReadPage(); err != nil {
			return nil, err
		}
		c.values = c.page.Values()
	}
}

func (c *columnReader) close() {
	parquet.Release(c.page)
	c.pages.Close()
}
