package recorder

import (
	"errors"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/recorder/internal/follow"
	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// A PortListing is what can be recorded of one port.
type PortListing struct {
	schema.Port
	// Sources holds those that are meant for this kind of port, the best first.
	Sources []SourceListing
	// Counters holds the selected counters, each from its best source.
	Counters []CounterListing
	// Streams holds what a recording with the same [Config] would start to read.
	Streams []StreamListing
}

// A StreamListing is what one source would read of a port at one pace.
type StreamListing struct {
	Source string
	// Counters is how many it would record.
	Counters int
	Interval time.Duration
	// ReadTime is what a read takes.
	ReadTime time.Duration
}

// Busy returns the share of the time that the stream would spend in reads.
func (s StreamListing) Busy() float64 { return float64(s.ReadTime) / float64(s.Interval) }

// A SourceListing is what one source can do for a port.
type SourceListing struct {
	Name string
	// Err says why the source is not to be had.
	Err error
	// Counters is how many it would record if it were the only source.
	Counters int
	// ReadTime is what a read of its fastest stream takes.
	ReadTime time.Duration
	// MinInterval is the shortest interval at which that stream is not slowed.
	MinInterval time.Duration
}

// A CounterListing is one counter as it stands.
type CounterListing struct {
	schema.Series
	// Value is meaningless unless HasValue is set.
	Value    uint64
	HasValue bool
	// Default is set if the counter is recorded without being named.
	Default bool
	// Optional is set if it can be switched on and off, and Off if it is off.
	Optional, Off bool
}

// List returns the selected ports. It reads their counters a few times, and
// switches nothing on.
func List(config Config) ([]PortListing, error) {
	listings, err := list(config, registry)
	return listings, classify(err)
}

func list(config Config, registry []registration) ([]PortListing, error) {
	s, err := newSetup(config, registry)
	if err != nil {
		return nil, err
	}
	ports, err := s.findPorts()
	if err != nil {
		return nil, err
	}
	var listings []PortListing
	var offered []string
	var recorded []follow.Opened
	for _, port := range ports {
		if port = s.census.Describe(port); port.Vacant() {
			continue
		}
		listing := PortListing{Port: port.Port}
		for _, one := range s.planner.Sources {
			listing.Sources = append(listing.Sources, s.listSource(port, one)...)
		}
		planned := s.planEverything(port)
		for _, counter := range planned.Offered {
			offered = append(offered, counter.Counter)
			if s.planner.Counters.Match(counter.Counter) {
				listing.Counters = append(listing.Counters, listCounter(counter, planned))
			}
		}
		listings = append(listings, listing)
		recorded = append(recorded, follow.Opened{Port: port, Plan: s.planAsRecorded(port)})
	}
	follow.PaceAtStart(recorded, s.config.cpus())
	for i, port := range recorded {
		for _, stream := range port.Plan.Streams {
			listings[i].Streams = append(listings[i].Streams, StreamListing{stream.Source, len(stream.Outputs), stream.Interval, stream.ReadTime})
		}
	}
	if err := s.checkPatterns(s.planner.Counters, offered, hostsignal.Names()); err != nil {
		return nil, err
	}
	for _, warning := range s.planner.Catalog.Unmatched(offered) {
		s.planner.Warn("%s", warning)
	}
	return listings, nil
}

// listSource returns nothing for a source that is not meant for the port.
func (s *setup) listSource(port source.Port, one plan.Source) []SourceListing {
	alone := s.planner
	alone.Sources, alone.Gentle = []plan.Source{one}, false
	planned := alone.Open(port)
	planned.Close()

	listing := SourceListing{Name: one.Name}
	switch {
	case len(planned.Streams) > 0:
		fastest := slices.MinFunc(planned.Streams, func(a, b *plan.Stream) int { return int(a.Nominal - b.Nominal) })
		listing.ReadTime, listing.MinInterval = fastest.ReadTime, fastest.UsefulInterval()
		for _, stream := range planned.Streams {
			listing.Counters += len(stream.Outputs)
		}
	case len(planned.Refusals) > 0:
		listing.Err = planned.Refusals[0].Err
	case len(planned.Offered) == 0:
		if _, err := one.Offer(port); errors.Is(err, source.ErrForeign) || !one.Serves(port) {
			return nil
		}
		listing.Err = errors.New("none of its counters can be read")
	}
	return []SourceListing{listing}
}

func (s *setup) planAsRecorded(port source.Port) *plan.Plan {
	if port.OnRequest && !s.devices.Selects(port) {
		return new(plan.Plan)
	}
	planned := s.planner.Open(port)
	planned.Close()
	return planned
}

// planEverything plans all that the selection matches, default or not, and closes it.
func (s *setup) planEverything(port source.Port) *plan.Plan {
	planner := s.planner
	if !s.config.namesCounters() {
		planner.Counters, _ = selector.New("counter", append([]string{"*"}, s.config.Counters...)) // these have compiled before
	}
	planned := planner.Open(port)
	planned.Close()
	return planned
}

func listCounter(counter source.Counter, planned *plan.Plan) CounterListing {
	listing := CounterListing{Series: counter.Series, Default: !counter.OnRequest, Optional: counter.Optional, Off: counter.Off}
	for _, stream := range planned.Streams {
		for _, output := range stream.Outputs {
			if output.Counter != counter.Counter {
				continue
			}
			listing.HasValue = true
			for _, i := range output.Inputs {
				listing.Value += stream.Sample.Values[i] * max(output.Scale, 1)
				listing.HasValue = listing.HasValue && stream.Sample.Has(i)
			}
		}
	}
	return listing
}
