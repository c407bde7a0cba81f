package live

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/query/diagnose"
)

// News picks the findings that no earlier diagnosis had. The zero value has seen none.
type News struct {
	// until says up to when each finding has been seen to hold.
	until map[string]time.Time
}

// Of takes the findings of the next diagnosis. One is old if it starts before the same one was last seen to hold.
func (n *News) Of(findings []diagnose.Finding) (news []diagnose.Finding) {
	seen := map[string]time.Time{}
	var latest time.Time
	for _, f := range findings {
		key := fmt.Sprintf("%s %q %q", f.Kind, f.Hosts, f.Devices)
		if f.Gap != nil {
			key += string(f.Gap.Cause)
		}
		if f.Start.After(n.until[key]) {
			news = append(news, f)
		}
		seen[key] = slices.MaxFunc([]time.Time{n.until[key], seen[key], f.End}, time.Time.Compare)
		latest = slices.MaxFunc([]time.Time{latest, f.End}, time.Time.Compare)
	}
	for key, until := range n.until {
		if _, again := seen[key]; !again && latest.Sub(until) < 2*LookBack {
			seen[key] = until
		}
	}
	n.until = seen
	return news
}

// An Ending tells when a capture has stopped growing. The zero value has seen no view.
type Ending struct {
	// grew is when a host last had more, by this machine's clock, or else when the first view was made.
	grew time.Time
	last map[string]time.Time
}

// IsOver takes the next view. It reports whether all recordings have ended, or have long had nothing new, as when they were killed.
func (e *Ending) IsOver(v *View) bool {
	const patience = 30 * time.Second
	last := map[string]time.Time{}
	for _, h := range v.Hosts {
		last[h.Name] = h.Last
	}
	if e.last == nil || !maps.EqualFunc(last, e.last, time.Time.Equal) {
		e.grew, e.last = v.Time, last
	}
	mayGoOn := func(h *Host) bool { return !h.Ended && (!h.Stale(v.Time) || e.Waited(v) < patience) }
	return len(v.Hosts) > 0 && !slices.ContainsFunc(v.Hosts, mayGoOn)
}

// Waited returns how long before the view the capture last grew.
func (e *Ending) Waited(v *View) time.Duration { return v.Time.Sub(e.grew) }
