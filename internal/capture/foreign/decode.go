package foreign

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/rdmarec/rdmarec/internal/capfile"
)

const maxPackedBytes = 2 << 30

var errGroupLimit = errors.New("a row group is damaged, or over the limit of 200 million rows or 2 GiB: write smaller ones")

// groupRows are the rows of one row group, series by series.
type groupRows struct {
	byNames map[names]*packedRows
	inOrder []*packedRows
	latest  *packedRows
	bytes   int64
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

type cells [columnCount]parquet.Value

func (g *group) decode(ctx context.Context) (rows *groupRows, err error) {
	defer catchDamage(&err)
	source, fields := g.file.parquet.RowGroups()[g.index], &g.file.fields
	var values cells
	var columns [columnCount]*columnReader
	for i, field := range fields {
		if values[i] = field.constant; field.index >= 0 {
			columns[i] = &columnReader{pages: source.ColumnChunks()[field.index].Pages()}
			defer columns[i].close()
		}
	}
	rows = &groupRows{byNames: map[names]*packedRows{}}
	for n := range source.NumRows() {
		if n%(1<<16) == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		for i, column := range columns {
			if column == nil {
				continue
			}
			if len(column.ready) == 0 {
				if err := column.fill(); err != nil {
					return nil, fmt.Errorf("column %s: %w: %w", columnNames[i], errDamaged, err)
				}
			}
			values[i], column.ready = column.ready[0], column.ready[1:]
		}
		if !isAbsent(values[valueColumn]) { // an absent value is no row
			if err := rows.add(fields, &values); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}

func (g *groupRows) add(fields *[columnCount]field, values *cells) error {
	var numbers [columnCount]int64
	for i := range values {
		var err error
		if !isOptional(i) && isAbsent(values[i]) {
			err = errors.New("holds a null: leave out those rows")
		} else if i >= nameColumns {
			numbers[i], err = fields[i].number(i, values[i])
		}
		if err != nil {
			return fmt.Errorf("column %s %w", columnNames[i], err)
		}
	}
	packed, err := g.seriesOf(fields, values)
	r := row{numbers[timeColumn], numbers[readColumn], numbers[valueColumn]}
	switch {
	case err != nil:
		return err
	case r.timeNs < 0 || r.readNs < 0:
		return errors.New("it holds a negative time_ns or read_ns")
	}
	before := len(packed.data)
	packed.add(r)
	if g.bytes += int64(len(packed.data) - before); g.bytes > maxPackedBytes {
		return errGroupLimit
	}
	return nil
}

func (g *groupRows) seriesOf(fields *[columnCount]field, values *cells) (*packedRows, error) {
	var n names
	if g.latest != nil {
		n = g.latest.names
	}
	changed := g.latest == nil
	for i := range n {
		text := fields[i].text(values[i])
		if len(text) > maxNameBytes {
			return nil, fmt.Errorf("column %s holds a name of over %d bytes", columnNames[i], maxNameBytes)
		}
		if string(text) != n[i] {
			n[i], changed = string(text), true
		}
	}
	if changed {
		g.latest = g.byNames[n]
	}
	if g.latest == nil {
		if len(g.inOrder) == capfile.MaxSeries {
			return nil, errSeriesLimit
		}
		g.latest = &packedRows{names: n}
		g.byNames[n], g.inOrder = g.latest, append(g.inOrder, g.latest)
	}
	return g.latest, nil
}

// A columnReader reads a column of a row group. Its values point into its page.
type columnReader struct {
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	buffer [256]parquet.Value
	ready  []parquet.Value
}

func (c *columnReader) fill() (err error) {
	for {
		if c.page != nil {
			n, err := c.values.ReadValues(c.buffer[:])
			if c.ready = c.buffer[:n]; n > 0 {
				return nil
			}
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			parquet.Release(c.page)
			c.page = nil
		}
		if c.page, err = c.pages.ReadPage(); err != nil {
			return err
		}
		c.values = c.page.Values()
	}
}

func (c *columnReader) close() {
	parquet.Release(c.page)
	c.pages.Close()
}
