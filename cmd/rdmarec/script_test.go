package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // or each run takes a second to exit
	testscript.Main(m, map[string]func(){"rdmarec": func() { os.Exit(run()) }})
}
