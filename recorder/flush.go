package recorder

import (
	"cmp"
	"context"

	"github.com/rdmarec/rdmarec/schema"
)

// Flush makes [Recorder.Run] write and commit every read taken so far, without
// waiting for the next commit. It returns once the writer has them, Run has
// ended, or ctx has. Any goroutine but the writer's may call it.
func (r *Recorder) Flush(ctx context.Context) { r.drain.Flush(ctx) }

// AddEvent puts an event into the next commit. One without a time gets the
// present. Any goroutine may call it.
func (r *Recorder) AddEvent(event schema.Event) {
	event.TimeNs = cmp.Or(event.TimeNs, r.setup.planner.Clock.Now())
	r.drain.Note(event)
}
