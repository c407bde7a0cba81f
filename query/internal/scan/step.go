package scan

import (
	"cmp"
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
)

// feedSamplesPerSecond bounds what one goroutine holds of a row group.
const feedSamplesPerSecond = 128 << 10

// Earlier orders recordings by their first samples.
func Earlier(a, b *samples.Recording) int {
	return cmp.Or(cmp.Compare(a.FirstNs, b.FirstNs), cmp.Compare(a.Host, b.Host), cmp.Compare(a.ID, b.ID))
}

// InStep reads all recordings side by side, roundNs at a time. After each round
// it calls settled with a time up to which every member's intervals have been
// taken. The order of all calls is the same for any timing of the workers.
func (s *Scan) InStep(ctx context.Context, roundNs int64, workers int, settled func(ns int64) error) error {
	waiting := s.feeds(workers > 1)
	var active []*feed
	defer func() {
		for _, f := range active {
			f.close()
		}
	}()
	var endNs int64
	for _, m := range s.Members {
		endNs = max(endNs, min(m.EndNs+1, s.ToNs))
	}
	pool := newWorkerPool(workers, s.Take)
	for nowNs := s.FromNs; nowNs < endNs; {
		active = slices.DeleteFunc(active, func(f *feed) bool { return f.closeIfPast(nowNs) })
		if len(active) == 0 && len(waiting) > 0 {
			nowNs = max(nowNs, waiting[0].startNs)
		}
		nowNs = min(nowNs+roundNs, endNs)
		for len(waiting) > 0 && waiting[0].startNs < nowNs {
			active, waiting = append(active, waiting[0]), waiting[1:]
		}
		if err := cmp.Or(ctx.Err(), pool.advance(ctx, active, nowNs)); err != nil {
			return err
		}
		if err := settled(nowNs); err != nil {
			return err
		}
	}
	return nil
}

// feeds returns the feeds in the order in which they start.
func (s *Scan) feeds(small bool) []*feed {
	var feeds []*feed
	for _, members := range ByRecording(s.Members) {
		first, load := 0, 0.0
		for i, m := range members {
			if load += 1e9 / float64(m.IntervalNs); i+1 == len(members) || small && load >= feedSamplesPerSecond {
				feeds = append(feeds, s.newFeed(members[first:i+1]))
				first, load = i+1, 0
			}
		}
	}
	slices.SortStableFunc(feeds, func(a, b *feed) int { return cmp.Compare(a.startNs, b.startNs) })
	return feeds
}

func (f *feed) closeIfPast(ns int64) bool {
	past := !slices.ContainsFunc(f.readers, func(r *reader) bool { return r.EndNs >= ns })
	if past {
		f.close()
	}
	return past
}

func (r *reader) isBehind(ns int64) bool {
	return !r.ended && r.StartNs < ns && (r.builder == nil || r.builder.SettledNs() <= ns)
}

func (f *feed) isBehind(ns int64) bool {
	return slices.ContainsFunc(f.readers, func(r *reader) bool { return r.isBehind(ns) })
}

// advance reads on towards ns.
func (f *feed) advance(ctx context.Context, ns int64, out *outlet) error {
	const patienceNs = 3e9
	if f.cursor == nil || slices.ContainsFunc(f.readers, func(r *reader) bool {
		return r.isBehind(ns) && f.cursor.TimeNs() < ns+patienceNs+4*series.RefreshNs(r.Series)
	}) {
		return f.read(ctx, out)
	}
	return f.peek(ctx, ns, out)
}

// peek reads ahead, with a cursor of their own, for members that have fallen
// silent. Waiting for them would mean holding all that the others read meanwhile.
func (f *feed) peek(ctx context.Context, ns int64, out *outlet) error {
	selection := samples.Selection{FromNs: math.MaxInt64, ToNs: f.selection.ToNs}
	var silent []*reader
	for _, r := range f.readers {
		if r.isBehind(ns) {
			silent, r.peekedNs = append(silent, r), r.lastNs
			selection.Series = append(selection.Series, r.Index)
			selection.FromNs = min(selection.FromNs, max(r.lastNs, f.selection.FromNs))
		}
	}
	cursor := f.recording.Cursor(selection)
	defer cursor.Close()
	for f.isBehind(ns) {
		more, err := cursor.Next(func(run *samples.Run) {
			if r := silent[run.Slot]; r.isBehind(ns) {
				r.add(&run.Run, out)
				r.peekedNs = r.lastNs
			}
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for _, r := range f.readers {
			if !more && r.isBehind(ns) {
				r.finish(out)
			}
		}
	}
	return nil
}

// A workerPool reads several feeds at once, and hands their batches on in the feeds' order.
type workerPool struct {
	direct  outlet
	buffers []*buffer
}

// A buffer keeps the batches of one worker until its turn.
type buffer struct {
	outlet
	all   series.Batch
	parts []part
}

// A part is one member's batch in a buffer, by where its lists end.
type part struct {
	member                     *Member
	intervals, events, samples int
}

func newWorkerPool(workers int, take func(*Member, *series.Batch)) *workerPool {
	c := &workerPool{direct: outlet{take: take}}
	for range workers - 1 {
		h := new(buffer)
		h.take = h.keep
		c.buffers = append(c.buffers, h)
	}
	return c
}

// advance reads until every feed has settled beyond ns.
func (c *workerPool) advance(ctx context.Context, feeds []*feed, ns int64) error {
	for behind := slices.Clone(feeds); ; {
		if behind = slices.DeleteFunc(behind, func(f *feed) bool { return !f.isBehind(ns) }); len(behind) == 0 {
			return nil
		}
		for turn := range slices.Chunk(behind, len(c.buffers)+1) {
			var others errgroup.Group
			for i, f := range turn[1:] {
				others.Go(func() error { return f.advance(ctx, ns, &c.buffers[i].outlet) })
			}
			if err := cmp.Or(turn[0].advance(ctx, ns, &c.direct), others.Wait()); err != nil {
				return err
			}
			for _, h := range c.buffers {
				h.release(c.direct.take)
			}
		}
	}
}

func (h *buffer) keep(m *Member, b *series.Batch) {
	h.all.Intervals = append(h.all.Intervals, b.Intervals...)
	h.all.Events = append(h.all.Events, b.Events...)
	h.all.SampleNs = append(h.all.SampleNs, b.SampleNs...)
	h.parts = append(h.parts, part{m, len(h.all.Intervals), len(h.all.Events), len(h.all.SampleNs)})
}

func (h *buffer) release(take func(*Member, *series.Batch)) {
	var from part
	for _, to := range h.parts {
		take(to.member, &series.Batch{
			Intervals: h.all.Intervals[from.intervals:to.intervals],
			Events:    h.all.Events[from.events:to.events],
			SampleNs:  h.all.SampleNs[from.samples:to.samples],
		})
		from = to
	}
	h.all.Intervals, h.all.Events, h.all.SampleNs, h.parts = h.all.Intervals[:0], h.all.Events[:0], h.all.SampleNs[:0], h.parts[:0]
}
