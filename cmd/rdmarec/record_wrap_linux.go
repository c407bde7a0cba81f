package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/exit"
	"github.com/rdmarec/rdmarec/cmd/internal/share"
	"github.com/rdmarec/rdmarec/cmd/internal/wrap"
	"github.com/rdmarec/rdmarec/internal/automark"
)

// wrap runs the command while this host's recorder samples.
func (o *recordOptions) wrap(printLine func(string)) error {
	command, err := wrap.Find(o.command)
	if err != nil {
		return commandFailure(err, printLine)
	}
	dir, err := filepath.Abs(o.dir)
	if err != nil {
		return err
	}
	member, err := o.join(dir, printLine)
	switch {
	case err == nil:
		command.Running, command.Terminating = member.Running, member.Terminating
	case o.bestEffort:
		printLine("the command runs unrecorded: " + err.Error())
	default:
		return err
	}
	var watcher *automark.Watcher
	unwatched := false
	if !o.marks.IsZero() {
		watcher = automark.Start(dir, o.recorder.Host, o.marks)
		command.Watch = watcher.NewStream
		command.Warn = func(line string) {
			unwatched = true
			printLine(line)
		}
	}

	env := slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, dirVariable+"=") })
	status, err := command.Run(append(env, dirVariable+"="+dir))
	if err != nil {
		err = commandFailure(err, printLine)
		failed, _ := exit.Of(err)
		status = int(failed)
	}

	if watcher != nil {
		if err := watcher.Close(); err != nil {
			printLine(err.Error())
		}
	}
	othersRemain := false
	if member != nil {
		member.Exited(status)
		othersRemain = member.Leave()
	}
	if watcher != nil && err == nil && !othersRemain && !unwatched && !watcher.Matched() {
		printLine(o.noMatch())
	}
	return exit.Status(status)
}

func (o *recordOptions) join(dir string, printLine func(string)) (*share.Member, error) {
	host := o.recorder.Host
	if host == "" {
		host, _ = os.Hostname()
	}
	dash := len(os.Args) - len(o.command) - 1
	return share.Join(share.Request{
		Dir: dir, Host: host, Step: os.Getenv("SLURM_JOB_ID") + "." + os.Getenv("SLURM_STEP_ID"),
		Options: o.given, Print: printLine,
		Args: slices.Concat(os.Args[:dash], []string{"--output", o.dir, "--" + sharedFlag, "--"}, o.recorder.Command),
	})
}

func (o *recordOptions) noMatch() string {
	const start = "no line of the command's output matched, so it made no phases: "
	if o.marks.Results {
		return start + "--mark-results knows the tables of nccl-tests, rccl-tests, perftest, OSU and IMB; for others give --mark-after REGEX"
	}
	return start + "a REGEX sees one line at a time, and only what is not redirected elsewhere"
}

func commandFailure(err error, printLine func(string)) error {
	printLine(err.Error())
	if failure, ok := errors.AsType[*wrap.StartError](err); ok {
		return exit.Status(failure.Status())
	}
	return exit.Failed
}
