package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/nowait"
	"github.com/rdmarec/rdmarec/cmd/internal/session"
	"github.com/rdmarec/rdmarec/cmd/internal/share"
	"github.com/rdmarec/rdmarec/cmd/internal/undo"
	"github.com/rdmarec/rdmarec/schema"
)

func (o *recordOptions) record() error {
	if o.undoes {
		return undo.Await()
	}
	// On a large host the runtime would start a thread for each CPU, and they count against the job's limit.
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 4))
	// A reader of standard error that goes away must not end the recording.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	plan := session.Plan{Recorder: o.recorder, Dir: o.dir, Sink: o.sink}
	if o.shared {
		return o.serve(plan)
	}
	if len(o.recorder.Command) == 0 {
		return plan.Run(untilSignal(), session.Terminal(warn))
	}
	lines := nowait.NewPrinter(warn)
	defer lines.Flush()
	return o.wrap(lines.Print)
}

// maxRanks is how many exit statuses may wait to be stored.
const maxRanks = 1024

// serve is the recorder that a host's wrappers share.
func (o *recordOptions) serve(plan session.Plan) error {
	dir, err := filepath.Abs(o.dir)
	if err != nil {
		return err
	}
	// This is for the job, where a launcher signals every process of it.
	signal.Ignore(syscall.SIGHUP, syscall.SIGQUIT)
	events, finishFile := make(chan schema.Event, maxRanks), make(chan struct{}, 1)
	commands := make(chan int, maxRanks)
	plan.Events, plan.FinishFile, plan.Commands = events, finishFile, commands
	return share.Serve(untilSignal(), share.Service{
		Dir: dir, Options: o.given, Input: o.recorder.CatalogFile,
		Record: func(ctx context.Context, printLine func(string), started func()) error {
			return plan.Run(ctx, session.Display{Print: printLine, Started: started})
		},
		Terminating: func() { offer(finishFile, struct{}{}) },
		Running:     func(pid int) { offer(commands, pid) },
		Exited: func(status int) {
			offer(events, schema.Event{Kind: schema.CommandExited, Status: status, Detail: fmt.Sprint("exit status ", status)})
		},
	})
}

// offer sends a value unless the channel is full.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

// untilSignal ends at the first signal to stop. A second one ends the process,
// but not in the first second, since timeout(1) and others send theirs twice.
func untilSignal() context.Context {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	return ctx
}
