package capture

import (
	"cmp"
	"encoding/json"
	"slices"
	"sort"
	"time"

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
	return &out
}

// copySlackNs allows for clocks that differ, and for ranks that print late.
const copySlackNs = int64(time.Second)

// resolveMarks returns the marks and results of all marks files in time order.
// A row that several commands printed, as both ends of perftest do, counts once.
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

// findCopies keeps the rows of the command that printed the most. The server
// of `ib_write_bw -a` prints only the last row, which seems to span the whole run.
func findCopies(lines []MarkLine) map[*Output]bool {
	var commands []Command
	rows := map[Command][]*Output{}
	for _, line := range lines {
		if out := line.Output; out != nil && out.Result != nil {
			if rows[out.Command] == nil {
				commands = append(commands, out.Command)
			}
			rows[out.Command] = append(rows[out.Command], out)
		}
	}
	slices.SortStableFunc(commands, func(a, b Command) int { return len(rows[b]) - len(rows[a]) })

	type kind struct {
		benchmark, test, unit string
		size                  int64
	}
	copies, kept := map[*Output]bool{}, map[kind][]*Output{}
	for _, command := range commands {
		taken, fresh := map[*Output]bool{}, map[kind][]*Output{}
		for _, row := range rows[command] {
			k := kind{row.Result.Benchmark, row.Result.Test, row.Result.ReportedUnit, row.Result.Size}
			if original := findOriginal(kept[k], row, taken); original != nil {
				copies[row], taken[original] = true, true
			} else {
				fresh[k] = append(fresh[k], row)
			}
		}
		for k, more := range fresh {
			kept[k] = append(kept[k], more...)
			slices.SortStableFunc(kept[k], func(a, b *Output) int { return cmp.Compare(a.Result.EndNs, b.Result.EndNs) })
		}
	}
	return copies
}

// findOriginal looks among rows in the order of their ends for one that was
// printed at about the same time, by a command that ran at the same time.
func findOriginal(kept []*Output, row *Output, taken map[*Output]bool) *Output {
	first := sort.Search(len(kept), func(i int) bool { return kept[i].Result.EndNs >= row.Result.StartNs-copySlackNs })
	for _, other := range kept[first:] {
		if other.Result.StartNs > row.Result.EndNs+copySlackNs {
			break
		}
		if !taken[other] && other.StartNs < row.Result.EndNs && row.StartNs < other.Result.EndNs {
			return other
		}
	}
	return nil
}
