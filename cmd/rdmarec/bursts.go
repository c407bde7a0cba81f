package main

import (
	"context"
	"fmt"
	"math"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rdmarec/rdmarec/cmd/internal/option"
	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/internal/units"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
)

func newBurstsCommand() *cobra.Command {
	var (
		reading      readFlags
		format       table.Format
		above, below string
		top          int
		all          bool
		options      query.BurstOptions
	)
	cmd := &cobra.Command{
		Use:   "bursts CAPTURE...",
		Short: "Find the bursts or stalls of traffic, and the counters that moved with them",
		Example: `  rdmarec bursts run1
  rdmarec bursts run1 --counter tx_bytes --above 300Gb/s
  rdmarec bursts run1 --join 2ms --min-length 10ms
  rdmarec bursts run1 --phase steady --below 10% --format csv`,
		Args: needsCaptures,
	}
	reading.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&above, "above", "", "find the runs above this `RATE`: 300Gb/s, 80% of the link, or 1M a second (default half the link, or half the peak)")
	flags.StringVar(&below, "below", "", "find the runs below this `RATE`")
	option.DurationVar(flags, &options.Step, "step", "take rates over windows of this `LENGTH`, such as 10ms")
	option.DurationVar(flags, &options.Join, "join", "join bursts that are at most this `LENGTH` apart")
	option.DurationVar(flags, &options.MinLength, "min-length", "leave out the bursts shorter than this `LENGTH`")
	flags.BoolVar(&all, "all", false, "list every series in the table, also idle ones")
	flags.IntVar(&top, "top", 10, "list the `N` largest in the table")
	format.AddFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		switch {
		case flags.Changed("above") && flags.Changed("below"):
			return usage.Errorf("give --above or --below, not both")
		case top < 0:
			return usage.Errorf("--top needs a number from 0 up")
		case flags.Changed("above"):
			options.Threshold, err = parseThreshold("--above", above)
		case flags.Changed("below"):
			options.Threshold, err = parseThreshold("--below", below)
			options.Threshold.Below = true
		}
		if err != nil {
			return err
		}
		return reading.read(cmd.Context(), paths, func(ctx context.Context, c *query.Capture) error {
			return printBursts(ctx, c, reading.selection(c), options, show.NewBursts(cmd.OutOrStdout(), format, options.Threshold.Below, top, all))
		})
	}
	return cmd
}

func printBursts(ctx context.Context, c *query.Capture, selection query.Selection, options query.BurstOptions, out *show.Bursts) error {
	stop := func() {}
	if !out.Streams() || !term.IsTerminal(int(os.Stdout.Fd())) {
		stop = showProgress(c)
	}
	summaries, err := c.BurstsWith(ctx, selection, options, out.Add)
	if stop(); err != nil {
		return err
	}
	var skipped []*query.Series
	for _, s := range summaries {
		if math.IsNaN(s.Threshold) {
			skipped = append(skipped, s.Series)
		}
	}
	if len(skipped) > 0 {
		warn(fmt.Sprintf("passed over %d series, such as %s of %s, whose unit or unknown link speed does not fit the threshold: a plain rate fits all",
			len(skipped), skipped[0].Counter, skipped[0].Device))
	}
	covered, err := c.Coverage(selection)
	if err != nil {
		return err
	}
	start, _ := c.Span()
	return out.Close(covered, start, summaries)
}

func parseThreshold(flag, s string) (query.Threshold, error) {
	if share, ok := units.Share(s); ok {
		return query.Threshold{Kind: query.ShareOfFull, Value: share}, nil
	}
	if bits, ok := units.Speed(s); ok {
		return query.Threshold{Kind: query.BitsPerSecond, Value: bits}, nil
	}
	if rate, ok := units.Frequency(s); ok {
		return query.Threshold{Kind: query.UnitsPerSecond, Value: rate}, nil
	}
	return query.Threshold{}, usage.Errorf("%s %q is no rate: use one like 300Gb/s, 10GB/s, 80%% or 1.5M", flag, s)
}
