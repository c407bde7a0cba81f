package foreign

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rdmarec/rdmarec/internal/series"
)

// A rowReader reads the parts of one series, which follow each other in time. It loads
// a row group only once its first row is asked for.
type rowReader struct {
	parts  []*Series // the first is being read
	pieces []piece   // of that part, still to load
	loaded []*groupRows
	// inPiece is set while next is a whole row. The row group stays held after
	// that, until the next is loaded, as the other series still need it.
	inPiece bool
	packed  []byte
	next    row
	more    bool
	err     error
}

// newRowReader starts at the first row of the first part.
func newRowReader(parts []*Series) rowReader {
	r := rowReader{parts: parts}
	if len(parts) > 0 {
		r.pieces = parts[0].pieces
		r.advance()
	}
	return r
}

// advance moves to the next row. Of one that is not loaded, it knows only the time.
func (r *rowReader) advance() {
	if len(r.packed) > 0 {
		r.packed = r.next.unpack(r.packed)
		return
	}
	if len(r.pieces) == 0 && len(r.parts) > 1 {
		r.parts, r.pieces = r.parts[1:], r.parts[1].pieces
	}
	if r.inPiece, r.more = false, len(r.pieces) > 0; r.more {
		r.next.timeNs = r.pieces[0].FirstNs
	}
}

func (r *rowReader) load() bool {
	var loaded []*groupRows
	var parts []*packedRows
	for _, group := range r.pieces[0].groups {
		rows, err := group.rows()
		if err == nil && rows.byNames[r.parts[0].names] == nil {
			err = errChanged
		}
		if err != nil {
			r.more, r.err = false, fmt.Errorf("%s: %w", group.file.Path, err)
			return false
		}
		loaded, parts = append(loaded, rows), append(parts, rows.byNames[r.parts[0].names])
	}
	r.loaded, r.inPiece, r.packed, r.pieces, r.next = loaded, true, inTimeOrder(parts).data, r.pieces[1:], row{}
	r.advance()
	return true
}

func inTimeOrder(parts []*packedRows) *packedRows {
	if len(parts) == 1 && !parts[0].unsorted {
		return parts[0]
	}
	var all []row
	for _, part := range parts {
		var r row
		for data := part.data; len(data) > 0; all = append(all, r) {
			data = r.unpack(data)
		}
	}
	slices.SortStableFunc(all, func(a, b row) int { return cmp.Compare(a.timeNs, b.timeNs) })
	sorted := new(packedRows)
	for _, r := range all {
		sorted.add(r)
	}
	return sorted
}

// read fills a run with some rows up to untilNs, and reports whether there were any.
func (r *rowReader) read(b *series.Run, untilNs int64) bool {
	const most = 4096
	b.TimeNs, b.ReadNs, b.Value = b.TimeNs[:0], b.ReadNs[:0], b.Value[:0]
	for ; r.more && r.next.timeNs <= untilNs && len(b.TimeNs) < most && (r.inPiece || r.load()); r.advance() {
		b.TimeNs, b.ReadNs, b.Value = append(b.TimeNs, r.next.timeNs), append(b.ReadNs, r.next.readNs), append(b.Value, r.next.value)
	}
	return len(b.TimeNs) > 0
}
