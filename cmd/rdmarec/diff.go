package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/exit"
	"github.com/rdmarec/rdmarec/cmd/internal/option"
	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func newDiffCommand() *cobra.Command {
	var (
		reading readFlags
		diff    show.Diff
		shape   query.Shape
		by      string
		failIf  []string
	)
	cmd := &cobra.Command{
		Use:   "diff BEFORE AFTER",
		Short: "Compare two captures, and fail if the second is worse",
		Example: `  rdmarec diff run1 run2
  rdmarec diff run1 run2 --phase steady --counter '*pause*'
  rdmarec diff good nightly --fail-if 'step>+5%' --fail-if 'errors>0'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usage.Errorf("diff needs two captures, as in: rdmarec diff BEFORE AFTER")
			}
			return nil
		},
	}
	reading.add(cmd)
	flags := cmd.Flags()
	option.DurationVar(flags, &shape.Step, "step", "take rates over windows of this `LENGTH`, such as 100ms")
	flags.StringVar(&by, "by", "", "compare each `phase` with that of the same name")
	flags.StringArrayVar(&failIf, "fail-if", nil,
		"end with status 4 if this `RULE` holds: 'duration>+5%', 'step>+3%', 'tx_bytes.mean<-10%', 'tx_bytes.p99<300Gb/s', 'errors>0'; repeat for more")
	flags.BoolVar(&diff.All, "all", false, "list every series, also idle counters and the raw ones that tx_bytes and the like are made from")
	diff.Format.AddFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		if err := checkBy(cmd, by, "phase"); err != nil {
			return err
		}
		shape.ByPhase, diff.ByPhase = by != "", by != ""
		rules := make([]diagnose.Rule, len(failIf))
		for i, text := range failIf {
			if rules[i], err = diagnose.ParseRule(text); err != nil {
				return err
			}
		}
		return reading.read(cmd.Context(), paths[:1], func(ctx context.Context, before *query.Capture) error {
			return reading.read(ctx, paths[1:], func(ctx context.Context, after *query.Capture) error {
				stop := showProgress(after)
				compared, err := diagnose.Compare(ctx,
					diagnose.Run{Name: paths[0], Capture: before, Selection: reading.selection(before)},
					diagnose.Run{Name: paths[1], Capture: after, Selection: reading.selection(after)}, shape)
				if stop(); err != nil {
					return err
				}
				if err := diff.Print(cmd.OutOrStdout(), compared); err != nil || len(rules) == 0 {
					return err
				}
				return printVerdict(ctx, cmd, diff.Format, compared, rules)
			})
		})
	}
	return cmd
}

// printVerdict keeps the verdict out of CSV and JSON, which programs read.
func printVerdict(ctx context.Context, cmd *cobra.Command, format table.Format, compared *diagnose.Comparison, rules []diagnose.Rule) (err error) {
	judgements := make([]diagnose.Judgement, len(rules))
	for i, rule := range rules {
		if judgements[i], err = compared.Judge(ctx, rule); errors.Is(err, diagnose.ErrRatesDiffer) {
			return fmt.Errorf("%w: give a --step as long as the slower run's interval", err)
		} else if err != nil {
			return err
		}
	}
	verdict := show.Verdict(judgements, compared.Before.Simulated || compared.After.Simulated)
	if format == table.Table {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "\n%s\n", verdict)
	} else {
		fmt.Fprintln(cmd.ErrOrStderr(), verdict)
	}
	if err == nil && slices.ContainsFunc(judgements, func(j diagnose.Judgement) bool { return j.Failed > 0 }) {
		return exit.CheckFailed
	}
	return err
}
