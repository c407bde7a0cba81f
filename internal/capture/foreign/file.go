// Package foreign reads Parquet files that other programs wrote, such as a part
// of a capture that DuckDB cut out.
//
// Their series can lie in any order, so their rows are packed into memory.
// Pages are taken apart here because parquet-go's reader allocates whatever a
// damaged page asks for.
package foreign

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	maxRows        = 200_000_000
	maxPackedBytes = 2 << 30
	maxNameBytes   = 1024
)

// SortAdvice is the cure for rows that are out of order.
const SortAdvice = "sort the rows into one file, in DuckDB with COPY (FROM 'in.parquet' ORDER BY time_ns) TO 'out.parquet'"

// A File holds the rows of one Parquet file.
type File struct {
	capfile.Span
	Path   string
	Size   int64
	Series []*Series
	// Metadata is set if the writer kept rdmarec's footer key.
	Metadata schema.Metadata

	byNames     map[[nameColumns]string]*Series
	facts       map[[2]string]schema.Series
	latest      *Series
	packedBytes int64
}

// Read reads a whole file.
func Read(ctx context.Context, path string) (*File, error) {
	in, size, err := capfile.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	f := &File{Path: path, Size: size}
	return f, f.read(ctx, in)
}

func (f *File) read(ctx context.Context, in io.ReaderAt) (err error) {
	defer func() {
		// parquet-go's decoders panic on some damaged input.
		if recover() != nil {
			err = errDamaged
		}
	}()
	footer, err := readFooter(in, f.Size)
	if err != nil {
		return err
	}
	if err := f.readMetadata(footer); err != nil {
		return err
	}
	fields, err := findFields(footer.Schema)
	if err != nil {
		return err
	}
	f.byNames = map[[nameColumns]string]*Series{}
	for i := range footer.RowGroups {
		if err := f.readRowGroup(ctx, io.NewSectionReader(in, 0, f.Size), &footer.RowGroups[i], fields); err != nil {
			return err
		}
	}
	f.byNames, f.facts = nil, nil
	return nil
}

func (f *File) readMetadata(footer *format.FileMetaData) error {
	for _, pair := range footer.KeyValueMetadata {
		if pair.Key != schema.FooterKey {
			continue
		}
		if err := capfile.ParseMetadata([]byte(pair.Value), &f.Metadata); err != nil {
			return err
		}
	}
	f.facts = map[[2]string]schema.Series{}
	for _, series := range f.Metadata.Series {
		f.facts[[2]string{series.Device, series.Counter}] = series
	}
	return nil
}

func (f *File) readRowGroup(ctx context.Context, in *io.SectionReader, group *format.RowGroup, fields [columnCount]*field) error {
	var columns [columnCount]*column
	for i, field := range fields {
		if field != nil && group.NumRows > 0 {
			var err error
			if columns[i], err = openColumn(in, group, field); err != nil {
				return err
			}
		}
	}
	var cells [columnCount]cell
	for n := range group.NumRows {
		if n%(1<<16) == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		for i, column := range columns {
			if column == nil {
				continue
			}
			if err := column.next(&cells[i]); err != nil {
				return fmt.Errorf("column %s: %w", columnNames[i], err)
			}
			if cells[i].null && i != valueColumn && !isOptional(i) {
				return fmt.Errorf("column %s holds a null: leave out those rows", columnNames[i])
			}
		}
		if !cells[valueColumn].null { // an absent value is no row
			if err := f.addRow(&cells); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *File) addRow(cells *[columnCount]cell) error {
	series, err := f.seriesOf(cells)
	if err != nil {
		return err
	}
	r := row{cells[timeColumn].number, cells[readColumn].number, cells[valueColumn].number}
	switch {
	case r.timeNs < 0 || r.readNs < 0:
		return errors.New("it holds a negative time_ns or read_ns")
	case r.timeNs < series.LastNs:
		return fmt.Errorf("its rows of %s %s are out of time order: %s", series.Facts.Device, series.Facts.Counter, SortAdvice)
	}
	if f.packedBytes += int64(series.add(r)); f.packedBytes > maxPackedBytes {
		return fmt.Errorf("its rows take over %d GiB of memory: cut out fewer", maxPackedBytes>>30)
	}
	f.Extend(capfile.Span{FirstNs: r.timeNs, LastNs: r.timeNs, Rows: 1})
	return nil
}

func (f *File) seriesOf(cells *[columnCount]cell) (*Series, error) {
	if s := f.latest; s != nil && string(cells[counterColumn].text) == s.Facts.Counter && string(cells[deviceColumn].text) == s.Facts.Device &&
		string(cells[hostColumn].text) == s.Host && string(cells[recordingColumn].text) == s.Recording {
		return s, nil
	}
	var names [nameColumns]string
	for i := range names {
		if len(cells[i].text) > maxNameBytes {
			return nil, fmt.Errorf("column %s holds a name of over %d bytes", columnNames[i], maxNameBytes)
		}
		names[i] = string(cells[i].text)
	}
	if f.latest = f.byNames[names]; f.latest != nil {
		return f.latest, nil
	}
	if len(f.Series) == capfile.MaxSeries {
		return nil, fmt.Errorf("it has over %d series: cut out fewer", capfile.MaxSeries)
	}
	facts, known := f.facts[[2]string{names[deviceColumn], names[counterColumn]}]
	if !known {
		facts = schema.Series{Device: names[deviceColumn], Counter: names[counterColumn], Kind: schema.Counter, Bits: 64}
	}
	f.latest = &Series{Host: names[hostColumn], Recording: names[recordingColumn], Facts: facts, AssumedKind: !known}
	f.byNames[names], f.Series = f.latest, append(f.Series, f.latest)
	return f.latest, nil
}
