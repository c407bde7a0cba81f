package automark

import (
	"bytes"
	"slices"
)

// maxLine is how many bytes of a line are looked at.
const maxLine = 4096

const escape = 0x1b

// A splitter cuts a stream into lines. A carriage return ends one too, as in a progress bar.
type splitter struct {
	// begun is the start of a line whose end has not come yet.
	begun []byte
	plain []byte
}

// split passes on each line that the chunk ends, until use returns false.
func (s *splitter) split(chunk []byte, use func(line []byte) bool) {
	hasEscape := len(s.begun) > 0 || bytes.IndexByte(chunk, escape) >= 0
	hasReturn := bytes.IndexByte(chunk, '\r') >= 0
	for {
		var end int
		if hasReturn {
			end = slices.IndexFunc(chunk, func(b byte) bool { return b == '\n' || b == '\r' })
		} else {
			end = bytes.IndexByte(chunk, '\n')
		}
		if end < 0 {
			s.keep(chunk)
			return
		}
		line := chunk[:min(end, maxLine)]
		if len(s.begun) > 0 {
			s.keep(line)
			line, s.begun = s.begun, s.begun[:0]
		}
		if hasEscape {
			line = s.withoutColours(line)
		}
		if len(line) > 0 && !use(line) {
			return
		}
		chunk = chunk[end+1:]
	}
}

// unfinished returns the line whose end has not come yet.
func (s *splitter) unfinished() []byte { return s.withoutColours(s.begun) }

func (s *splitter) keep(text []byte) {
	s.begun = append(s.begun, text[:min(len(text), maxLine-len(s.begun))]...)
}

// withoutColours drops the ESC [ sequences that programs print to a terminal.
func (s *splitter) withoutColours(line []byte) []byte {
	s.plain = s.plain[:0]
	for {
		before, sequence, found := bytes.Cut(line, []byte{escape, '['})
		s.plain = append(s.plain, before...)
		last := bytes.IndexFunc(sequence, func(r rune) bool { return r >= '@' })
		if !found || last < 0 {
			return s.plain
		}
		line = sequence[last+1:]
	}
}
