package trace

import (
	"encoding/hex"
	"strings"

	"golang.org/x/text/transform"
)

// A mender escapes what JSON forbids in a string: control bytes, and a backslash
// that starts no escape. With with_stack=True, the profiler copies such bytes into names.
type mender struct {
	transform.NopResetter
	inString bool
}

func (m *mender) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	const longest = len(`\u0000`)
	for read < len(src) {
		rest := src[read:]
		if len(dst)-written < longest {
			return written, read, transform.ErrShortDst
		}
		if rest[0] == '\\' && len(rest) < longest && !atEOF {
			return written, read, transform.ErrShortSrc
		}
		taken := 1
		if m.inString {
			taken = max(escapeLength(rest), 1)
		}
		switch c := rest[0]; {
		case m.inString && taken == 1 && (c < ' ' || c == '\\'):
			written += copy(dst[written:], `\u00`)
			written += hex.Encode(dst[written:], rest[:1])
		default:
			m.inString = m.inString != (c == '"')
			written += copy(dst[written:], rest[:taken])
		}
		read += taken
	}
	return written, read, nil
}

// escapeLength returns the length of the valid escape that text starts with, or 0.
func escapeLength(text []byte) int {
	switch {
	case len(text) < 2 || text[0] != '\\':
	case strings.IndexByte(`"\/bfnrt`, text[1]) >= 0:
		return 2
	case text[1] == 'u' && len(text) >= 6:
		if _, err := hex.Decode(make([]byte, 2), text[2:6]); err == nil {
			return 6
		}
	}
	return 0
}
