package recorder

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/recorder/internal/follow"
	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/signals"
	"github.com/rdmarec/rdmarec/schema"
)

// Watch has the source host follow a process, with all its descendants and their
// cgroups. Any goroutine may call it, for each command that it has started.
func (r *Recorder) Watch(pid int) {
	if r.signals != nil {
		r.signals.Watch(pid)
	}
}

func (s *setup) checkSignals() error {
	c := &s.config
	if !slices.ContainsFunc(c.Sources, func(name string) bool { return name != schema.SourceHost }) {
		return classified{usage.Errorf("the source host only adds to a recording of ports: use --source auto, or netdev,host"), ErrNoDevice}
	}
	if interval := c.SourceIntervals[schema.SourceHost]; interval != 0 && interval < signals.ShortestInterval {
		return usage.Errorf("the source host is read at %s or less, as the kernel loses pressure that is read more often: lower its --rate", plan.Rate(signals.ShortestInterval))
	}
	return nil
}

// checkPatterns is [selector.Selector.Check], but beside a pattern that selects one of the names, others may name signals.
func (s *setup) checkPatterns(patterns *selector.Selector, names, ofSignals []string) error {
	err := patterns.Check(names)
	if s.hasSignals && slices.ContainsFunc(names, func(name string) bool { return patterns.Match(name) }) && patterns.Check(slices.Concat(names, ofSignals)) == nil {
		return nil
	}
	return err
}

// signalDevices returns the names that the signals' devices may have.
func signalDevices() []string {
	const mostGPUs = 64
	names := []string{hostsignal.Device}
	for i := range mostGPUs {
		names = append(names, fmt.Sprint(hostsignal.GPUPrefix, i))
	}
	return names
}

// openSignals keeps the signals when some ports are chosen, as they are about those ports' job too.
// It keeps them when only ports' counters are chosen if the user has named the source.
func (r *Recorder) openSignals(opened []follow.Opened) {
	s, c := r.setup, &r.setup.config
	if !s.hasSignals {
		return
	}
	counters := s.planner.Counters
	if c.names(schema.SourceHost) && !slices.ContainsFunc(hostsignal.Names(), func(name string) bool { return counters.Named(name) }) {
		counters, _ = selector.New("counter", slices.DeleteFunc(slices.Clone(c.Counters), func(p string) bool { return !strings.HasPrefix(p, "!") })) // they have compiled before
	}
	config := signals.Config{
		Options: s.planner.Options, Drain: r.drain, Interval: cmp.Or(c.SourceIntervals[schema.SourceHost], c.Interval), Named: c.names(schema.SourceHost),
		Excludes: func(device, counter string) bool { return s.devices.Excludes(device) || !counters.Match(counter) },
	}
	for _, counter := range hostsignal.Names() {
		config.GPUs = config.GPUs || strings.HasPrefix(counter, hostsignal.GPUPrefix) && slices.ContainsFunc(signalDevices(), func(device string) bool {
			return device != hostsignal.Device && !config.Excludes(device, counter)
		})
	}
	for _, port := range opened {
		if port.Port.QPSet == nil {
			config.Ports = append(config.Ports, port.Port.Port)
		}
	}
	r.signals = signals.New(config)
}

func (r *Recorder) runSignals(ctx context.Context) {
	if r.signals != nil {
		r.signals.Run(ctx)
	}
}
