package diagnose

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
	"github.com/rdmarec/rdmarec/schema"
)

// Steps finds every job in the selected ports and time, with its steps and what held it back. It reads
// their bytes, whichever counters the selection names. Traffic with no loop is no error.
//
// Select all hosts of a job. A host that waits for one which is left out may look late itself.
func Steps(ctx context.Context, c *query.Capture, selection query.Selection) (*Loop, error) {
	if _, err := c.Coverage(selection); err != nil { // also a counter that matches nothing is refused
		return nil, err
	}
	l, err := findJobs(ctx, c, selection)
	if err != nil || len(l.Steps) > 0 || selection.From.IsZero() || selection.Phase != "" {
		return l, err
	}
	// A range that holds only the silence of a hang shows no job, so the search goes back for it.
	const farthest = time.Hour
	for back := time.Minute; l.Absence != NoBytes && back < 2*farthest; back *= 8 {
		wider := selection
		wider.From = selection.From.Add(-back)
		earlier, err := findJobs(ctx, c, wider)
		if err != nil {
			return nil, err
		}
		hangs := lists.Filter(earlier.Findings, func(f Finding) bool { return f.Kind == Hang && f.End.After(selection.From) })
		if len(hangs) > 0 {
			earlier.Findings = hangs
			return earlier, nil
		}
		if len(earlier.Steps) > 0 || !slices.ContainsFunc(c.Recordings(), func(r query.Recording) bool { return r.Start.Before(wider.From) }) {
			break
		}
	}
	return l, nil
}

func findJobs(ctx context.Context, c *query.Capture, selection query.Selection) (*Loop, error) {
	selection.Counters = nil
	covered, err := coverDevices(c, selection)
	if err != nil {
		return nil, err
	}
	l := &Loop{Absence: NoBytes, Simulated: covered.Simulated, txCounters: map[Port]string{}}
	if selection.Counters = byteCounters(covered); len(selection.Counters) == 0 {
		return l, nil
	}
	grid, err := c.Grid(ctx, selection, query.Shape{})
	if errors.Is(err, query.ErrNoSamples) { // other counters may have been read for longer
		return l, nil
	} else if err != nil {
		return nil, err
	}
	if step := resolution(grid.Series); step != grid.Step {
		if grid, err = c.Grid(ctx, selection, query.Shape{Step: step}); err != nil {
			return nil, err
		}
	}
	ports, columns := portsOf(grid.Series, grid.Step)
	if l.Resolution, l.selection = grid.Step, selection; len(ports) == 0 {
		return l, nil
	}
	l.Simulated = slices.ContainsFunc(columns, func(i int) bool { return grid.Series[i].Simulated })
	for i, p := range ports {
		l.txCounters[Port{p.Host, p.Device}] = grid.Series[columns[2*i]].Counter
	}

	var builder *timeline.Builder
	var jobs *collector
	rates := make([][]float64, len(columns))
	err = grid.Blocks(ctx, func(block query.GridBlock) error {
		if builder == nil {
			jobs = newCollector(block.Time)
			addLaunches(ports, covered, jobs.origin)
			builder = timeline.NewBuilder(ports, grid.Step.Seconds(), 0, jobs.add)
		}
		for i, column := range columns {
			rates[i] = block.Rates[column]
		}
		builder.Add(int64(block.Time.Sub(jobs.origin)/grid.Step), rates)
		return nil
	})
	if err != nil || builder == nil {
		return l, err
	}
	builder.Finish()
	jobs.finish(l, func(f Finding) []string { return leftOut(c, covered, f) }, c.LacksSamples())
	l.Absence = absence(l, builder.HadTraffic)
	return l, l.findCauses(ctx, c, selection)
}

func absence(l *Loop, hadTraffic bool) Absence {
	// Steps of 200 ms, which are common, need at least ten windows.
	const coarsest = 20 * time.Millisecond
	switch {
	case len(l.Steps) > 0:
		return ""
	case !hadTraffic:
		return NoTraffic
	case l.Resolution > coarsest:
		return TooCoarse
	}
	return NoLoop
}

// resolution returns the finest window that suits most series. It passes over those that are far coarser, as of a port that is down.
func resolution(series []query.Series) time.Duration {
	const finest = 100 * time.Microsecond
	all := lists.Map(series, func(s query.Series) time.Duration { return max(s.Resolution, finest) })
	slices.Sort(all)
	usable, _ := slices.BinarySearch(all, 10*all[(len(all)-1)/8]+1)
	return all[usable-1]
}

// leftOut returns the hosts that were recorded while a finding held, and are not selected.
func leftOut(c *query.Capture, covered query.Coverage, f Finding) []string {
	return lists.Distinct(lists.Filter(c.Recordings(), func(r query.Recording) bool {
		return r.Start.Before(f.End) && r.End.After(f.Start) && !slices.Contains(covered.Hosts, r.Host)
	}), func(r query.Recording) string { return r.Host })
}

// addLaunches tells the ports when they were recorded for a command, or under the label "job".
func addLaunches(ports []timeline.Port, covered query.Coverage, origin time.Time) {
	launches := map[string][]timeline.Launch{}
	for _, r := range covered.Recordings {
		if name := r.Labels["job"]; name != "" || len(r.Command) > 0 {
			span := timeline.Span{Start: r.Start.Sub(origin).Seconds(), End: r.End.Sub(origin).Seconds()}
			launches[r.Host] = append(launches[r.Host], timeline.Launch{Span: span, Recording: r.ID, Name: name})
		}
	}
	for i := range ports {
		ports[i].Launches = launches[ports[i].Host]
	}
}

// The counters of a port's bytes, sent and received, and then those of an interface's.
var byteNames = []string{"tx_bytes", "rx_bytes", "net.tx_bytes", "net.rx_bytes"}

// coverDevices is Coverage with only the selected devices' series: a counter that is named must be among those.
func coverDevices(c *query.Capture, selection query.Selection) (query.Coverage, error) {
	covered, err := c.Coverage(selection)
	if err != nil || len(selection.Devices) == 0 {
		return covered, err
	}
	devices, err := selector.NewDevices(selection.Devices)
	for i, r := range covered.Recordings {
		covered.Recordings[i].Series = lists.Filter(r.Series, func(s schema.Series) bool { return devices.Match(s.Device) })
	}
	return covered, err
}

func byteCounters(covered query.Coverage) (names []string) {
	for _, r := range covered.Recordings {
		for _, s := range r.Series {
			if slices.Contains(byteNames, s.Counter) && !slices.Contains(names, s.Counter) {
				names = append(names, s.Counter)
			}
		}
	}
	return names
}

// portsOf returns the ports that count both directions finely enough, and for each the places of its two series.
func portsOf(series []query.Series, step time.Duration) (ports []timeline.Port, columns []int) {
	for _, p := range query.BytesOfPorts(series) {
		if p.Tx >= 0 && p.Rx >= 0 && !series[p.Tx].PerQP && max(series[p.Tx].Resolution, series[p.Rx].Resolution) <= step {
			ports = append(ports, timeline.Port{Host: p.Host, Device: p.Device, LinkRate: series[p.Tx].Full(), Lossy: p.Interface})
			columns = append(columns, p.Tx, p.Rx)
		}
	}
	return ports, columns
}
