package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/follow"
	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

const auto = "auto"

// A registration is a source's entry in the registry.
type registration struct {
	name string
	// rdma sources make up auto, and share the ports that any of them finds.
	rdma bool
	// files is set if it reads nothing but sysfs.
	files bool
	// make is nil for the source host, which reads no port. It is a part of auto too.
	make func(*source.Options, *Config) (source.Source, error)
}

// A setup is a checked Config, with its sources made.
type setup struct {
	config    Config
	planner   plan.Planner
	devices   follow.Selection
	census    *follow.Census
	switchers []source.Switcher
	// hasSignals is set if the source host is in use.
	hasSignals bool
}

func newSetup(config Config, registry []registration) (*setup, error) {
	if len(registry) == 0 {
		return nil, classified{fmt.Errorf("counters can be read only on Linux; on %s, rdmarec reads captures", runtime.GOOS), errors.ErrUnsupported}
	}
	hasRate := config.Interval != 0
	config.Interval = cmp.Or(config.Interval, defaultInterval)
	if len(config.Sources) == 0 {
		config.Sources = []string{auto}
	}
	s := &setup{config: config}
	warnings := &warner{to: config.Warn, shown: map[string]bool{}}
	s.planner.Options = &source.Options{Clock: clock.New(), SysfsRoot: cmp.Or(config.SysfsRoot, "/sys"), Warn: warnings.warn}
	s.planner.Interval, s.planner.Gentle = config.Interval, !hasRate && !config.namesCounters()
	s.planner.Descriptors = plan.NewDescriptors(s.spareDescriptors())

	var err error
	if err = cmp.Or(config.checkTimes(), config.checkHost(), s.checkSysfsRoot(), s.checkSources(registry), s.checkSignals()); err != nil {
		return nil, err
	}
	if s.devices, err = follow.NewSelection(config.Devices); err != nil {
		return nil, err
	}
	if s.planner.Counters, err = selector.New("counter", config.Counters); err != nil {
		return nil, err
	}
	if s.planner.Catalog, err = catalog.Load(config.CatalogFile); err != nil {
		return nil, err
	}
	return s, s.makeSources(registry)
}

func (s *setup) checkSysfsRoot() error {
	if root := s.config.SysfsRoot; root != "" {
		if info, err := os.Stat(root); err != nil || !info.IsDir() {
			return usage.Errorf("--sysfs %s is no folder: name the one that holds class/", root)
		}
	}
	return nil
}

// names reports whether the user asked for that very source.
func (c *Config) names(source string) bool { return slices.Contains(c.Sources, source) }

func (c *Config) namesCounters() bool {
	return c.Items != "" || slices.ContainsFunc(c.Counters, func(glob string) bool { return !strings.HasPrefix(glob, "!") })
}

func (c *Config) cpus() int { return cmp.Or(len(c.CPUs), runtime.NumCPU()) }

// spareDescriptors returns how many descriptors the readers may keep open.
// Named counters may take more than the default does, if the process has them.
func (s *setup) spareDescriptors() int {
	const mostByDefault, forOtherUses = 1000, 64
	if s.config.namesCounters() {
		return descriptorsLeft(math.MaxInt32) - forOtherUses
	}
	return descriptorsLeft(mostByDefault) - forOtherUses
}

func (c *Config) uses(r registration) bool {
	return c.names(r.name) || c.names(auto) && (r.make == nil || r.rdma && (r.files || c.SysfsRoot == ""))
}

func (s *setup) checkSources(registry []registration) error {
	c := &s.config
	known, used := []string{auto}, map[string]bool{}
	for _, r := range registry {
		known, used[r.name] = append(known, r.name), c.uses(r)
	}
	for _, name := range c.Sources {
		if !slices.Contains(known, name) {
			return usage.Errorf("unknown source %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	for name := range c.SourceIntervals {
		if _, exists := used[name]; !exists {
			return usage.Errorf("a rate is given for %q, which is no source: choose from %s", name, strings.Join(known[1:], ", "))
		} else if !used[name] {
			return usage.Errorf("a rate is given for %s, which is not in use: add it to --source", name)
		}
	}
	for _, option := range []struct {
		flag, source string
		given        bool
	}{
		{"--items", "uverbs", c.Items != ""},
		{"--enable", "netlink", len(c.Enable) > 0},
		{"--per-qp", "netlink", len(c.PerQP) > 0},
		{"--sim-devices", "sim", c.Sim.Devices != 0},
		{"--sim-counters", "sim", c.Sim.Counters != 0},
		{"--sim-fault", "sim", len(c.Sim.Faults) > 0},
		{"--sim-job", "sim", c.SimJob != ""},
	} {
		if option.given && !used[option.source] {
			return usage.Errorf("%s needs the source %s: add it to --source", option.flag, option.source)
		}
	}
	return nil
}

func (s *setup) makeSources(registry []registration) error {
	c := &s.config
	usesRDMA := slices.ContainsFunc(registry, func(r registration) bool { return r.rdma && c.uses(r) })
	usesKernel := c.SysfsRoot == "" || slices.ContainsFunc(registry, func(r registration) bool { return r.rdma && !r.files && c.uses(r) })
	var finders []source.Finder
	for _, r := range registry {
		finds := r.rdma && usesRDMA && (r.files || usesKernel)
		if !finds && !c.uses(r) {
			continue
		}
		if r.make == nil {
			s.hasSignals = true
			continue
		}
		made, err := r.make(s.planner.Options, c)
		if err != nil {
			return err
		}
		if finder, ok := made.(source.Finder); ok {
			finders = append(finders, finder)
		}
		if switcher, ok := made.(source.Switcher); ok {
			s.switchers = append(s.switchers, switcher)
		}
		if c.uses(r) {
			s.planner.Sources = append(s.planner.Sources, plan.Source{Source: made, Name: r.name, Auto: !c.names(r.name), Interval: c.SourceIntervals[r.name]})
		}
	}
	s.census = follow.NewCensus(finders)
	s.census.BitsPerSecond = c.LinkBitsPerSecond
	return nil
}
