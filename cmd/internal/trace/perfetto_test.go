package trace

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

// perfetto answers SQL about a trace with Perfetto's own trace processor.
func perfetto(t *testing.T, path string, queries ...string) []string {
	t.Helper()
	ui := testenv.Setting(t, "RDMAREC_PERFETTO", "the folder of Perfetto's UI that holds trace_processor.wasm")
	cmd := exec.Command(testenv.Program(t, "node"), append([]string{"testdata/perfetto.js", ui, path}, queries...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
}

func (f traceFile) save(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "trace.json")
	check(t, os.WriteFile(path, f.data, 0o666))
	return path
}

const importErrors = `SELECT 'errors:' || ifnull(group_concat(name || '=' || value), '') FROM stats WHERE value > 0 AND severity != 'info'`

func TestPerfettoFindsTheBytesInsideTheCollectives(t *testing.T) {
	c := captureOf(t, host("a", startNs, 0, 2000), host("b", startNs, 0, 800))
	f := export(t, c, Request{Profiles: []string{profileOf(t, 0), profileOf(t, 1)}})
	got := perfetto(t, f.save(t), importErrors, `SELECT count(*) || ' flows' FROM flow`, `
		WITH held AS (
			SELECT ts, lead(ts) OVER (ORDER BY ts) AS until, value
			FROM counter JOIN process_counter_track track ON track.id = track_id JOIN process USING (upid)
			WHERE track.name = 'mlx5_0/1 tx_bytes Gb/s' AND process.name = 'a')
		SELECT round(sum(value / 8e6 * max(min(until, s.ts + dur) - max(held.ts, s.ts), 0)), 1) || ' MB'
		FROM held, slice s JOIN thread_track ON thread_track.id = s.track_id JOIN thread USING (utid) JOIN process USING (upid)
		WHERE s.name = 'gloo:all_reduce' AND process.name = 'rank 1: python'`)
	expect(t, got, "errors:", "10 flows", "1500.0 MB") // five steps of 30 ms at 10 MB a millisecond
}

// Merging loses no slice and no flow of a real GPU job's trace, and adds no error to those that it has alone.
func TestPerfettoLoadsPublicProfiles(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Setting(t, "RDMAREC_PROFILES", "a folder of PyTorch's traces as .json.gz"), "*.json.gz"))
	if err != nil || len(paths) == 0 {
		t.Fatal("found no traces", err)
	}
	for _, path := range paths {
		p, err := scanProfile(t.Context(), path)
		check(t, err)
		f := export(t, captureOf(t, host("a", p.span().start.UnixNano(), 0, 500)), Request{Profiles: []string{path}})
		queries := []string{importErrors, `SELECT count(*) || ' flows' FROM flow`,
			`SELECT count(*) || ' slices of ' || sum(dur) || ' ns' FROM slice WHERE ifnull(category, '') NOT LIKE 'rdmarec.%'`}
		expect(t, perfetto(t, f.save(t), queries...), perfetto(t, path, queries...)...)
	}
}
