package foreign

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/rdmarec/rdmarec/internal/capfile"
)

// parquet-go allocates whatever a damaged size asks for, and Go cannot recover
// from that. So this file checks every size before the library sees it.

const (
	maxPageHeaderBytes = 16 << 10
	maxPageValues      = 1 << 24
	maxGroupRows       = 200_000_000
)

var (
	errDamaged   = errors.New("it is damaged")
	errPageLimit = fmt.Errorf("a page is damaged, or over the limit of %d MiB or %d values", capfile.MaxPageBytes>>20, maxPageValues)
)

func openGuarded(in io.ReaderAt, size int64) (*parquet.File, error) {
	length, err := capfile.FooterSize(in, size)
	if err != nil {
		return nil, err
	}
	encoded := make([]byte, length)
	if _, err := in.ReadAt(encoded, size-8-length); err != nil {
		return nil, err
	}
	var footer format.FileMetaData
	if _, err := decodeThrift(encoded, &footer); err != nil {
		return nil, errors.New("its footer is damaged or too large")
	}
	rows := footer.NumRows
	for _, group := range footer.RowGroups {
		if rows -= group.NumRows; uint64(group.NumRows) > maxGroupRows {
			return nil, errGroupLimit
		}
	}
	for _, element := range footer.Schema {
		if uint(element.NumChildren.V) > uint(len(footer.Schema)) {
			return nil, errDamaged
		}
	}
	if rows != 0 {
		return nil, errDamaged
	}
	file, err := parquet.OpenFile(in, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return file, nil
}

// checkPages checks the pages of a column that is not nested.
func checkPages(in io.ReaderAt, meta *format.ColumnMetaData, nullable bool) error {
	start := meta.DataPageOffset
	if meta.DictionaryPageOffset != 0 {
		start = meta.DictionaryPageOffset
	}
	chunk := io.NewSectionReader(in, start, meta.TotalCompressedSize)
	window := make([]byte, maxPageHeaderBytes)
	for offset := int64(0); offset < chunk.Size(); {
		n, _ := chunk.ReadAt(window, offset) // a short read fails to decode
		var header format.PageHeader
		headerSize, err := decodeThrift(window[:n], &header)
		if err != nil {
			return errDamaged
		}
		count := max(header.DictionaryPageHeader.V.NumValues, header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues)
		if uint32(header.CompressedPageSize) > capfile.MaxPageBytes || uint32(header.UncompressedPageSize) > capfile.MaxPageBytes || count > maxPageValues {
			return errPageLimit
		}
		offset += int64(headerSize) + int64(header.CompressedPageSize)
		if offset > chunk.Size() {
			return errDamaged
		}
		stored := make([]byte, header.CompressedPageSize)
		if _, err := chunk.ReadAt(stored, offset-int64(len(stored))); err != nil || !pageFits(&header, stored, meta.Codec, nullable, int(count)) {
			return errDamaged
		}
	}
	return nil
}

// pageFits reports whether nothing in a page claims more than its header. It
// panics on a length that points outside the page.
func pageFits(header *format.PageHeader, stored []byte, codec format.CompressionCodec, nullable bool, count int) bool {
	var levels []byte
	encoding := header.DataPageHeader.V.Encoding
	if v2 := header.DataPageHeaderV2.V; header.Type == format.DataPageV2 {
		stored = stored[v2.RepetitionLevelsByteLength:]
		levels, stored, encoding = stored[:v2.DefinitionLevelsByteLength], stored[v2.DefinitionLevelsByteLength:], v2.Encoding
		if compressed, said := v2.IsCompressed.Get(); said && !compressed || len(stored) == 0 {
			codec = format.Uncompressed
		}
	}
	data, ok := decompress(codec, stored, int(header.UncompressedPageSize))
	if !ok || header.Type == format.DictionaryPage {
		return ok
	}
	if header.Type == format.DataPage && nullable {
		end := 4 + int(binary.LittleEndian.Uint32(data))
		levels, data = data[4:end], data[end:]
	}
	switch {
	case len(data) == 0:
	case encoding == format.RLEDictionary || encoding == format.PlainDictionary: //nolint:staticcheck // DuckDB and Spark write it
		ok = runsFit(data[1:], int(data[0]), count)
	case encoding == format.DeltaBinaryPacked || encoding == format.DeltaLengthByteArray:
		ok = uint(capfile.DeltaCount(data)) <= uint(count)
	case encoding == format.DeltaByteArray:
		ok = prefixesFit(data, count)
	case encoding == format.RLE:
		ok = false // it is for booleans
	}
	return ok && runsFit(levels, 1, count)
}

func decompress(codec format.CompressionCodec, stored []byte, size int) (data []byte, ok bool) {
	var err error
	switch codec {
	case format.Uncompressed:
		return stored, true
	case format.Zstd:
		data, err = capfile.Decompress(nil, stored, size)
		return data, err == nil
	case format.Snappy:
		if claimed, err := snappy.DecodedLen(stored); err != nil || claimed > size {
			return nil, false
		}
	}
	data, err = parquet.LookupCompressionCodec(codec).Decode(make([]byte, size), stored)
	return data, err == nil && len(data) <= size
}

// runsFit adds up the lengths of repeated and bit-packed runs. Writers pad the last.
func runsFit(data []byte, width, count int) bool {
	const padding = 4096
	for left := count + padding; len(data) > 0; {
		header, size := binary.Uvarint(data)
		values, skip := int(min(header>>1, 2*maxPageValues)), (width+7)/8
		if header&1 == 1 || values == 0 {
			values, skip = values*8, values*width
		}
		if left -= values; size <= 0 || left < 0 {
			return false
		}
		data = data[min(size+skip, len(data)):]
	}
	return true
}

// prefixesFit checks both lists of lengths with which DELTA_BYTE_ARRAY starts.
func prefixesFit(data []byte, count int) bool {
	if uint(capfile.DeltaCount(data)) > uint(count) {
		return false
	}
	prefixes, err := parquet.DeltaBinaryPacked.DecodeInt32(nil, data)
	for _, prefix := range prefixes {
		if uint32(prefix) > maxNameBytes {
			return false
		}
	}
	next := func() int {
		value, size := binary.Uvarint(data)
		data = data[size:]
		return int(value)
	}
	blockSize, miniBlocks, left, _ := next(), next(), next()-1, next()
	for err == nil && left > 0 {
		next()
		widths := data[:miniBlocks]
		data = data[miniBlocks:]
		for i := 0; i < miniBlocks && left > 0; i, left = i+1, left-blockSize/miniBlocks {
			data = data[blockSize/miniBlocks*int(widths[i])/8:]
		}
	}
	return err == nil && capfile.DeltaCount(data) == len(prefixes)
}

// decodeThrift returns how many bytes the struct took.
func decodeThrift(encoded []byte, into any) (int, error) {
	reader := &boundedReader{thriftReader: new(thrift.CompactProtocol).NewReaderFromBytes(encoded)}
	err := thrift.NewDecoder(reader).Decode(into)
	return reader.BytesRead(), err
}

// A boundedReader adds the two bounds that the library's decoder lacks: on
// how many large structs it makes, and on how deeply it calls itself.
type boundedReader struct {
	thriftReader
	// listed counts the structs in all lists, and open the structs that are announced and have not ended.
	listed, open int
}

// thriftReader is embedded under this name, as it has a method named Reader.
type thriftReader = thrift.Reader

const maxThriftStructs = 1 << 19

func (r *boundedReader) ReadField() (thrift.Field, error) {
	field, err := r.thriftReader.ReadField()
	switch field.Type {
	case thrift.STRUCT:
		r.open++
	case thrift.STOP:
		r.open--
	case thrift.MAP, thrift.SET: // Parquet has none
		return field, errDamaged
	}
	if r.open > maxThriftStructs {
		return field, errDamaged
	}
	return field, err
}

func (r *boundedReader) ReadList() (thrift.List, error) {
	list, err := r.thriftReader.ReadList()
	switch list.Type {
	case thrift.STRUCT:
		r.listed += int(list.Size)
		r.open += int(list.Size)
	case thrift.LIST, thrift.MAP, thrift.SET: // nor has it lists of these
		return list, errDamaged
	}
	if r.listed > maxThriftStructs {
		return list, errDamaged
	}
	return list, err
}
