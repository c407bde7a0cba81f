//go:build linux

package netlink

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/recorder/internal/nlsock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// From enum rdma_nl_counter_mode and enum rdma_nl_counter_mask.
const (
	modeNone = 0
	modeAuto = 1

	maskType = 1
	maskPID  = 2
)

var maskNames = map[uint32]string{maskType: "type", maskPID: "pid", maskType | maskPID: "type and pid"}

// switches is what has been done to one port.
type switches struct {
	device string
	// enabled holds the optional counters that were off.
	enabled []string
	// ownMode is set if per-QP auto mode was off.
	ownMode bool

	watchSets bool
	sets      []source.Port
}

func parseSetMask(words []string) (mask uint32, _ error) {
	for _, word := range words {
		switch word {
		case "type":
			mask |= maskType
		case "pid":
			mask |= maskPID
		default:
			return 0, usage.Errorf("--per-qp takes pid, type or both, not %q", word)
		}
	}
	return mask, nil
}

// SwitchOn implements [source.Switcher]. What no port has is a usage error.
func (s *Source) SwitchOn(ports []source.Port) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.restored || len(s.enable) == 0 && s.setMask == 0 {
		return nil
	}
	defer s.tell()
	ports = slices.DeleteFunc(slices.Clone(ports), func(p source.Port) bool { return p.Class != source.RDMA || !p.HasIndex })
	var optional []string
	hasSets := false
	for _, port := range ports {
		a := addressOf(port)
		state := cmp.Or(s.switched[a], new(switches))
		s.switched[a], state.device = state, port.Device
		entries, _ := s.listCounters(a)
		for _, e := range entries {
			if e.optional {
				optional = append(optional, e.name)
			}
		}
		if err := s.enableCounters(a, state, entries); err != nil {
			return err
		}
		if err := s.enableSets(a, state); err != nil {
			return err
		}
		hasSets = hasSets || state.watchSets
	}
	if s.setMask != 0 && !hasSets {
		return usage.Errorf("no selected port has per-QP counter sets: drop --per-qp")
	}
	return checkOptional(s.enable, optional)
}

func checkOptional(wanted, optional []string) error {
	slices.Sort(optional)
	for _, name := range wanted {
		if len(optional) == 0 {
			return usage.Errorf("cannot enable %s: no selected port has optional counters", name)
		} else if !slices.Contains(optional, name) {
			return usage.Errorf("cannot enable %s: the optional counters are %s", name, strings.Join(slices.Compact(optional), ", "))
		}
	}
	return nil
}

func (s *Source) enableCounters(a address, state *switches, entries []entry) error {
	var names []string
	for _, e := range entries {
		if e.off && slices.Contains(s.enable, e.name) {
			names = append(names, e.name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	err := s.setOptional(a, entries, names, true)
	if errors.Is(err, unix.EPERM) {
		return fmt.Errorf("%s: enabling %s needs CAP_NET_ADMIN: run as root, or drop --enable", state.device, names[0])
	}
	// After another error, some of them may be on.
	state.enabled = append(state.enabled, names...)
	if err != nil {
		return fmt.Errorf("%s: cannot enable %s: %w", state.device, strings.Join(names, ", "), err)
	}
	return nil
}

// setOptional switches the named counters, and leaves the others as they are.
// The kernel takes only the whole set of those that are to be on.
func (s *Source) setOptional(a address, entries []entry, names []string, on bool) error {
	request := a.request()
	request.Nested(attrCounters, func(nest *netlink.AttributeEncoder) error {
		for _, e := range entries {
			if named := slices.Contains(names, e.name); e.optional && (named && on || !named && !e.off) {
				nest.Uint32(attrCounterIndex, e.index)
			}
		}
		return nil
	})
	_, err := s.get(cmdStatSet, request)
	return err
}

// enableSets leaves a port alone whose sets somebody else has turned on.
func (s *Source) enableSets(a address, state *switches) error {
	if s.setMask == 0 || state.watchSets {
		return nil
	}
	reply, err := s.getMode(a)
	mode, mask := reply.Uint(attrStatMode), uint32(reply.Uint(attrStatMask))
	withOptional := reply.Uint(attrSetsOptional) != 0
	if err == nil && mode == modeNone {
		withOptional = len(s.enable) > 0
		err = s.setAutoMode(a, s.setMask, withOptional)
		if withOptional && errors.Is(err, unix.EINVAL) { // the kernel does not know the attribute
			withOptional, err = false, s.setAutoMode(a, s.setMask, false)
		}
		state.ownMode = err == nil
	}
	switch {
	case errors.Is(err, unix.EPERM):
		return fmt.Errorf("%s: turning per-QP sets on needs CAP_NET_ADMIN: run as root, or have root run rdma statistic qp set link %[1]s auto pid on", state.device)
	case errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINVAL):
		s.options.Warn("%s has no per-QP counter sets", state.device)
		return nil
	case err != nil:
		return fmt.Errorf("%s: cannot turn per-QP sets on: %w", state.device, err)
	case mode == modeAuto && mask != s.setMask:
		s.options.Warn("%s already groups its QPs by %s: those sets are recorded", state.device, maskNames[mask])
	case mode != modeAuto && mode != modeNone:
		s.options.Warn("%s has per-QP sets from before, and makes no new ones until they are gone: those are recorded", state.device)
	}
	if len(s.enable) > 0 && !withOptional && state.ownMode {
		s.options.Warn("%s counts its optional counters for the whole port only: for each per-QP set, it needs Linux 6.15", state.device)
	} else if len(s.enable) > 0 && !withOptional {
		s.options.Warn("%s counts its optional counters for the whole port only: its per-QP sets were turned on without them", state.device)
	}
	state.watchSets = true
	return nil
}

// getMode asks how the port's QPs are put into sets.
func (s *Source) getMode(a address) (nlsock.Attributes, error) {
	request := a.setsRequest()
	request.Uint32(attrStatMode, modeNone)
	return s.get(cmdStatGet, request)
}

// setAutoMode turns it off for a mask of 0. Sets withOptional also count those
// optional counters that are on when a QP joins, which costs the NIC a rule for each QP.
func (s *Source) setAutoMode(a address, mask uint32, withOptional bool) error {
	request := a.setsRequest()
	request.Uint32(attrStatMode, modeAuto)
	request.Uint32(attrStatMask, mask)
	if withOptional {
		request.Uint8(attrSetsOptional, 1)
	}
	_, err := s.get(cmdStatSet, request)
	return err
}

// Restore implements [source.Switcher]. It passes over devices that are gone.
func (s *Source) Restore() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.tell()
	s.restored = true
	for a, state := range s.switched {
		if failure := cmp.Or(s.restoreCounters(a, state), s.restoreSets(a, state)); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: cannot switch off what was switched on: %w", state.device, failure))
		}
	}
	return err
}

func (s *Source) restoreCounters(a address, state *switches) error {
	if len(state.enabled) == 0 {
		return nil
	}
	status, err := s.get(cmdStatGetStatus, a.request())
	if errors.Is(err, unix.EINVAL) {
		return nil
	} else if err != nil {
		return err
	}
	return s.setOptional(a, entriesOf(status), state.enabled, false)
}

func (s *Source) restoreSets(a address, state *switches) error {
	if !state.ownMode {
		return nil
	}
	reply, err := s.getMode(a)
	if err != nil && !errors.Is(err, unix.EINVAL) {
		return err
	} else if reply.Uint(attrStatMode) != modeAuto || reply.Uint(attrStatMask) != uint64(s.setMask) {
		return nil
	}
	return s.setAutoMode(a, 0, false)
}
