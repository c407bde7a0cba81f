package main

import (
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // or each run takes a second to exit
	testscript.Main(keepingHangups{m}, map[string]func(){"rdmarec": func() { os.Exit(run()) }})
}

// keepingHangups lets the commands that tests start get SIGHUP, even if the tests run under nohup.
type keepingHangups struct{ *testing.M }

func (m keepingHangups) Run() int {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // a child inherits only that it is ignored
	}
	return m.M.Run()
}
