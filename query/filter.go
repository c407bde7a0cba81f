package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query/internal/axis"
	"github.com/rdmarec/rdmarec/schema"
)

// A filter is a selection that has been checked against a capture.
type filter struct {
	set                      *samples.Set
	hosts, devices, counters *selector.Selector
	labels                   selector.Labels
	phases                   phases
	// signals is set if the series of the source host need not be spelled.
	signals bool
	// time is the selected time. Its slots are phases, or all 0.
	time axis.Axis
}

// compile returns a filter that has just the selection's globs.
func compile(s Selection) (f *filter, err error) {
	f = &filter{signals: s.Signals}
	if f.hosts, err = selector.NewHosts(s.Hosts); err != nil {
		return nil, err
	}
	if f.devices, err = selector.NewDevices(s.Devices); err != nil {
		return nil, err
	}
	if f.counters, err = selector.New("counter", s.Counters); err != nil {
		return nil, err
	}
	f.labels, err = selector.NewLabels(s.Labels)
	return f, err
}

func (c *Capture) newFilter(s Selection, byPhase bool) (*filter, error) {
	f, err := compile(s)
	if err != nil {
		return nil, err
	}
	f.set = c.snapshot()
	f.phases = newPhases(f.set.Marks)
	if start, _ := c.Span(); start.IsZero() {
		return nil, fmt.Errorf("the capture holds %w yet", ErrNoSamples)
	}
	if err := f.checkLabels(); err != nil {
		return nil, err
	}
	if err := f.checkNames(c); err != nil {
		return nil, ofKind(ErrNoMatch, err)
	}
	return f, f.selectTime(s, byPhase)
}

func labelsOf(r *samples.Recording) []string {
	var pairs []string
	for key, value := range r.Labels {
		pairs = append(pairs, key+"="+value)
	}
	return pairs
}

func (f *filter) checkLabels() error {
	var known []string
	for _, r := range f.set.Recordings {
		known = append(known, labelsOf(r)...)
	}
	for _, labels := range f.labels {
		// To exclude every label is fine, as long as some recording has none.
		if err := labels.Check(known); err != nil && labels.Includes() {
			return ofKind(ErrNoMatch, err)
		}
	}
	return nil
}

func (f *filter) matchesRecording(r *samples.Recording) bool {
	return f.hosts.Match(r.Host, cmp.Or(r.SharedName, r.Host)) && f.labels.Match(r.Labels)
}

// checkNames checks each list against what the lists before it have left.
func (f *filter) checkNames(c *Capture) error {
	hosts, devices, counters := map[string]bool{}, map[string]bool{}, map[string]bool{}
	ofPorts := map[string]bool{}
	for _, r := range f.set.Recordings {
		hosts[r.Host], hosts[cmp.Or(r.SharedName, r.Host)] = true, true
		if !f.matchesRecording(r) {
			continue
		}
		aliases := f.aliases(r)
		for _, s := range r.Series {
			if _, seen := devices[s.Device]; !seen {
				devices[s.Device] = f.devices.Match(s.Device)
			}
			if devices[s.Device] {
				name := c.catalog.Rename(s.Counter)
				counters[name] = true
				if s.Source != schema.SourceHost {
					ofPorts[name] = true
				}
				if alias := aliases[s.Counter]; alias != "" {
					counters[alias], ofPorts[alias] = true, true
				}
			}
		}
	}
	f.signals = f.signals || !slices.ContainsFunc(slices.Collect(maps.Keys(ofPorts)), func(name string) bool { return f.counters.Match(name) })
	if err := f.hosts.Check(slices.Collect(maps.Keys(hosts))); err != nil {
		return err
	}
	if len(devices) == 0 {
		return usage.Errorf("no recording has both these hosts and these labels: rdmarec info lists them")
	}
	if err := f.devices.Check(slices.Collect(maps.Keys(devices))); err != nil {
		return err
	}
	return f.counters.Check(slices.Collect(maps.Keys(counters)))
}

// passesOver reports whether a series is one of the source host that was not asked for.
func (f *filter) passesOver(s *schema.Series) bool {
	return s.Source == schema.SourceHost && !f.signals && !f.devices.Spells(s.Device) && !f.counters.Spells(s.Counter)
}

func (f *filter) selectTime(s Selection, byPhase bool) error {
	if !s.From.IsZero() && !s.To.IsZero() && !s.From.Before(s.To) {
		return usage.Errorf("%w: its start must be before its end", ErrEmptyRange)
	}
	if s.Phase != "" && !slices.Contains(f.phases.names, s.Phase) {
		if len(f.phases.names) == 1 {
			return ofKind(ErrNoPhase, usage.Errorf("no phase is named %q: the capture has no marks, which rdmarec mark adds", s.Phase))
		}
		return ofKind(ErrNoPhase, usage.Errorf("no phase is named %q: the nearest are %s", s.Phase, selector.Quoted(selector.Nearest(s.Phase, f.phases.names[1:], 3))))
	}
	all := axis.Axis{{EndNs: axis.MaxNs}}
	if byPhase || s.Phase != "" {
		all = f.phases.axis
	}
	for span := range all.Within(boundNs(s.From, 0), boundNs(s.To, axis.MaxNs)) {
		if s.Phase == "" || f.phases.names[span.Slot] == s.Phase {
			f.time = append(f.time, span)
		}
	}
	return nil
}

func boundNs(t time.Time, unset int64) int64 {
	if t.IsZero() {
		return unset
	}
	return min(max(int64(t.Sub(time.Unix(0, 0))), 0), axis.MaxNs)
}

// bounds returns the start of the selected time and its end, which it does not include. There must be some.
func (f *filter) bounds() (fromNs, toNs int64) { return f.time[0].StartNs, f.time[len(f.time)-1].EndNs }

func (c *Capture) errNoSamples() error {
	start, end := c.Span()
	return ofKind(ErrNoSamples, usage.Errorf("no selected series has samples in that time: the capture runs for %v from %s",
		end.Sub(start).Round(time.Millisecond), start.Format(time.RFC3339)))
}
