package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/usage"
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
			return mark(cmd.Context(), cmp.Or(dir, os.Getenv(dirVariable)), args[0], at)
		},
	}
	cmd.Flags().StringVarP(&dir, "output", "o", "", "the capture's `DIR` (default $"+dirVariable+")")
	cmd.Flags().Var(&at, "at", `when the phase began: 90s since the capture's start, RFC 3339, or "2026-12-24 03:10" (default now)`)
	_ = cmd.MarkFlagDirname("output")
	return cmd
}

func mark(ctx context.Context, dir, name string, at when.Time) (err error) {
	moment := time.Now()
	if dir == "" {
		warn(fmt.Sprintf("mark %q is not stored: run under rdmarec record, or give -o DIR", name))
		return nil
	}
	var start time.Time
	if at.IsRelative() {
		if start, err = firstSample(ctx, dir); err != nil {
			return err
		}
	}
	if at.IsSet() {
		moment = at.Resolve(start)
	}
	return sink.Mark(dir, name, moment)
}

func firstSample(ctx context.Context, dir string) (time.Time, error) {
	set, err := capture.Load(ctx, []string{dir})
	if err != nil {
		return time.Time{}, err
	}
	first := int64(math.MaxInt64)
	for _, recording := range set.Recordings {
		if recording.Rows > 0 {
			first = min(first, recording.FirstNs)
		}
	}
	if first == math.MaxInt64 {
		return time.Time{}, capture.NoSamples([]string{dir})
	}
	return time.Unix(0, first), nil
}
