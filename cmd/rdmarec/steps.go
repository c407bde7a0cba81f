package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func newStepsCommand() *cobra.Command {
	var (
		reading readFlags
		steps   verdict.Steps
		by      string
	)
	cmd := &cobra.Command{
		Use:   "steps CAPTURE...",
		Short: "Find each job's loop in its bytes: how long each step took, and who was last",
		Long: `A step is one turn of a job's loop: its computing, and then its traffic. Steps
are found from the bytes alone, and the job needs no marks. There must be at least
five, with a pause in each.`,
		Example: `  rdmarec steps run1
  rdmarec steps run1 --by host
  rdmarec steps run1 --last 10m --format csv`,
		Args: needsCaptures,
	}
	reading.add(cmd)
	cmd.Flags().StringVar(&by, "by", "", "give a row to each `host`, and not to each step")
	cmd.Flags().BoolVar(&steps.All, "all", false, "list every step or host")
	steps.Format.AddFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := checkBy(cmd, by, "host"); err != nil {
			return err
		}
		steps.ByHost = by != ""
		return reading.read(cmd.Context(), paths, func(ctx context.Context, c *query.Capture) error {
			loop, covered, err := findJobs(ctx, c, reading.selection(c))
			if err != nil {
				return err
			}
			if len(loop.Steps) == 0 && steps.Format != table.Table {
				warn(verdict.NoSteps(loop))
			}
			origin, _ := c.Span()
			return steps.Print(cmd.OutOrStdout(), covered, origin, loop)
		})
	}
	return cmd
}

// findJobs shows its progress, and also returns what the selection covers.
func findJobs(ctx context.Context, c *query.Capture, selection query.Selection) (*diagnose.Loop, query.Coverage, error) {
	stop := showProgress(c)
	loop, err := diagnose.Steps(ctx, c, selection)
	stop()
	if err != nil {
		return nil, query.Coverage{}, err
	}
	covered, err := c.Coverage(selection)
	return loop, covered, err
}
