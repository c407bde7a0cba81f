package follow

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// describeEvery is long because a port's facts may cost a firmware command. A
// port that is down is asked about once a second, to be read again soon after it is up.
const (
	describeEvery     = 5 * time.Second
	describeDownEvery = 700 * time.Millisecond
)

func (p *port) nextLook() time.Time {
	if p.State == "DOWN" {
		return time.Now().Add(describeDownEvery)
	}
	return time.Now().Add(describeEvery)
}

func (f *Follower) note(kind schema.EventKind, device, detail string) {
	f.Drain.Note(schema.Event{TimeNs: f.Planner.Clock.Now(), Kind: kind, Device: device, Detail: detail})
}

// reconcile makes the followed ports agree with a census.
func (f *Follower) reconcile(census []source.Port) {
	present := make(map[string]source.Port, len(census))
	for _, found := range census {
		present[found.Identity] = found
	}
	var removed, renamed []*port
	for _, p := range f.ports {
		switch found, there := present[p.Identity]; {
		case !there || p.isGone():
			removed = append(removed, p)
		case found.Device != p.found.Device:
			renamed = append(renamed, p)
		default:
			p.found = found
		}
	}
	f.drop(slices.Concat(removed, renamed)...)
	for _, p := range removed {
		if p.Vacant() {
			continue
		}
		f.note(schema.DeviceRemoved, p.Device, "")
		if p.Class == source.RDMA || p.Class == source.CXI {
			f.Planner.Warn("%s is gone: it is recorded again if it returns", p.Device)
		}
	}
	for _, p := range renamed {
		// It stays selected, whatever it is called now.
		f.note(schema.DeviceRenamed, f.adopt(present[p.Identity]).Device, "was "+p.Device)
	}
	// A sampler may have found a port gone since the census saw it.
	f.welcome(slices.DeleteFunc(census, func(found source.Port) bool {
		return slices.ContainsFunc(removed, func(p *port) bool { return p.Identity == found.Identity })
	}))
}

// isGone reports whether a sampler has found that the port is no more.
func (p *port) isGone() bool {
	return slices.ContainsFunc(p.streams, func(s *stream) bool { return s.Exited() })
}

// welcome adopts new ports. A device must have been there for two censuses, as
// it enters sysfs, netlink and /dev at different moments.
func (f *Follower) welcome(census []source.Port) {
	followed := make(map[string]bool, len(f.ports))
	for _, p := range f.ports {
		followed[p.Identity] = true
	}
	strangers := map[string]bool{}
	for _, found := range census {
		switch {
		case followed[found.Identity] || !f.selects(found):
		case f.strangers[found.Identity] || found.Class == source.QPSet:
			f.note(schema.DeviceAdded, f.adopt(found).Device, "")
		default:
			strangers[found.Identity] = true
		}
	}
	f.strangers = strangers
}

// inspect looks for what has changed without a port coming or going.
func (f *Follower) inspect() {
	f.noteClockStep()
	for _, p := range f.ports {
		f.noteOutages(p)
		switch {
		case p.dueAt.IsZero() || time.Now().Before(p.dueAt):
		case p.hasStreams():
			f.describe(p)
		default:
			f.open(p)
		}
	}
}

func (f *Follower) noteClockStep() {
	clock := f.Planner.Clock
	if step := clock.CheckStep(clock.Now()); step != f.stepNs {
		detail := fmt.Sprintf("the wall clock stepped by %v; the recording keeps its own time", time.Duration(step-f.stepNs).Round(time.Microsecond))
		f.Drain.Note(schema.Event{TimeNs: clock.Now(), Kind: schema.ClockStepped, Detail: detail, StepNs: step - f.stepNs})
		f.Planner.Warn("the wall clock was stepped: the recording keeps its own time, so marks from now on are off by the step")
		f.stepNs = step
	}
}

func (f *Follower) noteOutages(p *port) {
	for _, s := range p.streams {
		outage, found := s.Outage()
		if found && !s.failing {
			f.Drain.Note(schema.Event{TimeNs: outage.StartNs, Kind: schema.ReadsFailing, Device: p.Device, Detail: s.planned.Source + ": " + outage.Err.Error()})
			f.Planner.Warn("%s: reads through %s failed (%v): they are counted, and tried again", p.Device, s.planned.Source, outage.Err)
		}
		if outage.EndNs != 0 {
			f.Drain.Note(schema.Event{TimeNs: outage.EndNs, Kind: schema.ReadsResumed, Device: p.Device, Detail: s.planned.Source})
		}
		s.failing = found && outage.EndNs == 0
	}
}

func (f *Follower) describe(p *port) {
	p.dueAt = time.Time{}
	if p.Class == source.QPSet {
		return
	}
	bare := p.bare()
	f.aside(func() (_, _ func()) {
		var described source.Port
		if !source.Reliably(func() { described = f.Census.Describe(bare) }) {
			described = source.Port{}
		}
		return func() { f.described(p, described) }, nil
	})
}

func (f *Follower) described(p *port, now source.Port) {
	defer func() { p.dueAt = p.nextLook() }()
	changes := differences(p.Port.Port, now.Port)
	// A port without a state is on its way out, or could not be looked at.
	if changes == "" || now.State == "" || !slices.Contains(f.ports, p) {
		return
	}
	f.note(schema.PortChanged, p.Device, changes)
	f.Drain.SetPort(now.Port)
	p.Port = now
	f.pace()
}

func differences(was, is schema.Port) string {
	var changes []string
	for _, fact := range []struct {
		name    string
		was, is any
	}{
		{"state", was.State, is.State},
		{"Gb/s", float64(was.BitsPerSecond) / 1e9, float64(is.BitsPerSecond) / 1e9},
		{"lanes", was.Width, is.Width},
		{"MTU", was.MTU, is.MTU},
		{"interface", was.Interface, is.Interface},
		{"PCIe link", was.PCILink, is.PCILink},
	} {
		if fact.was != fact.is {
			changes = append(changes, fmt.Sprintf("%s from %v to %v", fact.name, fact.was, fact.is))
		}
	}
	return strings.Join(changes, ", ")
}
