//go:build linux

package cxi

import (
	"cmp"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/recorder/internal/sysfile"
)

// Older drivers keep these among the counters.
var controlFiles = []string{"ALL-in-binary", "config", "reset_counters"}

// Source is the source "cxi", and a finder.
type Source struct{ options *source.Options }

// New returns the source for the tree that the options name.
func New(options *source.Options) *Source { return &Source{options} }

func telemetryDir(device string) string { return filepath.Join(device, "device", "telemetry") }

// Find lists the NICs, except those whose counters have moved to a verbs device.
func (s *Source) Find() ([]source.Port, error) {
	var ports []source.Port
	class := filepath.Join(s.options.SysfsRoot, "class", "cxi")
	names, err := sysfile.List(class)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		dir := filepath.Join(class, name)
		identity, isDevice := sysfile.Identity(dir)
		_, hasTelemetry := sysfile.Identity(telemetryDir(dir))
		_, hasVerbs := sysfile.Identity(dir, "device", "infiniband")
		if isDevice && (hasTelemetry || !hasVerbs) {
			port := source.Port{Identity: identity, Class: source.CXI, Name: name, Dir: dir}
			port.Device = name
			ports = append(ports, port)
		}
	}
	return ports, nil
}

var (
	linkStates = map[string]string{"up": "ACTIVE", "down": "DOWN", "1": "ACTIVE", "0": "DOWN"}
	// speedForm reads names of link modes, such as BS_200G.
	speedForm = regexp.MustCompile(`(\d{1,6})G`)
)

// Describe sets the facts of a Slingshot NIC.
func (s *Source) Describe(port *source.Port) {
	if port.Class != source.CXI {
		return
	}
	port.Driver, port.LinkLayer = catalog.Cassini, "Slingshot"
	// Cassini 2 has neither port/link nor port/speed.
	port.State = cmp.Or(sysfile.Text(port.Dir, "device", "port", "link"), sysfile.Text(port.Dir, "device", "properties", "link"))
	if state, known := linkStates[port.State]; known {
		port.State = state
	}
	if interfaces := sysfile.Names(port.Dir, "device", "net"); len(interfaces) > 0 {
		port.Interface = interfaces[0]
	}
	if match := speedForm.FindStringSubmatch(sysfile.Text(port.Dir, "device", "port", "speed")); match != nil {
		gigabits, _ := strconv.ParseInt(match[1], 10, 64)
		port.BitsPerSecond = gigabits * 1e9
	} else if port.Interface != "" {
		megabits := cmp.Or(sysfile.Number(port.Dir, "device", "net", port.Interface, "speed"), sysfile.Number(s.options.SysfsRoot, "class", "net", port.Interface, "speed"))
		port.BitsPerSecond = int64(megabits) * 1e6
	}
	sysfile.DescribeInterface(&port.Port, s.options.SysfsRoot, port.Dir)
	sysfile.DescribePCI(&port.Port, port.Dir)
}

// Offer lists the telemetry files. Of nearly two thousand, few are read unasked.
func (s *Source) Offer(port source.Port) (source.Offer, error) {
	if port.Class != source.CXI {
		return source.Offer{}, source.ErrForeign
	}
	dir := telemetryDir(port.Dir)
	var counters []source.Counter
	for _, name := range sysfile.Names(dir) {
		if !slices.Contains(controlFiles, name) {
			counters = append(counters, source.Counter{
				Series:    s.options.Catalog.Describe(catalog.Cassini, name),
				OnRequest: !s.options.Catalog.IsDefault(catalog.Cassini, name),
			})
		}
	}
	if len(counters) == 0 {
		return source.Offer{}, errors.New("it has no telemetry files")
	}
	open := func(chosen []source.Counter) (source.Reader, error) {
		names := make([]string, len(chosen))
		for i, counter := range chosen {
			names[i] = counter.Counter
		}
		return sysfile.Open(s.options, port, dir, names, sysfile.Stamped, source.ByDriver)
	}
	return source.Offer{Counters: counters, Timing: source.ByDriver, Open: open}, nil
}
