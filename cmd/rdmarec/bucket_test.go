package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/internal/testkit/buckettest"
)

func serveJobs(t *testing.T) (dir string) {
	dir, err := filepath.Abs("../../query/diagnose/testdata")
	if err != nil {
		t.Fatal(err)
	}
	(&buckettest.Server{Dir: dir}).Start(t)
	t.Chdir(t.TempDir())
	return dir
}

func TestBucketAnswersAsItsFolder(t *testing.T) {
	dir := serveJobs(t)
	for _, line := range []string{
		"info @/stall --format json", "query @/stall --host node1 --from 2s --to +3s", "bursts @/stall --above 100Mb/s", "export @/stall --last 1s -o -",
		"steps @/late-host", "jobs @/stall --format json", "diagnose @/late-host", "sweep @/lab-sweep", "diff @/healthy @/late-host", "report @/stall -o stall.html",
		"query @/stall --host node7", "query @/stall --from 2020-01-01 --to +1s", "query @/stall --host node0 --counter nothing",
	} {
		answer := func(root string) (string, int) {
			args := strings.Fields(line)
			for i := range args {
				args[i] = strings.Replace(args[i], "@", root, 1)
			}
			cmd := exec.Command("rdmarec", args...)
			output, _ := cmd.CombinedOutput()
			return strings.ReplaceAll(string(output), root, "@"), cmd.ProcessState.ExitCode()
		}
		got, status := answer(buckettest.URL)
		if want, wantStatus := answer(dir); got != want || status != wantStatus || got == "" || strings.Contains(got, "--help") {
			t.Errorf("%s gives status %d and\n%s\nbut from the folder %d and\n%s", line, status, got, wantStatus, want)
		}
	}
}

func TestBucketIsNeverWritten(t *testing.T) {
	serveJobs(t)
	for _, line := range []string{"record --source sim --duration 1ms -o @", "recover @", "mark one -o @", "report @ -o @/a.html", "export @ -o @/a.csv"} {
		output, err := exec.Command("rdmarec", strings.Fields(strings.ReplaceAll(line, "@", buckettest.URL+"/stall"))...).CombinedOutput()
		if made, _ := os.ReadDir("."); err == nil || !strings.Contains(string(output), "can only be read") || len(made) > 0 {
			t.Errorf("%s made %v, and said %s", line, made, output)
		}
	}
}
