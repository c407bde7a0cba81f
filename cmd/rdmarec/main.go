// Command rdmarec records RDMA NIC counters at kHz rates into Parquet files,
// and answers questions about them.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rdmarec/rdmarec/cmd/internal/exit"
	_ "github.com/rdmarec/rdmarec/cmd/internal/firstheap" // for its init
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/internal/version"
)

func main() { os.Exit(run()) }

func run() int {
	err := newRootCommand().Execute()
	status, unprinted := exit.Of(err)
	if unprinted {
		warn(err.Error())
	}
	return int(status)
}

const rootHelp = `Record RDMA NIC counters at kHz rates, and find what holds a job back.

record writes a capture: a folder that all hosts of a job share. The other
commands read it, also while it grows.

  srun rdmarec record -o run1 -- ./all_reduce_perf
  rdmarec diagnose run1`

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:           "rdmarec",
		Short:         "Record RDMA NIC counters at kHz rates, and query them",
		Long:          rootHelp,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          cobra.ArbitraryArgs,
		RunE:          runRoot,

		SuggestionsMinimumDistance: 2,
	}
	root.Flags().SetInterspersed(false) // the flags after an unknown command are not the fault
	root.SetFlagErrorFunc(explainFlagError)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Record", newListCommand(), newRecordCommand(), newMarkCommand())
	group("Find out why a job is slow", newDiagnoseCommand(), newJobsCommand(), newStepsCommand(), newSweepCommand(), newDiffCommand(), newReportCommand())
	group("Watch live", newTopCommand(), newMetricsCommand())
	group("Get the numbers", newQueryCommand(), newBurstsCommand(), newExportCommand())
	group("Check or repair a capture", newInfoCommand(), newRecoverCommand())
	return root
}

func runRoot(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usage.Errorf("unknown command %q: did you mean %s?", args[0], selector.Nearest(args[0], near, 1)[0])
	}
	return usage.Errorf("unknown command %q: see rdmarec --help", args[0])
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && levenshtein.ComputeDistance(flag.Name, unknown.GetSpecifiedName()) <= min(2, len(flag.Name)/2) {
				names = append(names, flag.Name)
			}
		})
		if len(names) > 0 {
			return usage.Errorf("%w: did you mean --%s?", err, strings.Join(selector.Nearest(unknown.GetSpecifiedName(), names, 2), " or --"))
		}
	}
	return usage.Errorf("%w: see %s --help", err, cmd.CommandPath())
}

// warn prints one line on standard error.
func warn(message string) {
	fmt.Fprintln(os.Stderr, "rdmarec:", text.Safe(message))
}
