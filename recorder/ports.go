package recorder

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// findPorts returns the ports that Config.Devices matches, even those on
// request, and the network interfaces that they bring along.
func (s *setup) findPorts() ([]source.Port, error) {
	ports, err := s.census.Take()
	if len(ports) == 0 {
		return nil, classified{s.noPorts(err), ErrNoDevice}
	}
	if err != nil {
		s.planner.Warn("some devices may be missing: %v", err)
	}
	var names []string
	for _, port := range ports {
		names = append(names, port.Device)
	}
	if err := s.checkPatterns(s.devices.Selector, names, signalDevices()); err != nil {
		return nil, err
	}
	owners := s.interfaceOwners(ports)
	return slices.DeleteFunc(ports, func(p source.Port) bool {
		return !s.devices.Match(p.Device) && !s.devices.BringsAlong(p, slices.Values(owners))
	}), nil
}

// interfaceOwners describes the selected RDMA ports, if an interface depends on it.
func (s *setup) interfaceOwners(ports []source.Port) (owners []source.Port) {
	if !slices.ContainsFunc(ports, func(p source.Port) bool { return p.Class == source.Interface && !s.devices.Match(p.Device) }) {
		return nil
	}
	for _, port := range ports {
		if port.Class != source.Interface && s.devices.Selects(port) {
			owners = append(owners, s.census.Describe(port))
		}
	}
	return owners
}

// selectPorts returns the ports to record.
func (s *setup) selectPorts() ([]source.Port, error) {
	ports, err := s.findPorts()
	ports = slices.DeleteFunc(ports, func(p source.Port) bool { return s.devices.Match(p.Device) && !s.devices.Selects(p) })
	if err == nil && len(ports) == 0 {
		err = classified{errors.New("no network interface is up: name one with --device"), ErrNoDevice}
	}
	return ports, err
}

func (s *setup) noPorts(cause error) error {
	const cure = "use --source netdev for network interfaces, or --source sim for a simulated NIC"
	switch {
	case cause != nil:
		return fmt.Errorf("cannot list the devices (%w): %s", cause, cure)
	case s.config.SysfsRoot != "":
		return fmt.Errorf("no RDMA device under %s, which should hold class/infiniband or class/cxi: %s", s.config.SysfsRoot, cure)
	}
	return errors.New("this machine has no RDMA device: " + cure)
}
