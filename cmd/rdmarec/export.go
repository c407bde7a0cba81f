package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/export"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
)

func newExportCommand() *cobra.Command {
	var (
		reading readFlags
		shaping shapeFlags
		output  string
	)
	cmd := &cobra.Command{
		Use:   "export CAPTURE... -o FILE",
		Short: "Write rates on a common grid, ready to plot: a row for each window, a column for each series",
		Example: `  rdmarec export run1 --counter '?x_bytes' --step 10ms -o rates.csv
  rdmarec export run1 --sum devices,hosts -o fabric.parquet`,
		Args: needsCaptures,
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write, which ends in .csv or .parquet")
	reading.add(cmd)
	shaping.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		write := export.CSV
		switch strings.ToLower(filepath.Ext(output)) {
		case ".csv":
		case ".parquet":
			write = export.Parquet
		default:
			return usage.Errorf("export needs -o FILE.csv or -o FILE.parquet: the extension picks the format")
		}
		shape, err := shaping.shape()
		if err != nil {
			return err
		}
		if err := checkOutput(output, paths); err != nil {
			return err
		}
		// The heap is mostly long-lived buffers without pointers, so it is cheap to keep tight.
		defer debug.SetGCPercent(debug.SetGCPercent(20))
		return reading.read(cmd.Context(), paths, func(ctx context.Context, c *query.Capture) error {
			var rows int64
			stop := showProgress(c)
			grid, err := c.Grid(ctx, reading.selection(c), shape)
			if err == nil {
				err = writeOutput(output, func(file *os.File) (err error) {
					rows, err = write(ctx, file, grid)
					return err
				})
			}
			if stop(); err != nil {
				return err
			}
			series := fmt.Sprintf("%s series", text.Count(int64(len(grid.Series))))
			if slices.ContainsFunc(grid.Series, func(s query.Series) bool { return s.Simulated }) {
				series += " (simulated)"
			}
			warn(fmt.Sprintf("wrote %s: %s, in %s windows of %v", output, series, text.Count(rows), grid.Step))
			return nil
		})
	}
	return cmd
}
