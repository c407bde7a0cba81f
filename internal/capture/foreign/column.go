package foreign

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go/format"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	maxPageHeaderBytes = 16 << 10
	maxPageValues      = 4 * schema.MaxBatchRows
)

var errPageLimit = fmt.Errorf("a page is damaged, or over the limit of %d MiB or %d values", capfile.MaxPageBytes>>20, maxPageValues)

// A cell is one value of a row.
type cell struct {
	number int64
	text   []byte
	null   bool
}

// A column reads one column of a row group, value by value.
type column struct {
	*field
	in     *io.SectionReader
	offset int64
	codec  format.CompressionCodec

	dictionary values
	// The current page: its rows to come, which of them are null, and its
	// values, which indexes picks from the dictionary if it is set.
	left    int32
	levels  *hybrid
	indexes *hybrid
	values  values
	taken   int
}

func openColumn(in *io.SectionReader, group *format.RowGroup, f *field) (*column, error) {
	for i := range group.Columns {
		meta := &group.Columns[i].MetaData
		if len(meta.PathInSchema) != 1 || meta.PathInSchema[0] != f.name {
			continue
		}
		start := meta.DataPageOffset
		if meta.DictionaryPageOffset > 0 {
			start = min(start, meta.DictionaryPageOffset)
		}
		if meta.Type != f.kind || meta.NumValues != group.NumRows || start < 0 || meta.TotalCompressedSize < 0 || meta.TotalCompressedSize > in.Size()-start {
			break
		}
		return &column{field: f, in: io.NewSectionReader(in, start, meta.TotalCompressedSize), codec: meta.Codec}, nil
	}
	return nil, errDamaged
}

func (c *column) next(into *cell) error {
	for c.left == 0 {
		if err := c.readPage(); err != nil {
			return err
		}
	}
	c.left--
	if c.levels != nil {
		if level, err := c.levels.next(); err != nil || level == 0 {
			*into = cell{null: true}
			return err
		}
	}
	if c.indexes == nil {
		c.taken++
		return c.values.get(c.taken-1, into)
	}
	index, err := c.indexes.next()
	if err != nil {
		return err
	}
	return c.dictionary.get(int(index), into)
}

func (c *column) readPage() error {
	window := make([]byte, min(maxPageHeaderBytes, c.in.Size()-c.offset))
	if _, err := c.in.ReadAt(window, c.offset); err != nil {
		return errDamaged
	}
	var header format.PageHeader
	headerSize, err := decodeThrift(window, &header)
	c.offset += int64(headerSize)
	if size := int64(header.CompressedPageSize); err != nil || size < 0 || size > c.in.Size()-c.offset {
		return errDamaged
	}
	count := header.DictionaryPageHeader.V.NumValues | header.DataPageHeader.V.NumValues | header.DataPageHeaderV2.V.NumValues
	if header.CompressedPageSize > capfile.MaxPageBytes || uint32(header.UncompressedPageSize) > capfile.MaxPageBytes || uint32(count) > maxPageValues {
		return errPageLimit
	}
	stored := make([]byte, header.CompressedPageSize)
	if _, err := c.in.ReadAt(stored, c.offset); err != nil || header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(stored) {
		return errDamaged
	}
	c.offset += int64(len(stored))
	if header.Type == format.DataPageV2 {
		return c.startPageV2(header, stored)
	}
	data, err := decompress(c.codec, stored, int(header.UncompressedPageSize))
	switch {
	case err != nil:
		return err
	case header.Type == format.DictionaryPage:
		c.dictionary, err = decodeValues(c.field, format.Plain, data, int(count))
		return err
	case header.Type != format.DataPage:
		return errDamaged
	}
	var levels []byte
	if c.nullable {
		if levels, data, err = cutPrefixed(data); err != nil || header.DataPageHeader.V.DefinitionLevelEncoding != format.RLE {
			return errDamaged
		}
	}
	return c.startPage(count, header.DataPageHeader.V.Encoding, levels, data)
}

// startPageV2 takes a page whose levels lie before its compressed part.
func (c *column) startPageV2(header format.PageHeader, stored []byte) (err error) {
	v2 := header.DataPageHeaderV2.V
	start, size := int(v2.RepetitionLevelsByteLength), int(v2.DefinitionLevelsByteLength)
	if start < 0 || size < 0 || start+size > min(len(stored), int(header.UncompressedPageSize)) {
		return errDamaged
	}
	levels, data := stored[start:][:size], stored[start+size:]
	if compressed, said := v2.IsCompressed.Get(); (compressed || !said) && len(data) > 0 {
		if data, err = decompress(c.codec, data, int(header.UncompressedPageSize)-start-size); err != nil {
			return err
		}
	}
	return c.startPage(v2.NumValues, v2.Encoding, levels, data)
}

func (c *column) startPage(count int32, encoding format.Encoding, levels, data []byte) (err error) {
	c.left, c.taken, c.levels, c.indexes = count, 0, nil, nil
	if c.nullable {
		c.levels = &hybrid{data: levels, width: 1}
	}
	switch {
	case encoding != format.RLEDictionary && encoding != format.PlainDictionary: //nolint:staticcheck // DuckDB and Spark write it
		c.values, err = decodeValues(c.field, encoding, data, int(count))
	case len(data) == 0: // all are null
		c.indexes = &hybrid{}
	case data[0] > 32:
		err = errDamaged
	default:
		c.indexes = &hybrid{data: data[1:], width: int(data[0])}
	}
	return err
}

func decompress(codec format.CompressionCodec, stored []byte, size int) (data []byte, err error) {
	switch codec {
	case format.Uncompressed:
		data = stored
	case format.Zstd:
		data, err = capfile.Decompress(nil, stored, size)
	case format.Snappy:
		if claimed, err := snappy.DecodedLen(stored); err != nil || claimed != size {
			return nil, errDamaged
		}
		data, err = snappy.Decode(nil, stored)
	case format.Gzip:
		var in *gzip.Reader
		if in, err = gzip.NewReader(bytes.NewReader(stored)); err == nil {
			data, err = io.ReadAll(io.LimitReader(in, int64(size)+1))
		}
	default:
		return nil, fmt.Errorf("it is compressed with %s: write it with snappy, zstd or gzip", codec)
	}
	if err != nil || len(data) != size {
		return nil, errDamaged
	}
	return data, nil
}
