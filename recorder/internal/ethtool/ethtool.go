//go:build linux

package ethtool

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/bond"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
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

// A member is a port's interface, or a member of its bond.
type member struct {
	name string
	// suffix ends the names of its counters. A counter's Key is its member's index.
	suffix string
}

// Offer lists the statistics of the port's interface, or of each member of its
// bond. Those of pauses and errors are read unasked, on Ethernet.
func (s *Source) Offer(port source.Port) (source.Offer, error) {
	unasked := port.LinkLayer == "Ethernet" || port.Protocol == "roce" || port.Protocol == "iw"
	var members []member
	switch {
	case port.Class == source.Interface:
		members, unasked = []member{{name: port.Name}}, true
	case port.Class != source.RDMA || port.Number == 0:
		return source.Offer{}, source.ErrForeign
	case port.Interface == "":
		return source.Offer{}, errors.New("it has no network interface")
	default:
		members = s.membersOf(port)
	}
	var counters []source.Counter
	var firstErr error
	for i, m := range members {
		listed, err := s.list(port, m, i, unasked)
		if errors.Is(err, unix.EOPNOTSUPP) || err == nil && len(listed) == 0 {
			err = fmt.Errorf("%s has no statistics", m.name)
		} else if err != nil {
			err = fmt.Errorf("%s: %w", m.name, err)
		}
		counters, firstErr = append(counters, listed...), cmp.Or(firstErr, err)
	}
	if len(counters) == 0 {
		return source.Offer{}, firstErr
	}
	open := func(chosen []source.Counter) (source.Reader, error) { return s.openReaders(members, chosen) }
	// The reader times the values itself, to leave out its check of the names.
	return source.Offer{Counters: counters, Timing: source.PerValue, Interval: defaultInterval, HoldsLock: true, Open: open}, nil
}

// membersOf keeps a bond's members apart: their pauses cannot be added up, and
// it matters which cable has the errors.
func (s *Source) membersOf(port source.Port) (members []member) {
	names, _ := bond.Members(s.options.SysfsRoot, port)
	if len(names) == 0 {
		return []member{{name: port.Interface}}
	}
	for _, name := range names {
		members = append(members, member{name, catalog.MemberMark + source.AsText(name)})
	}
	return members
}

func (s *Source) open(name string) (stats *statistics, busDriver string, err error) {
	l, busDriver, err := s.openLink(name)
	if err != nil {
		return nil, "", err
	}
	stats, err = newStatistics(l)
	return stats, busDriver, err
}

func (s *Source) openReaders(members []member, chosen []source.Counter) (source.Reader, error) {
	var readers memberReaders
	for i, m := range members {
		places := map[string]int{}
		for place, counter := range chosen {
			if counter.Key == i {
				places[strings.TrimSuffix(strings.TrimPrefix(counter.Counter, catalog.EthtoolPrefix), m.suffix)] = place
			}
		}
		if len(places) == 0 {
			continue
		}
		stats, _, err := s.open(m.name)
		if err != nil {
			readers.Close()
			return nil, fmt.Errorf("%s: %w", m.name, err)
		}
		readers = append(readers, newReader(s.options.Clock, stats, places))
	}
	return readers, nil
}

func (s *Source) list(port source.Port, m member, key int, unasked bool) ([]source.Counter, error) {
	stats, busDriver, err := s.open(m.name)
	if err != nil {
		return nil, err
	}
	defer stats.Close()
	driver := catalog.Clues{Bus: busDriver}.Driver()
	// A representor's bytes are those of a function that has its own RDMA device.
	isRepresentor := port.Switchdev && busDriver == catalog.Representor
	names, err := stats.fetchNames()
	var counters []source.Counter
	// Some drivers repeat a name for each queue. The first stands for it.
	seen := map[string]bool{"": true}
	for position := range len(names) / nameBytes {
		statistic := string(nameAt(names, position))
		name := catalog.EthtoolPrefix + statistic + m.suffix
		series := s.options.Catalog.Describe(driver, name)
		if !seen[statistic] && (!isRepresentor || series.Group != schema.Traffic) {
			counters = append(counters, source.Counter{Series: series, Key: key, OnRequest: !unasked || !s.options.Catalog.IsDefault(driver, name)})
		}
		seen[statistic] = true
	}
	return counters, err
}
