package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/metrics"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/usage"
)

type metricsOptions struct {
	liveOptions
	listen, textfile string
}

func newMetricsCommand() *cobra.Command {
	var o metricsOptions
	cmd := &cobra.Command{
		Use:   "metrics [CAPTURE...] (--listen ADDRESS | --textfile FILE) [flags]",
		Short: "Give Prometheus the bytes, and the peaks between its scrapes",
		Long: `Serve Prometheus metrics, or keep a file of them for node_exporter: each port's
bytes, its peak at full resolution, its time near the link's speed, and its
counters of congestion and errors.

Given captures, follow them as they grow, and add the jobs' step times, silences
and findings. Given none, sample this host as record would, and write no capture.`,
		Example: `  rdmarec metrics --listen :9877
  rdmarec metrics /scratch/run1 --listen 0.0.0.0:9877
  rdmarec metrics --textfile /var/lib/prometheus/node-exporter/rdmarec.prom`,
		RunE: func(cmd *cobra.Command, captures []string) error {
			if err := o.parse(cmd.Flags(), captures); err != nil {
				return err
			}
			if (o.listen == "") == (o.textfile == "") {
				return usage.Errorf("metrics needs either --listen ADDRESS, such as :9877, or --textfile FILE")
			}
			if o.live.Diagnose = len(captures) > 0; !o.live.Diagnose && o.live.HangAfter > 0 {
				return usage.Errorf("--hang-after needs all hosts of a job: name their capture")
			}
			return o.run(cmd.Context(), captures)
		},
	}
	cmd.Flags().StringVar(&o.listen, "listen", "", "serve /metrics on this `ADDRESS`; with no host, as in :9877, on loopback")
	cmd.Flags().StringVar(&o.textfile, "textfile", "", "rewrite this `FILE` each second, for node_exporter")
	addHangAfter(cmd, &o.live.HangAfter)
	o.addFlags(cmd, time.Minute, "take the peak over the last `TIME`: at least the time between scrapes")
	return cmd
}

func (o *metricsOptions) run(ctx context.Context, captures []string) (err error) {
	// A crash would exit with 2, which says that the arguments are wrong, and that a service need not restart.
	debug.SetTraceback("crash")
	ctx, stop := cancelOnSignal(ctx)
	defer stop()
	w, err := o.open(ctx, captures)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.close()) }()
	go warnOfProblems(ctx, w)
	if o.textfile != "" {
		return o.keepFile(ctx, w, captures)
	}
	listener, err := metrics.Listen(o.listen)
	if err != nil {
		return err
	}
	warn(fmt.Sprintf("serving http://%s/metrics", listener.Addr()))
	return w.run(ctx, func(ctx context.Context) error {
		return metrics.Serve(ctx, listener, metrics.Gatherer(w.view.Load, time.Now))
	})
}

// keepFile fails only at its first write. It outlasts a disk that is full for a while.
func (o *metricsOptions) keepFile(ctx context.Context, w *watch, captures []string) error {
	if err := checkOutput(o.textfile, captures); err != nil {
		return err
	}
	gatherer := metrics.Gatherer(w.view.Load, time.Now)
	failure := metrics.WriteFile(o.textfile, gatherer)
	if failure != nil {
		return failure
	}
	if filepath.Ext(o.textfile) != ".prom" {
		warn("node_exporter reads only files whose names end in .prom")
	}
	err := w.run(ctx, func(ctx context.Context) error {
		return eachSecond(ctx, func() error {
			before := failure
			if failure = metrics.WriteFile(o.textfile, gatherer); failure != nil && before == nil {
				warn(failure.Error() + ": trying again each second")
			}
			return nil
		})
	})
	// The file outlives this process, so it is left as it would be long after the last sample: without peaks.
	longAfter := func() time.Time { return time.Now().AddDate(1, 0, 0) }
	return errors.Join(err, metrics.WriteFile(o.textfile, metrics.Gatherer(w.view.Load, longAfter)))
}

func warnOfProblems(ctx context.Context, w *watch) {
	for problems := new(problemWarner); ; {
		select {
		case <-ctx.Done():
			return
		case <-w.changed:
			problems.warn(w.view.Load().Problems)
		}
	}
}

// A problemWarner prints each problem of a series of views when it appears.
type problemWarner struct{ known []string }

func (p *problemWarner) warn(problems []error) {
	present := lists.Distinct(problems, error.Error)
	for _, problem := range present {
		if !slices.Contains(p.known, problem) {
			warn(problem)
		}
	}
	p.known = present
}
