package trace

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/lists"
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
	several := len(d.Loop.Jobs) > 1
	for _, j := range d.Loop.Jobs {
		result.Steps += w.steps(pid, j, several, shown)
	}
	result.Findings = w.findings(pid, d.Findings, several, shown)
	w.delays(d.Loop, shown)
	return w.err
}

// steps gives a job a lane of its own, as jobs may overlap, and returns how many steps it wrote.
func (w *writer) steps(pid int64, j *diagnose.Job, several bool, shown span) (written int) {
	name := "steps"
	if several {
		name = fmt.Sprintf("job %d steps: %s", j.Number, verdict.Some(j.Hosts, func(h diagnose.Host) string { return verdict.Name(h.Name) }))
	}
	own := sync.OnceValue(func() lane { return w.newLane(pid, name) })
	for _, step := range j.Steps {
		if s := (span{step.Start, step.End}).within(shown); !s.isEmpty() {
			w.slice(own(), "step", fmt.Sprint("step ", step.Number), s, stepDetails(step))
			written++
		}
	}
	return written
}

func stepDetails(step diagnose.Step) details {
	args := details{"job": step.Job, "seconds": step.Length().Seconds(), "network_seconds": step.Network.Seconds(), "bytes": step.Bytes}
	if step.LastHost != "" {
		args["last_host"], args["wait_seconds"] = text.Safe(step.LastHost), step.Wait.Seconds()
	}
	return args
}

// A shelf puts each slice in the first of its lanes that is free. They must come in the order of their starts.
type shelf struct {
	pid       int64
	name      string
	lanes     []lane
	busyUntil []time.Time
}

func (w *writer) laneFor(on *shelf, s span) lane {
	free := slices.IndexFunc(on.busyUntil, func(t time.Time) bool { return t.Before(s.start) })
	if free < 0 {
		free, on.lanes, on.busyUntil = len(on.lanes), append(on.lanes, w.newLane(on.pid, on.name)), append(on.busyUntil, s.end)
	}
	on.busyUntil[free] = s.end
	return on.lanes[free]
}

// findings returns how many it wrote.
func (w *writer) findings(pid int64, findings []diagnose.Finding, severalJobs bool, shown span) (written int) {
	lanes := &shelf{pid: pid, name: "findings"}
	slices.SortStableFunc(findings, func(a, b diagnose.Finding) int { return a.Start.Compare(b.Start) })
	for i := range findings {
		f, s := &findings[i], shown
		if !f.Start.IsZero() {
			s = span{f.Start, f.End}.within(shown)
		}
		if s.length() < 0 { // a single event has no length
			continue
		}
		w.slice(w.laneFor(lanes, s), "finding", verdict.Line(f, severalJobs), s, findingDetails(f))
		written++
	}
	return written
}

func findingDetails(f *diagnose.Finding) details {
	args := details{"kind": f.Kind, "summary": verdict.Summary(f), "hosts": text.Safe(strings.Join(f.Hosts, ", ")), "devices": text.Safe(strings.Join(f.Devices, ", "))}
	if !math.IsNaN(f.Cost) {
		args["cost"], args["cost_at_least"] = f.Cost, f.CostAtLeast
	}
	if f.Job == nil {
		return args
	}
	args["job"] = f.Job.Number
	if f.Job.Amount != 0 {
		args["seconds"] = f.Job.Amount.Seconds()
	}
	if f.Job.Cause.Kind != "" {
		args["cause"] = f.Job.Cause.Kind
	}
	return args
}

// delays marks where each delay enters, among the tracks of its host and on that host's clock.
func (w *writer) delays(l *diagnose.Loop, shown span) {
	type mark struct {
		span
		host, name string
	}
	var marks []mark
	for _, f := range l.Findings {
		delays := f.Delays()
		for _, h := range l.Jobs[f.Job.Number-1].Hosts {
			if !slices.Contains(f.Hosts, h.Name) || w.hostIDs[h.Name] == 0 {
				continue
			}
			for _, d := range delays {
				s := span{d.Due.Add(h.ClockOffset), d.End.Add(h.ClockOffset)}.within(shown)
				if (d.Host == "" || d.Host == h.Name) && !s.isEmpty() {
					marks = append(marks, mark{s, h.Name, verdict.Tag(&f)})
				}
			}
		}
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return a.start.Compare(b.start) })
	for _, own := range lists.GroupBy(marks, func(m mark) string { return m.host }) {
		lanes := &shelf{pid: w.hostIDs[own[0].host], name: "delays"}
		for _, m := range own {
			w.slice(w.laneFor(lanes, m.span), "delay", m.name, m.span, nil)
		}
	}
}
