package show

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// Events prints a capture's events and marks in time order.
func Events(w io.Writer, format table.Format, c *query.Capture) error {
	type event struct {
		schema.Event
		host, recording string
	}
	var events []event
	covered := wholeOf(c)
	for _, r := range covered.Recordings {
		for _, e := range r.Events {
			events = append(events, event{e, r.Host, r.ID})
		}
	}
	for _, m := range c.Marks() {
		events = append(events, event{Event: schema.Event{TimeNs: m.TimeNs, Kind: "mark", Detail: m.Name}})
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.TimeNs, b.TimeNs) })

	if format == table.Table {
		t := table.NewText("time", "host", "device", "kind", "detail")
		for _, e := range events {
			t.Add(when.Format(time.Unix(0, e.TimeNs), 3), hostCell(covered, e.host), e.Device, string(e.Kind), e.Detail)
		}
		var footer []string
		if len(events) == 0 {
			footer = []string{"There is no event or mark."}
		}
		return printPage(w, Headline(covered), []*table.Text{t}, footer)
	}
	records := table.NewRecords(w, format, "time", "host", "recording", "device", "kind", "detail", "step_seconds")
	for _, e := range events {
		err := records.Write(time.Unix(0, e.TimeNs), table.Known(e.host), table.Known(e.recording), table.Known(e.Device), string(e.Kind), table.Known(e.Detail), table.Known(float64(e.StepNs)/1e9))
		if err != nil {
			return err
		}
	}
	return records.Close()
}
