package capfile

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// The usual shape of DELTA_BINARY_PACKED data.
const (
	blockValues     = 128
	miniblocks      = 4
	miniblockValues = blockValues / miniblocks
)

// appendByteDeltas encodes values as DELTA_BINARY_PACKED, but in whole bytes. That is
// longer than the tightest packing, and for times it compresses far better: zstd sees
// the low bits that rounding has cleared, and the repeats among runs of any length.
func appendByteDeltas(dst []byte, values []int64) []byte {
	dst = binary.AppendUvarint(dst, blockValues)
	dst = binary.AppendUvarint(dst, miniblocks)
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	dst = binary.AppendVarint(dst, values[0])
	for ; len(values) > 1; values = values[min(blockValues, len(values)-1):] {
		var block [blockValues]int64
		deltas := block[:min(blockValues, len(values)-1)]
		least, most := int64(math.MaxInt64), int64(math.MinInt64)
		for i := range deltas {
			deltas[i] = values[i+1] - values[i]
			least, most = min(least, deltas[i]), max(most, deltas[i])
		}
		if least != most {
			// Equal deltas then have equal low bytes in every block.
			least &^= 1<<16 - 1
		}
		dst = binary.AppendVarint(dst, least)
		widths := len(dst)
		dst = append(dst, make([]byte, miniblocks)...)
		for start := 0; start < len(deltas) && least != most; start += miniblockValues {
			var size int
			dst, size = appendMiniblock(dst, deltas[start:min(start+miniblockValues, len(deltas))], least)
			dst[widths+start/miniblockValues] = byte(8 * size)
		}
	}
	return dst
}

// appendMiniblock also returns how many bytes each value takes.
func appendMiniblock(dst []byte, deltas []int64, least int64) ([]byte, int) {
	var all uint64
	for _, delta := range deltas {
		all |= uint64(delta - least)
	}
	size, start := (bits.Len64(all)+7)/8, len(dst)
	end := start + size*miniblockValues
	// Each value is stored as 8 bytes, and the next overwrites those that it does not need.
	dst = slices.Grow(dst, end-start+8)[:end+8]
	for i, delta := range deltas {
		le.PutUint64(dst[start+i*size:], uint64(delta-least))
	}
	clear(dst[start+len(deltas)*size:])
	return dst[:end], size
}

// A deltaReader decodes stretches of DELTA_BINARY_PACKED data, in order, and
// passes over the blocks between them by their heads.
type deltaReader struct {
	// rest starts with the block whose first delta leads on from the value at row.
	rest []byte
	row  int
}

// newDeltaReader takes count values, after which src must have room for 16 bytes.
func newDeltaReader(src []byte, count int) (deltaReader, error) {
	for _, want := range []int{blockValues, miniblocks, count} {
		value, size := binary.Uvarint(src)
		if size <= 0 || value != uint64(want) {
			return deltaReader{}, errPage
		}
		src = src[size:]
	}
	_, size := binary.Varint(src)
	if size <= 0 {
		return deltaReader{}, errPage
	}
	return deltaReader{rest: src[size:]}, nil
}

// read fills values with those from a row on, the first of which the caller knows.
func (r *deltaReader) read(values []int64, row int, first int64) error {
	values[0] = first
	for from, end := row, row+len(values)-1; from < end; {
		least, size := binary.Varint(r.rest)
		if size <= 0 || len(r.rest) < size+miniblocks {
			return errPage
		}
		packed, start := r.rest[size+miniblocks:], r.row
		for _, width := range r.rest[size : size+miniblocks] {
			if start >= end {
				return nil
			}
			bytes := int(width) * miniblockValues / 8
			if width > 64 || bytes > len(packed) {
				return errPage
			}
			if to := min(start+miniblockValues, end); to > from {
				unpack(values[from-row:to-row+1], packed[:bytes+16], uint(from-start), uint(width), least)
				from = to
			}
			packed, start = packed[bytes:], start+miniblockValues
		}
		if start <= end {
			r.rest, r.row = packed, start
		}
	}
	return nil
}

// unpack adds up a miniblock's deltas, from the one at skip on, onto values[0].
func unpack(values []int64, packed []byte, skip, width uint, least int64) {
	sum, bit, mask := values[0], skip*width, uint64(1)<<width-1
	values = values[1:]
	if width > 56 { // such a delta may reach into a ninth byte
		for i := range values {
			sum += least + int64((le.Uint64(packed[bit/8:])>>(bit%8)|uint64(packed[bit/8+8])<<(64-bit%8))&mask)
			values[i], bit = sum, bit+width
		}
		return
	}
	for i := range values {
		sum += least + int64(le.Uint64(packed[bit/8:bit/8+8:bit/8+8])>>(bit%8)&mask)
		values[i], bit = sum, bit+width
	}
}
