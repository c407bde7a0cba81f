package trace

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxValueBytes = 16 << 20
	maxProcesses  = 100_000
)

// A profile is a trace of PyTorch's profiler. It is read twice, as the base of
// its times may come after its events.
type profile struct {
	path       string
	rank, host string
	baseNs     int64
	// firstNs and lastNs count from the base.
	firstNs, lastNs int64
	bytes           int64
	// hasEvents tells a profile that is broken from JSON of another kind.
	hasEvents bool
	// needsMending is set if it is no valid JSON as it stands.
	needsMending bool
}

func (p *profile) span() span {
	return span{time.Unix(0, p.baseNs).Add(time.Duration(p.firstNs)), time.Unix(0, p.baseNs).Add(time.Duration(p.lastNs))}
}

// An event holds the members of a JSON object as they were written.
type event struct {
	data    []byte
	members []member
}

// A member's quoted name and its value lie next to each other in the event's data.
type member struct{ start, middle, end int }

func (e *event) at(m member) (quotedName, value []byte) {
	return e.data[m.start:m.middle], e.data[m.middle:m.end]
}

func (e *event) get(quotedName string) []byte {
	for _, m := range e.members {
		if name, value := e.at(m); string(name) == quotedName {
			return value
		}
	}
	return nil
}

func (e *event) isMetadata() bool { return string(e.get(`"ph"`)) == `"M"` }

func (e *event) read(d *jsontext.Decoder) error {
	e.data, e.members = e.data[:0], e.members[:0]
	if token, err := d.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '{' {
		return errNoTrace
	}
	for d.PeekKind() != '}' {
		m := member{start: len(e.data)}
		for _, end := range [...]*int{&m.middle, &m.end} {
			value, err := d.ReadValue()
			if err != nil {
				return err
			}
			e.data = append(e.data, value...)
			*end = len(e.data)
		}
		if e.members = append(e.members, m); len(e.data)+24*len(e.members) > maxValueBytes {
			return errTooLarge
		}
	}
	_, err := d.ReadToken()
	return err
}

var (
	errNoTrace  = errors.New("it is no trace of PyTorch's profiler: name a file that export_chrome_trace wrote")
	errSeveral  = errors.New("it holds several traces: give each as a file")
	errTooLarge = fmt.Errorf("it holds an event of over %d MiB", maxValueBytes>>20)
)

// scanProfile finds a profile's rank, host and span. For JSON of another kind, its error is errNoTrace.
func scanProfile(ctx context.Context, path string) (*profile, error) {
	p := &profile{path: path, firstNs: math.MaxInt64}
	in, err := os.Stat(path)
	if err == nil && !in.Mode().IsRegular() {
		err = errors.New("it is read twice, so it must be a file")
	}
	if err == nil {
		err = p.walk(ctx, p.extend)
	}
	// Mending slows the reading down, so only the files that need it get it.
	if isMalformed(err) {
		p.needsMending = true
		if p.walk(ctx, p.extend) == nil {
			err = nil
		}
	}
	if err == nil && p.firstNs > p.lastNs || isMalformed(err) && !p.hasEvents {
		err = errNoTrace
	}
	return p, p.blame(err)
}

// isMalformed reports whether a file could be read, but is not one whole JSON value.
func isMalformed(err error) bool {
	_, syntax := errors.AsType[*jsontext.SyntacticError](err)
	return syntax || errors.Is(err, io.EOF) || errors.Is(err, errSeveral)
}

func (p *profile) extend(e *event) error {
	// A log may have a ts too, but only an event of a trace has a ph.
	p.hasEvents = p.hasEvents || e.get(`"ph"`) != nil
	ts := e.get(`"ts"`)
	if ts == nil || !p.hasEvents || e.isMetadata() {
		return nil
	}
	startNs, ok := nanoseconds(ts)
	if !ok {
		return fmt.Errorf("an event's ts, %.40s, is no time in microseconds", ts)
	}
	if startNs > 0 { // the profiler writes 0 for a time that the GPU did not report
		lengthNs, _ := nanoseconds(e.get(`"dur"`))
		p.firstNs, p.lastNs = min(p.firstNs, startNs), max(p.lastNs, startNs+max(lengthNs, 0))
	}
	return nil
}

func (p *profile) blame(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok && pathErr.Path == p.path {
		err = pathErr.Err
	}
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		err = errors.New("it is cut short: let the profiler finish, and copy the whole file")
	case malformed:
		err = fmt.Errorf("it is not JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
	return fmt.Errorf("%s: %w", p.path, err)
}

// walk yields each event, and notes what the trace says of itself.
func (p *profile) walk(ctx context.Context, yield func(*event) error) error {
	file, err := os.Open(p.path)
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewReaderSize(file, 1<<20)
	in := &boundedReader{ctx: ctx, in: buffered}
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if in.in, err = gzip.NewReader(buffered); err != nil {
			return err
		}
	}
	// An editor or a Windows shell may have saved it with a byte order mark.
	in.in = transform.NewReader(in.in, unicode.BOMOverride(transform.Nop))
	if p.needsMending {
		in.in = transform.NewReader(in.in, new(mender))
	}
	// The profiler repeats names in an event, and copies names that are no UTF-8.
	d := jsontext.NewDecoder(in, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	in.decoder = d
	if d.PeekKind() == '[' {
		err = readEvents(d, yield)
	} else {
		err = p.readObject(d, yield)
	}
	if err != nil {
		return err
	}
	// Reading to the end also checks gzip's checksum.
	if _, err = d.ReadToken(); err == nil {
		return errSeveral
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	p.bytes = in.read
	return nil
}

func (p *profile) readObject(d *jsontext.Decoder, yield func(*event) error) error {
	if token, err := d.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '{' {
		return errNoTrace
	}
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		var value jsontext.Value
		switch token.String() {
		case "traceEvents":
			p.hasEvents = true
			err = readEvents(d, yield)
		case "baseTimeNanoseconds":
			if value, err = d.ReadValue(); err == nil {
				if p.baseNs, err = strconv.ParseInt(unquote(value), 10, 63); err != nil {
					err = fmt.Errorf("its baseTimeNanoseconds, %.40s, is no whole number", value)
				}
			}
		case "host_name":
			value, err = d.ReadValue()
			p.host = unquote(value)
		case "distributedInfo":
			var info event
			if d.PeekKind() != '{' {
				err = d.SkipValue()
			} else if err = info.read(d); err == nil {
				p.rank = unquote(info.get(`"rank"`))
			}
		default:
			err = d.SkipValue()
		}
		if err != nil {
			return err
		}
	}
}

func readEvents(d *jsontext.Decoder, yield func(*event) error) error {
	if token, err := d.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '[' {
		return errNoTrace
	}
	var e event
	for d.PeekKind() != ']' {
		if err := e.read(d); err != nil {
			return err
		}
		if err := yield(&e); err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}

// boundedReader keeps the decoder from buffering a value without end.
type boundedReader struct {
	ctx     context.Context
	in      io.Reader
	decoder *jsontext.Decoder
	read    int64
}

func (r *boundedReader) Read(into []byte) (int, error) {
	if r.read-r.decoder.InputOffset() > maxValueBytes {
		return 0, errTooLarge
	}
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.in.Read(into)
	r.read += int64(n)
	return n, err
}

// unquote returns the text of a JSON string, or any other value as it stands.
func unquote(value []byte) string {
	if unquoted, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(unquoted)
	}
	return string(value)
}

// nanoseconds reads microseconds. A float would lose the last digits of a time since 1970.
func nanoseconds(micros []byte) (ns int64, ok bool) {
	const most = 4e15 // so that two can be added
	micros = bytes.Trim(micros, `"`)
	whole, fraction, _ := bytes.Cut(micros, []byte("."))
	if len(whole) == 0 || len(whole) > 16 || !allDigits(whole) || !allDigits(fraction) {
		x, err := strconv.ParseFloat(string(micros), 64)
		if err != nil || !(math.Abs(x) < most) {
			return 0, false
		}
		return int64(math.Round(x * 1000)), true
	}
	for _, digit := range whole {
		ns = ns*10 + int64(digit-'0')
	}
	if ns >= most {
		return 0, false
	}
	for i := range 3 {
		if ns *= 10; i < len(fraction) {
			ns += int64(fraction[i] - '0')
		}
	}
	return ns, true
}

func allDigits(s []byte) bool {
	return !slices.ContainsFunc(s, func(c byte) bool { return c < '0' || c > '9' })
}
