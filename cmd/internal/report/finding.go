package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A finding is something that the reader should look at first.
type finding struct {
	Topic, Title string
	Details      []string
	ports        []*port
	// counter is the one that shows it best, if any does.
	counter string
}

// find adds a detail to the finding with this topic and these ports, which it makes if there is none.
func (r *report) find(topic string, ports []*port, claim, detail string) *finding {
	i := slices.IndexFunc(r.findings, func(f *finding) bool { return f.Topic == topic && slices.Equal(f.ports, ports) })
	if i < 0 {
		i = len(r.findings)
		r.findings = append(r.findings, &finding{Topic: topic, Title: title(ports, claim), ports: ports})
	}
	for _, p := range ports {
		p.flagged = true
	}
	r.findings[i].Details = append(r.findings[i].Details, detail)
	return r.findings[i]
}

func title(ports []*port, claim string) string { return some(ports, (*port).name) + ": " + claim }

// apart gives each of a few items a finding of its own, and many items one together.
func apart[T any](items []T) [][]T {
	if len(items) > 3 {
		return [][]T{items}
	}
	return slices.Collect(slices.Chunk(items, 1))
}

func (r *report) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *report) findSaturation() {
	if stuck := seriesOf(r.ports, noted(query.NoteSaturated)); len(stuck) > 0 {
		// It flags no port: on old InfiniBand fabrics it would flag them all.
		ports := portsWith(stuck)
		r.findings = append(r.findings, &finding{
			Topic: "Saturated", Title: title(ports, "a counter is stuck at its top"), ports: ports,
			Details: []string{where(stuck) + ". Such a counter counts nothing more until it is cleared, so its silence is no sign of health."},
		})
	}
}

// An event is something that happened to a selected port, or to its host if port is nil.
type event struct {
	schema.Event
	host string
	port *port
}

// events returns those of the selected ports and time, host by host.
func (r *report) events() []event {
	ports := map[portKey]*port{}
	for _, p := range r.ports {
		ports[portKey{p.host, p.Device}] = p
	}
	var events []event
	for _, recording := range r.covered.Recordings {
		for _, e := range recording.Events {
			p := ports[portKey{recording.Host, e.Device}]
			if (p != nil || e.Device == "") && r.selects(time.Unix(0, e.TimeNs)) {
				events = append(events, event{e, recording.Host, p})
			}
		}
	}
	return events
}

// selects reports whether a moment lies in the selected time.
func (r *report) selects(t time.Time) bool {
	s := r.selection
	if t.Before(s.From) || !s.To.IsZero() && t.After(s.To) {
		return false
	}
	return s.Phase == "" || slices.ContainsFunc(r.phases, func(p query.Phase) bool {
		return p.Name == s.Phase && !t.Before(p.Start) && !t.After(p.End)
	})
}

// findChanges finds the ports that changed or went away. Per-QP sets do so all the time.
func (r *report) findChanges() {
	changes := filter(r.events(), func(e event) bool {
		return e.port != nil && e.port.QPSet == nil && (e.Kind == schema.PortChanged || e.Kind == schema.DeviceRemoved)
	})
	if len(changes) == 0 {
		return
	}
	var ports []*port
	for _, same := range groupBy(changes, func(e event) *port { return e.port }) {
		ports = append(ports, same[0].port)
	}
	r.find("Change", ports, "changed during the capture", some(changes, func(e event) string {
		what := plain(e.Detail)
		if e.Kind == schema.DeviceRemoved {
			what = "removed"
		}
		return fmt.Sprintf("%s (%s) by %s", e.port.name(), what, when.Format(time.Unix(0, e.TimeNs), 0))
	})+".")
}
