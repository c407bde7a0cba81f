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
