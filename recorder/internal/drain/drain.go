package drain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	// commitEvery makes a stream of 1 kHz fill one batch exactly.
	commitEvery = int64(1024 * time.Millisecond)
	// A commit comes sooner if a stream's last stored read would get older than
	// mostAge, as one of 1 Hz can. A crash then loses under two seconds of it too.
	mostAge = int64(1500 * time.Millisecond)
)

type seriesKey struct{ device, counter string }

// A Drain is the one consumer of all rings.
type Drain struct {
	clock     *clock.Clock
	recording *schema.Recording
	ledger
	// flushes takes a channel to close after the next commit. stopped is closed when Run returns.
	flushes chan chan struct{}
	stopped chan struct{}

	// The rest belongs to Run.
	writer  schema.Writer
	series  map[seriesKey]*seriesState
	traffic meters
	block   block
	rows    *rows
}

// New returns a drain without streams.
func New(clock *clock.Clock, recording *schema.Recording) *Drain {
	return &Drain{clock: clock, recording: recording, ledger: newLedger(), series: map[seriesKey]*seriesState{},
		flushes: make(chan chan struct{}), stopped: make(chan struct{})}
}

// Run writes until finished is closed, which must follow the end of every
// sampler, or until the writer fails. The context is the writer's.
func (d *Drain) Run(ctx context.Context, w schema.Writer, finished <-chan struct{}) error {
	defer close(d.stopped)
	d.writer, d.rows = w, new(rows)
	commitNs := d.clock.Now() + commitEvery
	timer := time.NewTimer(0)
	defer timer.Stop()
	for last := false; !last; {
		var flushed chan struct{}
		select {
		case flushed = <-d.flushes:
		case <-finished:
			last = true
		case <-d.added:
		case <-timer.C:
		}
		now := d.clock.Now()
		committing := last || flushed != nil || now >= commitNs
		feeds, dueNs := d.liveFeeds(), now+commitEvery
		for _, f := range inDrainingOrder(feeds) {
			if committing || now >= f.dueNs || f.isFinal() {
				if err := d.drain(f, committing, flushed != nil); err != nil {
					return err
				}
			}
			dueNs = min(dueNs, f.dueNs)
		}
		if committing {
			if err := d.commit(ctx, feeds); err != nil {
				return err
			}
		}
		if now >= commitNs {
			commitNs += ((now-commitNs)/commitEvery + 1) * commitEvery
			commitNs = hastenCommit(commitNs, now, feeds)
		}
		if flushed != nil {
			close(flushed)
		}
		timer.Reset(time.Duration(min(dueNs, commitNs) - d.clock.Now()))
	}
	return nil
}

// hastenCommit returns when the commit after the one at now is due. It passes over
// streams that are stuck, or too slow to have a new read by then.
func hastenCommit(commitNs, now int64, feeds []*feed) int64 {
	for _, f := range feeds {
		if dueNs := f.lastTickNs + mostAge; dueNs > now+mostWait && f.pace.latest.IntervalNs < mostAge {
			commitNs = min(commitNs, dueNs)
		}
	}
	return commitNs
}

// Flush makes Run commit every read so far. It returns once that is done, Run has returned, or ctx has ended.
func (d *Drain) Flush(ctx context.Context) {
	flushed := make(chan struct{})
	for request := d.flushes; ; request = nil {
		select {
		case request <- flushed:
			continue
		case <-flushed:
		case <-d.stopped:
		case <-ctx.Done():
		}
		return
	}
}

// inDrainingOrder lets a feed's last rows go before the first of the feed that replaces it.
// The others follow by their pace, so that a batch holds runs that are alike.
func inDrainingOrder(feeds []*feed) []*feed {
	var final, running []*feed
	for _, f := range feeds {
		if f.isFinal() {
			final = append(final, f)
		} else {
			running = append(running, f)
		}
	}
	slices.SortStableFunc(running, func(a, b *feed) int { return cmp.Compare(a.plan.Nominal, b.plan.Nominal) })
	return append(final, running...)
}

func (f *feed) isFinal() bool {
	_, final := f.sampler.Counts()
	return final
}

func (d *Drain) commit(ctx context.Context, feeds []*feed) error {
	if err := d.rows.flush(d.recording, d.writer); err != nil {
		return err
	}
	progress := d.settle(feeds, d.traffic.read(d.clock.Now()))
	progress.Recording = *d.recording
	for _, f := range feeds {
		if f.ended {
			d.forget(f)
		}
	}
	return d.writer.Commit(ctx, progress)
}

// forget frees an ended feed, and the series of a per-QP set, which never returns.
func (d *Drain) forget(f *feed) {
	f.sampler.Release()
	if f.stream.isSet {
		for _, c := range f.columns {
			delete(d.series, seriesKey{c.facts.Device, c.facts.Counter})
		}
	}
}

// Close frees the rings that a failed Run has left. All samplers have ended.
func (d *Drain) Close() {
	for _, f := range d.liveFeeds() {
		if !f.ended {
			f.counts, _ = f.sampler.Counts()
			f.ended = true
		}
		f.sampler.Release()
	}
	d.settle(d.liveFeeds(), d.traffic.read(d.clock.Now()))
}
