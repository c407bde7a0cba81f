package show

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

// Events prints a capture's events and marks in time order.
func Events(w io.Writer, format table.Format, c *query.Capture) error {
	type event = diagnose.Event
	covered := wholeOf(c)
	events := diagnose.Events(covered)
	for _, m := range c.Marks() {
		events = append(events, event{Event: schema.Event{TimeNs: m.TimeNs, Kind: "mark", Detail: m.Name}})
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.TimeNs, b.TimeNs) })

	columns := table.Columns[event]{
		table.Figure("time", "time", func(e event) time.Time { return time.Unix(0, e.TimeNs) }, func(t time.Time) string { return when.Format(t, 3) }),
		table.Fact("host", func(e event) string { return e.Host }).Shown("host", func(e event) string { return hostCell(covered, e.Host) }),
		table.Fact("recording", func(e event) string { return e.Recording }),
		table.Name("device", func(e event) string { return e.Device }),
		table.Name("kind", func(e event) string { return string(e.Kind) }),
		table.Name("detail", func(e event) string { return e.Detail }),
		table.Fact("step_seconds", func(e event) time.Duration { return time.Duration(e.StepNs) }),
	}
	if format != table.Table {
		return columns.Write(w, format, events)
	}
	var footer []string
	if len(events) == 0 {
		footer = []string{"There is no event or mark."}
	}
	return printPage(w, Headline(covered), []*table.Text{columns.Text(events)}, footer)
}
