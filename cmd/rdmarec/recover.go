package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/exit"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/sink"
)

func newRecoverCommand() *cobra.Command {
	var options sink.RecoverOptions
	var format table.Format
	cmd := &cobra.Command{
		Use:   "recover CAPTURE...",
		Short: "Finish the files that a crash left, for other Parquet readers",
		Long: `A crash leaves a recorder's last file unfinished. rdmarec reads it as it is, but
DuckDB and other engines do not: recover writes a finished copy for them.

The original is deleted only if its writer is known to have gone. It is safe to
repeat this, to interrupt it, and to run it while a recorder is writing.`,
		Example: `  rdmarec recover /scratch/run1
  rdmarec recover /scratch/run1 --force   # the job has ended on all hosts`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return usage.Errorf("name the capture to recover: rdmarec recover CAPTURE")
			}
			results, err := sink.Recover(cmd.Context(), paths, options)
			if err != nil {
				return err
			}
			for i := range results {
				if results[i].NeedsForce {
					results[i].Kept += ": if not, use --force"
				}
			}
			if err := printRecoveries(cmd.OutOrStdout(), format, results); err != nil {
				return err
			}
			return recoveryStatus(results)
		},
	}
	cmd.Flags().BoolVar(&options.Force, "force", false, "delete the originals even if their writers may still run")
	format.AddFlag(cmd)
	return cmd
}

var recoveryColumns = table.Columns[sink.Recovery]{
	table.Field("path", func(r sink.Recovery) string { return r.Path }),
	table.Fact("finished", func(r sink.Recovery) string { return r.Finished }).Shown("file", func(r sink.Recovery) string { return cmp.Or(r.Finished, r.Path) }),
	table.Figure("samples", ">samples", func(r sink.Recovery) int64 { return r.Samples }, text.Count),
	table.Fact("kept", func(r sink.Recovery) string { return r.Kept }).Shown("original", fateOfOriginal),
	table.Fact("error", func(r sink.Recovery) string { return messageOf(r.Err) }),
}

func fateOfOriginal(r sink.Recovery) string {
	if r.Kept == "" {
		return "deleted"
	}
	return "kept: " + r.Kept
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func printRecoveries(out io.Writer, format table.Format, results []sink.Recovery) error {
	switch {
	case format != table.Table:
		return recoveryColumns.Write(out, format, results)
	case len(results) == 0:
		_, err := fmt.Fprintln(out, "Nothing to recover: every file is finished.")
		return err
	}
	return recoveryColumns.Text(results).Print(out)
}

// recoveryStatus names each file that failed. It is a failure only if nothing was saved.
func recoveryStatus(results []sink.Recovery) error {
	var failed, saved bool
	for _, r := range results {
		if r.Err != nil {
			warn(r.Path + ": " + r.Err.Error())
		}
		failed, saved = failed || r.Err != nil, saved || r.Finished != ""
	}
	switch {
	case failed && saved:
		return exit.Partial
	case failed:
		return exit.Failed
	}
	return nil
}
