package live

import (
	"context"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/schema"
)

// pollEvery is half the time between a recorder's commits. Shared file systems send no events.
const pollEvery = 500 * time.Millisecond

// A Follower reads what is added to a capture.
type Follower struct {
	store  *store
	filter filter
	paths  []string
	start  time.Time
	// set is nil until the paths hold samples.
	set        *samples.Set
	recordings map[recordingKey]*followed
}

type recordingKey struct{ host, id string }

// followed is a recording, and how far it has been read.
type followed struct {
	*feed
	// read is the snapshot of it that was last taken in.
	read *samples.Recording
	// listed is when it was last found in the capture.
	listed time.Time
	// selected has the facts of each series that was looked at, or nil if it is not wanted.
	selected map[[2]string]*schema.Series
}

// Follow prepares to follow the capture in some paths. A folder need not hold samples yet.
func Follow(ctx context.Context, paths []string, selection Selection, options Options) (*Follower, error) {
	f := &Follower{store: newStore(options), paths: paths, start: time.Now(), recordings: map[recordingKey]*followed{}}
	var err error
	if f.filter, err = newFilter(selection); err != nil {
		return nil, err
	}
	if f.set, err = capture.Load(ctx, paths); err != nil && slices.ContainsFunc(paths, isNoFolder) {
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
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		view := f.Poll(ctx, time.Now)
		if ctx.Err() != nil {
			return
		}
		publish(view)
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// Poll reads what is new. What fails is named in the view's problems, and does not keep the rest from being read.
func (f *Follower) Poll(ctx context.Context, clock func() time.Time) *View {
	set, err := f.refresh(ctx)
	now := clock()
	if err != nil {
		return f.store.view(now, []error{err})
	}
	f.set = set
	grown := map[*host][]*reading{}
	for _, r := range set.Recordings {
		if next := f.describe(r, now); next != nil {
			grown[next.host] = append(grown[next.host], next)
		}
	}
	f.forget(now)
	f.store.plan(now)

	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, readings := range grown {
		group.Go(func() (err error) {
			for _, r := range readings {
				if failed := r.run(ctx); failed != nil {
					err = failed
				}
			}
			return err
		})
	}
	var problems []error
	if err := group.Wait(); err != nil {
		problems = append(problems, err)
	}
	for _, problem := range set.Problems {
		problems = append(problems, problem)
	}
	view := f.store.view(now, problems)
	if len(view.Hosts) == 0 {
		view.Problems = append(view.Problems, f.filter.whyNothing(set))
	}
	return view
}

// refresh returns a snapshot in which all that is about to be read has been checked.
func (f *Follower) refresh(ctx context.Context) (set *samples.Set, err error) {
	if f.set == nil {
		set, err = capture.Load(ctx, f.paths)
	} else {
		set, err = f.set.Refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	return set.Verify(ctx, func(r *samples.Recording) samples.Selection {
		fromNs := f.firstWantedNs(r)
		if known := f.recordings[recordingKey{r.Host, r.ID}]; known != nil {
			fromNs = known.read.LastNs
		}
		// Refresh has checked the commits of unfinished files.
		if !f.filter.matches(r) || !slices.ContainsFunc(r.Files, func(file samples.File) bool { return !file.Unfinished && file.LastNs > fromNs }) {
			return samples.Selection{}
		}
		all := samples.All(r)
		all.FromNs = fromNs
		return all
	})
}

// firstWantedNs returns the time from which a recording is read when it is first seen.
func (f *Follower) firstWantedNs(r *samples.Recording) int64 {
	keepNs, startNs := f.store.keepNs(), f.start.UnixNano()
	if r.LastNs < startNs-keepNs {
		return r.LastNs
	}
	return min(r.LastNs-keepNs, startNs)
}

// A reading is what is to be read of one recording.
type reading struct {
	*feed
	recording, older *samples.Recording
	selection        samples.Selection
	// inputs are by the recording's series.
	inputs []*input
}

// describe tells the store what a recording now holds, and returns what is to be read, if it has grown.
func (f *Follower) describe(r *samples.Recording, now time.Time) *reading {
	key := recordingKey{r.Host, r.ID}
	known := f.recordings[key]
	next := &reading{recording: r, selection: samples.Selection{FromNs: math.MinInt64, ToNs: math.MaxInt64}}
	if known == nil {
		if !f.filter.matches(r) {
			return nil
		}
		countFromNs := f.start.UnixNano()
		if r.LastNs < countFromNs-int64(staleAfter) { // it is over, or its clock is behind
			countFromNs = r.LastNs
		}
		known = &followed{feed: f.store.newFeed(r.Host, countFromNs), selected: map[[2]string]*schema.Series{}}
		f.recordings[key], next.selection.FromNs = known, f.firstWantedNs(r)
	}
	// A snapshot may lack a file that was just being renamed.
	if known.listed = now; known.read != nil && (known.ended || r.LastNs <= known.read.LastNs && !r.Ended) {
		return nil
	}
	next.feed, next.older, next.inputs = known.feed, known.read, make([]*input, len(r.Series))
	paces := pacesOf(r.Streams)
	for i := range r.Series {
		s, name := &r.Series[i], [2]string{r.Series[i].Device, r.Series[i].Counter}
		intervalNs := paces[s.Stream].IntervalNs
		if s.Rows == 0 || r.LastNs-s.LastNs > f.store.keepNs()+2*intervalNs {
			delete(known.selected, name)
			continue
		}
		facts, seen := known.selected[name]
		if !seen {
			if facts = f.filter.facts(r, *s.Series); facts != nil && !f.store.wants(facts) {
				facts = nil
			}
			known.selected[name] = facts
		}
		if facts != nil {
			next.inputs[i], next.selection.Series = known.input(facts, intervalNs, s.LastNs), append(next.selection.Series, i)
		}
	}
	if !r.Ended || r.LastNs >= known.host.lastNs {
		known.setPorts(r.Ports)
	}
	for _, event := range r.Events {
		if event.TimeNs > r.LastNs-int64(Minute) && !slices.Contains(known.host.events, event) {
			known.host.events = append(known.host.events, event)
		}
	}
	known.read, known.ended = r, r.Ended
	return next
}

// forget drops the recordings that have left the capture, and the hosts that have none left.
func (f *Follower) forget(now time.Time) {
	ended := map[*host]bool{}
	for key, known := range f.recordings {
		if now.Sub(known.listed) > Minute {
			delete(f.recordings, key)
			continue
		}
		known.forget()
		// A recorder that died before a later one began says nothing about the present.
		over := known.ended || known.read.LastNs < known.host.lastNs-int64(staleAfter)
		if all, seen := ended[known.host]; all || !seen {
			ended[known.host] = over
		}
	}
	for name, h := range f.store.hosts {
		over, listed := ended[h]
		if h.ended = over; !listed {
			delete(f.store.hosts, name)
		}
	}
}

func (r *reading) run(ctx context.Context) (err error) {
	if r.ended {
		defer r.finish()
	}
	var cursor samples.Cursor
	switch {
	case r.older != nil:
		r.selection.After = r.older
		cursor = r.recording.Cursor(r.selection)
	case r.selection.FromNs < r.recording.LastNs:
		cursor = r.recording.Cursor(r.selection)
	default:
		return nil
	}
	defer cursor.Close()
	batch := batches.Get().(*series.Batch)
	defer batches.Put(batch)
	for more := true; more && err == nil && ctx.Err() == nil; {
		more, err = cursor.Next(func(run *samples.Run) { r.add(r.inputs[run.Series], &run.Run, batch) })
	}
	return err
}

var batches = sync.Pool{New: func() any { return new(series.Batch) }}
