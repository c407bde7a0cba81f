package capfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	parquetMagic   = "PAR1"
	frameMagic     = "rdmarec"
	framingVersion = 1
	// The magic, version, kind, length, the contents' checksum and the head's own.
	frameHeadBytes = len(frameMagic) + 1 + 1 + 4 + 4 + 4
)

type frameKind byte

const (
	headerFrame frameKind = 'H'
	groupFrame  frameKind = 'G'
	tableFrame  frameKind = 'T'
)

var (
	errCut     = errors.New("it is cut short")
	errDamaged = errors.New("it is damaged: a checksum does not match")
	errLayout  = errors.New("it is damaged: its index does not fit its contents")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func appendFrame(dst []byte, kind frameKind, contents []byte) []byte {
	stored := compress(nil, contents)
	start := len(dst)
	dst = append(dst, frameMagic...)
	dst = append(dst, framingVersion, byte(kind))
	dst = le.AppendUint32(dst, uint32(len(stored)))
	dst = le.AppendUint32(dst, checksum(stored))
	dst = le.AppendUint32(dst, checksum(dst[start:]))
	return append(dst, stored...)
}

type frame struct {
	kind     frameKind
	contents []byte
	end      int64
}

func isFrameHead(head []byte) bool {
	const summed = frameHeadBytes - 4
	return len(head) >= frameHeadBytes && bytes.HasPrefix(head, []byte(frameMagic)) &&
		le.Uint32(head[summed:]) == checksum(head[:summed])
}

// frameBuffers lets one reader of frames after another use the same memory.
type frameBuffers struct{ stored, contents []byte }

func (b *frameBuffers) read(in input, offset int64) (frame, error) {
	head, err := in.read(&b.stored, offset, int64(frameHeadBytes))
	if err != nil {
		return frame{}, err
	}
	if !isFrameHead(head) {
		return frame{}, errDamaged
	}
	fields := head[len(frameMagic):]
	version, kind, length, sum := fields[0], frameKind(fields[1]), int64(le.Uint32(fields[2:])), le.Uint32(fields[6:])
	if version != framingVersion {
		return frame{}, &versionError{"framing", int(version), framingVersion}
	}
	if length > maxFooterBytes {
		return frame{}, errLayout
	}
	offset += int64(frameHeadBytes)
	stored, err := in.read(&b.stored, offset, length)
	if err != nil {
		return frame{}, err
	}
	if checksum(stored) != sum {
		return frame{}, errDamaged
	}
	if b.contents, err = Decompress(b.contents, stored, maxFooterBytes); err != nil {
		return frame{}, errLayout
	}
	return frame{kind, b.contents, offset + length}, nil
}

// A versionError says that a later release wrote the file.
type versionError struct {
	Of          string
	Found, Read int
}

func (e *versionError) Error() string {
	return fmt.Sprintf("it has %s version %d, and this rdmarec reads up to %d: upgrade rdmarec", e.Of, e.Found, e.Read)
}

// input is a file's bytes, up to the size that it had when it was opened.
type input struct {
	io.ReaderAt
	size int64
}

// read checks that the bytes exist before it grows the buffer for them.
func (in input) read(buffer *[]byte, offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || length > in.size-offset {
		return nil, errCut
	}
	if int64(cap(*buffer)) < length {
		*buffer = make([]byte, length)
	}
	data := (*buffer)[:length]
	if n, err := in.ReadAt(data, offset); n < len(data) {
		if errors.Is(err, io.EOF) {
			err = errCut
		}
		return nil, err
	}
	return data, nil
}

// verify checks the checksum of a stretch of any length.
func (in input) verify(buffer *[]byte, offset, length int64, want uint32) error {
	const step = 256 << 10
	var sum uint32
	for end := offset + length; offset < end; offset += step {
		data, err := in.read(buffer, offset, min(step, end-offset))
		if err != nil {
			return err
		}
		sum = crc32.Update(sum, castagnoli, data)
	}
	if sum != want {
		return errDamaged
	}
	return nil
}

// numbers takes a frame's contents apart. After a fault it gives the least value allowed.
type numbers struct {
	rest []byte
	bad  bool
}

func (n *numbers) next() int64 {
	if len(n.rest) > 0 && n.rest[0] < 0x80 { // most take one byte, and a commit has thousands
		zigzag := int64(n.rest[0])
		n.rest = n.rest[1:]
		return zigzag>>1 ^ -(zigzag & 1)
	}
	value, size := binary.Varint(n.rest)
	if size <= 0 {
		n.bad = true
		return 0
	}
	n.rest = n.rest[size:]
	return value
}

func (n *numbers) within(least, most int64) int64 {
	value := n.next()
	if value < least || value > most {
		n.bad = true
		return least
	}
	return value
}

// count reads the length of a list, whose elements each take at least a byte.
func (n *numbers) count(most int) int { return int(n.within(0, int64(min(most, len(n.rest))))) }

func (n *numbers) checksum() uint32 { return uint32(n.within(0, 1<<32-1)) }

func appendNumbers(dst []byte, values ...int64) []byte {
	for _, value := range values {
		dst = binary.AppendVarint(dst, value)
	}
	return dst
}
