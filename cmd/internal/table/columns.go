package table

import (
	"io"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// A Column says how one figure of a row is written in every format.
type Column[Row any] struct {
	// Key and Value are for CSV and JSON, which leave out a column that has no Value.
	// [Records.Write] lists the types of value.
	Key   string
	Value func(Row) any
	// Heading and Cell are for people, whose table leaves out a column that has no Cell.
	// A heading that starts with > aligns its column to the right.
	Heading string
	Cell    func(Row) string
}

// Name returns a column of names, which people and programs get alike. An empty one is null.
func Name[Row any](key string, name func(Row) string) Column[Row] {
	return Column[Row]{Key: key, Value: func(r Row) any { return Known(name(r)) }, Heading: key, Cell: name}
}

// Field returns a column that only programs get.
func Field[Row, V any](key string, value func(Row) V) Column[Row] {
	return Column[Row]{Key: key, Value: func(r Row) any { return value(r) }}
}

// Fact is [Field] for a value whose zero stands for an unknown fact, and so is null.
func Fact[Row any, V comparable](key string, value func(Row) V) Column[Row] {
	return Column[Row]{Key: key, Value: func(r Row) any { return Known(value(r)) }}
}

// Remark returns a column that only people get.
func Remark[Row any](heading string, cell func(Row) string) Column[Row] {
	return Column[Row]{Heading: heading, Cell: cell}
}

// Figure returns a column that programs get as a plain value, and people as format writes it.
func Figure[Row, V any](key, heading string, value func(Row) V, format func(V) string) Column[Row] {
	return Field(key, value).Shown(heading, func(r Row) string { return format(value(r)) })
}

// Shown returns the column with its form for people.
func (c Column[Row]) Shown(heading string, cell func(Row) string) Column[Row] {
	c.Heading, c.Cell = heading, cell
	return c
}

// Columns are in the order of CSV and JSON, which must stay as it is.
type Columns[Row any] []Column[Row]

// Text returns the table for people.
func (all Columns[Row]) Text(rows []Row) *Text {
	return all.TextWithLines(rows, "", func(Row) []string { return nil })
}

// TextWithLines is [Columns.Text] with a last column in which a row may take several lines.
func (all Columns[Row]) TextWithLines(rows []Row, heading string, lines func(Row) []string) *Text {
	shown := lists.Filter(all, func(c Column[Row]) bool { return c.Cell != nil })
	t := NewText(append(lists.Map(shown, func(c Column[Row]) string { return c.Heading }), heading)...)
	for _, row := range rows {
		cells, more := lists.Map(shown, func(c Column[Row]) string { return c.Cell(row) }), lines(row)
		if len(more) == 0 {
			t.Add(cells...)
		}
		for _, line := range more {
			t.Add(append(cells, line)...)
			clear(cells)
		}
	}
	return t
}

// Write writes rows as CSV or JSON.
func (all Columns[Row]) Write(w io.Writer, format Format, rows []Row) error {
	stream := all.Stream(w, format)
	for _, row := range rows {
		if err := stream.Add(row); err != nil {
			return err
		}
	}
	return stream.Close()
}

// A Stream writes rows as CSV or JSON while they come.
type Stream[Row any] struct {
	records *Records
	columns Columns[Row]
	values  []any
}

// Stream starts CSV or JSON.
func (all Columns[Row]) Stream(w io.Writer, format Format) *Stream[Row] {
	columns := lists.Filter(all, func(c Column[Row]) bool { return c.Value != nil })
	keys := lists.Map(columns, func(c Column[Row]) string { return c.Key })
	return &Stream[Row]{records: NewRecords(w, format, keys...), columns: columns, values: make([]any, len(columns))}
}

// Add writes a row.
func (s *Stream[Row]) Add(row Row) error {
	for i, c := range s.columns {
		s.values[i] = c.Value(row)
	}
	return s.records.Write(s.values...)
}

// Flush writes out the rows so far.
func (s *Stream[Row]) Flush() error { return s.records.Flush() }

// Close ends the output.
func (s *Stream[Row]) Close() error { return s.records.Close() }
