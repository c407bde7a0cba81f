package capture_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

func duckdb(t *testing.T, dir, sql string) {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, "duckdb"), "-bail", "-c", sql)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", sql, err, out)
	}
}

// DuckDB reads what the encoder wrote, and writes what the foreign reader reads.
func TestRowsSurviveARoundThroughDuckDB(t *testing.T) {
	dir, want := t.TempDir(), randomRecording(rand.New(rand.NewPCG(3, 3)), 5000)
	want.Unfinished = false
	for _, series := range want.Series {
		for i := range series.Samples {
			series.Samples[i].Restart = false
		}
	}
	capturetest.Write(t, filepath.Join(dir, "own"), want)
	for i, c := range []struct{ query, options string }{
		{"FROM t", ""},
		{"FROM t ORDER BY time_ns", "(COMPRESSION zstd, PARQUET_VERSION v2, ROW_GROUP_SIZE 2048)"},
		{"SELECT {'value': 1} AS extra, * EXCLUDE (recording, tick_ns) FROM t ORDER BY counter, time_ns", "(COMPRESSION gzip)"},
		{"SELECT * REPLACE (read_ns::INT AS read_ns) FROM t", "(COMPRESSION uncompressed, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0)"},
		{"SELECT * REPLACE (read_ns::DOUBLE AS read_ns, make_timestamp_ns(time_ns) AS time_ns) FROM t", "(COMPRESSION lz4)"},
		{`SELECT host AS "HOST", device AS "Device", counter, time_ns AS "TIME_NS", read_ns, value AS "value " FROM t`, "(COMPRESSION brotli)"},
		{"FROM t", "(FORMAT parquet, PARTITION_BY (host, device))"},
		{"FROM t ORDER BY hash(value)", "(ROW_GROUP_SIZE 2048)"},
		{"FROM t ORDER BY time_ns DESC", "(ROW_GROUP_SIZE 2048)"},
		{"FROM t UNION ALL (SELECT * REPLACE (NULL AS value) FROM t LIMIT 99)", ""},
	} {
		name := fmt.Sprint(i, ".parquet")
		duckdb(t, dir, fmt.Sprintf("CREATE VIEW t AS FROM 'own/*.parquet'; COPY (%s) TO '%s' %s", c.query, name, c.options))
		r := capturetest.Load(t, filepath.Join(dir, name)).Recordings[0]
		got := capturetest.Read(t, r, samples.All(r))
		for _, series := range want.Series {
			if !slices.Equal(got[nameOf(series)], series.Samples) || !r.Foreign || !r.Series[0].AssumedKind {
				t.Errorf("%s %s: %s differs", c.query, c.options, nameOf(series))
			}
		}
	}
}

func TestAForeignFileThatCannotBeUsedSaysWhy(t *testing.T) {
	dir := t.TempDir()
	capturetest.Write(t, filepath.Join(dir, "own"), steady())
	for copied, want := range map[string]string{
		"(SELECT host, value FROM t) TO 'x.parquet'":                               "lacks the columns device, counter, time_ns",
		"(SELECT * REPLACE (value / 7 AS value) FROM t) TO 'x.parquet'":            "no whole number",
		"(SELECT * REPLACE (value::DOUBLE + 1e18 AS value) FROM t) TO 'x.parquet'": "lost their last digits",
		"(SELECT * REPLACE (today() AS time_ns) FROM t) TO 'x.parquet'":            "times in nanoseconds",
		"(SELECT * REPLACE (time_ns // 1000 AS time_ns) FROM t) TO 'x.parquet'":    "looks like microseconds",
		"(SELECT * REPLACE (NULL::VARCHAR AS device) FROM t) TO 'x.parquet'":       "device holds a null",
		`t TO 'x.parquet' (KV_METADATA {rdmarec: '{"format_version":9,"new":1}'})`: "format version 9",
	} {
		duckdb(t, dir, "CREATE VIEW t AS FROM 'own/*.parquet'; COPY "+copied)
		if _, err := capture.Load(context.Background(), []string{filepath.Join(dir, "x.parquet")}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", copied, err, want)
		}
	}
}

func TestForeignRowsNeverCountTwice(t *testing.T) {
	dir := t.TempDir()
	capturetest.Write(t, filepath.Join(dir, "own"), steady())
	duckdb(t, dir, `CREATE VIEW t AS FROM 'own/*.parquet';
		COPY (FROM t WHERE value < 400) TO 'early.parquet'; COPY (FROM t WHERE value >= 400) TO 'late.parquet'; COPY (FROM t WHERE value >= 900) TO 'again.parquet'`)
	for names, problems := range map[string]int{"late.parquet early.parquet": 0, "early.parquet late.parquet again.parquet": 1, "own early.parquet": 1} {
		var paths []string
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, filepath.Join(dir, name))
		}
		if set := capturetest.Load(t, paths...); len(set.Recordings) != 1 || set.Recordings[0].Rows != 80 || len(set.Problems) != problems {
			t.Errorf("%s: %d rows, problems %v", names, set.Recordings[0].Rows, set.Problems)
		}
	}
}
