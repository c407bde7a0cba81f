package samples

import (
	"math"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/schema"
)

// A Change is the ports and paces that hold from some time on, where they differ from those before.
type Change = capfile.Facts

// Facts are those of a recording in a range of time.
type Facts struct {
	// Ports are as they stood at the end of the range.
	Ports []schema.Port
	// Links has each device's speeds, at least through the range.
	Links map[string]series.Link
	// Intervals has each stream's sampling interval, by its ID.
	Intervals map[int]Interval
}

// An Interval is the longest time between reads that a stream aimed for.
type Interval struct {
	Ns int64
	// Down is set if its port was down throughout. Otherwise, the slow pace of a port that is down does not count.
	Down bool
}

// During returns the facts from fromNs up to toNs.
func (r *Recording) During(fromNs, toNs int64) Facts {
	f := Facts{Links: map[string]series.Link{}, Intervals: map[int]Interval{}}
	var tally capfile.Tally
	for c := range r.Changes(fromNs, toNs) {
		down := map[string]bool{}
		for _, port := range c.Ports {
			speed := series.Speed{FromNs: c.StartNs, BitsPerSecond: port.BitsPerSecond, Down: port.State == "DOWN"}
			// A change is noticed late. Traffic may use a higher speed before then, and a lower one no sooner.
			if was := f.Links[port.Device].At(math.MaxInt64); was.BitsPerSecond > 0 && !was.Down && (speed.Down || speed.BitsPerSecond <= was.BitsPerSecond) {
				for _, event := range c.Events {
					if event.Kind == schema.PortChanged && event.Device == port.Device {
						speed.FromNs = max(c.StartNs, event.TimeNs)
					}
				}
			}
			down[port.Device] = speed.Down
			if speed.FromNs < toNs {
				f.Ports = tally.AddPorts(f.Ports, []schema.Port{port})
				f.Links[port.Device] = f.Links[port.Device].With(speed)
			}
		}
		for _, stream := range c.Streams {
			next := Interval{stream.IntervalNs, down[stream.Device] || f.Links[stream.Device].At(math.MaxInt64).Down}
			was, known := f.Intervals[stream.ID]
			if !known || c.StartNs <= fromNs || was.Down && !next.Down || was.Down == next.Down && next.Ns > was.Ns {
				f.Intervals[stream.ID] = next
			}
		}
	}
	return f
}
