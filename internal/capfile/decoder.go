package capfile

import (
	"bytes"
	"slices"

	"github.com/parquet-go/bitpack"
)

// A Decoder reads row groups, one at a time, into memory that it reuses.
type Decoder struct {
	in         input
	index      index
	bodyOffset int64
	// update is the JSON that ends the frame. head is of the same commit if hasHead is set.
	update  []byte
	head    commitHead
	hasHead bool
	frames  frameBuffers
	columns [indexedColumns]decodedPage
}

// A decodedPage is one column of the page that is being read.
type decodedPage struct {
	// stored is set if values hold the whole page: in the time columns, the next is mostly the same.
	stored, encoded []byte
	values          []int64
	deltas          deltaReader
	// open is set once values or deltas are of this page.
	open bool
}

// Seek moves to a row group of a file that has this many series, and returns its runs.
func (d *Decoder) Seek(r *Reader, group GroupEntry, series int) ([]Run, error) {
	found, err := d.frames.read(r.in, group.offset)
	if err != nil {
		return nil, err
	}
	if d.update, err = d.index.parse(found.contents); err != nil || found.kind != groupFrame || d.index.span() != group.Span || d.index.series > series {
		return nil, errLayout
	}
	d.in, d.bodyOffset, d.hasHead = r.in, found.end, false
	return d.index.runs, nil
}

// VerifyAll checks every byte of the row group.
func (d *Decoder) VerifyAll() error {
	return d.in.verify(&d.frames.stored, d.bodyOffset, d.index.size(), d.index.checksum)
}

// Verify checks what Decode would read.
func (d *Decoder) Verify(wanted func(*Run) bool) error {
	return d.eachPage(wanted, func(p *placedPage) error {
		for i, part := range p.columns {
			if err := d.in.verify(&d.frames.stored, p.offsets[i], part.size, part.checksum); err != nil {
				return err
			}
		}
		return nil
	})
}

// Rows are those of one run. Value may hold a single value that stands for all.
type Rows struct {
	TimeNs, ReadNs, Value []int64
	// SameTimes is set if TimeNs and ReadNs are known to be those of the rows that were yielded before.
	SameTimes bool
}

// Decode yields the wanted runs of the row group, and reads only their pages.
func (d *Decoder) Decode(wanted func(*Run) bool, yield func(*Run, *Rows) error) error {
	if err := d.parseHead(); err != nil {
		return err
	}
	readRun := d.readFromWholePage
	if len(d.head.Hints) > 0 {
		if err := applyHints(d.index.runs, d.head.Hints); err != nil {
			return err
		}
		readRun = d.readByHint
	}
	// rows are those that were yielded last, of the run before next.
	var rows Rows
	next := 0
	return d.eachPage(wanted, func(p *placedPage) error {
		for i := range d.columns {
			d.columns[i].open = false
		}
		for at, row := p.firstRun, 0; at < p.firstRun+p.runs; at, row = at+1, row+int(d.index.runs[at].Rows) {
			run := &d.index.runs[at]
			if !wanted(run) {
				continue
			}
			for rows.SameTimes = next > 0; next <= at; next++ {
				rows.SameTimes = rows.SameTimes && d.index.runs[next].sameTimes
			}
			if err := readRun(p, run, row, &rows); err != nil {
				return err
			}
			if rows.TimeNs[0] != run.FirstNs || rows.TimeNs[run.Rows-1] != run.LastNs || !rows.SameTimes && !slices.IsSorted(rows.TimeNs) {
				return errLayout
			}
			if err := yield(run, &rows); err != nil {
				return err
			}
		}
		return nil
	})
}

// readByHint decodes only what the run's hint leaves open. The run starts at a row of its page.
func (d *Decoder) readByHint(p *placedPage, run *Run, row int, rows *Rows) (err error) {
	stretch := func(column int, count, first int64) []int64 {
		c := &d.columns[column-timeColumn]
		values := c.resize(int(count))
		if !c.open && count > 1 && err == nil {
			err = d.openPage(c, p, column-timeColumn)
		}
		if err == nil {
			err = c.deltas.read(values, row, first)
		}
		return values
	}
	if !rows.SameTimes {
		rows.TimeNs, rows.ReadNs = stretch(timeColumn, run.Rows, run.FirstNs), stretch(readColumn, run.Rows, run.firstReadNs)
	}
	if run.still {
		rows.Value = stretch(valueColumn, 1, run.firstValue)
	} else {
		rows.Value = stretch(valueColumn, run.Rows, run.firstValue)
	}
	return err
}

// readFromWholePage serves the row groups that have no hints.
func (d *Decoder) readFromWholePage(p *placedPage, run *Run, row int, rows *Rows) error {
	before := *rows
	for i, into := range [...]*[]int64{&rows.TimeNs, &rows.ReadNs, &rows.Value} {
		c := &d.columns[i]
		if !c.open {
			before = Rows{} // they lie in the page that is now replaced
			if err := d.decodePage(c, p, i); err != nil {
				return err
			}
		}
		*into = slices.Clip(c.values[row:][:run.Rows])
	}
	rows.SameTimes = sameValues(rows.TimeNs, before.TimeNs) && sameValues(rows.ReadNs, before.ReadNs)
	return nil
}

func (c *decodedPage) resize(rows int) []int64 {
	c.stored, c.values = c.stored[:0], slices.Grow(c.values[:0], rows)[:rows]
	return c.values
}

// A placedPage says where a page lies in the file, and among the runs.
type placedPage struct {
	*page
	offsets  [indexedColumns]int64
	firstRun int
}

// eachPage visits those that hold a wanted run.
func (d *Decoder) eachPage(wanted func(*Run) bool, visit func(*placedPage) error) error {
	var p placedPage
	offset := d.bodyOffset
	for column, c := range d.index.chunks[:valueColumn+1] {
		if column >= timeColumn {
			p.offsets[column-timeColumn] = offset
		}
		offset += c.size
	}
	for i := range d.index.pages {
		p.page = &d.index.pages[i]
		for at := range p.runs {
			if wanted(&d.index.runs[p.firstRun+at]) {
				if err := visit(&p); err != nil {
					return err
				}
				break
			}
		}
		p.firstRun += p.runs
		for column, part := range p.columns {
			p.offsets[column] += part.size
		}
	}
	return nil
}

// readPage returns the compressed data of one of a page's columns.
func (d *Decoder) readPage(p *placedPage, column int) ([]byte, error) {
	part := p.columns[column]
	stored, err := d.in.read(&d.frames.stored, p.offsets[column], part.size)
	if err != nil {
		return nil, err
	}
	if checksum(stored) != part.checksum {
		return nil, errDamaged
	}
	return stored[part.headerSize:], nil
}

func (c *decodedPage) decompress(stored []byte, rows int) (err error) {
	const mostBytesForValue, mostBytesForHeaders = 9, 2048
	c.encoded, err = Decompress(c.encoded, stored, rows*mostBytesForValue+mostBytesForHeaders)
	c.encoded = slices.Grow(c.encoded, bitpack.PaddingInt64)
	return err
}

// openPage makes a page ready to be read run by run.
func (d *Decoder) openPage(into *decodedPage, p *placedPage, column int) error {
	stored, err := d.readPage(p, column)
	if err == nil {
		err = into.decompress(stored, p.rows)
	}
	if err == nil {
		err = into.deltas.start(into.encoded, p.rows)
	}
	into.open = true
	return err
}

// decodePage decodes a page whole.
func (d *Decoder) decodePage(into *decodedPage, p *placedPage, column int) error {
	stored, err := d.readPage(p, column)
	if into.open = true; err != nil || len(into.values) == p.rows && len(stored) > 0 && bytes.Equal(stored, into.stored) {
		return err
	}
	into.values = into.values[:0]
	if err := into.decompress(stored, p.rows); err != nil {
		return err
	}
	if into.values, err = decodeDeltas(into.values, into.encoded, p.rows); err != nil {
		return err
	}
	into.stored = append(into.stored[:0], stored...)
	return nil
}
