package catalog

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rdmarec/rdmarec/internal/usage"
)

const (
	maxFileBytes = 4 << 20
	// maxTitleLines is how far down the header may stand.
	maxTitleLines = 100
	separators    = "\t,;|"
)

// Load reads the user's table. For an empty path it returns nil.
func Load(path string) (*Catalog, error) {
	if path == "" {
		return nil, nil
	}
	content, err := readSmallFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	var c *Catalog
	if err == nil {
		c, err = parse(content)
	}
	if err != nil {
		return nil, usage.Errorf("catalog %s: %w", path, err)
	}
	c.path = path
	return c, nil
}

func readSmallFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("larger than the limit of %d MiB", maxFileBytes>>20)
	}
	return content, err
}

// microseconds is µs as a spreadsheet's plain CSV has it: with one byte for µ, which is no UTF-8.
var microseconds = regexp.MustCompile(`(?m)(^|[^\pL_])\x{fffd}s\b`)

func parse(content []byte) (*Catalog, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	if err != nil {
		return nil, err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(microseconds.ReplaceAllString(string(decoded), "${1}us"))
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("not a text file: save it as CSV or TSV")
	}
	t, err := findHeader(text)
	if err != nil {
		return nil, err
	}
	c := &Catalog{entries: map[string]entry{}, itemNames: map[uint64]string{}, lines: map[string]int{}}
	for {
		cells, line, err := t.next()
		if errors.Is(err, io.EOF) {
			break
		}
		var e entry
		if err == nil {
			e, err = parseEntry(t.columns, cells)
		}
		if err == nil {
			err = c.add(e)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		c.lines[e.name] = line
	}
	if len(c.entries) == 0 {
		return nil, fmt.Errorf("line %d: no rows follow the header", t.linesAbove+1)
	}
	return c, nil
}

func (c *Catalog) add(e entry) error {
	if earlier, seen := c.entries[e.name]; seen && earlier != e {
		return fmt.Errorf("line %d says otherwise of %q: keep one of them", c.lines[e.name], e.name)
	}
	if e.hasItem {
		if other, taken := c.itemNames[e.item]; taken && other != e.name {
			return fmt.Errorf("line %d already calls item %d %q: keep one of them", c.lines[other], e.item, other)
		}
		c.itemNames[e.item] = e.name
	}
	c.entries[e.name] = e
	return nil
}

// A userTable reads the rows below a header.
type userTable struct {
	reader     *csv.Reader
	columns    []string
	linesAbove int
}

// findHeader takes the first line with a cell "name" for the header, and the
// separator that makes it so for the table's.
func findHeader(text string) (*userTable, error) {
	for above := 0; above < maxTitleLines && text != ""; above++ {
		line, rest, _ := strings.Cut(text, "\n")
		for _, separator := range separators {
			cells, _ := newReader(strings.ToLower(line), separator).Read()
			columns := trimmed(cells)
			if !slices.Contains(columns, "name") {
				continue
			}
			if err := checkHeader(columns); err != nil {
				return nil, fmt.Errorf("line %d: %w", above+1, err)
			}
			return &userTable{newReader(rest, separator), columns, above}, nil
		}
		text = rest
	}
	return nil, errors.New(`no header with a column "name": start with a line such as name,item,kind,bits,unit,refresh`)
}

func checkHeader(columns []string) error {
	for i, column := range columns {
		if cellParsers[column] != nil {
			if slices.Contains(columns[:i], column) {
				return fmt.Errorf("two columns are called %q: keep one of them", column)
			}
			continue
		}
		// Other columns are the user's own notes, unless they look like a slip.
		for known := range cellParsers {
			if !slices.Contains(columns, known) && len(column) <= len(known)+1 && levenshtein.ComputeDistance(column, known) == 1 {
				return fmt.Errorf("unknown column %q: call it %q, or something less like it", column, known)
			}
		}
	}
	return nil
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.Comment, reader.FieldsPerRecord = separator, '#', -1
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// next returns the next row that holds anything, and its line.
func (t *userTable) next() (cells []string, line int, err error) {
	for {
		cells, err = t.reader.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, t.linesAbove + 1 + bad.StartLine, errors.New(`a stray quote: put the whole cell in quotes, and double any " in it`)
		} else if err != nil {
			return nil, 0, err
		}
		cells = trimmed(cells)
		if len(cells) > 0 && !slices.EqualFunc(cells, t.columns, strings.EqualFold) {
			line, _ = t.reader.FieldPos(0)
			return cells, t.linesAbove + 1 + line, nil
		}
	}
}

// trimmed drops the space around each cell, and the blank cells at the end.
func trimmed(cells []string) []string {
	used := 0
	for i := range cells {
		if cells[i] = strings.TrimSpace(cells[i]); cells[i] != "" {
			used = i + 1
		}
	}
	return cells[:used]
}
