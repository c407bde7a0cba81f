package capfile

import (
	"bytes"
	"cmp"
	"slices"
)

// A Decoder reads row groups, one at a time, into memory that it reuses.
type Decoder struct {
	in         input
	index      index
	bodyOffset int64
	// update is the JSON that ends the frame, without the hints.
	update, hints []byte
	frames        frameBuffers
	columns       [indexedColumns]decodedPage
}

// A decodedPage is one column of the page that is being read.
type decodedPage struct {
	// stored is set if values hold the whole page: in the time columns, the next is mostly the same.
	stored, encoded []byte
	values          []int64
	// deltas is set up if a run has been read from the page.
	deltas deltaReader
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
	d.hints, d.update = cutHints(d.update)
	return d.index.runs, nil
}

// VerifyAll checks every byte of the row group.
func (d *Decoder) VerifyAll() error {
	return d.in.verify(&d.frames.stored, d.bodyOffset, d.index.size(), d.index.checksum)
}

// Verify checks what Decode would read.
func (d *Decoder) Verify(wanted func(Run) bool) error {
	return d.eachPage(wanted, func(p *page, offsets [indexedColumns]int64, _ int) error {
		for i, part := range p.columns {
			if err := d.in.verify(&d.frames.stored, offsets[i], part.size, part.checksum); err != nil {
				return err
			}
		}
		return nil
	})
}

// Decode yields the wanted runs of the row group, and reads only their pages.
// In what it yields, SameTimes refers to the run that it yielded before.
func (d *Decoder) Decode(wanted func(Run) bool, yield func(run Run, timeNs, readNs, value []int64) error) error {
	hinted := d.hints != nil
	if hinted {
		if err := applyHints(d.index.runs, d.hints, &d.frames.stored); err != nil {
			return err
		}
	}
	var columns [indexedColumns][]int64
	sameTimes, nextRun := false, 0
	return d.eachPage(wanted, func(p *page, offsets [indexedColumns]int64, firstRun int) (err error) {
		runs, rows := d.index.runs[firstRun:][:p.runs], 0
		for _, run := range runs {
			rows += int(run.Rows)
		}
		for i := range d.columns {
			if d.columns[i].deltas = (deltaReader{}); !hinted {
				if err := d.decodePage(&d.columns[i], offsets[i], p.columns[i], rows); err != nil {
					return err
				}
			}
		}
		start, before := 0, [indexedColumns][]int64{}
		for at, run := range runs {
			row, end := start, start+int(run.Rows)
			if start = end; !wanted(run) {
				continue
			}
			for ; nextRun <= firstRun+at; nextRun++ {
				sameTimes = sameTimes && d.index.runs[nextRun].SameTimes
			}
			for i, first := range [...]int64{run.FirstNs, run.firstReadNs, run.firstValue} {
				switch c, isValue := &d.columns[i], i == valueColumn-timeColumn; {
				case !hinted:
					columns[i] = c.values[row:end:end]
				case isValue && run.Still:
					columns[i] = fill(c.resize(end-row), first)
				case isValue || !sameTimes:
					if c.deltas.rest == nil {
						err = d.openPage(c, offsets[i], p.columns[i], rows)
					}
					columns[i] = c.resize(end - row)
					if err = cmp.Or(err, c.deltas.read(columns[i], row, first)); err != nil {
						return err
					}
				}
			}
			timeNs := columns[0]
			run.SameTimes = sameTimes || !hinted && sameValues(timeNs, before[0]) && sameValues(columns[1], before[1])
			if timeNs[0] != run.FirstNs || timeNs[run.Rows-1] != run.LastNs || !run.SameTimes && !slices.IsSorted(timeNs) {
				return errLayout
			}
			if err := yield(run, timeNs, columns[1], columns[2]); err != nil {
				return err
			}
			sameTimes, before = true, columns
		}
		return nil
	})
}

func (c *decodedPage) resize(rows int) []int64 {
	c.stored, c.values = c.stored[:0], slices.Grow(c.values[:0], rows)[:rows]
	return c.values
}

func fill(values []int64, value int64) []int64 {
	filled := min(len(values), 8)
	for i := range filled {
		values[i] = value
	}
	for ; filled < len(values); filled *= 2 {
		copy(values[filled:], values[:filled])
	}
	return values
}

func (d *Decoder) eachPage(wanted func(Run) bool, visit func(p *page, offsets [indexedColumns]int64, firstRun int) error) error {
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
			if err := visit(p, offsets, len(d.index.runs)-len(runs)); err != nil {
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

// readPage returns a page's compressed data.
func (d *Decoder) readPage(offset int64, part pagePart) ([]byte, error) {
	stored, err := d.in.read(&d.frames.stored, offset, part.size)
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
	c.encoded = slices.Grow(c.encoded, 16)
	return err
}

// openPage makes a page ready to be read run by run.
func (d *Decoder) openPage(into *decodedPage, offset int64, part pagePart, rows int) error {
	stored, err := d.readPage(offset, part)
	if err == nil {
		err = into.decompress(stored, rows)
	}
	if err == nil {
		into.deltas, err = newDeltaReader(into.encoded, rows)
	}
	return err
}

// decodePage decodes a page whole.
func (d *Decoder) decodePage(into *decodedPage, offset int64, part pagePart, rows int) error {
	stored, err := d.readPage(offset, part)
	if err != nil || len(into.values) == rows && len(stored) > 0 && bytes.Equal(stored, into.stored) {
		return err
	}
	into.values = into.values[:0]
	if err := into.decompress(stored, rows); err != nil {
		return err
	}
	if into.values, err = DecodeDeltas(into.values, into.encoded, rows); err != nil {
		return err
	}
	into.stored = append(into.stored[:0], stored...)
	return nil
}
