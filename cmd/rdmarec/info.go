package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/query"
)

func newInfoCommand() *cobra.Command {
	var (
		reading            readFlags
		format             table.Format
		all, events, quick bool
	)
	cmd := &cobra.Command{
		Use:   "info CAPTURE...",
		Short: "Check a capture, and show its recordings, ports, phases and missed reads",
		Args:  needsCaptures,
	}
	cmd.Flags().BoolVar(&all, "all", false, "list every host, however many there are")
	cmd.Flags().BoolVar(&events, "events", false, "list the events and marks")
	cmd.Flags().BoolVar(&quick, "quick", false, "read only the footers, and do not check the samples for damage")
	reading.addCommon(cmd)
	format.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		return reading.read(cmd.Context(), paths, func(ctx context.Context, c *query.Capture) error {
			if !quick {
				stop := showProgress(c)
				err := c.Verify(ctx)
				if stop(); err != nil {
					return err
				}
			}
			if events {
				return show.Events(cmd.OutOrStdout(), format, c)
			}
			return show.Info(cmd.OutOrStdout(), format, c, all)
		})
	}
	return cmd
}
