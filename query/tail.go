package query

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/recent"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/schema"
)

// Patience is how long a running recording may have nothing new. It allows for a few commits that come late.
const Patience = 5 * time.Second

// TailOptions say what a [Tail] keeps.
type TailOptions struct {
	// Since is when the totals start.
	Since time.Time
	// Keep is how far the figures reach back from each series' end.
	Keep time.Duration
	// Wants, if set, narrows the selection of the ports' series.
	Wants func(*schema.Series) bool
	// BusyShares are the shares of a link above which a port's time is counted.
	BusyShares []float64
	// Recent is how far [Tail.Recent] reaches back, if that is needed.
	Recent time.Duration
}

// A Tail reads one snapshot of a growing capture after another, each sample once, and keeps the figures of the last
// seconds. They are those that [Capture.Summarize] gives. Its memory follows the series, not the time that has passed.
// Its methods must not run at once.
type Tail struct {
	selection Selection
	// selected has the selection's globs.
	selected filter
	options  TailOptions

	hosts map[string]*TailHost
	// capture is the latest snapshot, and nil before the first.
	capture *Capture
}

// NewTail passes over the selection's time and phase. A glob may match nothing, as more hosts may join.
func NewTail(selection Selection, options TailOptions) (*Tail, error) {
	selection.From, selection.To, selection.Phase = time.Time{}, time.Time{}, ""
	selection.Signals = options.Recent > 0
	selected, err := compile(selection)
	if err != nil {
		return nil, err
	}
	return &Tail{selection: selection, selected: *selected, options: options, hosts: map[string]*TailHost{}}, nil
}

// Read takes in what a snapshot has added to the one before. It returns what it had to pass
// over, which does not keep the rest from being read, or else why it has nothing.
func (t *Tail) Read(ctx context.Context, c *Capture, now time.Time) (problems []error) {
	set, err := c.verify(ctx, c.snapshot(), t.unread)
	if err != nil {
		return []error{err}
	}
	changed := t.list(set, now)
	plans := make([]*plan, len(changed))
	eachOnAllCores(changed, func(i int, h *TailHost) { plans[i] = h.plan(c, now) })
	everyNs, failures := t.finestNs(now), make([]error, len(changed))
	eachOnAllCores(changed, func(i int, h *TailHost) { failures[i] = h.read(ctx, plans[i], everyNs) })
	t.capture = c

	if err := cmp.Or(failures...); err != nil {
		problems = append(problems, err)
	}
	for _, problem := range set.Problems {
		problems = append(problems, problem)
	}
	hosts := t.Hosts()
	for _, h := range hosts {
		problems = append(problems, h.misdated()...)
	}
	if len(hosts) == 0 {
		_, err := c.newFilter(t.selection, false)
		problems = append(problems, cmp.Or(err, errors.New("no recording has selected counters yet")))
	}
	return problems
}

func eachOnAllCores[T any](items []T, do func(int, T)) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, item := range items {
		group.Go(func() error { do(i, item); return nil })
	}
	_ = group.Wait() // none fails
}

// unread selects the rows of a recording that are about to be read.
func (t *Tail) unread(r *samples.Recording) samples.Selection {
	var known *followed
	if h := t.hosts[r.Host]; h != nil {
		known = h.recordings[r.ID]
	}
	if known != nil && !known.isOlderThan(r) || known == nil && t.isLongOver(r) || !t.selected.matchesRecording(r) {
		return samples.Selection{}
	}
	selection := samples.All(r)
	if known != nil {
		selection.After = known.latest
	} else {
		selection.FromNs = r.LastNs - int64(t.options.Keep)
	}
	return selection
}

// isLongOver reports whether a recording ended before any time that the figures could be asked for.
func (t *Tail) isLongOver(r *samples.Recording) bool {
	return r.Ended && r.LastNs < boundNs(t.options.Since, 0)-int64(t.options.Keep)
}

// list gives each host its recordings in a snapshot, and returns the hosts whose recordings have changed.
func (t *Tail) list(set *samples.Set, now time.Time) (changed []*TailHost) {
	for _, r := range set.Recordings {
		if r.Rows == 0 || !t.selected.matchesRecording(r) {
			continue
		}
		if t.hosts[r.Host] == nil {
			t.hosts[r.Host] = &TailHost{Name: r.Host, tail: t, recordings: map[string]*followed{}, byKey: map[tailKey]*TailSeries{}}
		}
		t.hosts[r.Host].list(r, now)
	}
	for name, h := range t.hosts {
		switch h.forget(now); {
		case len(h.recordings) == 0:
			delete(t.hosts, name)
		case h.changed:
			changed = append(changed, h)
		}
	}
	return changed
}

func (t *Tail) wants(s *schema.Series) bool {
	if s.Source == schema.SourceHost {
		return t.options.Recent > 0
	}
	return t.options.Wants == nil || t.options.Wants(s)
}

// Hosts returns those that have selected series, by name. The next Read changes them.
func (t *Tail) Hosts() []*TailHost {
	hosts := lists.Filter(slices.Collect(maps.Values(t.hosts)), func(h *TailHost) bool { return len(h.Series) > 0 })
	slices.SortFunc(hosts, func(a, b *TailHost) int { return selector.CompareNames(a.Name, b.Name) })
	return hosts
}

// Recent returns a snapshot, held in memory, of what a diagnosis needs of the last stretch: the ports' bytes,
// congestion and errors, and the hosts' signals. It has fewer samples than were recorded: a millisecond apart or more.
func (t *Tail) Recent() *Capture {
	var recordings []*samples.Recording
	for _, h := range t.hosts {
		for _, r := range h.current() {
			if kept := r.rows.Snapshot(*r.latest, r.latest.Changes); kept.Rows > 0 {
				recordings = append(recordings, kept)
			}
		}
	}
	c := newCapture(recent.NewSet(recordings, nil))
	if t.capture != nil {
		c.linkBitsPerSecond = t.capture.linkBitsPerSecond
	}
	return c
}

// coarseNs is the time between the recent samples of congestion and errors.
const coarseNs = int64(250 * time.Millisecond)

// finestNs returns the time between the recent samples of the ports' bytes. It grows with their number, to bound
// the memory and time of a diagnosis. Samples more than 8 ms apart blur most steps, so those are put off.
func (t *Tail) finestNs(now time.Time) int64 {
	const usualSamples, mostSamples = 1 << 22, 1 << 25
	var count int64
	for _, h := range t.hosts {
		if now.Sub(h.grew) < t.options.Recent {
			count += h.byteSeries
		}
	}
	every := time.Millisecond
	for kept := count * int64(t.options.Recent/every); kept > mostSamples || kept > usualSamples && every < 8*time.Millisecond; kept /= 2 {
		every *= 2
	}
	return int64(every)
}
