package source

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// AsText spells each byte of a kernel's name that is not UTF-8 as %FF, so that
// unlike names stay unlike. Parquet readers refuse a file that holds such a byte.
func AsText(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	var text strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&text, "%%%02X", name[0])
		} else {
			text.WriteRune(r)
		}
		name = name[size:]
	}
	return text.String()
}
