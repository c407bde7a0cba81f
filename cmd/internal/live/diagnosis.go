package live

import (
	"context"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// diagnose adds the jobs and findings to a view, unless no host is live.
func (w *viewer) diagnose(ctx context.Context, v *View) {
	var fresh Freshness
	for _, h := range v.Hosts {
		fresh.extend(h.Freshness)
	}
	if fresh.Stale(v.Time) {
		w.diagnosis, w.renewals = nil, renewals{realTime: w.renewals.realTime}
		return
	}
	end := w.reached(v.Time)
	if r := w.renewals.next(ctx, w.tail, v.Time, end); r != nil {
		w.diagnosis = r.found
		w.remember(r.found.Loop, r.end, false)
		w.looks.noteTraffic(r.found.Loop)
	}
	if w.renewals.failure != nil {
		v.Problems = append(v.Problems, w.renewals.failure)
	}
	if w.diagnosis == nil {
		return
	}
	w.takeLook(v.Time)
	w.listen(end)
	w.lookIfDue(ctx, v.Time, end)
	if w.looks.failure != nil {
		v.Problems = append(v.Problems, w.looks.failure)
	}
	v.Diagnosis = w.sumUp(fresh, end)
}

// sumUp joins the findings of the last minute with what is remembered of the jobs.
func (w *viewer) sumUp(fresh Freshness, end time.Time) *Diagnosis {
	d := &Diagnosis{Freshness: fresh, Loop: w.diagnosis.Loop}
	add := func(f diagnose.Finding, isSettled bool) {
		if d.Findings = append(d.Findings, f); isSettled {
			d.Settled = append(d.Settled, f)
		}
	}
	for _, j := range w.jobs {
		d.Jobs = append(d.Jobs, Job{j.Job, j.step, max(j.counted.Sub(j.quiet), j.judged)})
		// With no files to look at, the last minute has said all that there is to say.
		if w.looks.capture == nil && end.Sub(j.quiet) >= w.hangAfter(j) {
			j.judged = end.Sub(j.quiet)
		}
		// Only its length makes a hang of a silence whose command merely goes on.
		if isSettled := j.judged >= w.hangAfter(j); j.hang != nil && (isSettled || j.hang != j.Unfinished) {
			add(j.hangUntil(end), isSettled)
		}
	}
	for _, j := range lists.Filter(w.jobs, (*job).isSlow) {
		for _, f := range j.findings {
			if f.Kind != diagnose.Hang && end.Sub(f.End) < hangSteps*j.step {
				add(f, true)
			}
		}
	}
	for _, f := range w.diagnosis.Findings {
		// Gaps show as stale rows.
		if f.Kind != diagnose.Gaps && !w.knowsBetter(f) {
			add(f, f.Kind != diagnose.Hang && f.Kind != diagnose.NoVerdict)
		}
	}
	return d
}

// knowsBetter reports whether a finding of the last minute is about a job of which more is remembered.
func (w *viewer) knowsBetter(f diagnose.Finding) bool {
	if f.Job == nil {
		return false
	}
	found := w.diagnosis.Loop.Jobs[f.Job.Number-1]
	return slices.ContainsFunc(w.jobs, func(j *job) bool {
		return j.sharesPort(found) && (j.isSlow() || f.Kind == diagnose.Hang || len(found.Steps) == 0 && j.isSameSilence(found))
	})
}

// reached returns the time up to which all live hosts have samples, by their own clocks.
// One whose files are merely late would otherwise look silent.
func (w *viewer) reached(now time.Time) time.Time {
	var ends []time.Time
	for h, known := range w.hosts {
		if !known.view.Stale(now) {
			ends = append(ends, h.Last)
		}
	}
	// A host whose clock is far behind the others' must not hold them back.
	slices.SortFunc(ends, time.Time.Compare)
	at, _ := slices.BinarySearchFunc(ends, ends[len(ends)/2].Add(-query.Patience), time.Time.Compare)
	return ends[at]
}
