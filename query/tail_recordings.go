package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/recent"
	"github.com/rdmarec/rdmarec/internal/samples"
)

// This file says which recordings of a host a tail goes by.

// followed is a recording, and how far it has been read.
type followed struct {
	// latest is its longest snapshot, and read the one that was last taken in.
	latest, read *samples.Recording
	// listed is when it was last found in the capture, and grew when it last got longer. Both are by this machine's clock.
	listed, grew time.Time
	// aside is set if it is left out as misdated.
	aside bool
	rows  recent.Rows
}

// isOlderThan is false for a snapshot that lacks a file, as one does while the file is being renamed.
func (f *followed) isOlderThan(r *samples.Recording) bool {
	return r.LastNs > f.latest.LastNs || r.Ended && !f.latest.Ended
}

// list notes that a snapshot has the recording.
func (h *TailHost) list(r *samples.Recording, now time.Time) {
	f := h.recordings[r.ID]
	switch {
	case f == nil:
		f = &followed{latest: r}
		// Until it is seen to grow, its own time must do. One in the future says nothing.
		if last := time.Unix(0, r.LastNs); last.Sub(now) < Patience {
			f.grew = last
		}
		h.recordings[r.ID], h.changed = f, true
	case f.isOlderThan(r):
		f.latest, f.grew, f.aside, h.changed = r, now, false, true
	}
	f.listed = now
}

// forget drops the recordings that have left the capture, and the samples that are no longer recent.
func (h *TailHost) forget(now time.Time) {
	for id, f := range h.recordings {
		if now.Sub(f.listed) > time.Minute {
			delete(h.recordings, id)
			h.changed = true
		} else if now.Sub(h.grew) > 2*h.tail.options.Recent && !f.grew.IsZero() {
			f.rows = recent.Rows{}
		}
	}
}

// setAside leaves out the recordings that are dated later than the one that runs now, as after a wrong
// clock was set right. Since time never counts twice, they would hide all of that one's samples.
func (h *TailHost) setAside(now time.Time) {
	all := h.current()
	if len(all) == 0 {
		return
	}
	h.grew = slices.MaxFunc(all, func(a, b *followed) int { return a.grew.Compare(b.grew) }).grew
	growing := func(f *followed) bool { return h.grew.Sub(f.grew) < Patience }
	distance := func(f *followed) time.Duration { return now.Sub(time.Unix(0, f.latest.LastNs)).Abs() }
	present := slices.MinFunc(lists.Filter(all, growing), func(a, b *followed) int { return cmp.Compare(distance(a), distance(b)) })
	if present.grew.IsZero() {
		return
	}
	for _, f := range all {
		slack := Patience
		if growing(f) { // the files of one may just be slow to arrive
			slack = time.Minute
		}
		ahead := time.Duration(f.latest.LastNs - present.latest.LastNs)
		if ahead > slack && (f.latest.Ended || !present.latest.Ended) {
			f.aside, f.rows = true, recent.Rows{}
		}
	}
}

// current returns the recordings that are not set aside.
func (h *TailHost) current() []*followed {
	return lists.Filter(slices.Collect(maps.Values(h.recordings)), func(f *followed) bool { return !f.aside })
}

// misdated has a warning for each recording that is set aside.
func (h *TailHost) misdated() (warnings []error) {
	for _, id := range slices.Sorted(maps.Keys(h.recordings)) {
		if f := h.recordings[id]; f.aside {
			warnings = append(warnings, fmt.Errorf("%s: recording %s is left out, as it is dated %s, which is later than the host's newest: a clock was wrong",
				h.Name, id, time.Unix(0, f.latest.FirstNs).Format(time.RFC3339)))
		}
	}
	return warnings
}
