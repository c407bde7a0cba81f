package diagnose

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/loop"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A Loop holds the steps of a job, as its bytes show them.
type Loop struct {
	// Steps are in time order. If there are none, Absence says why.
	Steps   []Step
	Absence Absence
	// Hosts and Ports are those whose traffic follows the loop.
	Hosts []Host
	Ports []Port
	// Findings are of the kinds LateHost, SlowLink, Stall, Slowdown and Clock, the costliest first.
	Findings []Finding
	// Resolution is the length of the windows in which the bytes were looked at.
	Resolution time.Duration
	Simulated  bool

	// selection is that of the bytes, and txCounters names those that each of Ports sent.
	selection  query.Selection
	txCounters map[Port]string
}

// An Absence says why a loop has no steps. Later releases may add reasons.
type Absence string

// The reasons for which there are no steps.
const (
	// NoBytes means that no selected port has counters of the bytes that it sends and receives.
	NoBytes Absence = "no-bytes"
	// NoTraffic means that those counters stood still.
	NoTraffic Absence = "no-traffic"
	// TooCoarse means that they were read, or refreshed, too seldom to show the steps of most jobs.
	TooCoarse Absence = "too-coarse"
	// NoLoop means that no pause came back after equal bytes at least five times.
	NoLoop Absence = "no-loop"
)

// A Step is one turn of the job's loop. It starts where the loop's longest
// quiet stretch starts, so it holds the computing and then the traffic.
type Step struct {
	Start, End time.Time
	// Network is the time in which the job's traffic flowed, and Bytes what all hosts sent.
	Network time.Duration
	Bytes   int64
	// LastHost joined last, and the others waited for it for Wait. It is empty if that cannot be told.
	LastHost string
	Wait     time.Duration
	// Joined is when it did. If the step has several bursts, Wait covers them all and Joined is that of the longest wait.
	Joined time.Time
}

// Length returns how long the step took.
func (s Step) Length() time.Duration { return s.End.Sub(s.Start) }

// A Host sums up one host's part in the loop.
type Host struct {
	Name string
	// Late is how long after the median host it usually starts to send. It is negative if it starts before.
	Late time.Duration
	// Last counts the steps whose LastHost it is, and Wait adds up how long the others waited in them.
	Last int
	Wait time.Duration
	// TxRate and RxRate are in bytes a second, while it sends and while it receives.
	TxRate, RxRate float64
	// ClockOffset is how far its clock is ahead of the median host's, as far as the traffic shows.
	// The times of steps and findings are on the median host's clock.
	ClockOffset time.Duration
}

// Alike reports whether the traffic showed who waited for whom, and no host or link held the job back.
func (l *Loop) Alike() bool {
	return slices.ContainsFunc(l.Hosts, func(h Host) bool { return h.Last > 0 }) &&
		!slices.ContainsFunc(l.Findings, func(f Finding) bool { return !f.Kind.IsAboutCapture() })
}

// StepTime returns the length that this percentage of the steps stay at or under, or 0 if there are none.
// StepTime(50) is the usual step time.
func (l *Loop) StepTime(percentile float64) time.Duration {
	if len(l.Steps) == 0 {
		return 0
	}
	lengths := make([]time.Duration, len(l.Steps))
	for i, s := range l.Steps {
		lengths[i] = s.Length()
	}
	slices.Sort(lengths)
	return lengths[min(max(int(math.Ceil(percentile/100*float64(len(lengths))))-1, 0), len(lengths)-1)]
}

// MeanStep returns the mean length of the steps, of their time on the network, and of their bytes. There must be some.
func (l *Loop) MeanStep() (length, network time.Duration, bytes float64) {
	for _, s := range l.Steps {
		length, network, bytes = length+s.Length(), network+s.Network, bytes+float64(s.Bytes)
	}
	n := len(l.Steps)
	return length / time.Duration(n), network / time.Duration(n), bytes / float64(n)
}

// Steps finds the job's loop in the selected ports and time. It reads their
// bytes, whichever counters the selection names. Traffic with no loop is no error.
//
// Select all hosts of one job. A host that waits for one which is left out may look late itself.
func Steps(ctx context.Context, c *query.Capture, selection query.Selection) (*Loop, error) {
	if _, err := c.Coverage(selection); err != nil { // also a counter that matches nothing is refused
		return nil, err
	}
	selection.Counters = nil
	covered, err := coverDevices(c, selection)
	if err != nil {
		return nil, err
	}
	if selection.Counters = byteCounters(covered); len(selection.Counters) == 0 {
		return &Loop{Absence: NoBytes, Simulated: covered.Simulated}, nil
	}
	grid, err := c.Grid(ctx, selection, query.Shape{})
	if errors.Is(err, query.ErrNoSamples) { // other counters may have been read for longer
		return &Loop{Absence: NoBytes, Simulated: covered.Simulated}, nil
	} else if err != nil {
		return nil, err
	}
	if step := loop.Resolution(lists.Map(grid.Series, func(s query.Series) time.Duration { return s.Resolution })); step != grid.Step {
		if grid, err = c.Grid(ctx, selection, query.Shape{Step: step}); err != nil {
			return nil, err
		}
	}
	series, repeats := slices.Clone(grid.Series), repeatedPorts(covered)
	for i, s := range series {
		if repeats[Port{s.Host, s.Device}] {
			series[i].Counter = ""
		}
	}
	errStop := errors.New("no more blocks are wanted")
	found := StepsIn(series, grid.Step, covered.End.Sub(covered.Start), func(yield func(query.GridBlock) bool) {
		err = grid.Blocks(ctx, func(block query.GridBlock) error {
			if !yield(block) {
				return errStop
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	found.selection = selection
	found.allowForUnseen(c, covered)
	return found, nil
}

// StepsIn finds the loop in rates that do not come from a capture. The blocks lie on the multiples of
// step, in time order, and cover at most length. Of the series it uses tx_bytes and rx_bytes, or an
// interface's net.tx_bytes and net.rx_bytes, unless their Resolution is coarser than step.
func StepsIn(series []query.Series, step, length time.Duration, blocks iter.Seq[query.GridBlock]) *Loop {
	ports, columns := portsOf(series, step)
	l := &Loop{Resolution: step, Simulated: slices.ContainsFunc(columns, func(i int) bool { return series[i].Simulated })}
	if len(ports) == 0 {
		l.Absence = NoBytes
		return l
	}
	finder, rates := loop.NewFinder(ports, step, length), make([][]float64, len(columns))
	for block := range blocks {
		for i, column := range columns {
			rates[i] = block.Rates[column]
		}
		finder.Add(block.Time.UnixNano(), rates)
	}
	l.take(finder.Finish())
	return l
}

func (l *Loop) take(r *loop.Result) {
	// Steps of 200 ms, which are common, need at least ten windows.
	const coarsest = 20 * time.Millisecond
	switch {
	case len(r.Steps) > 0:
		l.Resolution = time.Duration(r.BinNs)
	case !r.HadTraffic:
		l.Absence = NoTraffic
	case l.Resolution > coarsest:
		l.Absence = TooCoarse
	default:
		l.Absence = NoLoop
	}
	places := map[string]int{}
	for i, h := range r.Hosts {
		places[h.Name] = i
		l.Hosts = append(l.Hosts, Host{Name: h.Name, Late: time.Duration(h.LateNs), TxRate: h.TxRate, RxRate: h.RxRate, ClockOffset: time.Duration(h.ClockNs)})
	}
	l.Steps = slices.Grow(l.Steps, len(r.Steps))
	for _, s := range r.Steps {
		step := Step{Start: time.Unix(0, s.StartNs), End: time.Unix(0, s.EndNs), Network: time.Duration(s.NetworkNs), Bytes: int64(s.Bytes)}
		if s.LastHost != "" {
			step.LastHost, step.Wait, step.Joined = s.LastHost, time.Duration(s.WaitNs), time.Unix(0, s.JoinedNs)
			h := &l.Hosts[places[s.LastHost]]
			h.Last, h.Wait = h.Last+1, h.Wait+step.Wait
		}
		l.Steps = append(l.Steps, step)
	}
	l.txCounters = map[Port]string{}
	for _, p := range r.Ports {
		port := Port{p.Host, p.Device}
		if l.Ports, l.txCounters[port] = append(l.Ports, port), byteNames[0]; p.Lossy {
			l.txCounters[port] = byteNames[2]
		}
	}
	for _, f := range r.Findings {
		l.Findings = append(l.Findings, l.finding(f, r.Ns()))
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

// repeatedPorts returns the devices whose bytes a port has counted already.
func repeatedPorts(covered query.Coverage) map[Port]bool {
	repeats := map[Port]bool{}
	for _, r := range covered.Recordings {
		for _, p := range r.Ports {
			if p.QPSet != nil {
				repeats[Port{r.Host, p.Device}] = true
			}
		}
	}
	return repeats
}

// portsOf returns the ports that count both directions, and for each the places of its two series.
func portsOf(series []query.Series, step time.Duration) (ports []loop.Port, columns []int) {
	type key struct {
		Port
		counter string
	}
	places := map[key]int{}
	for i, s := range series {
		if s.Resolution <= step {
			places[key{Port{s.Host, s.Device}, s.Counter}] = i
		}
	}
	for i, s := range series {
		name, port := slices.Index(byteNames, s.Counter), Port{s.Host, s.Device}
		if _, hasOwn := places[key{port, byteNames[0]}]; name != 0 && (name != 2 || hasOwn) || s.Resolution > step {
			continue
		}
		if rx, ok := places[key{port, byteNames[name+1]}]; ok {
			ports = append(ports, loop.Port{Host: s.Host, Device: s.Device, LinkRate: s.Full(), Lossy: name == 2})
			columns = append(columns, i, rx)
		}
	}
	return ports, columns
}
