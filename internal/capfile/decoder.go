package capfile

import (
	"bytes"
	"slices"
)

// A Decoder reads row groups, one at a time, into memory that it reuses.
type Decoder struct {
	in         input
	index      index
	bodyOffset int64
	// update is the JSON that ends the frame.
	update  []byte
	frames  frameBuffers
	encoded []byte
	columns [indexedColumns]decodedPage
}

// decodedPage keeps a page's bytes too: in the time columns, the next is mostly the same.
type decodedPage struct {
	stored []byte
	values []int64
}

// Seek moves to a row group of a file that has this many series, and returns its runs.
func (d *Decoder) Seek(r *Reader, group GroupEntry, series int) ([]Run, error) {
	found, err := d.frames.read(r.in, group.offset)
	if err != nil {
		return nil, err
	}
	if d.update, err = d.index.parse(found.contents); err != nil || found.kind != groupFrame || d.index.span() != group.Span {
		return nil, errLayout
	}
	for _, run := range d.index.runs {
		if run.Series >= series {
			return nil, errLayout
		}
	}
	d.in, d.bodyOffset = r.in, found.end
	return d.index.runs, nil
}

// VerifyAll checks every byte of the row group.
func (d *Decoder) VerifyAll() error {
	return d.in.verify(&d.frames.stored, d.bodyOffset, d.index.size(), d.index.checksum)
}

// Verify checks what Decode would read.
func (d *Decoder) Verify(wanted func(Run) bool) error {
	return d.eachPage(wanted, func(p *page, offsets [indexedColumns]int64, _ []Run) error {
		for i, part := range p.columns {
			if err := d.in.verify(&d.frames.stored, offsets[i], part.size, part.checksum); err != nil {
				return err
			}
		}
		return nil
	})
}

// Decode yields the wanted runs of the row group, and reads only their pages.
func (d *Decoder) Decode(wanted func(Run) bool, yield func(run Run, timeNs, readNs, value []int64) error) error {
	return d.eachPage(wanted, func(p *page, offsets [indexedColumns]int64, runs []Run) error {
		var rows int64
		for _, run := range runs {
			rows += run.Rows
		}
		for i, part := range p.columns {
			if err := d.decodePage(&d.columns[i], offsets[i], part, int(rows)); err != nil {
				return err
			}
		}
		var start int64
		var times order
		for _, run := range runs {
			end := start + run.Rows
			if wanted(run) {
				timeNs := d.columns[0].values[start:end:end]
				if timeNs[0] != run.FirstNs || timeNs[run.Rows-1] != run.LastNs || !times.holds(timeNs) {
					return errLayout
				}
				if err := yield(run, timeNs, d.columns[1].values[start:end:end], d.columns[2].values[start:end:end]); err != nil {
					return err
				}
			}
			start = end
		}
		return nil
	})
}

func (d *Decoder) eachPage(wanted func(Run) bool, visit func(*page, [indexedColumns]int64, []Run) error) error {
	var offsets [indexedColumns]int64
	offset := d.bodyOffset
	for column, c := range d.index.chunks[:valueColumn+1] {
		if column >= timeColumn {
			offsets[column-timeColumn] = offset
		}
		offset += c.size
	}
	runs := d.index.runs
	for i := range d.index.pages {
		p := &d.index.pages[i]
		if slices.ContainsFunc(runs[:p.runs], wanted) {
			if err := visit(p, offsets, runs[:p.runs]); err != nil {
				return err
			}
		}
		runs = runs[p.runs:]
		for column, part := range p.columns {
			offsets[column] += part.size
		}
	}
	return nil
}

func (d *Decoder) decodePage(into *decodedPage, offset int64, part pagePart, rows int) error {
	stored, err := d.in.read(&d.frames.stored, offset, part.size)
	if err != nil {
		return err
	}
	if checksum(stored) != part.checksum {
		return errDamaged
	}
	stored = stored[part.headerSize:]
	if len(into.values) == rows && bytes.Equal(stored, into.stored) {
		return nil
	}
	const mostBytesForValue, mostBytesForHeaders = 9, 2048
	into.values = into.values[:0]
	if d.encoded, err = Decompress(d.encoded, stored, rows*mostBytesForValue+mostBytesForHeaders); err != nil {
		return err
	}
	if into.values, err = DecodeDeltas(into.values, d.encoded, rows); err != nil {
		return err
	}
	into.stored = append(into.stored[:0], stored...)
	return nil
}
