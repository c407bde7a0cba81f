//go:build linux

package sysfs

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/recorder/internal/sysfile"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	standardFolder = "counters"
	extendedFolder = "counters_ext"
	driverFolder   = "hw_counters"
	// lifespan lies among a driver's counters, but is a setting.
	lifespan = "lifespan"
	// mlx5 fills its cache only when this file is read. Until then, each file
	// of its folder costs firmware commands of its own.
	cacheFiller = "rx_write_requests"
	// Each standard file costs a firmware command, so most are read this rarely.
	standardInterval = time.Second
)

// A listing gathers a port's counters. A counter's Key is its place in paths.
type listing struct {
	counters []source.Counter
	paths    []string
}

func (l *listing) add(folder, file string, counter source.Counter) {
	if !slices.ContainsFunc(l.counters, func(c source.Counter) bool { return c.Counter == counter.Counter }) {
		counter.Key = len(l.paths)
		l.counters, l.paths = append(l.counters, counter), append(l.paths, filepath.Join(folder, file))
	}
}

// Offer lists the files of a port's counter folders.
func (s *Source) Offer(port source.Port) (source.Offer, error) {
	if port.Class != source.RDMA {
		return source.Offer{}, source.ErrForeign
	}
	device, dir := s.dirs(&port)
	var l listing
	if port.Number != 0 && (!port.Switchdev || s.isUplink(port, device)) {
		s.listStandard(&l, port, dir)
	}
	s.listDrivers(&l, port, dir)
	if len(l.counters) == 0 {
		return source.Offer{}, errors.New("it has no counter files")
	}
	open := func(chosen []source.Counter) (source.Reader, error) {
		paths := make([]string, len(chosen))
		for i, counter := range chosen {
			paths[i] = l.paths[counter.Key]
		}
		return sysfile.Open(s.options, port, dir, paths, sysfile.Plain, source.PerValue)
	}
	return source.Offer{Counters: l.counters, Timing: source.PerValue, Open: open}, nil
}

func (s *Source) listStandard(l *listing, port source.Port, dir string) {
	extended, standard := sysfile.Names(dir, extendedFolder), sysfile.Names(dir, standardFolder)
	wide := slices.ContainsFunc(standard, func(name string) bool { return strings.HasPrefix(name, "unicast_") })
	add := func(folder, name string) {
		counter := source.Counter{Series: s.options.Catalog.DescribeStandard(port.Driver, name, wide)}
		superseded := slices.Contains(extended, name+"_64")
		if superseded || counter.Group != schema.Traffic && counter.Group != schema.Congestion {
			counter.Interval = standardInterval
		}
		l.add(folder, name, counter)
	}
	for _, name := range extended {
		add(extendedFolder, name)
	}
	for _, name := range standard {
		add(standardFolder, name)
	}
}

func (s *Source) listDrivers(l *listing, port source.Port, dir string) {
	names := sysfile.Names(dir, driverFolder)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.TrimPrefix(name, "vport_") == cacheFiller }); i > 0 {
		names = slices.Concat(names[i:i+1], names[:i], names[i+1:])
	}
	prefix := ""
	if port.Number == 0 {
		prefix = catalog.DevicePrefix
	}
	cached := cacheTime(sysfile.Text(dir, driverFolder, lifespan))
	for _, name := range names {
		if name != lifespan {
			series := s.options.Catalog.Describe(port.Driver, prefix+name)
			series.RefreshNs = max(series.RefreshNs, cached.Nanoseconds())
			l.add(driverFolder, name, source.Counter{Series: series})
		}
	}
}

// cacheTime returns how long the kernel keeps a driver's values: the lifespan,
// but never under a tick, which is the coarse clock's resolution.
func cacheTime(lifespanText string) time.Duration {
	milliseconds, err := strconv.ParseUint(lifespanText, 10, 16)
	if err != nil {
		return 0
	}
	var tick unix.Timespec
	_ = unix.ClockGetres(unix.CLOCK_MONOTONIC_COARSE, &tick)
	return max(time.Duration(milliseconds)*time.Millisecond, time.Duration(tick.Nano()))
}
