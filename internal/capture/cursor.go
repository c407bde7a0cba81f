package capture

import (
	"errors"
	"math"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
)

// A cursor reads the selected rows of a recording, a row group at a time.
type cursor struct {
	walker *walker
	// lastNs and broken are by place in the selection.
	lastNs []int64
	broken []bool
	timeNs int64
	run    samples.Run
	timing series.Timing
	// paces are those of the last commit, by stream.
	paces map[int]series.Pace
}

func (r *recording) Cursor(selection samples.Selection) samples.Cursor {
	n := len(selection.Series)
	c := &cursor{walker: newWalker(r, selection), lastNs: make([]int64, n), broken: make([]bool, n), timeNs: math.MinInt64}
	c.paces = make(map[int]series.Pace, len(r.Streams))
	for _, stream := range r.Streams {
		c.setPace(stream.ID, stream.IntervalNs, stream.UsualReadNs)
	}
	if c.walker.lostRows {
		c.breakAll()
	}
	return c
}

func (c *cursor) setPace(stream int, intervalNs, usualReadNs int64) {
	c.paces[stream] = series.Pace{IntervalNs: intervalNs, UsualReadNs: usualReadNs}
}

// TimeNs returns the latest time of the row groups so far.
func (c *cursor) TimeNs() int64 { return c.timeNs }

// Close closes the file that the cursor is in.
func (c *cursor) Close() { c.walker.close() }

// Next yields the selected runs of the next row group. It returns false, and
// yields nothing, if there is none.
func (c *cursor) Next(yield func(*samples.Run)) (more bool, err error) {
	w := c.walker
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

func (c *cursor) breakAll() {
	for slot, lastNs := range c.lastNs {
		c.broken[slot] = lastNs != 0 || c.walker.selection.After != nil
	}
}
