package automark

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmarec/rdmarec/schema"
)

// parseNumber takes only what printf writes for a figure that is not negative.
func parseNumber(word []byte) (float64, bool) {
	if len(word) == 0 || !isDigit(word[0]) || len(bytes.Trim(word, "0123456789.e+-")) > 0 {
		return 0, false
	}
	number, err := strconv.ParseFloat(string(word), 64)
	return number, err == nil
}

func parseCount(word []byte) (int64, bool) {
	count, err := strconv.ParseUint(string(word), 10, 63)
	return int64(count), err == nil
}

// parsePlain reads a row of perftest, OSU or IMB.
func (t *table) parsePlain(words [][]byte) (row schema.Result, ok bool) {
	if len(words) <= t.figure {
		return row, false
	}
	row = t.next
	if row.Size, ok = parseCount(words[0]); !ok {
		return row, false
	}
	if row.Reported, ok = parseNumber(words[t.figure]); !ok {
		return row, false
	}
	if row.Benchmark == perftest { // it flushes a row before its newline, so anything may follow
		words = words[:t.figure+1]
	}
	if _, isCount := parseCount(words[1]); row.Benchmark != osu && !isCount || t.width > 0 && len(words) != t.width {
		return row, false
	}
	for _, word := range words {
		if _, isNumber := parseNumber(word); isNumber {
			continue
		}
		switch strings.ToLower(string(word)) {
		case "pass", "passed":
			row.Checked = true
		case "fail", "failed":
			row.Checked, row.Failed = true, true
		case "nan", "-nan", "inf":
		default:
			return row, false
		}
	}
	if at := slices.Index(t.columns, "defects"); at >= 0 && at < len(words) {
		defects, _ := parseNumber(words[at])
		row.Checked, row.Failed = true, defects > 0
	}
	t.width = len(words)
	return row, true
}

// ncclCells returns the cells with which a text goes on, from some column of the heading.
// nccl-tests prints a row in three pieces, and NCCL's own lines may be glued to any of them.
func ncclCells(text []byte, columns []string) (cells []string) {
	for _, column := range columns {
		rest := bytes.TrimLeft(text, " \t")
		indent := len(text) - len(rest)
		word, _, _ := bytes.Cut(rest, []byte(" "))
		cell := ncclCell(column, word, indent)
		if len(cell) == 0 && column == "redop" { // an old alltoall_perf leaves it blank
			cells = append(cells, "none")
			continue
		}
		if len(cell) == 0 {
			break
		}
		if cells = append(cells, string(cell)); len(cell) < len(word) {
			break
		}
		text = rest[len(word):]
	}
	return cells
}

var (
	ncclName   = re(`^[a-z]\w*`)
	ncclCount  = re(`^(?:N/A|-1|0|[1-9]\d*(?:\.\d+)?(?:e\+\d\d)?)`)
	ncclFigure = re(`^(?:N/A|-?nan|inf|\d+(?:\.\d+)?(?:e[-+]\d\d)?)`)
)

// ncclCell returns as much of a word as belongs in a column.
func ncclCell(column string, word []byte, indent int) []byte {
	switch column {
	case "type", "redop", "op":
		return ncclName().Find(word)
	case "root", "#wrong":
		// These end a piece, and a host's name may begin with digits. They take 8 places, unless they need more.
		const places = 8
		cell := ncclCount().Find(word)
		if len(cell) < len(word) && indent > 2 && indent < places {
			return cell[:min(len(cell), places-indent)]
		}
		return cell
	case "size", "bytes", "count", "N":
		if _, ok := parseCount(word); !ok {
			return nil
		}
	}
	return ncclFigure().Find(word)
}

// parseNCCL reads a row that has come at least as far as its first busbw, which is the one out of place.
func (t *table) parseNCCL(cells []string) (row schema.Result, ok bool) {
	if len(cells) <= t.figure {
		return row, false
	}
	row = t.next
	row.Size, _ = parseCount([]byte(cells[0]))
	for i, cell := range cells {
		switch column := t.columns[i]; {
		case column == "type":
			row.Type = name([]byte(cell))
		case (column == "redop" || column == "op") && cell != "none":
			row.Operation = name([]byte(cell))
		case column == "root" && cell != "-1":
			row.Root = name([]byte(cell))
		case column == "#wrong":
			if wrong, isNumber := parseNumber([]byte(cell)); isNumber {
				row.Checked, row.Wrong = true, max(row.Wrong, int64(min(wrong, math.MaxInt64/2)))
			}
		}
	}
	row.Failed = row.Wrong > 0
	row.Reported, ok = parseNumber([]byte(cells[t.figure]))
	return row, ok
}
