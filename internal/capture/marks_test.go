package capture

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/storage"
	"github.com/rdmarec/rdmarec/schema"
)

func TestMarksAsPeopleSaveThem(t *testing.T) {
	const clean = `{"time_ns":1798177517000000123,"name":"7 up"}`
	asUTF16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		clean, asUTF16, " \r" + clean + ",\r \r", "\ufeff" + clean + "\r\n\r\n",
		`{"time_ns":1798177517000000123.0,"name":" 7 up\t"}`,
		`{"time_ns":1.798177517000000123e+18,"name":"7 up\u00a0"}`,
		`{ "Name": "7 up", "rank": 0, "TIME_NS": " 1798177517000000123" }`,
	} {
		marks, bad := parseMarks(strings.NewReader(text), earliestMarkNs)
		if want := []schema.Mark{{TimeNs: 1798177517000000123, Name: "7 up"}}; !slices.EqualFunc(marks, want, func(a MarkLine, b schema.Mark) bool { return a.Mark == b }) || bad != nil {
			t.Errorf("%q gives %v, %v", text, marks, bad)
		}
	}
	if marks, _ := parseMarks(strings.NewReader(`{"time_ns":1.8e18,"name":4096}`), earliestMarkNs); len(marks) != 1 || marks[0].Name != "4096" {
		t.Errorf("a number as a name gives %v", marks)
	}
}

func TestABadMarkSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		`{"time_ns":1798177517,"name":"a"}`:             "looks like seconds",
		`{"time_ns":1798177517.25,"name":"a"}`:          "looks like seconds",
		`{"time_ns":"1798177517000","name":"a"}`:        "looks like milliseconds",
		`{"time_ns":1798177517000000,"name":"a"}`:       "looks like microseconds",
		`{"time_ns":51234,"name":"a"}`:                  "early 1970s",
		`{"time_ns":"2026-12-24T03:10:00Z","name":"a"}`: "no number of nanoseconds",
		`{"time_ns":1e999999999,"name":"a"}`:            "no number of nanoseconds",
		`{"time":1.8e18,"name":"a"}`:                    "needs a time_ns",
		`{"time_ns":1.8e18,"name":["a"]}`:               "needs a name",
		"{\"time_ns\":1.8e18,\"name\":\"caf\xe9\"}":     "not UTF-8",
		`[{"time_ns":1.8e18,"name":"a"}]`:               "one whole mark on each line",
	} {
		if marks, bad := parseMarks(strings.NewReader(text), earliestMarkNs); marks != nil || len(bad) != 1 || !strings.Contains(bad[0].Error(), want) {
			t.Errorf("%s gives %v, %v; want %q", text, marks, bad, want)
		}
	}
}

func TestAHostIn1970KeepsItsMarks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "_marks-a.jsonl")
	if err := os.WriteFile(path, []byte(`{"time_ns":1800000000000,"name":"a"}`), 0o666); err != nil {
		t.Fatal(err)
	}
	for firstNs, want := range map[int64]int{1.7e12: 1, 1.7e18: 0} {
		marks, _, problems := readMarks([]storage.File{storage.Local(path)}, []*samples.Recording{{Span: samples.Span{FirstNs: firstNs, LastNs: firstNs, Rows: 1}}})
		if len(marks) != want || len(problems) != 1-want {
			t.Errorf("a capture from %d gives %v, %v", firstNs, marks, problems)
		}
	}
}

func FuzzMarks(f *testing.F) {
	f.Add("{\"time_ns\":1.8e18,\"name\":\"a\"}\r\n\n{\"time_ns\":")
	f.Fuzz(func(t *testing.T, text string) {
		marks, bad := parseMarks(strings.NewReader(text), earliestMarkNs)
		for _, mark := range marks {
			if mark.TimeNs <= 0 || mark.Name == "" || len(mark.Name) > maxMarkNameBytes {
				t.Errorf("took %+v", mark)
			}
		}
		if len(bad) > maxBadLines+1 || len(marks)+min(len(bad), maxBadLines) > strings.Count(text, "\n")+strings.Count(text, "\r")+1 {
			t.Errorf("%d marks and %d errors", len(marks), len(bad))
		}
	})
}
