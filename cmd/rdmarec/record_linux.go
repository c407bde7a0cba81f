package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/exit"
	"github.com/rdmarec/rdmarec/cmd/internal/session"
	"github.com/rdmarec/rdmarec/cmd/internal/share"
	"github.com/rdmarec/rdmarec/cmd/internal/wrap"
)

func (o *recordOptions) record() error {
	// A reader of standard error that goes away must not end the recording.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	plan := session.Plan{Recorder: o.recorder, Dir: o.dir, Sink: o.sink}
	if len(o.recorder.Command) == 0 {
		return plan.Run(untilSignal(), session.Terminal(warn))
	}
	dir, err := filepath.Abs(o.dir)
	if err != nil {
		return err
	}
	if !o.shared {
		return o.wrap(dir)
	}
	// This is for the job, where a launcher signals every process of it.
	signal.Ignore(syscall.SIGHUP, syscall.SIGQUIT)
	return share.Serve(untilSignal(), share.Service{
		Dir: dir, Options: o.given, Input: o.recorder.CatalogFile,
		Record: func(ctx context.Context, printLine func(string), started func()) error {
			return plan.Run(ctx, session.Display{Print: printLine, Started: started})
		},
	})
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

func (o *recordOptions) wrap(dir string) error {
	command, err := wrap.Find(o.recorder.Command)
	if err != nil {
		return commandFailure(err)
	}
	host := o.recorder.Host
	if host == "" {
		host, _ = os.Hostname()
	}
	dash := len(os.Args) - len(o.recorder.Command) - 1
	member, err := share.Join(share.Request{
		Dir: dir, Host: host, Options: o.given, Print: warn,
		Args: slices.Concat(os.Args[:dash], []string{"--output", o.dir, "--" + sharedFlag}, os.Args[dash:]),
	})
	if err != nil {
		return err
	}
	defer member.Leave()

	env := slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, dirVariable+"=") })
	status, err := command.Run(append(env, dirVariable+"="+dir))
	if err != nil {
		return commandFailure(err)
	}
	return exit.Status(status)
}

func commandFailure(err error) error {
	if failure, ok := errors.AsType[*wrap.StartError](err); ok {
		warn(failure.Error())
		return exit.Status(failure.Status())
	}
	return err
}
