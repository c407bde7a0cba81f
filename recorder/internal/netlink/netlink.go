//go:build linux

package netlink

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/nlsock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// mostPorts bounds what a reply can make us allocate. The kernel's own limit is lower.
const mostPorts = 1 << 12

// portStates has the words of sysfs for enum ib_port_state.
var portStates = map[uint64]string{1: "DOWN", 2: "INIT", 3: "ARMED", 4: "ACTIVE", 5: "ACTIVE_DEFER"}

// Source is the source "netlink", a finder and a switcher.
type Source struct {
	// Switched, if set, gets a note for [Source.SwitchOff] after each change.
	Switched func(note string)

	options *source.Options
	kernel  kernel
	enable  []string
	setMask uint32
	// noRDMA belongs to Find.
	noRDMA bool

	mu       sync.Mutex
	switched map[address]*switches
	restored bool
	// told is the last note.
	told string
}

// New returns a source that switches on those optional counters, and groups
// QPs into sets by "pid" or "type".
func New(options *source.Options, enable, perQP []string) (*Source, error) {
	mask, err := parseSetMask(perQP)
	return &Source{options: options, kernel: realKernel{}, enable: enable, setMask: mask, switched: map[address]*switches{}}, err
}

func addressOf(port source.Port) address { return address{port.Index, uint32(port.Number)} }

// Find lists the ports, and the per-QP sets of those that were switched on.
func (s *Source) Find() ([]source.Port, error) {
	// While the kernel has no RDMA, each try would make it run modprobe.
	if s.noRDMA && unix.Access("/sys/class/infiniband", unix.F_OK) != nil {
		return nil, nil
	}
	devices, err := s.kernel.ask(cmdGet, netlink.Dump, nil)
	s.noRDMA = errors.Is(err, unix.EPROTONOSUPPORT) || errors.Is(err, unix.EAFNOSUPPORT)
	if s.noRDMA || errors.Is(err, unix.EINVAL) { // the latter before Linux 4.14
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("RDMA netlink: %w", err)
	}
	var ports []source.Port
	for _, device := range devices {
		name, index := string(device.Text(attrDevName)), uint32(device.Uint(attrDevIndex))
		for number := 1; number <= int(min(device.Uint(attrPortIndex), mostPorts)); number++ {
			port := source.Port{
				Port:     schema.Port{Device: fmt.Sprint(name, "/", number), Firmware: string(device.Text(attrFirmware))},
				Identity: fmt.Sprint(index, "/", number), Class: source.RDMA, Name: name, Number: number,
				Index: index, HasIndex: true, Protocol: string(device.Text(attrProtocol)),
				// An SMI sub-device shows its parent's traffic again, by plane.
				OnRequest: device.Uint(attrDevType) == devTypeSMI,
			}
			ports = append(append(ports, port), s.findSets(port)...)
		}
	}
	return ports, nil
}

// Describe adds the facts that sysfs could not tell, as in a container.
func (s *Source) Describe(port *source.Port) {
	if !port.HasIndex || port.Class != source.RDMA && port.Class != source.QPSet {
		return
	}
	if port.Protocol == "slingshot" {
		port.Driver = catalog.Cassini
	}
	if port.Driver == "" {
		var clues catalog.Clues
		entries, _ := s.listCounters(addressOf(*port))
		for _, entry := range entries {
			clues.Counters = append(clues.Counters, entry.name)
		}
		port.Driver = clues.Driver()
	}
	if port.Class == source.QPSet {
		s.describeSet(port)
	} else if port.State == "" || port.Interface == "" {
		reply, _ := s.get(cmdPortGet, addressOf(*port).request())
		port.State = cmp.Or(port.State, portStates[reply.Uint(attrPortState)])
		port.Interface = cmp.Or(port.Interface, string(reply.Text(attrInterfaceName)))
	}
}

// An entry is one of a driver's counters.
type entry struct {
	name          string
	index         uint32
	optional, off bool
}

func (s *Source) listCounters(a address) ([]entry, error) {
	reply, err := s.get(cmdStatGetStatus, a.request())
	if err != nil {
		// Before Linux 5.16, the names come only with the values.
		reply, err = s.get(cmdStatGet, a.request())
	}
	return entriesOf(reply), err
}

func entriesOf(reply nlsock.Attributes) (entries []entry) {
	seen := map[string]bool{"": true}
	for counter := range reply.Get(attrCounters).Each(attrCounter) {
		e := entry{name: string(counter.Text(attrCounterName)), index: uint32(counter.Uint(attrCounterIndex))}
		e.optional = counter.Get(attrCounterDynamic) != nil
		e.off = e.optional && counter.Uint(attrCounterDynamic) == 0
		if !seen[e.name] {
			seen[e.name], entries = true, append(entries, e)
		}
	}
	return entries
}

// Offer includes the optional counters that are off, so that one which another
// tool switches on is recorded from then on.
func (s *Source) Offer(port source.Port) (source.Offer, error) {
	switch {
	case port.Class == source.QPSet:
		return s.offerSet(port)
	case port.Class != source.RDMA || port.Number == 0:
		return source.Offer{}, source.ErrForeign
	case !port.HasIndex:
		return source.Offer{}, errUnlisted
	}
	entries, err := s.listCounters(addressOf(port))
	switch {
	case errors.Is(err, unix.EINVAL) || err == nil && len(entries) == 0:
		return source.Offer{}, errors.New("its driver has no hardware counters")
	case errors.Is(err, unix.EMSGSIZE):
		return source.Offer{}, errors.New("its counters do not fit in a reply")
	case err != nil:
		return source.Offer{}, err
	}
	prepare := func() (nlsock.Query, error) { return s.kernel.prepare(cmdStatGet, encode(addressOf(port).request())) }
	return s.offer(port, "", entries, prepare, nil), nil
}

var errUnlisted = errors.New("RDMA netlink does not list it")

// offer makes an offer of the entries. For a per-QP set, first is a reply about it.
func (s *Source) offer(port source.Port, prefix string, entries []entry, prepare func() (nlsock.Query, error), first nlsock.Attributes) source.Offer {
	counters := make([]source.Counter, len(entries))
	for i, e := range entries {
		counters[i] = source.Counter{Series: s.options.Catalog.Describe(port.Driver, prefix+e.name), Key: i, Optional: e.optional, Off: e.off}
	}
	open := func(chosen []source.Counter) (source.Reader, error) {
		query, err := prepare()
		if err != nil {
			return nil, err
		}
		var names []string
		for _, c := range chosen {
			names = append(names, entries[c.Key].name)
		}
		return newReader(query, port.Driver, names, first), nil
	}
	return source.Offer{Counters: counters, Open: open}
}

// Chardev returns the name of a port's uverbs file, and the number by which
// ioctls name its driver.
func Chardev(port source.Port) (name string, driverID uint32, _ error) {
	if !port.HasIndex {
		return "", 0, errUnlisted
	}
	request := netlink.NewAttributeEncoder()
	request.Uint32(attrDevIndex, port.Index)
	request.String(attrChardevType, "uverbs")
	reply, err := (&Source{kernel: realKernel{}}).get(cmdGetChardev, request)
	if err != nil {
		return "", 0, fmt.Errorf("it has no uverbs file (%w): is ib_uverbs loaded?", err)
	}
	return string(reply.Text(attrChardevName)), uint32(reply.Uint(attrDriverID)), nil
}
