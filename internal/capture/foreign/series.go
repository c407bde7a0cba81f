package foreign

import (
	"encoding/binary"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/schema"
)

// A Series holds the rows that one file has of one series.
type Series struct {
	Host, Recording string
	Facts           schema.Series
	AssumedKind     bool
	capfile.Span

	// packed holds each row as three varints: its differences from the row before.
	packed []byte
	last   row
}

type row struct{ timeNs, readNs, value int64 }

// add returns how many bytes the row takes.
func (s *Series) add(r row) int {
	before := len(s.packed)
	s.packed = binary.AppendVarint(s.packed, r.timeNs-s.last.timeNs)
	s.packed = binary.AppendVarint(s.packed, r.readNs-s.last.readNs)
	s.packed = binary.AppendVarint(s.packed, r.value-s.last.value)
	s.last = r
	s.Extend(capfile.Span{FirstNs: r.timeNs, LastNs: r.timeNs, Rows: 1})
	return len(s.packed) - before
}

// Rows reads the parts of one series, which follow each other in time.
type Rows struct {
	parts  []*Series
	packed []byte
	next   row
	more   bool
}

// NewRows starts at the first row of the first part.
func NewRows(parts []*Series) Rows {
	r := Rows{parts: parts}
	r.advance()
	return r
}

func (r *Rows) advance() {
	if len(r.packed) == 0 && len(r.parts) > 0 {
		r.packed, r.parts, r.next = r.parts[0].packed, r.parts[1:], row{}
	}
	if r.more = len(r.packed) > 0; !r.more {
		return
	}
	for _, field := range [...]*int64{&r.next.timeNs, &r.next.readNs, &r.next.value} {
		difference, size := binary.Varint(r.packed)
		*field, r.packed = *field+difference, r.packed[size:]
	}
}

// Peek returns the time of the next row, if there is one.
func (r *Rows) Peek() (timeNs int64, ok bool) { return r.next.timeNs, r.more }

// A Block holds rows, column by column.
type Block struct{ TimeNs, ReadNs, Value []int64 }

// Read fills the block with some rows up to untilNs, and reports whether there were any.
func (r *Rows) Read(b *Block, untilNs int64) bool {
	const most = 4096
	b.TimeNs, b.ReadNs, b.Value = b.TimeNs[:0], b.ReadNs[:0], b.Value[:0]
	for ; r.more && r.next.timeNs <= untilNs && len(b.TimeNs) < most; r.advance() {
		b.TimeNs, b.ReadNs, b.Value = append(b.TimeNs, r.next.timeNs), append(b.ReadNs, r.next.readNs), append(b.Value, r.next.value)
	}
	return len(b.TimeNs) > 0
}
