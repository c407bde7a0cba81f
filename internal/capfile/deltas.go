package capfile

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
)

// The usual shape of DELTA_BINARY_PACKED data.
const (
	blockValues     = 128
	miniblocks      = 4
	miniblockValues = blockValues / miniblocks
	// stillBlock is a whole block in which nothing moved: its least delta and its widths.
	stillBlock = "\x00\x00\x00\x00\x00"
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
	// block is room for the deltas of one.
	block [blockValues]int64
}

// start takes count values, after which src must have room for [bitpack.PaddingInt64].
func (r *deltaReader) start(src []byte, count int) error {
	for _, want := range []int{blockValues, miniblocks, count} {
		value, size := binary.Uvarint(src)
		if size <= 0 || value != uint64(want) {
			return errPage
		}
		src = src[size:]
	}
	_, size := binary.Varint(src)
	if size <= 0 {
		return errPage
	}
	r.rest, r.row = src[size:], 0
	return nil
}

// read fills values with those from a row on, the first of which the caller knows.
func (r *deltaReader) read(values []int64, row int, first int64) error {
	values[0], values = first, values[1:]
	for len(values) > 0 {
		for row-r.row >= blockValues && len(r.rest) > len(stillBlock) && string(r.rest[:len(stillBlock)]) == stillBlock {
			r.rest, r.row = r.rest[len(stillBlock):], r.row+blockValues
		}
		least, size := binary.Varint(r.rest)
		if size <= 0 || len(r.rest) < size+miniblocks {
			return errPage
		}
		// The last block has no data for the miniblocks that it does not need.
		from, to := row-r.row, min(row-r.row+len(values), blockValues)
		widths, packed, bytes := r.rest[size:][:(to+miniblockValues-1)/miniblockValues], r.rest[size+miniblocks:], 0
		for _, width := range widths {
			if bytes += int(width) * miniblockValues / 8; width > 64 || bytes > len(packed) {
				return errPage
			}
		}
		if from < to {
			r.unpack(packed, widths)
			first = addUp(values, r.block[from:to], first, least)
			values, row = values[to-from:], row+to-from
		}
		if to == blockValues {
			r.rest, r.row = packed[bytes:], r.row+blockValues
		}
	}
	return nil
}

// unpack fills the block. Miniblocks of one width take one call.
func (r *deltaReader) unpack(packed, widths []byte) {
	for start, end := 0, 1; end <= len(widths); end++ {
		if width := widths[start]; end == len(widths) || widths[end] != width {
			into := r.block[start*miniblockValues : end*miniblockValues]
			if width == 0 {
				clear(into)
			} else {
				bitpack.Unpack(into, packed, uint(width))
			}
			packed, start = packed[len(into)*int(width)/8:], end
		}
	}
}

// addUp writes the running sums of some deltas, and returns the last.
func addUp(sums, deltas []int64, sum, least int64) int64 {
	sums = sums[:len(deltas)]
	for i, delta := range deltas {
		sum += delta + least
		sums[i] = sum
	}
	return sum
}
