package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const oneGPU = `#!/bin/sh
case $1 in
--help-query-gpu) echo '"clocks.current.sm"' ;;
*) echo '0, 00000000:5E:00.0, 1410'; sleep 1000 ;;
esac
`

// The command stops a child of its own, and goes on once the capture shows that, and the GPU.
const stoppingJob = `sleep 1000 & kill -STOP $!
until rdmarec query cap --counter job.stopped --format json | grep -q '"max": *1' && rdmarec query cap --device gpu0; do sleep 0.2; done >/dev/null 2>&1
kill -KILL $!; wait`

func TestSignalsAreRecordedAndAreNoPort(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte(oneGPU), 0o755); err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) string {
		t.Helper()
		cmd := exec.Command("timeout", append([]string{"100", "rdmarec"}, args...)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"))
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v: %v", args, err)
		}
		return string(out)
	}
	run("record", "--source", "sim,host", "--device", "sim0", "--counter", "?x_bytes", "--counter", "!*pressure", "-o", "cap", "--", "sh", "-c", stoppingJob)

	devices := func(args ...string) (names []string) {
		var rows []struct{ Device, Counter string }
		if err := json.Unmarshal([]byte(run(append([]string{"query", "cap", "--format", "json"}, args...)...)), &rows); err != nil {
			t.Fatal(err)
		}
		for _, row := range rows {
			if strings.HasSuffix(row.Counter, "pressure") {
				t.Errorf("%s was excluded", row.Counter)
			}
			if names = append(names, row.Device); row.Device == "*" && !strings.HasSuffix(row.Counter, "_bytes") {
				t.Errorf("%s is in a sum", row.Counter)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	for args, want := range map[string]string{
		"":                              "gpu0 host sim0/1",
		"--sum devices":                 "*",
		"--sum devices --counter *":     "*",
		"--top 50":                      "sim0/1",
		"--top 50 --device gpu*":        "gpu0",
		"--top 50 --counter *.cpu_time": "host",
	} {
		if got := strings.Join(devices(strings.Fields(args)...), " "); got != want {
			t.Errorf("query %s has the devices %s, want %s", args, got, want)
		}
	}
	if named, plain := run("diagnose", "cap", "--device", "sim0,host,gpu0"), run("diagnose", "cap"); !strings.HasSuffix(named, plain[strings.LastIndex(plain, "congestion"):]) {
		t.Errorf("signals that are named count as ports:\n%s", named)
	}
	for _, args := range []string{"query cap", "export cap -o -", "bursts cap --above 1", "diagnose cap", "diff cap cap"} {
		if out := run(strings.Fields(args)...); strings.Contains(out, "gpu") || strings.Contains(out, "job.cpu") {
			t.Errorf("%s shows signals:\n%s", args, out)
		}
	}
}

// The wrapper cannot tell of this end itself.
func TestACommandWhoseWrapperIsKilledHasAnExit(t *testing.T) {
	dir := t.TempDir()
	const job = `until rdmarec query cap --counter job.processes; do sleep 0.2; done >/dev/null 2>&1; kill -KILL $PPID; exec sleep 100`
	const script = `rdmarec record --source sim,host -o cap -- sh -c "$1"; until ls cap/*.parquet; do sleep 0.1; done; rdmarec info cap --events`
	cmd := exec.Command("timeout", "100", "sh", "-c", script, "-", job)
	cmd.Dir = dir
	if out, err := cmd.Output(); err != nil || !strings.Contains(string(out), "exit status 137") {
		t.Errorf("got %v, and\n%s", err, out)
	}
}
