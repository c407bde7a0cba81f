package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func newSweepCommand() *cobra.Command {
	var (
		reading readFlags
		format  table.Format
	)
	cmd := &cobra.Command{
		Use:   "sweep CAPTURE...",
		Short: "Put a benchmark's figure for each size beside what the NICs carried",
		Long: `Show each message size of a benchmark with its own figure, the rate on the wire,
and the slowest port. Record the benchmark with --mark-results, which reads the
tables of nccl-tests, rccl-tests, perftest, OSU and the Intel MPI Benchmarks.`,
		Example: `  rdmarec record --mark-results -o run1 -- ib_write_bw -a node1
  rdmarec sweep run1
  rdmarec sweep run1 --device mlx5_0 --format csv`,
		Args: needsCaptures,
	}
	reading.add(cmd)
	format.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		return reading.read(cmd.Context(), paths, func(ctx context.Context, c *query.Capture) error {
			selection, stop := reading.selection(c), showProgress(c)
			rows, err := diagnose.Sweep(ctx, c, selection)
			switch stop(); {
			case errors.Is(err, diagnose.ErrNoResults) && len(c.Results()) > 0:
				return fmt.Errorf("%w in that time: widen the range", err)
			case errors.Is(err, diagnose.ErrNoResults):
				return fmt.Errorf("%w: run nccl-tests, rccl-tests, perftest, OSU or IMB under rdmarec record --mark-results -- COMMAND", err)
			case err != nil:
				return err
			}
			covered, err := c.Coverage(selection)
			if err != nil {
				return err
			}
			return show.Sweep(cmd.OutOrStdout(), format, covered, rows)
		})
	}
	return cmd
}
