package live

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/query"
)

// pollEvery is half the time between a recorder's commits. Shared file systems send no events.
const pollEvery = 500 * time.Millisecond

// A Follower reads what is added to a capture.
type Follower struct {
	*viewer
	paths []string
	// capture is nil until the paths hold samples.
	capture *query.Capture
}

// Follow prepares to follow the capture in some paths. A folder need not hold samples yet.
func Follow(ctx context.Context, paths []string, selection query.Selection, options Options) (*Follower, error) {
	viewer, err := newViewer(selection, options, time.Now())
	if err != nil {
		return nil, err
	}
	// The user's table is checked now, even if there is nothing yet to apply it to.
	if _, err := catalog.Load(options.CatalogFile); err != nil {
		return nil, err
	}
	f := &Follower{viewer: viewer, paths: paths}
	if f.capture, err = f.refresh(ctx); err != nil && slices.ContainsFunc(paths, isNoFolder) {
		return nil, err
	}
	return f, nil
}

func isNoFolder(path string) bool {
	info, err := os.Stat(path)
	return err != nil || !info.IsDir()
}

// Run passes a view to publish about twice a second, until ctx ends.
func (f *Follower) Run(ctx context.Context, publish func(*View)) {
	f.renewals.realTime = true
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		view := f.poll(ctx, time.Now)
		if ctx.Err() != nil {
			return
		}
		publish(view)
		select {
		case <-ticker.C:
		case <-f.looks.done():
			f.takeLook(time.Now())
		case <-ctx.Done():
		}
	}
}

// Poll reads what is new. What fails is named in the view's problems, and does not keep the rest from being read.
// Unlike Run, it waits for a look at the time before the last minute, if one is due.
func (f *Follower) Poll(ctx context.Context, clock func() time.Time) *View {
	view := f.poll(ctx, clock)
	if done := f.looks.done(); done != nil {
		<-done
		return f.poll(ctx, clock)
	}
	return view
}

func (f *Follower) poll(ctx context.Context, clock func() time.Time) *View {
	c, err := f.refresh(ctx)
	now := clock()
	if err != nil {
		return f.view(ctx, now, []error{err})
	}
	f.capture, f.looks.capture = c, c
	return f.view(ctx, now, f.tail.Read(ctx, c, now))
}

func (f *Follower) refresh(ctx context.Context) (*query.Capture, error) {
	if f.capture != nil {
		return f.capture.Refresh(ctx)
	}
	c, err := query.Open(ctx, f.paths...)
	if err != nil {
		return nil, err
	}
	c.UseLinkSpeed(f.options.LinkBitsPerSecond)
	if err := c.UseCatalog(f.options.CatalogFile); err != nil {
		return nil, err
	}
	return c, nil
}
