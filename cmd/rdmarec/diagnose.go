package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/exit"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func newDiagnoseCommand() *cobra.Command {
	var (
		reading     readFlags
		format      table.Format
		check       checkedKinds
		all, follow bool
		hangAfter   time.Duration
	)
	cmd := &cobra.Command{
		Use:   "diagnose CAPTURE...",
		Short: "Say what held the job back, and which hosts and ports stand out",
		Long: `For every job, name the late host, the slow stage or link, the stall or the hang,
and the ports that stand out in congestion, errors or setup, with the costliest
first. The cost is the share of the job's time that was lost. Where a host's CPUs,
storage or GPUs show the cause, give that too.

It works from the counters alone. Record all hosts of a job. It never ends a job,
but with --follow --check=hang its status tells a script when to.`,
		Example: `  rdmarec diagnose run1
  rdmarec diagnose run1 --phase steady --check --format json
  rdmarec diagnose run1 --follow --check=hang --hang-after 5m`,
		Args: needsCaptures,
	}
	reading.add(cmd)
	cmd.Flags().Var(&check, "check", "exit with status 4 on a finding; --check=late-host,hang only on those `KINDS`")
	cmd.Flags().Lookup("check").NoOptDefVal = anyKind
	cmd.Flags().BoolVar(&all, "all", false, "show every finding, with all its names and evidence")
	cmd.Flags().BoolVar(&follow, "follow", false, "print findings as they arise, until the recordings end or --check fails")
	addHangAfter(cmd, &hangAfter)
	format.AddFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		for _, path := range paths {
			if _, err := os.Stat(path); err != nil && check != nil && new(checkedKinds).Set(path) == nil {
				return usage.Errorf("--check takes its kinds after an equals sign: write --check=%s", path)
			}
		}
		switch {
		case follow:
			followed := followedDiagnosis{reading: &reading, check: check, hangAfter: hangAfter, feed: verdict.NewFeed(cmd.OutOrStdout(), format, all)}
			return followed.run(cmd.Context(), paths)
		case hangAfter > 0:
			return usage.Errorf("--hang-after says how long --follow waits: add --follow, or drop it")
		}
		return reading.read(cmd.Context(), paths, func(ctx context.Context, c *query.Capture) error {
			stop := showProgress(c)
			d, err := diagnose.Diagnose(ctx, c, reading.selection(c))
			if stop(); err != nil {
				return err
			}
			if err := verdict.Print(cmd.OutOrStdout(), format, d, all); err != nil {
				return err
			}
			if check.fails(d.Findings) {
				return exit.CheckFailed
			}
			return nil
		})
	}
	return cmd
}
