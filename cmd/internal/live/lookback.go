package live

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// This file goes back to a capture's files for what the last minute cannot show: slow steps, and long silences.

const (
	// LookBack is how far back slow jobs are looked for. It holds ten steps of 90 s.
	LookBack = 15 * time.Minute
	// The files are searched for slow jobs this often while some traffic shows no steps, and otherwise this seldom.
	searchOften, searchSeldom = 30 * time.Second, 5 * time.Minute
	// After a look, the next that can wait does so for restFactor times as long as it took.
	restFactor = 20
)

// A look is a diagnosis of the files. It runs beside the views, which a long one would hold up.
type look struct {
	end time.Time
	// isSearch is set if it is for any job, and not only for those that were silent.
	isSearch bool
	silent   []*job
	cancel   func()

	// The rest is set once done is closed.
	done chan struct{}
	loop *diagnose.Loop
	err  error
	took time.Duration
}

// looks says when a viewer needs the next.
type looks struct {
	// capture is nil if there are no files.
	capture *query.Capture
	running *look
	// searched is when the last search began, and rested when the last look's rest is over.
	searched, rested time.Time
	// Since the last search, hadTraffic is set if there was any, and unexplained if some showed no steps.
	hadTraffic, unexplained bool
	// failure is that of the last look.
	failure error
}

// noteTraffic takes the diagnosis of a minute.
func (l *looks) noteTraffic(loop *diagnose.Loop) {
	for _, j := range loop.Jobs {
		l.hadTraffic, l.unexplained = true, l.unexplained || len(j.Steps) == 0
	}
}

// lookIfDue starts a look at the time up to end. A silence that has just
// reached its limit waits neither for the rest nor for a search, which may take minutes.
func (w *viewer) lookIfDue(ctx context.Context, now, end time.Time) {
	running := w.looks.running
	if w.looks.capture == nil || running != nil && !running.isSearch {
		return
	}
	next, from, isRested := &look{end: end, done: make(chan struct{})}, end, running == nil && !now.Before(w.looks.rested)
	for _, j := range w.jobs {
		silent, limit := end.Sub(j.quiet), w.hangAfter(j)
		// What was no hang may become one, as when a command outlasts the checkpoint that it wrote.
		if silent >= limit && (j.judged < limit && w.looks.failure == nil || isRested && (j.judged < limit || j.hang == nil && silent > 2*j.judged)) {
			start := j.quiet.Add(-max(Minute, 2*hangSteps*j.step))
			next.silent, from = append(next.silent, j), slices.MinFunc([]time.Time{from, start}, time.Time.Compare)
		}
	}
	if len(next.silent) == 0 {
		if next.isSearch = isRested && w.isSearchDue(now, end); !next.isSearch {
			return
		}
		from, w.looks.searched, w.looks.hadTraffic, w.looks.unexplained = end.Add(-LookBack), now, false, false
	}
	if running != nil {
		running.cancel()
		w.looks.searched = time.Time{}
	}
	ctx, next.cancel = context.WithCancel(ctx)
	capture, selection := w.looks.capture, w.selection
	selection.From, selection.To, selection.Counters = from, end, nil
	w.looks.running = next
	go func() {
		defer close(next.done)
		defer next.cancel()
		began := time.Now()
		next.loop, next.err = diagnose.Steps(ctx, capture, selection)
		next.took = time.Since(began)
	}()
}

func (w *viewer) isSearchDue(now, end time.Time) bool {
	since := now.Sub(w.looks.searched)
	switch start, _ := w.looks.capture.Span(); {
	case end.Sub(start) <= Minute:
		return false
	case w.looks.searched.IsZero():
		// The first can wait if the last minute shows a job on every host.
		inJobs := 0
		for _, j := range w.jobs {
			inJobs += len(j.Hosts)
		}
		w.looks.searched = now
		return inJobs < len(w.hosts)
	case w.looks.unexplained || w.looks.hadTraffic && slices.ContainsFunc(w.jobs, (*job).isSlow):
		return since >= searchOften
	}
	return w.looks.hadTraffic && since >= searchSeldom
}

// takeLook takes in the result of the running look, if it is done.
func (w *viewer) takeLook(now time.Time) {
	l := w.looks.running
	select {
	case <-w.looks.done():
	default:
		return
	}
	w.looks.running, w.looks.rested, w.looks.failure = nil, now.Add(restFactor*l.took), nil
	switch {
	case errors.Is(l.err, query.ErrNoSamples):
		l.loop = &diagnose.Loop{}
	case l.err != nil:
		w.looks.failure = l.err
		return
	}
	if l.isSearch {
		w.remember(l.loop, l.end, true)
	}
	for _, j := range l.silent {
		// If the files no longer have its steps, as under --keep, what was found before stands.
		if i := slices.IndexFunc(l.loop.Jobs, func(found *diagnose.Job) bool { return len(found.Steps) > 0 && j.isSameSilence(found) }); i >= 0 {
			j.judge(l.loop, l.loop.Jobs[i])
			j.step = max(j.step, l.loop.Jobs[i].StepTime(50))
		}
		j.judged = l.end.Sub(j.quiet)
	}
}

// done is closed when the running look is. It is nil if there is none.
func (l *looks) done() <-chan struct{} {
	if l.running == nil {
		return nil
	}
	return l.running.done
}
