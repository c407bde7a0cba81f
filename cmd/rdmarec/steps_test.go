package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestStepsOfARealJob(t *testing.T) {
	job, err := filepath.Abs("../../query/diagnose/testdata/late-host")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/steps", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("JOB", job)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"ends-with": endsWith, "fits": fits},
	})
}
