package live

import (
	"context"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/schema"
)

// A Receiver is a [schema.Writer] that stores nothing, and makes a view at each commit.
type Receiver struct {
	store   *store
	feed    *feed
	publish func(*View)

	// The rows wait for their commit, which says at what pace they were read.
	runs                  []schema.Run
	timeNs, readNs, value []int64
	batch                 series.Batch
}

// NewReceiver returns a receiver that passes each view to publish, which must not block.
func NewReceiver(options Options, publish func(*View)) *Receiver {
	return &Receiver{store: newStore(options), publish: publish}
}

// Write copies the rows that are wanted.
func (r *Receiver) Write(batch *schema.Batch) error {
	columns, end := batch.Columns(), 0
	for _, run := range batch.Runs() {
		start := end
		if end += run.Rows; run.Rows > 0 && r.store.wants(run.Series) {
			r.runs = append(r.runs, run)
			r.timeNs = append(r.timeNs, columns.TimeNs[start:end]...)
			r.readNs = append(r.readNs, columns.ReadNs[start:end]...)
			r.value = append(r.value, columns.Value[start:end]...)
		}
	}
	return nil
}

// Commit takes in the rows since the last one.
func (r *Receiver) Commit(_ context.Context, progress schema.Progress) error {
	now := time.Now()
	if r.feed == nil {
		r.feed = r.store.newFeed(progress.Recording.Host, 0)
	}
	f, paces := r.feed, pacesOf(progress.Streams)
	inputs, end := make([]*input, len(r.runs)), 0
	for i, run := range r.runs {
		end += run.Rows
		inputs[i] = f.input(run.Series, paces[run.Series.Stream].IntervalNs, r.timeNs[end-1])
	}
	f.setPorts(progress.Ports)
	f.host.events = append(f.host.events, progress.Events...)
	r.store.plan(now)
	f.forget()

	end = 0
	for i, run := range r.runs {
		start := end
		end += run.Rows
		f.add(inputs[i], &series.Run{
			Break: run.Restart, Pace: paces[run.Series.Stream],
			TimeNs: r.timeNs[start:end], ReadNs: r.readNs[start:end], Value: r.value[start:end],
		}, &r.batch)
	}
	r.runs, r.timeNs, r.readNs, r.value = slices.Delete(r.runs, 0, len(r.runs)), r.timeNs[:0], r.readNs[:0], r.value[:0]
	r.publish(r.store.view(now, nil))
	return nil
}

// pacesOf returns each stream's pace by its ID.
func pacesOf(streams []schema.Stream) map[int]series.Pace {
	paces := make(map[int]series.Pace, len(streams))
	for _, stream := range streams {
		paces[stream.ID] = series.Pace{IntervalNs: stream.IntervalNs, UsualReadNs: stream.UsualReadNs}
	}
	return paces
}
