//go:build linux

package ethtool

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A read holds the kernel's lock on all interfaces, and on mlx5 costs several
// firmware commands.
const defaultInterval = 100 * time.Millisecond

// Source is the source "ethtool".
type Source struct {
	options  *source.Options
	openLink func(name string) (l link, busDriver string, err error)
}

// New returns the source.
func New(options *source.Options) *Source { return &Source{options, openLink} }

// Offer lists the statistics of the port's interface. Those of pauses and
// errors are read unasked, on Ethernet.
func (s *Source) Offer(port source.Port) (source.Offer, error) {
	name, unasked := port.Interface, port.LinkLayer == "Ethernet" || port.Protocol == "roce" || port.Protocol == "iw"
	switch {
	case port.Class == source.Interface:
		name, unasked = port.Name, true
	case port.Class != source.RDMA || port.Number == 0:
		return source.Offer{}, source.ErrForeign
	case name == "":
		return source.Offer{}, errors.New("it has no network interface")
	}
	counters, err := s.list(name, unasked)
	if errors.Is(err, unix.EOPNOTSUPP) || err == nil && len(counters) == 0 {
		return source.Offer{}, fmt.Errorf("%s has no statistics", name)
	} else if err != nil {
		return source.Offer{}, fmt.Errorf("%s: %w", name, err)
	}
	open := func(chosen []source.Counter) (source.Reader, error) {
		stats, _, err := s.open(name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return newReader(s.options.Clock, stats, chosen), nil
	}
	// The reader times the values itself, to leave out its check of the names.
	return source.Offer{Counters: counters, Timing: source.PerValue, Interval: defaultInterval, Open: open}, nil
}

func (s *Source) open(name string) (stats *statistics, driver string, err error) {
	l, bus, err := s.openLink(name)
	if err != nil {
		return nil, "", err
	}
	stats, err = newStatistics(l)
	return stats, catalog.Clues{Bus: bus}.Driver(), err
}

func (s *Source) list(iface string, unasked bool) ([]source.Counter, error) {
	stats, driver, err := s.open(iface)
	if err != nil {
		return nil, err
	}
	defer stats.Close()
	names, err := stats.fetchNames()
	var counters []source.Counter
	// Some drivers repeat a name for each queue. The first stands for it.
	seen := map[string]bool{catalog.EthtoolPrefix: true}
	for position := range len(names) / nameBytes {
		name := catalog.EthtoolPrefix + string(nameAt(names, position))
		if !seen[name] {
			seen[name] = true
			counters = append(counters, source.Counter{
				Series:    s.options.Catalog.Describe(driver, name),
				OnRequest: !unasked || !s.options.Catalog.IsDefault(driver, name),
			})
		}
	}
	return counters, err
}
