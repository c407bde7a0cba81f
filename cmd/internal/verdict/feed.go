package verdict

import (
	"fmt"
	"io"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// A Feed prints findings as they arise.
type Feed struct {
	out io.Writer
	// rows is nil for a table.
	rows  *table.Stream[*diagnose.Finding]
	all   bool
	count int
}

// NewFeed prints nothing yet. Unless all is set, a table has only the start of each finding's evidence.
func NewFeed(out io.Writer, format table.Format, all bool) *Feed {
	f := &Feed{out: out, all: all}
	if format != table.Table {
		f.rows = findingColumns.Stream(out, format)
	}
	return f
}

// Add prints some findings at once.
func (f *Feed) Add(findings []diagnose.Finding) error {
	for i := range findings {
		f.count++
		if err := f.add(&findings[i]); err != nil {
			return err
		}
	}
	return nil
}

func (f *Feed) add(finding *diagnose.Finding) error {
	if f.rows != nil {
		if err := f.rows.Add(finding); err != nil {
			return err
		}
		return f.rows.Flush()
	}
	said := sentences(finding)
	if !f.all {
		said = said[:min(len(said), 3)]
	}
	if finding.Simulated {
		said[0] += " (simulated)"
	}
	start := fmt.Sprintf("%-11s %6s ", finding.Kind, Cost(finding))
	_, err := fmt.Fprintf(f.out, "%s%s\n", start, strings.Join(wrapped(said...), "\n"+strings.Repeat(" ", len([]rune(start)))))
	return err
}

// IsEmpty reports whether nothing has been printed.
func (f *Feed) IsEmpty() bool { return f.count == 0 }

// Close ends the output.
func (f *Feed) Close() (err error) {
	if f.rows != nil {
		return f.rows.Close()
	}
	if f.IsEmpty() {
		_, err = fmt.Fprintln(f.out, "No findings.")
	}
	return err
}
