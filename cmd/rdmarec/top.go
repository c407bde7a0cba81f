package main

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rdmarec/rdmarec/cmd/internal/top"
)

func newTopCommand() *cobra.Command {
	var o liveOptions
	cmd := &cobra.Command{
		Use:   "top [CAPTURE...] [flags]",
		Short: "Watch rates, peaks, steps and findings as they happen",
		Long: `Show each port's mean and its peak at full resolution, with each job's step time
and the findings of the last minute. Press ? for the keys. Off a terminal, print
a plain table each second.

Given captures, follow them as they grow. Given none, sample this host as record
would, and write nothing to disk.`,
		Example: `  rdmarec top
  rdmarec top /scratch/run1
  rdmarec top /scratch/run1 --host 'node[0-15]' --duration 10s > top.txt
  rdmarec top --source sim`,
		RunE: func(cmd *cobra.Command, captures []string) (err error) {
			if err := o.parse(cmd.Flags(), captures); err != nil {
				return err
			}
			ctx, stop := cancelOnSignal(cmd.Context())
			defer stop()
			o.live.Details, o.live.Diagnose = true, true
			w, err := o.open(ctx, captures)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, w.close()) }()
			if !term.IsTerminal(int(os.Stdout.Fd())) || os.Getenv("TERM") == "dumb" {
				return w.run(ctx, func(ctx context.Context) error { return printTables(ctx, w, o.live.Window) })
			}
			screen, err := top.Open(o.live.Window)
			if err != nil {
				return err
			}
			w.rescue = screen.Close
			return w.run(ctx, func(ctx context.Context) error {
				defer screen.Close()
				return screen.Run(ctx, w.view.Load, w.changed)
			})
		},
	}
	o.addFlags(cmd, 5*time.Second, "take means and peaks over the last `TIME`")
	return cmd
}

// printTables prints the first view as soon as it comes, and from then on the latest one each second.
func printTables(ctx context.Context, w *watch, window time.Duration) error {
	select {
	case <-w.changed:
	case <-ctx.Done():
		return nil
	}
	printLatest := func() error { return top.Print(os.Stdout, w.view.Load(), window, time.Now()) }
	err := printLatest()
	if err == nil {
		err = eachSecond(ctx, printLatest)
	}
	if errors.Is(err, syscall.EPIPE) { // as under head
		return nil
	}
	return err
}
