package capture

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/schema"
)

// printed returns the lines of a command that started at startMs. Each row is a size and the ms of its end.
func printed(host string, startMs int64, rows ...[2]int64) (lines []MarkLine) {
	command := Command{Host: host, StartNs: startMs * 1e6}
	lastNs := command.StartNs
	for _, row := range rows {
		result := &schema.Result{StartNs: lastNs, EndNs: row[1] * 1e6, Size: row[0], Benchmark: "perftest", Host: host}
		lines = append(lines, MarkLine{schema.Mark{TimeNs: lastNs, Name: fmt.Sprint(row[0])}, &Output{Command: command, Result: result}})
		lastNs = result.EndNs
	}
	return append(lines, MarkLine{schema.Mark{TimeNs: lastNs, Name: "-"}, &Output{Command: command, Closing: true}})
}

func TestARowOfTwoCommandsCountsOnce(t *testing.T) {
	client := printed("client", 100, [2]int64{2, 200}, [2]int64{2, 300}, [2]int64{4, 5000})
	for name, c := range map[string]struct {
		other []MarkLine
		want  string
	}{
		"the same lines again": {client, "2@100 2@200 4@300 -@5000"},
		"every row":            {printed("server", 103, [2]int64{2, 203}, [2]int64{2, 303}, [2]int64{4, 4997}), "2@100 2@200 4@300 -@5000"},
		"only the last row":    {printed("server", 103, [2]int64{4, 5000}), "2@100 2@200 4@300 -@5000"},
		"a run soon after":     {printed("client", 5010, [2]int64{4, 5020}), "2@100 2@200 4@300 -@5000 4@5010 -@5020"},
	} {
		marks, results := resolveMarks(append(c.other[:len(c.other):len(c.other)], client...))
		var got []string
		for _, mark := range marks {
			got = append(got, fmt.Sprint(mark.Name, "@", mark.TimeNs/1e6))
		}
		if strings.Join(got, " ") != c.want || len(results) != len(got)-strings.Count(c.want, "-") {
			t.Errorf("%s: got %q and %d results, want %q", name, got, len(results), c.want)
		}
	}
}

func TestRowsThatDifferAreNotOne(t *testing.T) {
	run := func(host string, server bool, figures ...float64) []MarkLine {
		lines := printed(host, 100, [2]int64{2, 200}, [2]int64{4, 300})
		for i, figure := range figures {
			lines[i].Output.Result.Reported, lines[i].Output.Result.Server = figure, server
		}
		return lines
	}
	for want, runs := range map[string][][]MarkLine{
		"[10 95 20 390]":  {run("a", false, 10, 20), run("b", false, 95, 390)},
		"[10 10 390 389]": {run("a", false, 10, 390), run("b", false, 10, 389)},
		"[10 20]":         {run("server", true, 10.5, 19), run("client", false, 10, 20)},
		"[10 20 5]":       {run("client", false, 10, 20), run("server", true, 10, 5)},
		"[1 3 2 4]":       {run("a", false, 1, 2), run("b", true, 1, 2), run("c", false, 3, 4), run("d", true, 3, 4)},
	} {
		_, results := resolveMarks(slices.Concat(runs...))
		if got := fmt.Sprint(lists.Map(results, func(r schema.Result) float64 { return r.Reported })); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
