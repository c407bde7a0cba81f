// Package scan reads series from recordings and turns them into intervals:
// one recording after another, or all in step.
package scan

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/schema"
)

// A Member is one series of one recording.
type Member struct {
	Recording *samples.Recording
	// Index is its place among the recording's series.
	Index  int
	Series *schema.Series
	// IntervalNs is the longest sampling interval in the range.
	IntervalNs int64
	// Down is set if its port was down through the range.
	Down bool
	// It counts from StartNs to EndNs: from its first sample to its last, unless
	// another recording has the same series for the first part of that time.
	StartNs, EndNs int64
	// The rest is the caller's.
	Track           int
	Selected, Named bool
}

// A Scan reads some members for a range of time.
type Scan struct {
	Members      []*Member
	FromNs, ToNs int64
	// Take gets each member's batches in order, and may not keep them.
	// They may reach beyond the range. Its calls do not overlap.
	Take func(*Member, *series.Batch)
	// Samples counts what has been read.
	Samples *atomic.Int64
}

// Selection returns the rows that members of one recording need for a range of time.
func Selection(members []*Member, fromNs, toNs int64) samples.Selection {
	var indexes []int
	var leadNs int64
	for _, m := range members {
		indexes = append(indexes, m.Index)
		leadNs = max(leadNs, series.LeadNs(m.Series, m.IntervalNs))
	}
	slices.Sort(indexes)
	return samples.Selection{Series: indexes, FromNs: fromNs - leadNs, ToNs: toNs + min(leadNs, math.MaxInt64-toNs)}
}

// ByRecording groups members by their recording, the earliest first, and sorts each group by index.
func ByRecording(members []*Member) [][]*Member {
	var groups [][]*Member
	groupOf := map[*samples.Recording]int{}
	for _, m := range members {
		if _, ok := groupOf[m.Recording]; !ok {
			groupOf[m.Recording], groups = len(groups), append(groups, nil)
		}
		groups[groupOf[m.Recording]] = append(groups[groupOf[m.Recording]], m)
	}
	for _, group := range groups {
		slices.SortFunc(group, func(a, b *Member) int { return a.Index - b.Index })
	}
	slices.SortFunc(groups, func(a, b []*Member) int { return Earlier(a[0].Recording, b[0].Recording) })
	return groups
}

// InTurn reads one recording after another.
func (s *Scan) InTurn(ctx context.Context) error {
	out := &outlet{take: s.Take}
	for _, members := range ByRecording(s.Members) {
		f := s.newFeed(members)
		for !f.ended {
			if err := f.read(ctx, out); err != nil {
				f.close()
				return err
			}
		}
	}
	return nil
}

// A reader holds the state of one member.
type reader struct {
	*Member
	// builder is set from the first sample to the last.
	builder *series.Builder
	// lastNs is the time of the last sample, and peekedNs of the last that came ahead of the feed's cursor.
	lastNs, peekedNs int64
	ended            bool
}

// A feed is one cursor and the members that it serves.
type feed struct {
	scan      *Scan
	recording *samples.Recording
	selection samples.Selection
	readers   []*reader // as selection.Series
	cursor    samples.Cursor
	startNs   int64
	ended     bool
}

// An outlet is where one goroutine puts its batches.
type outlet struct {
	batch series.Batch
	take  func(*Member, *series.Batch)
}

func (s *Scan) newFeed(members []*Member) *feed {
	f := &feed{scan: s, recording: members[0].Recording, selection: Selection(members, s.FromNs, s.ToNs), startNs: math.MaxInt64}
	for _, m := range members {
		f.readers = append(f.readers, &reader{Member: m, lastNs: -1, peekedNs: -1})
		f.startNs = min(f.startNs, m.StartNs)
	}
	return f
}

// read takes one row group.
func (f *feed) read(ctx context.Context, out *outlet) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if f.cursor == nil {
		f.cursor = f.recording.Cursor(f.selection)
	}
	count := 0
	more, err := f.cursor.Next(func(run *samples.Run) {
		count += len(run.TimeNs)
		f.readers[run.Slot].add(&run.Run, out)
	})
	f.scan.Samples.Add(int64(count))
	if err == nil && !more {
		for _, r := range f.readers {
			r.finish(out)
		}
		f.close()
	}
	return err
}

func (f *feed) close() {
	if f.cursor != nil {
		f.cursor.Close()
	}
	f.cursor, f.ended = nil, true
}

func (r *reader) add(run *series.Run, out *outlet) {
	if len(run.TimeNs) > 0 && run.TimeNs[0] <= r.peekedNs {
		run = run.After(r.peekedNs)
	}
	if r.ended || len(run.TimeNs) == 0 {
		return
	}
	if r.builder == nil {
		r.builder = series.NewBuilder(r.Series)
	}
	out.batch.Clear()
	r.builder.Add(run, &out.batch)
	r.pass(out)
	if r.lastNs = run.TimeNs[len(run.TimeNs)-1]; r.lastNs >= r.EndNs {
		r.finish(out)
	}
}

func (r *reader) finish(out *outlet) {
	if r.builder != nil {
		out.batch.Clear()
		r.builder.Finish(&out.batch)
		r.pass(out)
	}
	r.builder, r.ended = nil, true
}

// pass hands the batch on, without what lies before the member's start.
func (r *reader) pass(out *outlet) {
	b := &out.batch
	if r.StartNs > r.Recording.Series[r.Index].FirstNs {
		b.Intervals = slices.DeleteFunc(b.Intervals, func(v series.Interval) bool { return v.EndNs <= r.StartNs })
		if len(b.Intervals) > 0 {
			b.Intervals[0] = b.Intervals[0].Cut(r.StartNs, r.EndNs)
		}
		b.Events = slices.DeleteFunc(b.Events, func(e series.Event) bool { return e.EndNs <= r.StartNs })
		early, _ := slices.BinarySearch(b.SampleNs, r.StartNs+1)
		b.SampleNs = b.SampleNs[early:]
	}
	out.take(r.Member, b)
}
