//go:build linux

package netlink

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/nlsock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// qpTypes has the words of the rdma tool for enum ib_qp_type.
var qpTypes = map[uint64]string{0: "SMI", 1: "GSI", 2: "RC", 3: "UC", 4: "UD", 8: "RAW_PACKET", 9: "XRC_INI", 10: "XRC_TGT", 255: "DRIVER"}

// mostTypeRequests bounds the requests that finding out a set's QP types may take.
const mostTypeRequests = 16

// setIDs is how many numbers are tried where a dump cannot go on. mlx5 has no more.
const setIDs = 256

// findSets lists a port's sets, or those of the last call if its driver fails.
func (s *Source) findSets(port source.Port) []source.Port {
	s.mu.Lock()
	state := s.switched[addressOf(port)]
	watched := state != nil && state.watchSets
	s.mu.Unlock()
	if !watched {
		return nil
	}
	// Only Find, which is called by one goroutine at a time, uses state.sets.
	if sets, err := s.listSets(port, state.sets); err == nil {
		findProcesses(sets, state.sets)
		state.sets = sets
	}
	return state.sets
}

// listSets dumps the port's sets, and asks for those that the dump may have missed.
func (s *Source) listSets(port source.Port, known []source.Port) ([]source.Port, error) {
	conn, err := s.kernel.dial()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	sets := map[uint32]source.Port{}
	var lastID uint32
	err = dumpSets(conn, dumpRequest(addressOf(port)), func(set nlsock.Attributes) {
		if set.Uint(attrPortIndex) == uint64(port.Number) {
			lastID = uint32(set.Uint(attrSetID))
			sets[lastID] = setOf(port, set)
		}
	})
	// A dump goes on by position, so it skips a set if an earlier one has just gone.
	missed := map[uint32]*source.Port{}
	if errors.Is(err, errTooLarge) {
		for id := range uint32(setIDs) {
			missed[lastID+id] = nil
		}
	} else if err != nil {
		return nil, err
	}
	for i, set := range known {
		missed[set.SetID] = &known[i]
	}
	for id, old := range missed {
		if _, dumped := sets[id]; dumped {
			continue
		}
		switch reply, err := conn.Ask(setRequest(addressOf(port), id)); {
		case err == nil:
			sets[id] = setOf(port, reply)
		case errors.Is(err, unix.ENOENT):
		case old != nil:
			sets[id] = *old
		case errors.Is(err, unix.EMSGSIZE):
			s.options.Warn("%s: a per-QP set is not recorded, because %v; the port's own counters include it", port.Device, errTooLarge)
		}
	}
	return slices.SortedFunc(maps.Values(sets), func(a, b source.Port) int { return cmp.Compare(a.SetID, b.SetID) }), nil
}

func setOf(parent source.Port, attributes nlsock.Attributes) source.Port {
	set := parent
	set.Class, set.SetID, set.SetThread = source.QPSet, uint32(attributes.Uint(attrSetID)), int(attributes.Uint(attrPID))
	facts := &schema.QPSet{Port: parent.Device, QPType: qpTypeOf(attributes)}
	set.Port = schema.Port{Device: fmt.Sprint(parent.Device, "/set", set.SetID), QPSet: facts}
	set.Identity = fmt.Sprint(parent.Identity, "/", set.SetID, "/", set.SetThread, "/", facts.QPType)
	return set
}

// findProcesses gives each new set the process of its thread, which is what the kernel calls its pid.
func findProcesses(sets, known []source.Port) {
	facts := make(map[string]*schema.QPSet, len(known))
	for _, set := range known {
		facts[set.Identity] = set.QPSet
	}
	for i := range sets {
		set := &sets[i]
		if old := facts[set.Identity]; old != nil {
			set.QPSet = old
		} else if thread, err := procfs.NewProc(set.SetThread); err == nil {
			status, _ := thread.NewStatus() // a thread that has ended has no known process
			set.QPSet.PID = status.TGID
		}
	}
}

func qpTypeOf(attributes nlsock.Attributes) string {
	if attributes.Get(attrQPType) == nil {
		return ""
	}
	return cmp.Or(qpTypes[attributes.Uint(attrQPType)], fmt.Sprint(attributes.Uint(attrQPType)))
}

// getSet reads a set once.
func (s *Source) getSet(set source.Port) (nlsock.Attributes, error) {
	query, err := s.prepareSet(set)
	if err != nil {
		return nil, err
	}
	defer query.Close()
	return query.Ask()
}

func (s *Source) describeSet(set *source.Port) {
	facts := *set.QPSet
	if facts.PID != 0 {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", facts.PID))
		// A process that names itself may put its arguments there.
		facts.Command, _, _ = strings.Cut(strings.TrimSpace(string(command)), " ")
	}
	if facts.QPType == "" {
		facts.QPType = s.qpTypesIn(*set)
	}
	set.QPSet = &facts
}

// qpTypesIn asks the QPs themselves, for a set that is not grouped by type.
func (s *Source) qpTypesIn(set source.Port) string {
	reply, _ := s.getSet(set)
	var types []string
	for qp := range reply.Get(attrQPList).Each(attrQP) {
		request := addressOf(set).request()
		request.Uint32(attrQPNumber, uint32(qp.Uint(attrQPNumber)))
		details, _ := s.get(cmdQPGet, request)
		if types = append(types, qpTypeOf(details)); len(types) == mostTypeRequests {
			break
		}
	}
	slices.Sort(types)
	return strings.TrimPrefix(strings.Join(slices.Compact(types), ","), ",")
}

func (s *Source) offerSet(set source.Port) (source.Offer, error) {
	reply, err := s.getSet(set)
	if err != nil {
		return source.Offer{}, err
	}
	if int(reply.Uint(attrPID)) != set.SetThread {
		return source.Offer{}, source.ErrGone
	}
	prepare := func() (nlsock.Query, error) { return s.prepareSet(set) }
	return s.offer(set, catalog.QPSetPrefix, entriesOf(reply), prepare, reply), nil
}
