package capture

import (
	"errors"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/capture/foreign"
	"github.com/rdmarec/rdmarec/internal/series"
)

// A Cursor reads the selected rows of a recording, about a second at a time.
// Cursors are independent of each other.
type Cursor struct {
	walker *walker
	// lastNs and broken are by place in the selection.
	lastNs []int64
	broken []bool
	timeNs int64
	run    Run
	timing series.Timing
	// paces are those of the last commit, by stream, or for foreign rows by place in the selection.
	paces map[int]series.Pace
	// resumed is set if the rows follow those of an earlier snapshot.
	resumed bool
	// foreign is set if another program wrote the rows.
	foreign []foreign.Rows
}

// Cursor returns a cursor at the start of the selection.
func (r *Recording) Cursor(selection Selection) *Cursor {
	n := len(selection.Series)
	c := &Cursor{walker: newWalker(r, selection), lastNs: make([]int64, n), broken: make([]bool, n), timeNs: math.MinInt64}
	c.paces = make(map[int]series.Pace, len(r.Streams))
	for _, stream := range r.Streams {
		c.setPace(stream.ID, stream.IntervalNs, stream.UsualReadNs)
	}
	if r.Foreign {
		for _, series := range selection.Series {
			c.foreign = append(c.foreign, foreign.NewRows(r.foreign[series]))
		}
	}
	return c
}

// CursorAfter returns a cursor at the first commit that older, the same recording
// in an earlier snapshot, does not have. It has no rows if another program wrote them.
// The two may number their series differently, so match those by name.
func (r *Recording) CursorAfter(older *Recording, selection Selection) *Cursor {
	c := r.Cursor(selection)
	if r.Foreign || older.Foreign {
		c.foreign = nil
		return c
	}
	last := older.Files[len(older.Files)-1]
	at, found := slices.BinarySearchFunc(r.Files, last.Number, func(f *File, number int) int { return f.Number - number })
	c.resumed, c.walker.started, c.walker.next = true, true, position{file: at}
	if found {
		c.walker.next.group = last.source.commits
	} else if at < len(r.Files) && (last.Unfinished || r.Files[at].Number > last.Number+1) {
		c.breakAll()
	}
	return c
}

func (c *Cursor) setPace(stream int, intervalNs, usualReadNs int64) {
	c.paces[stream] = series.Pace{IntervalNs: intervalNs, UsualReadNs: usualReadNs}
}

// TimeNs returns the latest time of the row groups so far.
func (c *Cursor) TimeNs() int64 { return c.timeNs }

// Close closes the file that the cursor is in.
func (c *Cursor) Close() { c.walker.close() }

// Next yields the selected runs of the next row group. It returns false, and
// yields nothing, if there is none.
func (c *Cursor) Next(yield func(*Run)) (more bool, err error) {
	w := c.walker
	if w.recording.Foreign {
		return c.nextForeign(yield)
	}
	return w.step(c.breakAll, func(decoder *capfile.Decoder, group capfile.GroupEntry) error {
		if group.Rows > 0 {
			c.timeNs = max(c.timeNs, group.LastNs)
		}
		if err := decoder.Paces(c.setPace); err != nil {
			return err
		}
		stream, pace := -1, series.Pace{}
		return decoder.Decode(w.wants, func(run *capfile.Run, rows *capfile.Rows) error {
			slot := w.slot(run)
			if run.FirstNs < c.lastNs[slot] {
				return errors.New("its rows go back in time")
			}
			index := w.selection.Series[slot]
			if own := w.recording.Series[index].Stream; own != stream {
				stream, pace = own, c.paces[own]
			}
			if !rows.SameTimes {
				c.timing.Forget()
			}
			r := &c.run
			r.Series, r.Slot, r.Break, r.Pace, r.Timing = index, slot, run.Restart || c.broken[slot], pace, &c.timing
			r.TimeNs, r.ReadNs, r.Value = rows.TimeNs, rows.ReadNs, rows.Value
			c.lastNs[slot], c.broken[slot] = run.LastNs, false
			yield(r)
			return nil
		})
	})
}

func (c *Cursor) breakAll() {
	for slot, lastNs := range c.lastNs {
		c.broken[slot] = lastNs != 0 || c.resumed
	}
}

// nextForeign yields a second of rows, in whatever order the files held them.
func (c *Cursor) nextForeign(yield func(*Run)) (more bool, err error) {
	const stepNs = 1e9
	earliest, more := int64(math.MaxInt64), false
	for i := range c.foreign {
		if timeNs, ok := c.foreign[i].Peek(); ok {
			earliest, more = min(earliest, timeNs), true
		}
	}
	if !more {
		return false, nil
	}
	until := earliest + min(stepNs, math.MaxInt64-earliest)
	var block foreign.Block
	for slot := range c.foreign {
		for c.foreign[slot].Read(&block, until) {
			c.timeNs = max(c.timeNs, block.TimeNs[len(block.TimeNs)-1])
			if c.paces[slot].IntervalNs == 0 {
				c.paces[slot] = series.GuessPace(block.TimeNs)
			}
			c.run = Run{c.walker.selection.Series[slot], slot, series.Run{TimeNs: block.TimeNs, ReadNs: block.ReadNs, Value: block.Value, Pace: c.paces[slot]}}
			yield(&c.run)
		}
		if err := c.foreign[slot].Err(); err != nil {
			return false, err
		}
	}
	return true, nil
}
