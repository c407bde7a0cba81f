package capfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/rdmarec/rdmarec/internal/storage"
)

var (
	// ErrForeign says that a file has none of rdmarec's frames.
	ErrForeign = errors.New("rdmarec did not write it")
	// ErrEmpty says that a file ends before its header does.
	ErrEmpty = errors.New("it is empty or cut short")
)

// A Reader reads one file, as far as it went when it was opened.
type Reader struct {
	Header Header
	// Lists may be set before the contents are read.
	Lists *SeriesLists

	in        input
	file      storage.File
	open      io.Closer
	headerEnd int64
}

// Open is [OpenFile] for a file on this machine.
func Open(path string) (*Reader, error) { return OpenFile(storage.Local(path)) }

// OpenFile opens a file, finished or not, and reads its header.
func OpenFile(file storage.File) (*Reader, error) {
	open, err := file.Open()
	if err != nil {
		return nil, err
	}
	r := &Reader{in: input{open, open.Size()}, file: file, open: open}
	if err := r.readHeader(); err != nil {
		open.Close()
		return nil, err
	}
	return r, nil
}

// Close closes the file.
func (r *Reader) Close() error { return r.open.Close() }

// Reopen goes on after Close. Checksums tell if the file has become another.
func (r *Reader) Reopen() error {
	open, err := r.file.Open()
	if err == nil {
		r.in.ReaderAt, r.open = open, open
	}
	return err
}

// Size returns the file's length in bytes.
func (r *Reader) Size() int64 { return r.in.size }

// Prefix returns the file's first bytes.
func (r *Reader) Prefix(size int64) io.Reader { return io.NewSectionReader(r.in, 0, size) }

func (r *Reader) readHeader() error {
	const opening = parquetMagic + frameMagic
	var buffers frameBuffers
	start, err := r.in.read(new([]byte), 0, min(r.in.size, int64(len(opening))))
	if err != nil {
		return err
	}
	if !bytes.HasPrefix([]byte(opening), start) {
		// One flipped bit cannot hide the frames at both ends.
		if _, _, err := r.readTable(); err == nil {
			return errDamaged
		}
		return ErrForeign
	}
	header, err := buffers.read(r.in, int64(len(parquetMagic)))
	switch {
	case errors.Is(err, errCut):
		return ErrEmpty
	case err != nil:
		return err
	case header.kind != headerFrame:
		return errLayout
	}
	r.headerEnd = header.end
	return ParseMetadata(header.contents, &r.Header)
}

// FooterSize returns the length of a Parquet file's footer, which ends 8 bytes before the file.
func FooterSize(file io.ReaderAt, size int64) (int64, error) {
	end, err := input{file, size}.read(new([]byte), size-8, 8)
	if err != nil && !errors.Is(err, errCut) {
		return 0, err
	}
	if err != nil || string(end[4:]) != parquetMagic {
		return 0, errors.New("it has no Parquet footer: it is cut short, or is no capture")
	}
	footerSize := int64(le.Uint32(end))
	if footerSize > size-12 {
		return 0, errors.New("it is damaged: its footer is longer than the file")
	}
	if footerSize > maxFooterBytes {
		return 0, fmt.Errorf("its footer is over the limit of %d MiB", maxFooterBytes>>20)
	}
	return footerSize, nil
}

func (r *Reader) readTable() (t *table, footerOffset int64, err error) {
	footerSize, err := FooterSize(r.in, r.in.size)
	if err != nil {
		return nil, 0, err
	}
	footerOffset = r.in.size - 8 - footerSize
	length, err := r.in.read(new([]byte), footerOffset-4, 4)
	if err != nil {
		return nil, 0, err
	}
	found, err := new(frameBuffers).read(r.in, footerOffset-4-int64(le.Uint32(length)))
	if errors.Is(err, errCut) || err == nil && (found.kind != tableFrame || found.end != footerOffset-4) {
		err = errDamaged
	}
	if err != nil {
		return nil, 0, err
	}
	t, err = parseTable(found.contents)
	return t, footerOffset, err
}

// Groups returns the row groups of a finished file.
func (r *Reader) Groups() ([]GroupEntry, error) {
	t, _, err := r.readTable()
	if err != nil {
		return nil, err
	}
	return t.groups, nil
}

// Span returns that of the file's rows, without reading its footer.
func (r *Reader) Span(unfinished bool) (all Span, err error) {
	if unfinished {
		l, _, err := r.Resume(nil)
		if err != nil {
			return all, err
		}
		return l.Span, nil
	}
	groups, err := r.Groups()
	for _, group := range groups {
		all.Extend(group.Span)
	}
	return all, err
}

// Contents reads and checks the footer of a finished file.
func (r *Reader) Contents() (*Contents, error) {
	t, footerOffset, err := r.readTable()
	if err != nil {
		return nil, err
	}
	footer, err := r.in.read(new([]byte), footerOffset, r.in.size-8-footerOffset)
	if err != nil {
		return nil, err
	}
	if checksum(footer) != t.footerChecksum {
		return nil, errDamaged
	}
	if t.jsonOffset+t.jsonSize > int64(len(footer)) {
		return nil, errLayout
	}
	c := &Contents{Spans: t.spans, Groups: t.groups}
	if err := r.Lists.parse(footer[t.jsonOffset:][:t.jsonSize], &c.Metadata); err != nil {
		return nil, err
	}
	if len(c.Series) != len(c.Spans) {
		return nil, errLayout
	}
	for _, group := range c.Groups {
		c.Extend(group.Span)
	}
	return c, nil
}
