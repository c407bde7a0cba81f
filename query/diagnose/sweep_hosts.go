package diagnose

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
)

// A flow is one direction of a host, through the ports that were busy during a row.
type flow struct {
	lanes []lane
	// sum meters all of them together, if there are several.
	sum meter
}

// rate is less than the sum of the ports' rates if they took turns.
func (f *flow) rate() float64 {
	ports := 0.0
	for _, l := range f.lanes {
		ports += l.rate
	}
	if together := f.sum.lane(nil); together.busySamples > 0 {
		return min(ports, together.rate)
	}
	return ports
}

// flowsOf returns the two directions of the median busy host, first the one that the wire rate is of.
func (r *SweepRow) flowsOf(lanes []lane) (along, against *flow) {
	sends := !slices.Contains(r.Notes, NoteReceived)
	hosts := lists.GroupBy(busyAmong(lists.Filter(lanes, func(l lane) bool { return l.sends() == sends })), func(l lane) string { return l.Host })
	flows := lists.Map(hosts, func(lanes []lane) *flow { return &flow{lanes: lanes} })
	slices.SortStableFunc(flows, func(a, b *flow) int { return cmp.Compare(a.rate(), b.rate()) })
	along = flows[len(flows)/2]
	against = &flow{lanes: busyAmong(lists.Filter(lanes, func(l lane) bool { return l.sends() != sends && l.Host == along.lanes[0].Host }))}
	return along, against
}

// readHosts fills in the rates of whole hosts, which is what the figure of a collective describes.
// The selection is that of the bytes.
func (s *sweep) readHosts(ctx context.Context, c *query.Capture, selection query.Selection) error {
	flows, needsSums := make([][]*flow, len(s.rows)), false
	for i := range s.rows {
		if row := &s.rows[i]; !math.IsNaN(row.WireRate) {
			along, against := row.flowsOf(s.lanes[i])
			flows[i], row.Ports = []*flow{along, against}, len(along.lanes)
			needsSums = needsSums || row.Ports > 1
		}
	}
	if needsSums {
		err := c.Timeline(ctx, selection, query.Shape{SumDevices: true}, 0, func(sum *query.Series, w query.Window) {
			s.overlaps(w, func(i int, seconds float64) {
				for _, f := range flows[i] {
					if len(f.lanes) > 1 && f.lanes[0].Host == sum.Host && f.lanes[0].Counter == sum.Counter {
						f.sum.add(w.Mean, seconds)
					}
				}
			})
		})
		if err != nil {
			return err
		}
	}
	for i, both := range flows {
		if both == nil {
			continue
		}
		row := &s.rows[i]
		row.HostRate = math.Round(both[0].rate())
		if row.countsBothWays() && len(both[1].lanes) > 0 {
			row.BothWaysRate = row.HostRate + math.Round(both[1].rate())
		}
	}
	return nil
}
