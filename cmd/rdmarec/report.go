package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/option"
	"github.com/rdmarec/rdmarec/cmd/internal/report"
	"github.com/rdmarec/rdmarec/internal/publish"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
)

func newReportCommand() *cobra.Command {
	var (
		reading readFlags
		output  string
		step    time.Duration
	)
	cmd := &cobra.Command{
		Use:   "report CAPTURE... -o FILE.html",
		Short: "Write findings and charts into one HTML file that works offline",
		Example: `  rdmarec report run1 -o run1.html
  rdmarec report run1 --host 'node0[1-8]' --phase allreduce -o allreduce.html`,
		Args: needsCaptures,
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the HTML `FILE` to write")
	reading.add(cmd)
	option.DurationVar(cmd.Flags(), &step, "step", "draw rates over windows of this `LENGTH`, such as 100ms")

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if !slices.Contains([]string{".html", ".htm"}, strings.ToLower(filepath.Ext(output))) {
			return usage.Errorf("report needs an HTML file to write: give -o FILE.html")
		}
		if err := checkOutput(output, paths); err != nil {
			return err
		}
		return reading.read(cmd.Context(), paths, func(ctx context.Context, c *query.Capture) error {
			stop := showProgress(c)
			err := publish.File(output, func(file *os.File) error { return report.Write(ctx, file, c, reading.selection(c), step) })
			if stop(); err == nil {
				warn("wrote " + output + ": open it in a browser")
			}
			return err
		})
	}
	return cmd
}
