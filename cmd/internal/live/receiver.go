package live

import (
	"context"
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A Receiver is a [schema.Writer] that stores nothing, and makes a view at each commit.
type Receiver struct {
	*query.Memory
	*viewer
	publish func(*View)
}

// NewReceiver returns a receiver that passes each view to publish, which must not block.
func NewReceiver(options Options, publish func(*View)) *Receiver {
	viewer, _ := newViewer(query.Selection{}, options, time.Time{}) // only a glob can be wrong
	return &Receiver{query.NewMemory(time.Second), viewer, publish}
}

// Commit takes in the rows since the last one.
func (r *Receiver) Commit(ctx context.Context, progress schema.Progress) error {
	// The last commit comes after the recording's context has ended.
	ctx, now := context.WithoutCancel(ctx), time.Now()
	if err := r.Memory.Commit(ctx, progress); err != nil {
		return err
	}
	r.publish(r.view(ctx, now, r.tail.Read(ctx, r.Capture(), now)))
	return nil
}
