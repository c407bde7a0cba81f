// Package foreign reads Parquet files that other programs wrote, such as a part
// of a capture that DuckDB cut out.
//
// Their series can lie in any order. So [Read] goes through a file once, to check
// it and to note which row groups hold each series. A cursor then holds one row
// group at a time, which it shares with the other readers that are in it.
package foreign

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/storage"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	maxNameBytes = 1024
	// maxUnsortedRows is the most rows that are held at once to sort a series.
	maxUnsortedRows = 20_000_000
)

// sortAdvice is the cure for rows that are out of order.
const sortAdvice = "sort the rows into one file, in DuckDB with COPY (FROM 'in.parquet' ORDER BY time_ns) TO 'out.parquet'"

// A File describes one Parquet file. Several goroutines may read its rows.
type File struct {
	capfile.Span
	Path   string
	Size   int64
	Series []*Series
	// Metadata is set if the writer kept rdmarec's footer key.
	Metadata schema.Metadata

	// in is open only while a row group is read.
	in      *reopened
	parquet *parquet.File
	fields  [columnCount]field
	byNames map[names]*Series
	facts   map[[2]string]schema.Series
}

// names are a series' host, recording, device and counter.
type names [nameColumns]string

// A Series describes the rows that one file has of one series.
type Series struct {
	Host, Recording string
	Facts           schema.Series
	AssumedKind     bool
	capfile.Span

	names  names
	pieces []piece
}

// A piece is the rows of one series in one row group, or in several that overlap in time.
type piece struct {
	groups []*group
	capfile.Span
}

// orderPieces is needed as DuckDB and Spark keep no order when they partition.
func (s *Series) orderPieces() error {
	slices.SortStableFunc(s.pieces, func(a, b piece) int { return cmp.Compare(a.FirstNs, b.FirstNs) })
	joined := s.pieces[:1]
	for _, p := range s.pieces[1:] {
		last := &joined[len(joined)-1]
		if p.FirstNs >= last.LastNs {
			joined = append(joined, p)
			continue
		}
		last.groups = append(last.groups, p.groups...)
		last.Extend(p.Span)
		var rows int64
		for _, g := range last.groups {
			rows += g.file.parquet.RowGroups()[g.index].NumRows()
		}
		if rows > maxUnsortedRows {
			return fmt.Errorf("its rows of %s %s are too far out of time order: %s", s.Facts.Device, s.Facts.Counter, sortAdvice)
		}
	}
	s.pieces = joined
	return nil
}

// Read checks a whole file, and describes it.
func Read(ctx context.Context, file storage.File) (*File, error) {
	f := &File{Path: file.Path(), in: &reopened{file: file}}
	if err := f.in.open(); err != nil {
		return nil, err
	}
	defer f.in.close()
	f.Size = f.in.Size()
	if err := f.read(ctx, f.in); err != nil {
		return nil, err
	}
	return f, nil
}

// catchDamage is deferred, as parquet-go's decoders panic on some damaged input.
func catchDamage(err *error) {
	if recover() != nil {
		*err = errDamaged
	}
}

func (f *File) read(ctx context.Context, in io.ReaderAt) (err error) {
	defer catchDamage(&err)
	if f.parquet, err = openGuarded(in, f.Size); err != nil {
		return err
	}
	if footer, found := f.parquet.Lookup(schema.FooterKey); found {
		if err := capfile.ParseMetadata([]byte(footer), &f.Metadata); err != nil {
			return err
		}
	}
	f.byNames, f.facts = map[names]*Series{}, map[[2]string]schema.Series{}
	for _, series := range f.Metadata.Series {
		f.facts[[2]string{series.Device, series.Counter}] = series
	}
	if f.fields, err = findFields(f.parquet, f.Path); err != nil {
		return err
	}
	for index := range f.parquet.RowGroups() {
		if err := f.addGroup(ctx, in, &group{file: f, index: index}); err != nil {
			return err
		}
	}
	f.byNames, f.facts = nil, nil
	for _, series := range f.Series {
		if err := series.orderPieces(); err != nil {
			return err
		}
	}
	if f.LastNs >= samples.MaxNs {
		return samples.ErrTime
	}
	if unit := samples.CoarserUnit(f.FirstNs); unit != "" && unit == samples.CoarserUnit(f.LastNs) {
		return fmt.Errorf("its time_ns, such as %d, looks like %s: give nanoseconds since 1970", f.FirstNs, unit)
	}
	return nil
}

func (f *File) addGroup(ctx context.Context, in io.ReaderAt, g *group) error {
	meta := &f.parquet.Metadata().RowGroups[g.index]
	for i, field := range f.fields {
		if field.index >= 0 && meta.NumRows > 0 {
			if err := checkPages(in, &meta.Columns[field.index].MetaData, field.nullable); err != nil {
				return fmt.Errorf("column %s: %w", columnNames[i], err)
			}
		}
	}
	rows, err := g.decode(ctx)
	if err != nil {
		return err
	}
	for _, packed := range rows.inOrder {
		series, err := f.seriesOf(packed.names)
		if err != nil {
			return err
		}
		series.pieces = append(series.pieces, piece{[]*group{g}, packed.Span})
		series.Extend(packed.Span)
		f.Extend(packed.Span)
	}
	g.keepIfRoom(rows)
	return nil
}

var errSeriesLimit = fmt.Errorf("it has over %d series: cut out fewer", capfile.MaxSeries)

func (f *File) seriesOf(n names) (*Series, error) {
	if series := f.byNames[n]; series != nil {
		return series, nil
	}
	if len(f.Series) == capfile.MaxSeries {
		return nil, errSeriesLimit
	}
	facts, known := f.facts[[2]string{n[deviceColumn], n[counterColumn]}]
	if !known {
		facts = schema.Series{Device: n[deviceColumn], Counter: n[counterColumn], Kind: schema.Counter, Bits: 64}
	}
	series := &Series{Host: n[hostColumn], Recording: n[recordingColumn], Facts: facts, AssumedKind: !known, names: n}
	f.byNames[n], f.Series = series, append(f.Series, series)
	return series, nil
}
