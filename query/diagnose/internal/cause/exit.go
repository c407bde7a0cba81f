package cause

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

const unknownStatus = -1

// slack is how far from the start of a hang the end of a process may lie, and still be its cause.
func (e *evidence) slack() time.Duration { return e.Step + limits.dying }

// countProcesses notes when a host's processes became fewer than they usually are, for good.
// Helpers that come and go, such as a data loader's, never take them below that.
func (h *host) countProcesses(w query.Window, isUsual bool) {
	switch {
	case isUsual && (math.IsNaN(h.fewest) || w.Mean < h.fewest):
		h.fewest, h.fellAt = w.Mean, time.Time{}
	case !(w.Mean < h.fewest):
		h.fellAt = time.Time{}
	case h.fellAt.IsZero():
		h.fellAt = w.Start
	}
}

// firstExit returns the first end of a process that the job needs, from a time on.
func (h *host) firstExit(from time.Time) (first Exit, found bool) {
	if h.fellAt.After(from) {
		first, found = Exit{Time: h.fellAt, Status: unknownStatus}, true
	}
	for _, event := range h.events {
		at := time.Unix(0, event.TimeNs)
		isTheFall := found && first.Status == unknownStatus && at.Sub(first.Time).Abs() <= limits.blur
		counts := event.Kind == schema.CommandExited || event.Kind == schema.ProcessFailed && (isTheFall || hostsignal.IsCrash(event.Status))
		if counts && at.After(from) && (!found || isTheFall || at.Before(first.Time)) {
			first, found = Exit{Time: at, Status: event.Status}, true
		}
	}
	return first, found
}

func (h *host) finishedWell() bool {
	ends := lists.Filter(h.events, func(e schema.Event) bool { return e.Kind == schema.CommandExited })
	return len(ends) > 0 && !slices.ContainsFunc(ends, func(e schema.Event) bool { return e.Status != 0 })
}

// tryExit looks for the host on which a process ended first, as the job fell silent. An end
// long after that is a time-out's, or a user's. Of those that ended together, only a lone crash is the first.
func (e *evidence) tryExit() (v verdict) {
	if !e.Hang {
		return v
	}
	type ending struct {
		host string
		Exit
	}
	silence := e.During[0].Start
	var all []ending
	for name, h := range e.hosts {
		exit, found := h.firstExit(silence.Add(-e.slack()))
		if found {
			all = append(all, ending{name, exit})
		}
		v.looked = v.looked || slices.Contains(e.Suspects, name) && (found || h.signals[hostsignal.Device][hostsignal.Processes] != nil)
	}
	if len(all) == 0 {
		return v
	}
	slices.SortFunc(all, func(a, b ending) int { return a.Time.Compare(b.Time) })
	first := slices.DeleteFunc(slices.Clone(all), func(x ending) bool { return x.Time.Sub(all[0].Time) > 2*limits.blur })
	if len(first) > 1 {
		first = slices.DeleteFunc(first, func(x ending) bool { return !hostsignal.IsCrash(x.Status) })
	}
	if v.stoodOut = len(first) == 1 && slices.Contains(e.Suspects, first[0].host); !v.stoodOut {
		return v
	}
	culprit := first[0]
	if next := slices.IndexFunc(all, func(x ending) bool { return x.host != culprit.host }); next >= 0 {
		culprit.Lead = max(all[next].Time.Sub(culprit.Time), 1)
	}
	// Of hosts that all finish well, one is the first too.
	finished := !slices.ContainsFunc(slices.Collect(maps.Values(e.hosts)), func(h *host) bool { return !h.finishedWell() })
	// So is one of those that a user or a scheduler has asked to end.
	cancelled := hostsignal.SignalOf(culprit.Status) != 0 && !hostsignal.IsCrash(culprit.Status) &&
		slices.ContainsFunc(all, func(x ending) bool { return x.host != culprit.host && x.Status == culprit.Status })
	if culprit.Time.Sub(silence) <= e.slack() && !finished && !cancelled {
		v.found = []Answer{{Kind: Exited, Host: culprit.host, Device: hostsignal.Device, Counter: hostsignal.Processes, Exit: &culprit.Exit}}
	}
	return v
}
