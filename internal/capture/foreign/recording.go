package foreign

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
)

// A recording is the [samples.Reader] of the rows that some files have of one host and recording.
type recording struct {
	samples.Recording
	// parts holds each series' rows, file by file.
	parts  [][]*Series
	places map[[2]string]int
	tally  capfile.Tally
}

// Recordings sorts the files' rows into recordings, for a capture that has some series already.
// It passes over a file whose rows would count twice, as do those of a recording whose own files are there.
func Recordings(files []*File, isOwn func(host, id string) bool, series int) (all []*samples.Recording, problems []samples.Problem) {
	slices.SortFunc(files, func(a, b *File) int { return cmp.Or(cmp.Compare(a.FirstNs, b.FirstNs), cmp.Compare(a.Path, b.Path)) })
	byKey := map[[2]string]*recording{}
	for _, file := range files {
		series += len(file.Series)
		err := file.checkRepeats(byKey, isOwn)
		if series > samples.MaxSeries {
			err = fmt.Errorf("it takes the capture over %d series", samples.MaxSeries)
		}
		if err != nil {
			problems = append(problems, samples.Problem{Path: file.Path, Err: err})
			continue
		}
		for _, s := range file.Series {
			key := [2]string{s.Host, s.Recording}
			if byKey[key] == nil {
				r := &recording{places: map[[2]string]int{}}
				r.Host, r.ID, r.Reader, r.Foreign, r.Ended = s.Host, s.Recording, r, true, true
				byKey[key], all = r, append(all, &r.Recording)
			}
			byKey[key].add(file, s)
		}
	}
	return all, problems
}

func (f *File) checkRepeats(byKey map[[2]string]*recording, isOwn func(host, id string) bool) error {
	for _, s := range f.Series {
		if isOwn(s.Host, s.Recording) {
			return errors.New("it repeats rows of a recording whose own files are here: read it alone")
		}
		if r := byKey[[2]string{s.Host, s.Recording}]; r != nil {
			at, known := r.places[[2]string{s.Facts.Device, s.Facts.Counter}]
			if known && s.FirstNs < r.Series[at].LastNs {
				return fmt.Errorf("its rows of %s %s overlap another file's in time: %s", s.Facts.Device, s.Facts.Counter, sortAdvice)
			}
		}
	}
	return nil
}

func (r *recording) add(file *File, s *Series) {
	if n := len(r.Files); n == 0 || r.Files[n-1].Path != file.Path {
		r.Files = append(r.Files, samples.File{Path: file.Path, Size: file.Size, Number: n + 1})
		if m := file.Metadata; m.Recording.Host == r.Host && m.Recording.ID == r.ID {
			r.Recording.Recording, r.Ports = m.Recording, r.tally.AddPorts(r.Ports, m.Ports)
		}
	}
	key := [2]string{s.Facts.Device, s.Facts.Counter}
	at, known := r.places[key]
	if !known {
		at, r.places[key] = len(r.Series), len(r.Series)
		r.Series, r.parts = append(r.Series, samples.Series{Series: &s.Facts, AssumedKind: s.AssumedKind}), append(r.parts, nil)
	}
	r.parts[at] = append(r.parts[at], s)
	r.Series[at].Extend(s.Span)
	r.Files[len(r.Files)-1].Extend(s.Span)
	r.Extend(s.Span)
	r.StartNs = r.FirstNs
}

// Changes yields the ports of the footer, if the writer kept it.
func (r *recording) Changes(_, _ int64) iter.Seq[samples.Change] {
	return slices.Values([]samples.Change{{Ports: r.Ports}})
}

// Cursor reads all rows of the selected series, whatever their time.
func (r *recording) Cursor(selection samples.Selection) samples.Cursor {
	c := &cursor{series: selection.Series, paces: make([]series.Pace, len(selection.Series)), timeNs: math.MinInt64}
	for _, index := range selection.Series {
		c.rows = append(c.rows, newRowReader(r.parts[index]))
	}
	return c
}

// A cursor's lists are by place in the selection.
type cursor struct {
	series []int
	rows   []rowReader
	paces  []series.Pace
	timeNs int64
}

func (c *cursor) TimeNs() int64 { return c.timeNs }

func (c *cursor) Close() {}

// Next yields a second of rows, in whatever order the files held them.
func (c *cursor) Next(yield func(*samples.Run)) (more bool, err error) {
	const stepNs = 1e9
	earliestNs := int64(samples.MaxNs)
	for i := range c.rows {
		if r := &c.rows[i]; r.more {
			earliestNs = min(earliestNs, r.next.timeNs)
		}
	}
	var run samples.Run
	for slot := range c.rows {
		for c.rows[slot].read(&run.Run, earliestNs+stepNs) {
			c.timeNs = max(c.timeNs, run.TimeNs[len(run.TimeNs)-1])
			if c.paces[slot].IntervalNs == 0 {
				c.paces[slot] = series.GuessPace(run.TimeNs)
			}
			run.Series, run.Slot, run.Pace = c.series[slot], slot, c.paces[slot]
			yield(&run)
		}
		if err := c.rows[slot].err; err != nil {
			return false, err
		}
	}
	return earliestNs < samples.MaxNs, nil
}
