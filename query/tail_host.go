package query

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/query/internal/axis"
	"github.com/rdmarec/rdmarec/query/internal/scan"
	"github.com/rdmarec/rdmarec/schema"
)

// A TailHost is what a [Tail] has of one host.
type TailHost struct {
	Name string
	// Last is the time of its last sample, by its own clock.
	Last time.Time
	// Ended is set if no recording of it may still be running.
	Ended bool
	// Reads counts the times that it had something new.
	Reads int
	// Ports hold the latest facts, by device.
	Ports map[string]schema.Port
	// Series are those of its ports with samples in the time that is kept, by device and counter.
	Series []*TailSeries

	tail       *Tail
	recordings map[string]*followed
	changed    bool
	// grew is when any recording last did, by this machine's clock.
	grew       time.Time
	byKey      map[tailKey]*TailSeries
	byteSeries int64
	// lastNs is 0 before the first read. No sample before readFromNs is needed, and the totals start at sinceNs.
	lastNs, readFromNs, sinceNs int64
}

type tailKey struct {
	device, counter string
	kind            schema.Kind
	unit            schema.Unit
}

// plan makes the tracks of the time that is kept, as for any query.
func (h *TailHost) plan(c *Capture, now time.Time) *plan {
	h.setAside(now)
	recordings := lists.Map(h.current(), func(f *followed) *samples.Recording { return f.latest })
	var lastNs, longestNs int64
	for _, r := range recordings {
		lastNs = max(lastNs, r.LastNs)
		for _, stream := range r.Streams {
			longestNs = max(longestNs, min(stream.IntervalNs, int64(longestStep)))
		}
	}
	if h.lastNs == 0 || lastNs < h.lastNs {
		h.restart(lastNs, now)
	}
	fromNs := min(h.lastNs-int64(h.tail.options.Keep), h.readFromNs) - 2*longestNs
	h.lastNs = lastNs
	// A recorder that died before a later one began says nothing about the present.
	runs := func(r *samples.Recording) bool { return !r.Ended && lastNs-r.LastNs <= int64(Patience) }
	h.Last, h.Ended = time.Unix(0, lastNs), !slices.ContainsFunc(recordings, runs)

	selected := h.tail.selected
	selected.time = axis.Axis{{StartNs: max(fromNs, 0), EndNs: axis.MaxNs}}
	p := &plan{filter: &selected, capture: c, only: h.tail.wants, runs: runs}
	p.makeTracks(recordings, nil)
	h.byteSeries = int64(len(lists.Filter(p.tracks, func(t *track) bool { return t.Direction() != "" })))
	return p
}

// restart is for the first read of a host, and for when its time has gone back. The totals go on.
func (h *TailHost) restart(lastNs int64, now time.Time) {
	keepNs, sinceNs := int64(h.tail.options.Keep), boundNs(h.tail.options.Since, 0)
	h.lastNs, h.sinceNs = lastNs, sinceNs
	// If it is over or its clock is off, nothing tells which of its samples came after the start.
	if lastNs < sinceNs-int64(Patience) || h.tail.capture == nil && lastNs > now.Add(Patience).UnixNano() {
		h.sinceNs = lastNs
	}
	h.readFromNs = min(lastNs-keepNs, h.sinceNs)
	if lastNs < sinceNs-keepNs {
		h.readFromNs = lastNs
	}
	for _, s := range h.byKey {
		*s = TailSeries{Increase: s.Increase, BusySeconds: s.BusySeconds, host: h, isSignal: s.isSignal}
	}
}

// read takes in what the plan's tracks have gained. Of the ports' bytes it keeps a recent sample in everyNs.
func (h *TailHost) read(ctx context.Context, p *plan, everyNs int64) (err error) {
	byTrack := h.adopt(p.tracks)
	var members []*scan.Member
	for _, t := range p.tracks {
		members = append(members, t.members...)
	}
	h.Ports = map[string]schema.Port{}
	for _, members := range scan.ByRecording(members) {
		r := members[0].Recording
		err = cmp.Or(err, h.readRecording(ctx, h.recordings[r.ID], members, byTrack, everyNs))
		for _, port := range p.capture.withLinkSpeed(r.Ports) {
			h.Ports[port.Device] = port
		}
	}
	// The other hosts may be behind, and a diagnosis ends at the time that all have reached.
	oldestNs := h.lastNs - int64(h.tail.options.Recent+Patience)
	for _, f := range h.recordings {
		f.read = f.latest
		f.rows.Forget(oldestNs)
	}
	h.readFromNs = max(h.readFromNs, h.lastNs-int64(h.tail.options.Keep))
	h.changed = false
	h.Reads++
	return err
}

// adopt returns the series of each track, and drops those that have none.
func (h *TailHost) adopt(tracks []*track) []*TailSeries {
	before, added := h.byKey, false
	h.byKey = make(map[tailKey]*TailSeries, len(tracks))
	byTrack := lists.Map(tracks, func(t *track) *TailSeries {
		key := tailKey{t.Device, t.Counter, t.Kind, t.Unit}
		s := before[key]
		if s == nil {
			s, added = &TailSeries{host: h, isSignal: t.members[0].Series.Source == schema.SourceHost}, true
		}
		s.Series, s.link, h.byKey[key] = t.Series, t.link, s
		s.LinkBitsPerSecond = t.link.At(axis.MaxNs).BitsPerSecond
		return s
	})
	if added || len(h.byKey) != len(before) {
		h.Series = lists.Filter(byTrack, func(s *TailSeries) bool { return !s.isSignal })
		slices.SortFunc(h.Series, func(a, b *TailSeries) int {
			return cmp.Or(selector.CompareNames(a.Device, b.Device), selector.CompareNames(a.Counter, b.Counter))
		})
	}
	return byTrack
}

// readRecording goes on with the series that a recording fed last, and starts those that are new or that it takes over.
func (h *TailHost) readRecording(ctx context.Context, f *followed, members []*scan.Member, byTrack []*TailSeries, everyNs int64) error {
	r := f.latest
	var going, starting []*scan.Member
	fromNs := int64(axis.MaxNs)
	for _, m := range members {
		s, last := byTrack[m.Track], time.Unix(0, r.Series[m.Index].LastNs)
		switch {
		case s.fedBy != nil && s.fedBy == f.read:
			going = append(going, m)
		case !last.After(s.Last):
			continue
		default:
			s.finish()
			s.builder, starting = series.NewBuilder(m.Series), append(starting, m)
			fromNs = min(fromNs, max(s.endNs, m.StartNs, h.readFromNs))
		}
		s.fedBy, s.Last = r, last
	}
	batch := batches.Get().(*series.Batch)
	defer batches.Put(batch)
	feed := func(members []*scan.Member, selection samples.Selection) (err error) {
		cursor := r.Cursor(selection)
		defer cursor.Close()
		for more := true; more && err == nil && ctx.Err() == nil; {
			more, err = cursor.Next(func(run *samples.Run) {
				m := members[run.Slot]
				h.keepRecent(f, m.Series, &run.Run, everyNs)
				if s := byTrack[m.Track]; !s.isSignal {
					s.addRun(&run.Run, batch)
				}
			})
		}
		return err
	}
	var err error
	if len(going) > 0 && r != f.read {
		added := scan.Selection(going, 0, axis.MaxNs)
		added.After = f.read
		err = feed(going, added)
	}
	if len(starting) > 0 && (f.read != nil || !h.tail.isLongOver(r)) {
		err = cmp.Or(err, feed(starting, scan.Selection(starting, fromNs, axis.MaxNs)))
	}
	if r.Ended {
		for _, m := range slices.Concat(going, starting) {
			byTrack[m.Track].finish()
		}
	}
	return err
}

var batches = sync.Pool{New: func() any { return new(series.Batch) }}

func (h *TailHost) keepRecent(f *followed, facts *schema.Series, run *series.Run, everyNs int64) {
	switch {
	case h.tail.options.Recent == 0:
	case facts.Direction() != "" || facts.Source == schema.SourceHost:
		f.rows.AddThinned(facts, run, everyNs)
	case facts.IsTrouble() || facts.Group == schema.Corrections:
		f.rows.AddThinned(facts, run, coarseNs)
	}
}
