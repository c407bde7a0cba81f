// Package text writes names and quantities for people.
package text

import (
	"strconv"
	"strings"
	"unicode"
)

// Safe spells out what a terminal would act on, such as escape codes, line
// breaks and changes of direction. Names, labels and marks pass through it.
func Safe(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Shorten makes text safe to print, and cuts it after the most characters.
func Shorten(s string, most int) string {
	if runes := []rune(s); len(runes) > most {
		s = string(runes[:most]) + "…"
	}
	return Safe(s)
}
