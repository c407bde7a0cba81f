package recorder

import (
	"github.com/rdmarec/rdmarec/recorder/internal/cxi"
	"github.com/rdmarec/rdmarec/recorder/internal/ethtool"
	"github.com/rdmarec/rdmarec/recorder/internal/netdev"
	"github.com/rdmarec/rdmarec/recorder/internal/netlink"
	"github.com/rdmarec/rdmarec/recorder/internal/sim"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/recorder/internal/sysfs"
	"github.com/rdmarec/rdmarec/recorder/internal/uverbs"
	"github.com/rdmarec/rdmarec/schema"
)

// registry holds the sources, in order of preference.
var registry = []registration{
	{name: "uverbs", rdma: true, make: func(o *source.Options, c *Config) (source.Source, error) {
		return uverbs.New(o, uverbs.OpenFile, c.Items, c.names("uverbs"))
	}},
	{name: "netlink", rdma: true, make: func(o *source.Options, c *Config) (source.Source, error) {
		s, err := netlink.New(o, c.Enable, c.PerQP)
		s.Switched = c.Switched
		return s, err
	}},
	{name: "sysfs", rdma: true, files: true, make: plain(sysfs.New)},
	{name: "cxi", rdma: true, files: true, make: plain(cxi.New)},
	{name: "ethtool", rdma: true, make: plain(ethtool.New)},
	{name: schema.SourceHost},
	{name: "netdev", make: plain(netdev.New)},
	{name: schema.SourceSim, make: func(o *source.Options, c *Config) (source.Source, error) {
		return sim.New(o, sim.Config{Devices: c.Sim.Devices, Counters: c.Sim.Counters, Faults: c.Sim.Faults, Job: c.SimJob})
	}},
}

// SwitchOff takes back what a recorder had switched on when its process died.
// The note is the last that [Config.Switched] got.
func SwitchOff(note string) error {
	s, _ := netlink.New(&source.Options{}, nil, nil) // only a wrong PerQP fails
	return s.SwitchOff(note)
}

// plain adapts the constructor of a source that has no options of its own.
func plain[S source.Source](construct func(*source.Options) S) func(*source.Options, *Config) (source.Source, error) {
	return func(o *source.Options, _ *Config) (source.Source, error) { return construct(o), nil }
}
