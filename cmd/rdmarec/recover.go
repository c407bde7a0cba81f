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

func printRecoveries(out io.Writer, format table.Format, results []sink.Recovery) error {
	if format != table.Table {
		records := table.NewRecords(out, format, "path", "finished", "samples", "kept", "error")
		for _, r := range results {
			var problem string
			if r.Err != nil {
				problem = r.Err.Error()
			}
			if err := records.Write(r.Path, table.Known(r.Finished), r.Samples, table.Known(r.Kept), table.Known(problem)); err != nil {
				return err
			}
		}
		return records.Close()
	}
	if len(results) == 0 {
		_, err := fmt.Fprintln(out, "Nothing to recover: every file is finished.")
		return err
	}
	t := table.NewText("file", ">samples", "original")
	for _, r := range results {
		original := "deleted"
		if r.Kept != "" {
			original = "kept: " + r.Kept
		}
		t.Add(cmp.Or(r.Finished, r.Path), text.Count(r.Samples), original)
	}
	return t.Print(out)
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
