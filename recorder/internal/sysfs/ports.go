//go:build linux

package sysfs

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/bond"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/recorder/internal/sysfile"
)

// Source is the source "sysfs", and a finder.
type Source struct{ options *source.Options }

// New returns the source for the tree that the options name.
func New(options *source.Options) *Source { return &Source{options} }

func (s *Source) classDir() string { return filepath.Join(s.options.SysfsRoot, "class", "infiniband") }

func (s *Source) interfaceDir(name string) string {
	return filepath.Join(s.options.SysfsRoot, "class", "net", name)
}

// Find lists each port, and each device that has counters of its own.
func (s *Source) Find() ([]source.Port, error) {
	var ports []source.Port
	names, err := sysfile.List(s.classDir())
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		dir := filepath.Join(s.classDir(), name)
		identity, isDevice := sysfile.Identity(dir)
		if !isDevice {
			continue
		}
		add := func(device string, number int) {
			port := source.Port{Identity: fmt.Sprint(identity, "/", number), Class: source.RDMA, Name: name, Number: number, Dir: dir}
			port.Device = device
			ports = append(ports, port)
		}
		if _, hasOwn := sysfile.Identity(dir, driverFolder); hasOwn {
			add(name, 0)
		}
		entries, err := sysfile.List(dir, "ports")
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if number, err := strconv.Atoi(entry); err == nil && number > 0 {
				add(name+"/"+entry, number)
			}
		}
	}
	s.markSubDevices(ports)
	return ports, nil
}

// dirs returns the folder of the port's device, and the port's own.
func (s *Source) dirs(port *source.Port) (device, own string) {
	device = cmp.Or(port.Dir, filepath.Join(s.classDir(), port.Name))
	if port.Number == 0 {
		return device, device
	}
	return device, filepath.Join(device, "ports", strconv.Itoa(port.Number))
}

// Describe sets the facts of an RDMA port or device.
func (s *Source) Describe(port *source.Port) {
	if port.Class != source.RDMA {
		return
	}
	device, own := s.dirs(port)
	if port.Driver == "" {
		port.Driver = driverOf(device, own)
	}
	port.Firmware = cmp.Or(sysfile.Text(device, "fw_ver"), port.Firmware)
	port.GUID = cmp.Or(sysfile.Text(device, "node_guid"), port.GUID)
	sysfile.DescribePCI(&port.Port, device)
	if port.Number == 0 {
		return
	}
	port.State = cmp.Or(parseState(sysfile.Text(own, "state")), port.State)
	port.LinkLayer = cmp.Or(sysfile.Text(own, "link_layer"), port.LinkLayer)
	if speed, lanes := parseRate(sysfile.Text(own, "rate")); speed > 0 {
		port.BitsPerSecond, port.Width = speed, lanes
	}
	if isSwitchdev(device, own) {
		port.Interface = cmp.Or(gidInterface(own), port.Interface)
		s.describeSwitchdev(port, device)
	} else {
		port.Interface = cmp.Or(gidInterface(own), interfaceOf(device, port.Number), port.Interface)
	}
	// A bond's rate file gives one member's speed.
	if _, whole := bond.Members(s.options.SysfsRoot, *port); whole {
		port.BitsPerSecond = cmp.Or(int64(sysfile.Number(s.interfaceDir(port.Interface), "speed"))*1e6, port.BitsPerSecond)
	}
	sysfile.DescribeInterface(&port.Port, s.options.SysfsRoot, device)
}

func driverOf(device, own string) string {
	return catalog.Clues{
		Bus:      sysfile.BusDriver(device),
		Board:    sysfile.Text(device, "board_id"),
		Counters: slices.Concat(sysfile.Names(own, driverFolder), sysfile.Names(device, driverFolder)),
	}.Driver()
}

func gidInterface(own string) string { return sysfile.Text(own, "gid_attrs", "ndevs", "0") }

// interfaceOf serves where the GID table names no interface, as on InfiniBand.
func interfaceOf(device string, number int) string {
	for _, name := range sysfile.Names(device, "device", "net") {
		if sysfile.Number(device, "device", "net", name, "dev_port") == number-1 {
			return name
		}
	}
	return sysfile.Text(device, "parent")
}

// parseState reads "4: ACTIVE".
func parseState(text string) string {
	return strings.TrimSpace(text[strings.IndexByte(text, ':')+1:])
}

var rateForm = regexp.MustCompile(`^(\d{1,6}(?:\.\d+)?) Gb/sec(?: \((\d{1,2})X)?`)

// parseRate reads "2.5 Gb/sec (1X SDR)". What it cannot tell is 0.
func parseRate(text string) (bitsPerSecond int64, lanes int) {
	match := rateForm.FindStringSubmatch(text)
	if match == nil {
		return 0, 0
	}
	gigabits, _ := strconv.ParseFloat(match[1], 64)
	lanes, _ = strconv.Atoi(match[2])
	return int64(math.Round(gigabits * 1e9)), lanes
}
