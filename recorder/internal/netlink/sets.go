//go:build linux

package netlink

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mdlayher/netlink"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/nlsock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// qpTypes has the words of the rdma tool for enum ib_qp_type.
var qpTypes = map[uint64]string{0: "SMI", 1: "GSI", 2: "RC", 3: "UC", 4: "UD", 8: "RAW_PACKET", 9: "XRC_INI", 10: "XRC_TGT", 255: "DRIVER"}

// mostTypeRequests bounds the requests that finding out a set's QP types may take.
const mostTypeRequests = 16

// findSets lists a port's sets, or those of the last call if its driver fails.
func (s *Source) findSets(port source.Port) []source.Port {
	s.mu.Lock()
	state := s.switched[addressOf(port)]
	watched := state != nil && state.watchSets
	s.mu.Unlock()
	if !watched {
		return nil
	}
	replies, err := s.kernel.ask(cmdStatGet, netlink.Dump, encode(addressOf(port).setsRequest()))
	var sets []source.Port
	for _, reply := range replies {
		for set := range reply.Get(attrSets).Each(attrSet) {
			if set.Uint(attrPortIndex) == uint64(port.Number) {
				sets = append(sets, setOf(port, set))
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		state.sets = sets
	}
	return state.sets
}

func setOf(parent source.Port, attributes nlsock.Attributes) source.Port {
	set := parent
	set.Class, set.SetID = source.QPSet, uint32(attributes.Uint(attrSetID))
	facts := &schema.QPSet{Port: parent.Device, PID: int(attributes.Uint(attrPID)), QPType: qpTypeOf(attributes)}
	set.Port = schema.Port{Device: fmt.Sprint(parent.Device, "/set", set.SetID), QPSet: facts}
	set.Identity = fmt.Sprint(parent.Identity, "/", set.SetID, "/", facts.PID, "/", facts.QPType)
	return set
}

func qpTypeOf(attributes nlsock.Attributes) string {
	if attributes.Get(attrQPType) == nil {
		return ""
	}
	return cmp.Or(qpTypes[attributes.Uint(attrQPType)], fmt.Sprint(attributes.Uint(attrQPType)))
}

func setRequest(set source.Port) *netlink.AttributeEncoder {
	request := addressOf(set).setsRequest()
	request.Uint32(attrSetID, set.SetID)
	return request
}

func (s *Source) describeSet(set *source.Port) {
	facts := *set.QPSet
	if facts.PID != 0 {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", facts.PID))
		facts.Command = strings.TrimSpace(string(command))
	}
	if facts.QPType == "" {
		facts.QPType = s.qpTypesIn(*set)
	}
	set.QPSet = &facts
}

// qpTypesIn asks the QPs themselves, for a set that is not grouped by type.
func (s *Source) qpTypesIn(set source.Port) string {
	reply, _ := s.get(cmdStatGet, setRequest(set))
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
	reply, err := s.get(cmdStatGet, setRequest(set))
	if err != nil {
		return source.Offer{}, err
	}
	if int(reply.Uint(attrPID)) != set.QPSet.PID {
		return source.Offer{}, source.ErrGone
	}
	return s.offer(set, catalog.QPSetPrefix, entriesOf(reply), setRequest(set), reply), nil
}
