package undo

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/rdmarec/rdmarec/recorder"
)

// Guard starts the second process, if the config switches anything on. The
// caller must call release once it has closed the recorder.
func Guard(config *recorder.Config) (release func()) {
	if len(config.Enable)+len(config.PerQP) == 0 {
		return func() {}
	}
	// A session of its own keeps it out of reach of signals to the recorder's group.
	guard := &exec.Cmd{Path: "/proc/self/exe", Args: []string{os.Args[0], "record", "--" + Flag}, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	pipe, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		config.Warn("what is switched on will stay on if the recorder is killed: " + err.Error())
		return func() {}
	}
	notes := json.NewEncoder(pipe)
	config.Switched = func(note string) { _ = notes.Encode(note) } // the recording is no worse if the guard has died
	return func() { _, _ = guard.Process.Kill(), guard.Wait() }
}

// Await is the second process. It returns once the recorder has died.
func Await() error {
	// A scheduler sends these to every process, before it kills any.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	return recorder.SwitchOff(lastNote(os.Stdin))
}

func lastNote(pipe io.Reader) (note string) {
	for notes := json.NewDecoder(pipe); ; {
		if notes.Decode(&note) != nil {
			return note
		}
	}
}
