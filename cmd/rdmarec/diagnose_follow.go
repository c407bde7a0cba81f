package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/exit"
	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func addHangAfter(cmd *cobra.Command, limit *time.Duration) {
	const help = "while following, take a job to hang after this `TIME` of silence (default ten steps, and at least 60s)"
	cmd.Flags().Var((*when.Length)(limit), "hang-after", help)
	cmd.Flags().Lookup("hang-after").DefValue = ""
}

// A followedDiagnosis is diagnose --follow.
type followedDiagnosis struct {
	reading   *readFlags
	check     checkedKinds
	hangAfter time.Duration
	feed      *verdict.Feed

	news live.News
}

func (f *followedDiagnosis) run(ctx context.Context, paths []string) error {
	if f.reading.during.IsSet() || f.reading.names.Phase != "" {
		return usage.Errorf("--follow looks at the present: drop it, or drop --from, --to, --last and --phase")
	}
	began := time.Now()
	err := f.followRecordings(ctx, paths)
	if err == nil {
		err = f.lookAtTheEnd(ctx, paths, began)
	}
	if !f.feed.IsEmpty() || err == nil || errors.Is(err, exit.Partial) {
		return errors.Join(f.feed.Close(), err)
	}
	return err
}

// followRecordings returns nil once they have ended.
func (f *followedDiagnosis) followRecordings(ctx context.Context, paths []string) error {
	keepToCgroup()
	ctx, stop := cancelOnSignal(ctx)
	defer stop()
	options := live.Options{Window: time.Second, Diagnose: true, HangAfter: f.hangAfter, LinkBitsPerSecond: f.reading.linkSpeed, CatalogFile: f.reading.catalog}
	follower, err := live.Follow(ctx, paths, f.reading.names, options)
	if err != nil {
		return err
	}
	var (
		problems problemWarner
		ending   live.Ending
		isOver   bool
	)
	follower.Run(ctx, func(v *live.View) {
		if v.Diagnosis != nil {
			err = f.tell(v.Diagnosis.Settled)
		}
		// A job takes a while to start its recorders.
		if isOver = err != nil || ending.IsOver(v); isOver {
			stop()
		} else if len(v.Hosts) > 0 || ending.Waited(v) > query.Patience {
			problems.warn(v.Problems)
		}
	})
	if !isOver {
		return context.Cause(ctx)
	}
	return err
}

// lookAtTheEnd adds what only finished recordings show, such as a rank whose death ended them.
func (f *followedDiagnosis) lookAtTheEnd(ctx context.Context, paths []string, began time.Time) error {
	return f.reading.read(ctx, paths, func(ctx context.Context, c *query.Capture) error {
		selection := f.reading.selection(c)
		// What is older has been followed, and a batch script should not wait while days are read again.
		if _, end := c.Span(); end.After(began) {
			selection.From = end.Add(-live.LookBack)
		}
		d, err := diagnose.Diagnose(ctx, c, selection)
		if err != nil {
			return err
		}
		return f.tell(d.Findings)
	})
}

// tell prints the findings that are new, and fails if the check does.
func (f *followedDiagnosis) tell(findings []diagnose.Finding) error {
	news := f.news.Of(findings)
	if err := f.feed.Add(news); err != nil {
		return err
	}
	if f.check.fails(news) {
		return exit.CheckFailed
	}
	return nil
}
