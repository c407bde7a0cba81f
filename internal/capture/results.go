package capture

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/schema"
)

// A MarkLine is one line of a marks file.
type MarkLine struct {
	schema.Mark
	// Output is set if a wrapper made the mark from its command's output.
	Output *Output `json:"output,omitempty"`
}

// Output says which command printed a mark, and what else it printed.
type Output struct {
	Command
	// Result is set if the mark starts the phase of a benchmark's row.
	Result *schema.Result `json:"result,omitempty"`
	// Closing is set if the mark only ends the phase before it.
	Closing bool `json:"closing,omitempty"`
}

// A Command identifies one run of a wrapped command.
type Command struct {
	Host    string `json:"host"`
	PID     int    `json:"pid"`
	StartNs int64  `json:"start_ns"`
}

// parseOutput returns nil for what no wrapper wrote. The line is then a plain mark.
func parseOutput(text json.RawMessage, mark schema.Mark) *Output {
	var out Output
	if json.Unmarshal(text, &out) != nil {
		return nil
	}
	if r := out.Result; r != nil && (r.StartNs != mark.TimeNs || r.EndNs <= r.StartNs || r.Size < 0) {
		return nil
	}
	if out.Result != nil {
		out.Result.Host = out.Host
	}
	return &out
}

// copySlackNs allows for clocks that differ, and for ranks that print late.
const copySlackNs = int64(time.Second)

// mostBeside bounds the search for a row's original.
const mostBeside = 4096

// resolveMarks returns the marks and results of all marks files in time order.
// A row that several ranks printed alike, as both ends of perftest do, counts once.
func resolveMarks(lines []MarkLine) (marks []schema.Mark, results []schema.Result) {
	slices.SortStableFunc(lines, func(a, b MarkLine) int { return cmp.Compare(a.TimeNs, b.TimeNs) })
	copies := findCopies(lines)
	var busyUntilNs int64
	for _, line := range lines {
		switch out := line.Output; {
		case out == nil:
		case copies[out], out.Closing && line.TimeNs < busyUntilNs:
			continue
		case out.Result != nil:
			results = append(results, *out.Result)
			busyUntilNs = max(busyUntilNs, out.Result.EndNs)
		}
		marks = append(marks, line.Mark)
	}
	return slices.Compact(marks), slices.Compact(results)
}

// A printer is one rank of a command, while it runs one test.
type printer struct {
	Command
	rank, test string
}

// A rowKind is what two rows must share to be one.
type rowKind struct {
	benchmark, test, dataType, operation, root, unit string
	size                                             int64
}

func kindOf(r *schema.Result) rowKind {
	return rowKind{r.Benchmark, r.Test, r.Type, r.Operation, r.Root, r.ReportedUnit, r.Size}
}

// findCopies keeps the rows of clients before those of servers, and then of whoever printed the most.
// The server of `ib_write_bw -a` prints only the last row, which seems to span the whole run.
func findCopies(lines []MarkLine) map[*Output]bool {
	printed := lists.Map(lists.Filter(lines, func(l MarkLine) bool { return l.Output != nil && l.Output.Result != nil }), func(l MarkLine) *Output { return l.Output })
	printers := lists.GroupBy(printed, func(o *Output) printer { return printer{o.Command, o.Result.Rank, o.Result.Test} })
	precedence := func(rows []*Output) int {
		if rows[0].Result.Server {
			return len(rows) - len(printed) - 1
		}
		return len(rows)
	}
	slices.SortStableFunc(printers, func(a, b []*Output) int { return precedence(b) - precedence(a) })

	copies, kept := map[*Output]bool{}, map[rowKind][]*Output{}
	for _, rows := range printers {
		for _, row := range copiesAmong(rows, kept) {
			copies[row] = true
		}
		fresh := lists.Filter(rows, func(row *Output) bool { return !copies[row] })
		for _, alike := range lists.GroupBy(fresh, func(row *Output) rowKind { return kindOf(row.Result) }) {
			kind := kindOf(alike[0].Result)
			kept[kind] = append(kept[kind], alike...)
			slices.SortStableFunc(kept[kind], func(a, b *Output) int { return cmp.Compare(a.Result.EndNs, b.Result.EndNs) })
		}
	}
	return copies
}

// copiesAmong returns those of one printer's rows that repeat a kept one. If any
// has another figure, the printer ran a test of its own, and none is a copy.
func copiesAmong(rows []*Output, kept map[rowKind][]*Output) (copies []*Output) {
	taken, differing := map[*Output]bool{}, 0
	for _, row := range rows {
		others := lists.Filter(printedBeside(kept[kindOf(row.Result)], row), func(other *Output) bool { return !taken[other] })
		if i := slices.IndexFunc(others, func(other *Output) bool { return Agree(*row.Result, *other.Result) }); i >= 0 {
			copies, taken[others[i]] = append(copies, row), true
		} else if len(others) > 0 {
			differing++
		}
	}
	if differing > 0 && !rows[0].Result.Server {
		return nil
	}
	return copies
}

// Agree reports whether a row gives the same result as another. A server may
// time the test by itself, so its figure need only be within a tenth.
func Agree(row, other schema.Result) bool {
	if row.Server {
		return math.Abs(row.Reported-other.Reported) <= other.Reported/10
	}
	return row.Reported == other.Reported && row.Failed == other.Failed
}

// printedBeside looks among rows in the order of their ends for those that were
// printed at about the same time as row, by a command that ran at the same time.
func printedBeside(kept []*Output, row *Output) (beside []*Output) {
	first := sort.Search(len(kept), func(i int) bool { return kept[i].Result.EndNs >= row.Result.StartNs-copySlackNs })
	for _, other := range kept[first:] {
		if other.Result.StartNs > row.Result.EndNs+copySlackNs || len(beside) == mostBeside {
			break
		}
		if other.StartNs < row.Result.EndNs && row.StartNs < other.Result.EndNs {
			beside = append(beside, other)
		}
	}
	return beside
}
