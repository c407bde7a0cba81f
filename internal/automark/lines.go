package automark

import "bytes"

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
	for len(chunk) > 0 {
		end := bytes.IndexByte(chunk, '\n')
		ended := end >= 0
		if !ended {
			end = len(chunk)
		}
		for rest := chunk[:end]; ; {
			line, after, returned := bytes.Cut(rest, []byte{'\r'})
			if len(s.begun) > 0 || !ended && !returned {
				s.begun = append(s.begun, line[:min(len(line), maxLine-len(s.begun))]...)
				if line = s.begun; !ended && !returned {
					return
				}
				s.begun = s.begun[:0]
			}
			if len(line) > 0 && !use(s.withoutColours(line[:min(len(line), maxLine)])) {
				return
			}
			if rest = after; !returned {
				break
			}
		}
		chunk = chunk[end+1:]
	}
}

// withoutColours drops the ESC [ sequences that programs print to a terminal.
func (s *splitter) withoutColours(line []byte) []byte {
	if bytes.IndexByte(line, escape) < 0 {
		return line
	}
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
