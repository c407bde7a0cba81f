package recent

import (
	"context"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/rdmarec/rdmarec/internal/samples"
)

// A History yields the changes of a recording's facts, as a [samples.Reader] does.
type History func(fromNs, toNs int64) iter.Seq[samples.Change]

// Snapshot returns a recording like the one given, but with the rows that are kept.
func (r *Rows) Snapshot(like samples.Recording, history History) *samples.Recording {
	r.snapshots++
	s := &snapshot{history: history, number: r.snapshots}
	like.Reader, like.Span, like.Series, like.Files, like.Skipped = s, samples.Span{}, nil, nil, 0
	for _, k := range r.series {
		described := samples.Series{Series: k.facts}
		for i := range len(k.full) + 1 {
			described.Extend(k.chunk(i).Span)
			described.ThinnedNs = max(described.ThinnedNs, k.chunk(i).thinnedNs)
		}
		like.Extend(described.Span)
		like.Series, s.series = append(like.Series, described), append(s.series, *k)
	}
	return &like
}

// NewSet returns a set of snapshots. Refreshing it gives what refresh returns, or the same if that is nil.
func NewSet(recordings []*samples.Recording, refresh func() *samples.Set) *samples.Set {
	set := &samples.Set{Recordings: slices.SortedFunc(slices.Values(recordings), samples.ByHost)}
	set.Source = source{set, refresh}
	return set
}

type source struct {
	set     *samples.Set
	refresh func() *samples.Set
}

func (s source) Refresh(context.Context) (*samples.Set, error) {
	if s.refresh == nil {
		return s.set, nil
	}
	return s.refresh(), nil
}

// Verify has nothing to check, as nothing was stored.
func (s source) Verify(context.Context, func(*samples.Recording) samples.Selection) (*samples.Set, error) {
	return s.set, nil
}

// A snapshot is the [samples.Reader] of the rows that were kept at one time.
type snapshot struct {
	history History
	number  int
	series  []kept
}

func (s *snapshot) Changes(fromNs, toNs int64) iter.Seq[samples.Change] {
	return s.history(fromNs, toNs)
}

func (s *snapshot) Cursor(selection samples.Selection) samples.Cursor {
	c := &cursor{snapshot: s, indexes: selection.Series, next: make([]int, len(selection.Series)), timeNs: math.MinInt64}
	if selection.After == nil {
		return c
	}
	if older, ok := selection.After.Reader.(*snapshot); ok {
		for slot := range c.indexes {
			for next := c.peek(slot); next != nil && next.snapshot <= older.number; next = c.peek(slot) {
				c.next[slot]++
			}
		}
	}
	return c
}

// A cursor reads the selected series whole, whatever the selected time.
type cursor struct {
	*snapshot
	// indexes has each selected series' place in the snapshot, and next the number of its next chunk.
	indexes, next []int
	timeNs        int64
}

// runs are lent for one step at a time, so that an idle cursor holds little memory.
var runs = sync.Pool{New: func() any { return new(samples.Run) }}

func (c *cursor) peek(slot int) *chunk {
	if k := &c.series[c.indexes[slot]]; c.next[slot] <= len(k.full) {
		return k.chunk(c.next[slot])
	}
	return nil
}

// Next yields the chunks that start within half a second of the earliest.
func (c *cursor) Next(yield func(*samples.Run)) (more bool, err error) {
	const stepNs = 0.5e9
	earliestNs := int64(samples.MaxNs)
	for slot := range c.indexes {
		if next := c.peek(slot); next != nil {
			earliestNs = min(earliestNs, next.FirstNs)
		}
	}
	if earliestNs == samples.MaxNs {
		return false, nil
	}
	c.timeNs = earliestNs + stepNs
	run := runs.Get().(*samples.Run)
	defer runs.Put(run)
	for slot, index := range c.indexes {
		for next := c.peek(slot); next != nil && next.FirstNs < c.timeNs; next = c.peek(slot) {
			c.next[slot]++
			run.Series, run.Slot = index, slot
			next.unpack(&run.Run)
			yield(run)
		}
	}
	return true, nil
}

func (c *cursor) TimeNs() int64 { return c.timeNs }

func (c *cursor) Close() {}
