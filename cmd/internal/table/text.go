package table

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
)

const gutter = "  "

// A Text is a table for people. A column whose cells are all empty is left out.
type Text struct {
	headings []string
	right    []bool
	widths   []int
	rows     [][]string
}

// NewText starts a table. A heading that starts with > aligns its column to the right.
func NewText(headings ...string) *Text {
	t := &Text{widths: make([]int, len(headings))}
	for _, heading := range headings {
		heading, right := strings.CutPrefix(heading, ">")
		t.headings, t.right = append(t.headings, text.Safe(heading)), append(t.right, right)
	}
	return t
}

// Add appends a row, with at most one cell for each heading.
func (t *Text) Add(cells ...string) {
	row := make([]string, len(t.headings))
	for i, cell := range cells {
		if cell != "" {
			row[i] = text.Safe(cell)
			t.widths[i] = max(t.widths[i], uniseg.StringWidth(row[i]), uniseg.StringWidth(t.headings[i]))
		}
	}
	t.rows = append(t.rows, row)
}

// Len returns the number of rows.
func (t *Text) Len() int { return len(t.rows) }

// Fit leaves out the columns with these headings, one by one, until the table is no wider than columns.
func (t *Text) Fit(columns int, dispensable ...string) {
	for _, unwanted := range dispensable {
		for i, heading := range t.headings {
			if heading == unwanted && t.Width() > columns {
				t.widths[i] = 0
			}
		}
	}
}

// Width returns the most columns that a line can take.
func (t *Text) Width() int {
	total := 0
	for _, w := range t.widths {
		if w > 0 {
			total += w + len(gutter)
		}
	}
	return max(total-len(gutter), 0)
}

// Print writes the table, or nothing if it has no rows.
func (t *Text) Print(w io.Writer) error {
	if len(t.rows) == 0 {
		return nil
	}
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, t.line(t.headings))
	for _, row := range t.rows {
		fmt.Fprintln(out, t.line(row))
	}
	return out.Flush()
}

func (t *Text) line(cells []string) string {
	var line strings.Builder
	for i, cell := range cells {
		if t.widths[i] == 0 {
			continue
		}
		padding := strings.Repeat(" ", t.widths[i]-uniseg.StringWidth(cell))
		if t.right[i] {
			line.WriteString(padding + cell + gutter)
		} else {
			line.WriteString(cell + padding + gutter)
		}
	}
	return strings.TrimRight(line.String(), " ")
}
