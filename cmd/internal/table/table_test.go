package table

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

func records(t *testing.T, format Format, keys []string, rows ...[]any) string {
	t.Helper()
	var out strings.Builder
	r := NewRecords(&out, format, keys...)
	for _, row := range rows {
		if err := r.Write(row...); err != nil {
			t.Fatal(err)
		}
	}
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestRecords(t *testing.T) {
	keys := []string{"a", "b", "c"}
	rows := [][]any{
		{"=1+1", -2.5e10, []string{"x", "y"}},
		{"a,\x1b[2J", math.NaN(), []string(nil)},
		{time.Unix(1, 5), uint64(math.MaxUint64), map[string]string{"k": "v"}},
	}
	for format, want := range map[Format]string{
		CSV: `a,b,c
'=1+1,-25000000000,"x;y"
"a,\x1b[2J",,
1970-01-01T00:00:01.000000005Z,18446744073709551615,k=v
`,
		JSON: `[
{"a":"=1+1","b":-25000000000,"c":["x","y"]},
{"a":"a,\u001b[2J","b":null,"c":[]},
{"a":"1970-01-01T00:00:01.000000005Z","b":18446744073709551615,"c":{"k":"v"}}
]
`,
	} {
		if got := records(t, format, keys, rows...); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", format, got, want)
		}
	}
	if got := records(t, JSON, keys); got != "[]\n" {
		t.Errorf("no rows give %q", got)
	}
}

func TestColumnsServeEveryFormat(t *testing.T) {
	type lap struct {
		runner string
		length time.Duration
	}
	columns := Columns[lap]{
		Name("runner", func(l lap) string { return l.runner }),
		Figure("seconds", ">length", func(l lap) time.Duration { return l.length }, time.Duration.String),
		Fact("minutes", func(l lap) int { return int(l.length.Minutes()) }),
		Remark("remark", func(lap) string { return "ok" }),
	}
	laps := []lap{{"a", 90 * time.Second}, {"", 1500 * time.Millisecond}}
	var out strings.Builder
	err := errors.Join(columns.Text(laps).Print(&out), columns[:1].TextWithLines(laps[:1], "said", func(lap) []string { return []string{"x", "y"} }).Print(&out), columns.Write(&out, CSV, laps), columns.Write(&out, JSON, laps))
	const want = `runner  length  remark
a        1m30s  ok
          1.5s  ok
runner  said
a       x
        y
runner,seconds,minutes
a,90,1
,1.5,
[
{"runner":"a","seconds":90,"minutes":1},
{"runner":null,"seconds":1.5,"minutes":null}
]
`
	if err != nil || out.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &out, want)
	}
}

func TestText(t *testing.T) {
	table := NewText("name", "empty", ">n", "extra")
	table.Add("µ\n", "", "100", "dispensable")
	table.Add("longer", "", "1")
	table.Fit(12, "extra", "n")
	var out strings.Builder
	if err := table.Print(&out); err != nil {
		t.Fatal(err)
	}
	if want := "name      n\nµ\\n     100\nlonger    1\n"; out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}

func FuzzCellsStayText(f *testing.F) {
	for _, seed := range []string{"", " =cmd()", "\u009b2J\u202e", "a\"b,c\r\n", "\xff", "\U000e0001"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		asCSV, asJSON := records(t, CSV, []string{"a", "b"}, []any{cell, 1}), records(t, JSON, []string{"a"}, []any{cell})
		if strings.ContainsFunc(asCSV+asJSON, func(c rune) bool { return c != '\n' && !unicode.IsGraphic(c) }) {
			t.Errorf("control codes in %q or %q", asCSV, asJSON)
		}
		lines, err := csv.NewReader(strings.NewReader(asCSV)).ReadAll()
		if err != nil || len(lines) != 2 || strings.IndexAny(strings.TrimSpace(lines[1][0]), "=+-@") == 0 {
			t.Errorf("CSV %q reads as %q, %v", asCSV, lines, err)
		}
		var objects []map[string]string
		if err := json.Unmarshal([]byte(asJSON), &objects); err != nil || utf8.ValidString(cell) && objects[0]["a"] != cell {
			t.Errorf("JSON %q reads as %q, %v", asJSON, objects, err)
		}
	})
}
