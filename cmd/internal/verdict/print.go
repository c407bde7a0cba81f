package verdict

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

const tableWidth = 100

// Foremost returns the first few findings of each kind, so that no kind buries another, and the rest.
func Foremost(findings []diagnose.Finding, mostOfKind int) (first, rest []*diagnose.Finding) {
	seen := map[diagnose.Kind]int{}
	for i := range findings {
		f := &findings[i]
		if seen[f.Kind]++; seen[f.Kind] <= mostOfKind {
			first = append(first, f)
		} else {
			rest = append(rest, f)
		}
	}
	return first, rest
}

// Cost writes the share of the job's time that a finding took, or nothing if that is unknown.
func Cost(f *diagnose.Finding) string {
	if math.IsNaN(f.Cost) {
		return ""
	}
	if f.CostAtLeast {
		return "≥" + text.Percent(f.Cost)
	}
	return text.Percent(f.Cost)
}

var findingColumns = table.Columns[*diagnose.Finding]{
	table.Name("kind", func(f *diagnose.Finding) string { return string(f.Kind) }),
	table.Field("hosts", func(f *diagnose.Finding) []string { return f.Hosts }),
	table.Field("devices", func(f *diagnose.Finding) []string { return f.Devices }),
	table.Field("start", func(f *diagnose.Finding) time.Time { return f.Start }),
	table.Field("end", func(f *diagnose.Finding) time.Time { return f.End }),
	table.Field("cost", func(f *diagnose.Finding) float64 { return f.Cost }).Shown(">cost", Cost),
	table.Field("summary", Summary),
	table.Field("simulated", func(f *diagnose.Finding) bool { return f.Simulated }),
	table.Fact("job", func(f *diagnose.Finding) int { return evidenceOf(f).Number }),
	table.Fact("seconds", func(f *diagnose.Finding) time.Duration { return evidenceOf(f).Amount }),
	table.Field("cost_at_least", func(f *diagnose.Finding) bool { return f.CostAtLeast }),
	table.Fact("cause", func(f *diagnose.Finding) string { return string(evidenceOf(f).Cause.Kind) }),
}

func evidenceOf(f *diagnose.Finding) *diagnose.JobEvidence {
	return cmp.Or(f.Job, &diagnose.JobEvidence{})
}

// Print prints a diagnosis. Unless all is set, a table keeps to about a screenful.
func Print(w io.Writer, format table.Format, d *diagnose.Diagnosis, all bool) error {
	if format == table.Table {
		return printTable(w, d, all)
	}
	return findingColumns.Write(w, format, lists.Pointers(d.Findings))
}

func printTable(w io.Writer, d *diagnose.Diagnosis, all bool) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s\n\n", show.Headline(d.Covered))
	mostOfKind := 3
	if all {
		mostOfKind = len(d.Findings)
	}
	first, rest := Foremost(d.Findings, mostOfKind)
	if len(first) == 0 {
		fmt.Fprintln(out, "No findings.")
	}
	shortened := false
	findings := findingColumns.TextWithLines(first, "finding", func(f *diagnose.Finding) []string {
		said := sentences(f)
		if f.Job != nil && len(d.Loop.Jobs) > 1 {
			said[0] = fmt.Sprintf("Job %d: %s", f.Job.Number, said[0])
		}
		if names := Names(f); len(names) > MostNamed && all {
			said = append(said, "All of them: "+strings.Join(names, ", ")+".")
		} else if !all {
			shortened = shortened || len(said) > 3 || len(names) > MostNamed
			said = said[:min(len(said), 3)]
		}
		if f.Simulated && slices.ContainsFunc(d.Findings, func(f diagnose.Finding) bool { return !f.Simulated }) {
			said[0] += " (simulated)"
		}
		return wrapped(said...)
	})
	if err := findings.Print(out); err != nil {
		return err
	}
	if len(rest) > 0 {
		kinds := lists.Distinct(rest, func(f *diagnose.Finding) string { return string(f.Kind) })
		fmt.Fprintf(out, "\n--all shows %s: %s.\n", text.Counted(len(rest), "more finding"), strings.Join(kinds, ", "))
	} else if shortened {
		fmt.Fprintln(out, "\n--all shows every name, and all the evidence.")
	}
	fmt.Fprintln(out)
	topic := table.Columns[Check]{table.Remark("checked", func(c Check) string { return c.Topic })}
	checks := topic.TextWithLines(Checks(d), "result", func(c Check) []string { return wrapped(c.Sentence) })
	return cmp.Or(checks.Print(out), out.Flush())
}

// Names lists all the ports that a finding is about, or else its hosts.
func Names(f *diagnose.Finding) []string {
	if len(f.Ports) > 0 {
		return lists.Map(f.Ports, PortName)
	}
	return lists.Map(f.Hosts, Name)
}

// wrapped breaks sentences into the lines of a table's last column.
func wrapped(sentences ...string) (lines []string) {
	const room = tableWidth - len("congestion  99.9%  ")
	for _, sentence := range sentences {
		line := ""
		for word := range strings.SplitSeq(sentence, " ") {
			if line != "" && len(line)+1+len(word) > room {
				lines, line = append(lines, line), ""
			}
			line = strings.TrimPrefix(line+" "+word, " ")
		}
		lines = append(lines, line)
	}
	return lines
}
