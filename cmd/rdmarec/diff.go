package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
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
				stop := showProgress(after)
				compared, err := diagnose.Compare(ctx,
					diagnose.Run{Name: paths[0], Capture: before, Selection: reading.selection(before)},
					diagnose.Run{Name: paths[1], Capture: after, Selection: reading.selection(after)}, query.Shape{})
				if stop(); err != nil {
					return err
				}
				return diff.Print(cmd.OutOrStdout(), compared)
			})
		})
	}
	return cmd
}
