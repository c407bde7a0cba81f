package automark

import (
	"bytes"
)

var openMPITagEnd = []byte("<stdout>:")

// cutTag splits off what launchers put before a rank's lines: "[1,0]<stdout>:" (Open MPI), "0: " (srun -l),
// "[0] " (MPICH), "[default0]:" (torchrun), "node1: " (pdsh), "node1 0: " (Cray PALS).
func cutTag(line []byte) (tag, text []byte) {
	line = bytes.TrimSpace(line)
	text = line
	// Open MPI's begins with a [, or with the day of the week.
	if len(text) > 0 && text[0] >= 'A' && text[0] <= '[' {
		if _, rest, found := bytes.Cut(text, openMPITagEnd); found {
			text = bytes.TrimSpace(rest)
		}
	}
	for end := tagLength(text); end > 0; end = tagLength(text) {
		text = bytes.TrimSpace(text[end:])
	}
	tag = bytes.TrimSpace(line[:len(line)-len(text)])
	if bytes.HasSuffix(tag, openMPITagEnd) && bytes.Contains(text, tag) { // it tags each piece of a line
		text = bytes.ReplaceAll(text, tag, nil)
	}
	return tag, text
}

// tagLength measures a first pair of brackets, a first word that ends in a colon, or a word and then a number with a colon.
// Without one it is 0.
func tagLength(text []byte) int {
	if len(text) == 0 || text[0] == '#' {
		return 0
	}
	if text[0] == '[' {
		end := bytes.IndexByte(text, ']') + 1
		if end > 0 && end < len(text) && text[end] == ':' {
			end++
		}
		return end
	}
	word, rest, _ := bytes.Cut(text, []byte(" "))
	if len(rest) > 0 && word[len(word)-1] == ':' {
		return len(word)
	}
	rest = bytes.TrimLeft(rest, " ")
	if digits := leadingDigits(rest); digits > 0 && bytes.HasPrefix(rest[digits:], []byte(": ")) {
		return len(text) - len(rest) + digits + 1
	}
	return 0
}

// timeStamp matches the parts of a tag that change from line to line.
var timeStamp = re(`^[A-Z][a-z]{2} [A-Z][a-z]{2} [^[]*|\[[^\]]*\d:\d\d[^\]]*\]:?|\[[\s+]*\d+\.\d+ ?s?\]:?|\S*\d:\d\d:\d\d\S*|^\d+\.\d+:`)

// rankOf returns what is the same in all tags of one rank.
func rankOf(tag []byte) string {
	if len(tag) == 0 {
		return ""
	}
	tag = bytes.Replace(timeStamp().ReplaceAll(tag, nil), openMPITagEnd, nil, 1)
	return name(bytes.TrimRight(tag, ": "))
}

func leadingDigits(text []byte) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }
