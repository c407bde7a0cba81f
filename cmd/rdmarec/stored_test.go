package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

type storedAnswer struct {
	Host, Counter, Phase string
	Samples              int64
	Delta                *int64
	Seconds, Min, Max    float64
}

// Every release must open the captures of all earlier ones, whole. Each release adds a folder here, named for its format.
func TestStoredCaptures(t *testing.T) {
	folders, _ := filepath.Glob("testdata/format*")
	if len(folders) == 0 {
		t.Fatal("no stored capture")
	}
	for _, folder := range folders {
		stored, err := os.ReadFile(filepath.Join(folder, "answers.json"))
		dir := t.TempDir()
		if err != nil || os.CopyFS(dir, os.DirFS(filepath.Join(folder, "capture"))) != nil {
			t.Fatalf("cannot copy %s: %v", folder, err)
		}
		want := parseAnswers(t, stored)
		check := func(when string, paths ...string) {
			got := parseAnswers(t, inProcess(t, append([]string{"query", "--all", "--format", "json"}, paths...)...))
			byName := cmpopts.SortSlices(func(a, b storedAnswer) bool { return a.Host+a.Counter < b.Host+b.Counter })
			if diff := cmp.Diff(want, got, byName, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
				t.Errorf("%s, %s (-DuckDB +query):\n%s", folder, when, diff)
			}
		}
		check("as stored", dir)
		inProcess(t, "recover", "--force", dir)
		finished, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
		check("recovered", finished...)

		marked := parseAnswers(t, inProcess(t, "query", dir, "--format", "json", "--label", "run=b", "--counter", "tx_bytes", "--by", "phase"))
		if len(marked) != 2 || marked[1].Host != "killed" || marked[1].Phase != "steady" {
			t.Errorf("%s: labels and marks give %+v", folder, marked)
		}
	}
}

func inProcess(t *testing.T, args ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	if err := root.Execute(); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	return out.Bytes()
}

func parseAnswers(t *testing.T, text []byte) (answers []storedAnswer) {
	t.Helper()
	if err := json.Unmarshal(text, &answers); err != nil {
		t.Fatal(err)
	}
	return answers
}
