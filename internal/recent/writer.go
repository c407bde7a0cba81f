package recent

import (
	"context"
	"iter"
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

	change := samples.Change{StartNs: span.FirstNs, Ports: progress.Ports, Streams: progress.Streams, Events: progress.Events}
	if n := len(w.changes); n > 0 {
		change.StartNs = max(change.StartNs, w.changes[n-1].StartNs)
	}
	w.progress, w.changes = progress, append(w.changes, change)
	oldestNs := change.StartNs - w.keepNs
	for len(w.changes) > 1 && w.changes[1].StartNs <= oldestNs {
		w.changes = w.changes[1:]
	}
	w.rows.Forget(oldestNs)
	return nil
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
