package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
)

func newDiffCommand() *cobra.Command {
	var (
		reading readFlags
		diff    show.Diff
	)
	cmd := &cobra.Command{
		Use:   "diff BEFORE AFTER",
		Short: "Compare two captures, the largest changes first",
		Example: `  rdmarec diff run1 run2
  rdmarec diff run1 run2 --phase steady --counter '*pause*'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usage.Errorf("diff needs two captures, as in: rdmarec diff BEFORE AFTER")
			}
			return nil
		},
	}
	reading.add(cmd)
	cmd.Flags().BoolVar(&diff.All, "all", false, "also show idle counters, and the parts of portable ones")
	diff.Format.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		return reading.read(cmd.Context(), paths[:1], func(ctx context.Context, before *query.Capture) error {
			return reading.read(ctx, paths[1:], func(ctx context.Context, after *query.Capture) error {
				runs, err := compareRuns(ctx, &reading, paths, [2]*query.Capture{before, after})
				if err != nil {
					return err
				}
				return diff.Print(cmd.OutOrStdout(), runs[0], runs[1])
			})
		})
	}
	return cmd
}

// compareRuns sums up both captures so that their rows can be matched: host by
// host if they have the same hosts, and else by device and counter.
func compareRuns(ctx context.Context, reading *readFlags, paths []string, captures [2]*query.Capture) (runs [2]show.Run, err error) {
	for i, c := range captures {
		if runs[i].Covered, err = c.Coverage(reading.selection(c)); err != nil {
			return runs, fmt.Errorf("%s: %w", paths[i], err)
		}
	}
	before, after := runs[0].Covered.Hosts, runs[1].Covered.Hosts
	shape := query.Shape{SumHosts: !slices.Equal(before, after) && len(before)+len(after) > 2}
	for i, c := range captures {
		if runs[i].Rows, runs[i].Covered, err = summarize(ctx, c, reading.selection(c), shape, 99); err != nil {
			return runs, fmt.Errorf("%s: %w", paths[i], err)
		}
	}
	return runs, nil
}
