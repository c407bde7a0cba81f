package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
)

func newQueryCommand() *cobra.Command {
	var (
		reading     readFlags
		shaping     shapeFlags
		summary     show.Summary
		percentiles []string
	)
	cmd := &cobra.Command{
		Use:   "query CAPTURE...",
		Short: "Sum up each counter: its increase, and the spread of its rate",
		Example: `  rdmarec query run1
  rdmarec query run1 --counter tx_bytes --sum devices --by phase
  rdmarec query run1 --counter '*pause*' --sort p99 --top 5 --format csv`,
		Args: needsCaptures,
	}
	reading.add(cmd)
	shaping.add(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&percentiles, "percentiles", []string{"1", "50", "90", "99", "99.9"}, "the `LIST` of percentiles to give")
	flags.StringVar(&summary.Sort, "sort", "", "order the rows by this `COLUMN`, the largest first")
	flags.IntVar(&summary.Top, "top", 0, "give only the first `N` rows; by mean, unless --sort is given")
	flags.BoolVar(&summary.All, "all", false, "also show idle counters, the raw ones that tx_bytes and the like are made from, and every host")
	summary.Format.AddFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		if flags.Changed("top") && summary.Top < 1 {
			return usage.Errorf("--top needs a number from 1 up")
		}
		if summary.Shape, err = shaping.shape(); err != nil {
			return err
		}
		if summary.Percentiles, err = parsePercentiles(percentiles); err != nil {
			return err
		}
		summary.PercentilesChosen = flags.Changed("percentiles")
		if err := summary.Check(); err != nil {
			return err
		}
		return reading.read(cmd.Context(), paths, func(ctx context.Context, c *query.Capture) error {
			selection := reading.selection(c)
			// The hosts' signals belong only in a list of every series.
			selection.Signals = (summary.All || summary.Format != table.Table) && summary.Top == 0 && !summary.Shape.SumDevices && !summary.Shape.SumHosts
			rows, covered, err := summarize(ctx, c, selection, &summary)
			if err != nil {
				return err
			}
			return summary.Print(cmd.OutOrStdout(), covered, rows)
		})
	}
	return cmd
}

func summarize(ctx context.Context, c *query.Capture, selection query.Selection, summary *show.Summary) ([]query.Row, query.Coverage, error) {
	defer showProgress(c)()
	shape := summary.Shape
	shape.Top = summary.Wanted()
	rows, err := c.Summarize(ctx, selection, shape, summary.Percentiles...)
	if err != nil {
		return nil, query.Coverage{}, err
	}
	covered, err := c.Coverage(selection)
	return rows, covered, err
}

func parsePercentiles(words []string) ([]float64, error) {
	var percentiles []float64
	for _, word := range words {
		number := strings.ReplaceAll(strings.Trim(word, " p%"), "_", ".")
		p, err := strconv.ParseFloat(number, 64)
		if err != nil || !(p >= 0 && p <= 100) {
			return nil, usage.Errorf("%q is no percentile: use numbers from 0 to 100, such as 50,99,99.9", word)
		}
		percentiles = append(percentiles, max(p, 0))
	}
	slices.Sort(percentiles)
	return slices.Compact(percentiles), nil
}
