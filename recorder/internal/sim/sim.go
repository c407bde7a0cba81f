// Package sim is a built-in NIC whose values follow from the time by formula.
// docs/sim.md states the formulas.
package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	mostDevices  = 256
	mostCounters = 8191

	linkBitsPerSecond = 200e9
	linkLanes         = 4
)

// The faults that the first device can have.
const (
	pauses    = "pauses"
	halfSpeed = "half-speed"
	resets    = "resets"
)

// A Source has the simulated devices.
type Source struct {
	clock             *clock.Clock
	devices, counters int
	faults            []string
	job               *job
}

// Config shapes the devices. For 0 it takes the defaults.
type Config struct {
	Devices, Counters int
	Faults            []string
	// Job describes a job whose traffic the devices carry.
	Job string
}

// New makes the devices.
func New(options *source.Options, config Config) (*Source, error) {
	devices, counters, faults := config.Devices, config.Counters, config.Faults
	if devices < 0 || devices > mostDevices {
		return nil, usage.Errorf("--sim-devices takes 1 to %d, not %d", mostDevices, devices)
	}
	if counters < 0 || counters > mostCounters {
		return nil, usage.Errorf("--sim-counters takes 1 to %d, not %d", mostCounters, counters)
	}
	for _, fault := range faults {
		if !slices.Contains([]string{pauses, halfSpeed, resets}, fault) {
			return nil, usage.Errorf("--sim-fault takes %s, %s or %s, not %q", pauses, halfSpeed, resets, fault)
		}
	}
	s := &Source{clock: options.Clock, devices: cmp.Or(devices, 1), counters: cmp.Or(counters, len(named)), faults: faults}
	if config.Job == "" {
		return s, nil
	}
	if len(faults) > 0 {
		return nil, usage.Errorf("a simulated job has faults of its own, such as late=2: give it no others")
	}
	var err error
	if s.job, err = parseJob(config.Job); err != nil {
		return nil, err
	}
	if gpus := s.job.GPUs; gpus > 1 && devices != 0 && devices != gpus {
		return nil, usage.Errorf("a simulated job with gpus=%d has %d devices: leave out --sim-devices", gpus, gpus)
	}
	s.devices = cmp.Or(devices, s.job.GPUs)
	return s, nil
}

// Find implements [source.Finder].
func (s *Source) Find() ([]source.Port, error) {
	ports := make([]source.Port, s.devices)
	for i := range ports {
		name := "sim" + strconv.Itoa(i)
		ports[i] = source.Port{Port: schema.Port{Device: name + "/1"}, Identity: name, Class: source.Simulated, Name: name, Number: 1, Index: uint32(i)}
	}
	return ports, nil
}

// Describe implements [source.Finder].
func (s *Source) Describe(port *source.Port) {
	if port.Class != source.Simulated {
		return
	}
	port.Driver, port.Firmware, port.State, port.LinkLayer, port.MTU = schema.SourceSim, "simulated", "ACTIVE", "Ethernet", packetBytes
	port.BitsPerSecond, port.Width = linkBitsPerSecond, linkLanes
	if s.device(*port).halfSpeed {
		port.BitsPerSecond, port.Width = linkBitsPerSecond/2, linkLanes/2
	}
}

func (s *Source) device(port source.Port) device {
	has := func(fault string) bool { return port.Index == 0 && slices.Contains(s.faults, fault) }
	if s.job != nil {
		return device{job: s.job, number: int(port.Index), halfSpeed: s.job.rank == s.job.Slow}
	}
	return device{lag: uint64(port.Index) * deviceLag, pauses: has(pauses), halfSpeed: has(halfSpeed), resets: has(resets)}
}

// Offer implements [source.Source].
func (s *Source) Offer(port source.Port) (source.Offer, error) {
	if port.Class != source.Simulated {
		return source.Offer{}, source.ErrForeign
	}
	counters := make([]source.Counter, s.counters)
	for i := range counters {
		series := schema.Series{Counter: fmt.Sprintf("filler_%04d", i)}
		if i < len(named) {
			series = named[i]
		}
		series.Kind, series.Bits = cmp.Or(series.Kind, schema.Counter), cmp.Or(series.Bits, 64)
		counters[i] = source.Counter{Series: series, Key: i}
	}
	open := func(chosen []source.Counter) (source.Reader, error) {
		r := &reader{clock: s.clock, device: s.device(port)}
		for _, c := range chosen {
			r.keys = append(r.keys, c.Key)
		}
		return r, nil
	}
	return source.Offer{Counters: counters, Timing: source.ByDriver, Open: open}, nil
}

type reader struct {
	clock  *clock.Clock
	device device
	keys   []int
}

// Read gives wall-clock times, as a driver does, but takes its values from the
// recording's line, so that they hold across a step of the wall clock.
func (r *reader) Read(sample *source.Sample) error {
	now := r.clock.Now()
	wall := now + r.clock.Step()
	r.device.fill(sample.Values, r.keys, uint64(now))
	for i := range sample.Times {
		sample.Times[i] = wall
	}
	return nil
}

func (*reader) Close() error { return nil }
