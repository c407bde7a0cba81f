package trace

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// loopMargin is how far steps are looked for around a profile, which is
// often too short to show a loop by itself.
const loopMargin = 5 * time.Minute

// job writes the phases, steps and findings, cut to the time that is shown.
func (w *writer) job(ctx context.Context, pid int64, c *query.Capture, selection query.Selection, shown, recorded span, result *Result) error {
	selection.Counters = nil // they choose only the tracks
	if from := shown.start.Add(-loopMargin); from.After(recorded.start) {
		selection.From = from
	}
	if to := shown.end.Add(loopMargin); to.Before(recorded.end) {
		selection.To = to
	}
	d, err := diagnose.Diagnose(ctx, c, selection)
	if err != nil {
		return err
	}

	phases := w.newLane(pid, "phases")
	for _, phase := range c.Phases() {
		if s := (span{phase.Start, phase.End}).within(shown); phase.Name != "" && !s.isEmpty() {
			w.slice(phases, "phase", phase.Name, s, nil)
		}
	}
	steps := w.newLane(pid, "steps")
	for _, step := range d.Loop.Steps {
		if s := (span{step.Start, step.End}).within(shown); !s.isEmpty() {
			w.slice(steps, "step", fmt.Sprint("step ", step.Number), s, stepDetails(step))
			result.Steps++
		}
	}
	result.Findings = w.findings(pid, d.Findings, shown)
	return w.err
}

func stepDetails(step diagnose.Step) details {
	args := details{"seconds": step.Length().Seconds(), "network_seconds": step.Network.Seconds(), "bytes": step.Bytes}
	if step.LastHost != "" {
		args["last_host"], args["wait_seconds"] = text.Safe(step.LastHost), step.Wait.Seconds()
	}
	return args
}

// findings puts each in the first lane that is free, and returns how many it wrote.
func (w *writer) findings(pid int64, findings []diagnose.Finding, shown span) (written int) {
	var lanes []lane
	var busyUntil []time.Time
	slices.SortStableFunc(findings, func(a, b diagnose.Finding) int { return a.Start.Compare(b.Start) })
	for i := range findings {
		f, s := &findings[i], shown
		if !f.Start.IsZero() {
			s = span{f.Start, f.End}.within(shown)
		}
		if s.length() < 0 { // a single event has no length
			continue
		}
		free := slices.IndexFunc(busyUntil, func(t time.Time) bool { return t.Before(s.start) })
		if free < 0 {
			free, lanes, busyUntil = len(lanes), append(lanes, w.newLane(pid, "findings")), append(busyUntil, s.end)
		}
		busyUntil[free] = s.end
		args := details{"kind": f.Kind, "summary": verdict.Summary(f), "hosts": text.Safe(strings.Join(f.Hosts, ", ")), "devices": text.Safe(strings.Join(f.Devices, ", "))}
		if !math.IsNaN(f.Cost) {
			args["cost"] = f.Cost
		}
		w.slice(lanes[free], "finding", fmt.Sprintf("%s: %s", f.Kind, verdict.Summary(f)), s, args)
		written++
	}
	return written
}
