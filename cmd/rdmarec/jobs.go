package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/query"
)

func newJobsCommand() *cobra.Command {
	var (
		reading readFlags
		history verdict.History
		by      string
	)
	cmd := &cobra.Command{
		Use:   "jobs CAPTURE...",
		Short: "List the jobs that ran, and the hosts that keep holding them back",
		Long: `List every job in a capture, with its hosts, its step time and its costliest
finding. Jobs are found from the traffic alone, so this suits recorders that run
all the time.`,
		Example: `  rdmarec jobs /shared/rdmarec --last 1d
  rdmarec jobs /shared/rdmarec --by host`,
		Args: needsCaptures,
	}
	reading.add(cmd)
	cmd.Flags().StringVar(&by, "by", "", "give a row to each `host`, the worst first, and not to each job")
	cmd.Flags().BoolVar(&history.All, "all", false, "list every job or host")
	history.Format.AddFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := checkBy(cmd, by, "host"); err != nil {
			return err
		}
		history.ByHost = by != ""
		history.HostArgs = repeated("--host", reading.names.Hosts)
		history.Args = slices.Concat(paths, repeated("--device", reading.names.Devices), repeated("--label", reading.names.Labels))
		if reading.linkSpeed > 0 {
			history.Args = append(history.Args, "--link-speed", fmt.Sprint(float64(reading.linkSpeed)/1e9, "Gb/s"))
		}
		if reading.catalog != "" {
			history.Args = append(history.Args, "--catalog", reading.catalog)
		}
		return reading.read(cmd.Context(), paths, func(ctx context.Context, c *query.Capture) error {
			loop, covered, err := findJobs(ctx, c, reading.selection(c))
			if err != nil {
				return err
			}
			if len(loop.Jobs) == 0 && history.Format != table.Table {
				warn(verdict.NoJobs(loop))
			}
			return history.Print(cmd.OutOrStdout(), covered, loop)
		})
	}
	return cmd
}

// repeated gives a flag once for each value.
func repeated(flag string, values []string) (args []string) {
	for _, value := range values {
		args = append(args, flag, value)
	}
	return args
}
