package recorder

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/recorder/internal/follow"
	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// requires reports whether the user has asked for a source, by its name or by
// an option that only it serves, so that falling back would be a surprise.
func (c *Config) requires(source string) bool {
	return c.names(source) || source == "uverbs" && c.Items != ""
}

// checkPlans returns why the recording would not be what the user asked for.
func (s *setup) checkPlans(ports []follow.Opened) error {
	offered, reading := s.survey(ports)
	if err := firstRefusal(ports, func(r plan.Refusal) bool {
		return s.config.requires(r.Source) && !reading[r.Source] || r.Tried && len(reading) == 0
	}); err != nil {
		return err
	}
	if len(offered) == 0 {
		return nothingOffered(ports)
	}
	if err := s.checkPatterns(s.planner.Counters, offered, hostsignal.Names()); err != nil {
		return err
	}
	for _, warning := range s.planner.Catalog.Unmatched(offered) {
		s.planner.Warn("%s", warning)
	}
	if len(s.config.PerQP) > 0 {
		reading["netlink"] = true
	}
	if len(reading) == 0 {
		return errors.New("no counter is recorded by default here: name some with --counter, from those that rdmarec list shows")
	}
	for _, name := range s.config.Sources {
		if name != auto && name != schema.SourceHost && !reading[name] {
			s.planner.Warn("nothing is read through %s: its counters come from a better source, or must be named with --counter", name)
		}
	}
	return nil
}

// survey returns the counters that could be selected, and the sources that have a stream.
func (s *setup) survey(ports []follow.Opened) (offered []string, reading map[string]bool) {
	reading = map[string]bool{}
	for _, port := range ports {
		if port.Plan == nil {
			continue
		}
		for _, stream := range port.Plan.Streams {
			reading[stream.Source] = true
		}
		for _, counter := range port.Plan.Offered {
			offered = append(offered, counter.Counter)
			if len(s.config.PerQP) > 0 && counter.Source == "netlink" {
				offered = append(offered, catalog.QPSetPrefix+counter.Counter)
			}
		}
	}
	return offered, reading
}

func firstRefusal(ports []follow.Opened, matters func(plan.Refusal) bool) error {
	for _, port := range ports {
		if port.Plan == nil {
			continue
		}
		if i := slices.IndexFunc(port.Plan.Refusals, matters); i >= 0 {
			r := port.Plan.Refusals[i]
			return fmt.Errorf("%s: cannot read through %s: %w", port.Port.Device, r.Source, r.Err)
		}
	}
	return nil
}

func nothingOffered(ports []follow.Opened) error {
	var names []string
	for _, port := range ports {
		if port.Plan == nil {
			return fmt.Errorf("%s does not answer: see the kernel's log", port.Port.Device)
		}
		names = append(names, port.Port.Device)
	}
	return fmt.Errorf("no counter can be read on %s: rdmarec list says why; --source netdev reads network interfaces", strings.Join(names, ", "))
}

// review warns of whatever in a port's plan the user would not expect.
func (s *setup) review(opened follow.Opened) {
	port, planned, warn := opened.Port, opened.Plan, s.planner.Warn
	switch {
	case planned == nil:
		warn("%s is slow to answer: it is recorded once it does", port.Device)
		return
	case port.Class == source.QPSet:
		// Sets are many, and may well be gone before they are opened.
		if len(planned.Streams) > 0 && planned.Streams[0].Slowed != "" {
			warn("%s: per-QP sets take long to read, so some are slowed: --rate netlink=RATE overrides that", port.QPSet.Port)
		}
		return
	}
	told := false
	for _, r := range planned.Refusals {
		if r.Tried || s.config.requires(r.Source) {
			warn("%s: cannot read through %s: %v", port.Device, r.Source, r.Err)
			told = true
		}
	}
	for _, stream := range planned.Streams {
		if stream.Slowed != "" {
			warn("%s: %s", port.Device, stream.Slowed)
		}
	}
	for _, c := range planned.Offered {
		if c.Off && s.planner.Counters.Named(c.Counter) {
			warn("%s: %s is off: switch it on with --enable %[2]s", port.Device, c.Counter)
		}
	}
	switch isPort := port.Class == source.RDMA && port.Number > 0; {
	case !isPort || told || port.Switchdev: // of whose ports only the uplink has bytes
	case len(planned.Offered) == 0:
		warn("%s has no counters to record: rdmarec list says why", port.Device)
	case !planned.Offers(catalog.TxBytes) && !planned.Offers(catalog.RxBytes) && s.planner.Counters.Match(catalog.TxBytes, catalog.RxBytes):
		s.warnOfNoBytes(port)
	}
}

func (s *setup) warnOfNoBytes(port source.Port) {
	c := &s.config
	switch countsNone := catalog.CountsNoBytes(port.Driver); {
	case c.Items != "" || countsNone && c.names("netdev"):
	case countsNone:
		s.planner.Warn("%s yields no bytes, as %s counts none: --source auto,netdev adds those of its interface", port.Device, port.Driver)
	case !c.names(auto):
		s.planner.Warn("%s yields no bytes through %s: try --source auto", port.Device, strings.Join(c.Sources, ","))
	default:
		s.planner.Warn("%s yields no bytes: in a container, share the host's network, or mount its /sys and add --sysfs DIR", port.Device)
	}
}
