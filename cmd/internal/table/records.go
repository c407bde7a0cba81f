package table

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
)

// timeLayout is RFC 3339 with a fraction of fixed length, so that times sort as text.
const timeLayout = "2006-01-02T15:04:05.000000000Z07:00"

// Records streams rows as CSV, or as a JSON array of objects.
type Records struct {
	out  *bufio.Writer
	json bool
	keys []string
	rows int
	line []byte
}

// NewRecords starts CSV or JSON with these column names.
func NewRecords(w io.Writer, format Format, keys ...string) *Records {
	r := &Records{out: bufio.NewWriterSize(w, 64<<10), json: format == JSON, keys: slices.Clone(keys)}
	for i, key := range keys {
		r.keys[i] = string(r.appendText(nil, key))
	}
	if !r.json {
		fmt.Fprintln(r.out, strings.Join(r.keys, ","))
	}
	return r
}

// Write adds a row with a value for each key: a string, bool, int, int64, uint64,
// float64, json.Number, time.Time, time.Duration (in seconds), []string or
// map[string]string. Nil, NaN and the zero time are null. CSV joins lists and maps with semicolons. As the last
// value of a CSV row, a []float64 fills all the columns that are left.
func (r *Records) Write(values ...any) error {
	line := r.line[:0]
	if r.json && r.rows == 0 {
		line = append(line, "[\n{"...)
	} else if r.json {
		line = append(line, ",\n{"...)
	}
	for i, value := range values {
		if i > 0 {
			line = append(line, ',')
		}
		if r.json {
			line = append(append(line, r.keys[i]...), ':')
		}
		line = r.appendValue(line, value)
	}
	if r.json {
		line = append(line, '}')
	} else {
		line = append(line, '\n')
	}
	r.rows++
	r.line = line
	_, err := r.out.Write(line)
	return err
}

// Known returns null in place of a zero value, which stands for an unknown fact.
func Known[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// Flush writes out the rows so far.
func (r *Records) Flush() error { return r.out.Flush() }

// Close ends the output.
func (r *Records) Close() error {
	if r.json && r.rows == 0 {
		fmt.Fprintln(r.out, "[]")
	} else if r.json {
		fmt.Fprintln(r.out, "\n]")
	}
	return r.out.Flush()
}

func (r *Records) appendValue(line []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
	case string:
		return r.appendText(line, v)
	case bool, int, int64, uint64:
		return fmt.Append(line, v)
	case json.Number:
		return append(line, v...)
	case float64:
		return r.appendFloat(line, v)
	case []float64:
		for _, x := range v {
			line = append(r.appendFloat(line, x), ',')
		}
		return line[:len(line)-1]
	case time.Duration:
		return r.appendFloat(line, v.Seconds())
	case time.Time:
		if !v.IsZero() {
			return r.appendText(line, v.UTC().Format(timeLayout))
		}
	case []string:
		return r.appendList(line, v)
	case map[string]string:
		return r.appendMap(line, v)
	default:
		return r.appendText(line, fmt.Sprint(v))
	}
	return r.appendNull(line)
}

func (r *Records) appendNull(line []byte) []byte {
	if r.json {
		return append(line, "null"...)
	}
	return line
}

func (r *Records) appendFloat(line []byte, x float64) []byte {
	switch {
	case x == 0:
		return append(line, '0')
	case math.IsNaN(x) || math.IsInf(x, 0):
		return r.appendNull(line)
	}
	return strconv.AppendFloat(line, x, 'f', -1, 64)
}

func (r *Records) appendList(line []byte, items []string) []byte {
	if !r.json {
		return r.appendText(line, strings.Join(items, ";"))
	}
	return appendJSON(line, append([]string{}, items...))
}

func (r *Records) appendMap(line []byte, pairs map[string]string) []byte {
	if !r.json {
		return r.appendList(line, text.Pairs(pairs))
	}
	if pairs == nil {
		return append(line, "{}"...)
	}
	return appendJSON(line, pairs)
}

func (r *Records) appendText(line []byte, s string) []byte {
	if r.json {
		return appendJSON(line, s)
	}
	s = text.Safe(s)
	if start := strings.TrimSpace(s); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		s = "'" + s // or a spreadsheet would run it as a formula
	}
	// Some spreadsheets split at semicolons, which could start a formula too.
	if strings.ContainsAny(s, `,;"`) {
		s = `"` + strings.ReplaceAll(s, `"`, `""`) + `"`
	}
	return append(line, s...)
}

// appendJSON also escapes what JSON allows, but a terminal would act on.
func appendJSON(line []byte, strs any) []byte {
	encoded, _ := json.Marshal(strs) // strings cannot fail
	for _, c := range string(encoded) {
		if unicode.IsGraphic(c) {
			line = append(line, string(c)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	return line
}
