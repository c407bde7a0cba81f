package capfile

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/delta"
)

// Pages and frames have checksums of their own, so zstd's would be a third.
var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithSingleSegment(true)))
})

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true),
		zstd.WithDecoderMaxMemory(MaxPageBytes)))
})

// must is for calls that fail only on arguments that are fixed in this package.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func compress(dst, src []byte) []byte { return zstdEncoder().EncodeAll(src, dst) }

var errPage = errors.New("it is damaged: a page is not what its header says")

// Decompress undoes zstd in dst's memory, and refuses to yield over limit bytes.
func Decompress(dst, src []byte, limit int) ([]byte, error) {
	// Room past the end lets zstd and the bit unpacker take their fast paths.
	const slack = 64
	var header zstd.Header
	if err := header.Decode(src); err != nil || header.FrameContentSize > uint64(limit) {
		return dst, errPage
	}
	if header.HasFCS {
		limit = int(header.FrameContentSize)
	}
	out, err := zstdDecoder().DecodeAll(src, slices.Grow(dst[:0], limit+slack))
	if err != nil || len(out) > limit {
		return dst, errPage
	}
	return out, nil
}

var deltaEncoding delta.BinaryPackedEncoding

// DeltaCount returns how many values DELTA_BINARY_PACKED data claims to hold,
// or -1. The decoder allocates for that many, so callers check it first.
func DeltaCount(src []byte) int {
	var value uint64
	for range 3 { // the block size, the miniblocks in a block, the count
		var size int
		if value, size = binary.Uvarint(src); size <= 0 || value > 1<<31-1 {
			return -1
		}
		src = src[size:]
	}
	return int(value)
}

// decodeDeltas decodes exactly count values in dst's memory.
func decodeDeltas(dst []int64, src []byte, count int) (values []int64, err error) {
	if DeltaCount(src) != count {
		return dst, errPage
	}
	defer func() {
		// The library trusts the bit widths in a block.
		if recover() != nil {
			values, err = dst, errPage
		}
	}()
	if values, err = deltaEncoding.DecodeInt64(dst, src); err != nil {
		return dst, errPage
	}
	return values, nil
}
