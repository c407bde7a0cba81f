package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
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
	flags.DurationVar(&options.Step, "step", 0, "take rates over windows of this `LENGTH`, such as 10ms")
	flags.DurationVar(&options.Join, "join", 0, "join bursts that are at most this `LENGTH` apart")
	flags.DurationVar(&options.MinLength, "min-length", 0, "leave out the bursts shorter than this `LENGTH`")
	flags.BoolVar(&all, "all", false, "list every series in the table, also idle ones")
	flags.IntVar(&top, "top", 10, "list the `N` largest in the table")
	format.AddFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		switch {
		case flags.Changed("above") && flags.Changed("below"):
			return usage.Errorf("give --above or --below, not both")
		case options.Join < 0 || options.MinLength < 0:
			return usage.Errorf("--join and --min-length need a time from 0 up, such as 5ms")
		case top < 0:
			return usage.Errorf("--top needs a number from 0 up")
		case flags.Changed("above"):
			options.Threshold, err = parseThreshold(above)
		case flags.Changed("below"):
			options.Threshold, err = parseThreshold(below)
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

var ratePattern = regexp.MustCompile(`^([0-9.]+(?:[eE][-+]?[0-9]+)?) ?(?:(%)|([kKMGT]?)(i?)(b|bit|B)?(?:/s|ps)?)$`)

func parseThreshold(s string) (query.Threshold, error) {
	errRate := usage.Errorf("%q is no rate: use one like 300Gb/s, 10GB/s, 80%% or 1.5M", s)
	parts := ratePattern.FindStringSubmatch(strings.TrimSpace(s))
	if parts == nil {
		return query.Threshold{}, errRate
	}
	percent, prefix, binary, unit := parts[2] != "", strings.ToUpper(parts[3]), parts[4] != "", parts[5]
	value, err := strconv.ParseFloat(parts[1], 64)
	base := 1000.0
	if binary {
		base = 1024
	}
	value *= math.Pow(base, float64(strings.Index(" KMGT", prefix)))
	switch {
	case err != nil || value > 1e30 || binary && prefix == "":
		return query.Threshold{}, errRate
	case percent:
		return query.Threshold{Kind: query.ShareOfFull, Value: value / 100}, nil
	case unit == "B":
		return query.Threshold{Kind: query.BitsPerSecond, Value: value * 8}, nil
	case unit != "":
		return query.Threshold{Kind: query.BitsPerSecond, Value: value}, nil
	}
	return query.Threshold{Kind: query.UnitsPerSecond, Value: value}, nil
}
