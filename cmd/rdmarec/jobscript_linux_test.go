package main

import (
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

// Two functions stand in for sacct and rdmarec.
func TestJobScriptTakesEveryComponent(t *testing.T) {
	const script = `lines=$1; sacct() { echo "$lines"; }; rdmarec() { [ $1 = report ] || echo "${@:3}"; }; set -- cap 7; source ../../docs/examples/job.sh`
	for lines, want := range map[string]string{
		"7|n[1-2]|T10|T20":                      "--host n[1-2] --from T10Z --to T20.999Z",
		"7|n1|T10|T20\n7|n2|T30|T40":            "--host n2 --from T30Z --to T40.999Z",
		"7+0|n[1-2]|T10|T30\n7+1|gpu9|T11|T20":  "--host gpu9,n[1-2] --from T10Z --to T30.999Z",
		"7+0|n1|T11|T20\n7+1|n2|T10|Unknown":    "--host n2,n1 --from T10Z",
		"7_0|n1|T10|T20\n7_1|None|None|Unknown": "--host n1 --from T10Z --to T20.999Z",
		"7|None assigned|Unknown|Unknown":       "job.sh: sacct knows no start of job 7",
	} {
		const minute = "2026-12-24T03:10:"
		lines, want = strings.ReplaceAll(lines, "T", minute), strings.ReplaceAll(want, "T", minute)
		if out, _ := commandIn(t, ".", testenv.Program(t, "bash"), "-c", script, "bash", lines).CombinedOutput(); string(out) != want+"\n" {
			t.Errorf("%q: got %q, want %q", lines, out, want)
		}
	}
}
