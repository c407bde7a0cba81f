package foreign

import (
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"

	"github.com/rdmarec/rdmarec/internal/capfile"
)

// values holds a page's numbers or texts.
type values struct {
	numbers []int64
	texts   [][]byte
}

func (v *values) get(index int, into *cell) error {
	switch {
	case index < len(v.numbers):
		*into = cell{number: v.numbers[index]}
	case index < len(v.texts):
		*into = cell{text: v.texts[index]}
	default:
		return errDamaged
	}
	return nil
}

// decodeValues decodes at most count values: fewer if some rows are null.
func decodeValues(f *field, encoding format.Encoding, data []byte, count int) (v values, err error) {
	isText := f.kind == format.ByteArray
	switch {
	case len(data) == 0:
	case isText && encoding == format.Plain:
		for len(data) > 0 && len(v.texts) < count && err == nil {
			var text []byte
			text, data, err = cutPrefixed(data)
			v.texts = append(v.texts, text)
		}
	case isText && encoding == format.DeltaLengthByteArray:
		v.texts, err = decodeDeltaLengths(data, count)
	case !isText && (encoding == format.Plain || encoding == format.ByteStreamSplit):
		v.numbers = decodeFixed(data, f.kind, encoding == format.ByteStreamSplit, count)
	case !isText && encoding == format.DeltaBinaryPacked:
		v.numbers, err = capfile.DecodeDeltas(nil, data, min(count, max(0, capfile.DeltaCount(data))))
	default:
		err = fmt.Errorf("it has the encoding %s: write it with plain or dictionary encoding", encoding)
	}
	if f.kind == format.Int32 {
		for i, number := range v.numbers {
			if v.numbers[i] = int64(int32(number)); f.unsigned {
				v.numbers[i] = int64(uint32(number))
			}
		}
	}
	return v, err
}

// cutPrefixed splits off as many bytes as the first four say.
func cutPrefixed(data []byte) (prefixed, rest []byte, err error) {
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, nil, errDamaged
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

func decodeDeltaLengths(data []byte, most int) ([][]byte, error) {
	if count := capfile.DeltaCount(data); count < 0 || count > most {
		return nil, errDamaged
	}
	joined, offsets, err := new(delta.LengthByteArrayEncoding).DecodeByteArray(nil, data, nil)
	if err != nil {
		return nil, errDamaged
	}
	texts := make([][]byte, max(len(offsets)-1, 0))
	for i := range texts {
		texts[i] = joined[offsets[i]:offsets[i+1]]
	}
	return texts, nil
}

// decodeFixed reads little-endian numbers, whose bytes lie together or, if split, in a stream each.
func decodeFixed(data []byte, kind format.Type, split bool, most int) []int64 {
	width := 8
	if kind == format.Int32 {
		width = 4
	}
	count := len(data) / width
	toNextNumber, toNextByte := width, 1
	if split {
		toNextNumber, toNextByte = 1, count
	}
	numbers := make([]int64, min(count, most))
	for i := range numbers {
		for b := range width {
			numbers[i] |= int64(data[i*toNextNumber+b*toNextByte]) << (8 * b)
		}
	}
	return numbers
}

// A hybrid reads Parquet's mix of repeated and bit-packed runs. It never
// unfolds a run, so a false length costs no memory.
type hybrid struct {
	data  []byte
	width int

	left     uint64
	repeated bool
	value    uint32
	packed   []byte
	bit      int
}

func (h *hybrid) next() (uint32, error) {
	for h.left == 0 {
		if err := h.startRun(); err != nil {
			return 0, err
		}
	}
	h.left--
	if h.repeated {
		return h.value, nil
	}
	if (h.bit+h.width+7)/8 > len(h.packed) {
		return 0, errDamaged
	}
	h.bit += h.width
	return bitsAt(h.packed, h.bit-h.width, h.width), nil
}

func (h *hybrid) startRun() error {
	header, size := binary.Uvarint(h.data)
	if size <= 0 || header > 1<<32 {
		return errDamaged
	}
	h.data, h.left, h.repeated = h.data[size:], header>>1, header&1 == 0
	if h.repeated {
		size = (h.width + 7) / 8
		if size > len(h.data) {
			return errDamaged
		}
		h.value = bitsAt(h.data, 0, h.width)
	} else {
		size = int(min(h.left*uint64(h.width), uint64(len(h.data))))
		h.left, h.packed, h.bit = h.left*8, h.data[:size], 0
	}
	h.data = h.data[size:]
	return nil
}

func bitsAt(data []byte, bit, width int) uint32 {
	var word [8]byte
	copy(word[:], data[bit/8:])
	return uint32(binary.LittleEndian.Uint64(word[:]) >> (bit % 8) & (1<<width - 1))
}
