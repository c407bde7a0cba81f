package recent

import (
	"context"
	"iter"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/schema"
)

// A Writer is a [schema.Writer] that keeps the last stretch of one recording.
type Writer struct {
	keepNs int64
	// The rows wait for their commit, which says at what pace they were read.
	runs    []schema.Run
	waiting series.Run

	mu       sync.Mutex
	rows     Rows
	progress schema.Progress
	// startNs is that of the latest commit that had rows.
	startNs int64
	// changes are in time order. The first has the facts from before the rows that are kept.
	changes []samples.Change
}

// NewWriter returns a writer that keeps at least this much.
func NewWriter(keep time.Duration) *Writer { return &Writer{keepNs: int64(keep)} }

// Write copies the rows.
func (w *Writer) Write(batch *schema.Batch) error {
	columns := batch.Columns()
	w.runs = append(w.runs, batch.Runs()...)
	w.waiting.TimeNs = append(w.waiting.TimeNs, columns.TimeNs...)
	w.waiting.ReadNs = append(w.waiting.ReadNs, columns.ReadNs...)
	w.waiting.Value = append(w.waiting.Value, columns.Value...)
	return nil
}

// Commit takes in the rows since the last one.
func (w *Writer) Commit(_ context.Context, progress schema.Progress) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	progress.Ports, progress.Streams, progress.Events = slices.Clone(progress.Ports), slices.Clone(progress.Streams), slices.Clone(progress.Events)
	paces := map[int]series.Pace{}
	for _, stream := range progress.Streams {
		paces[stream.ID] = series.Pace{IntervalNs: stream.IntervalNs, UsualReadNs: stream.UsualReadNs}
	}
	var span samples.Span
	all, start := &w.waiting, 0
	for _, run := range w.runs {
		end := start + run.Rows
		w.rows.Add(run.Series, &series.Run{
			Break: run.Restart, Pace: paces[run.Series.Stream],
			TimeNs: all.TimeNs[start:end], ReadNs: all.ReadNs[start:end], Value: all.Value[start:end],
		})
		span.Extend(samples.Span{FirstNs: all.TimeNs[start], LastNs: all.TimeNs[end-1], Rows: int64(run.Rows)})
		start = end
	}
	w.runs, all.TimeNs, all.ReadNs, all.Value = w.runs[:0], all.TimeNs[:0], all.ReadNs[:0], all.Value[:0]

	w.startNs = max(w.startNs, span.FirstNs)
	if len(w.changes) == 0 || differs(w.progress, progress) {
		w.changes = append(w.changes, samples.Change{StartNs: w.startNs, Ports: progress.Ports, Streams: progress.Streams, Events: progress.Events})
	}
	w.progress = progress
	for len(w.changes) > 1 && w.changes[1].StartNs <= w.startNs-w.keepNs-lingerNs {
		w.changes = w.changes[1:]
	}
	w.rows.Forget(w.startNs - w.keepNs)
	return nil
}

// differs reports whether a commit has events, or other ports or intervals than the one before.
func differs(before, next schema.Progress) bool {
	samePace := func(a, b schema.Stream) bool { return a.ID == b.ID && a.IntervalNs == b.IntervalNs }
	return len(next.Events) > 0 || !reflect.DeepEqual(before.Ports, next.Ports) || !slices.EqualFunc(before.Streams, next.Streams, samePace)
}

// Set returns a snapshot of what has been committed. It may be called from any goroutine.
func (w *Writer) Set() *samples.Set {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.changes) == 0 {
		return NewSet(nil, w.Set)
	}
	like, changes := samples.Recording{Recording: w.progress.Recording, Ports: w.progress.Ports, Streams: w.progress.Streams}, w.changes
	for _, change := range changes {
		like.Events = append(like.Events, change.Events...)
	}
	history := func(_, toNs int64) iter.Seq[samples.Change] {
		return slices.Values(lists.Filter(changes, func(c samples.Change) bool { return c.StartNs < toNs }))
	}
	return NewSet([]*samples.Recording{w.rows.Snapshot(like, history)}, w.Set)
}
