package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/storage/bucket"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/sink"
)

// dirVariable tells a wrapped command the capture's absolute path.
const dirVariable = "RDMAREC_DIR"

func newMarkCommand() *cobra.Command {
	var dir string
	var at when.Time
	cmd := &cobra.Command{
		Use:   "mark NAME",
		Short: "Start a phase of a capture, for every host",
		Long: `Start a phase of a capture, for every host. It lasts until the next mark.

A command under rdmarec record knows the folder from ` + dirVariable + `. With no folder
known, mark warns and exits 0, so that scripts can keep the line.`,
		Example: `  rdmarec mark warmup
  rdmarec mark steady -o cap --at 90s`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return usage.Errorf("mark needs one NAME: quote one that has spaces")
			}
			err := mark(cmd.Context(), cmp.Or(dir, os.Getenv(dirVariable)), args[0], at)
			if err != nil && dir == "" && !usage.Is(err) { // a full disk must not fail the job
				warn(err.Error())
				return nil
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&dir, "output", "o", "", "the capture's `DIR` (default $"+dirVariable+")")
	cmd.Flags().Var(&at, "at", `when the phase began: 90s since the capture's start, RFC 3339, or "2026-12-24 03:10" (default now)`)
	_ = cmd.MarkFlagDirname("output")
	return cmd
}

func mark(ctx context.Context, dir, name string, at when.Time) error {
	moment := time.Now()
	if dir == "" {
		warn(fmt.Sprintf("mark %q is not stored: run under rdmarec record, or give -o DIR", name))
		return nil
	}
	if bucket.IsURL(dir) {
		return errBucketOutput
	}
	var start time.Time
	if at.IsRelative() {
		capture, err := query.Open(ctx, dir)
		if err != nil {
			return err
		}
		if start, _ = capture.Span(); start.IsZero() {
			return fmt.Errorf("%s has no samples to count from: give --at a date and time", dir)
		}
	}
	if at.IsSet() {
		moment = at.Resolve(start)
	}
	return sink.Mark(dir, name, moment)
}
