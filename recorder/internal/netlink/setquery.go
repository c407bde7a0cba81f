//go:build linux

package netlink

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/recorder/internal/nlsock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// The kernel lists a set's QPs with its counters, in 12 bytes each. A reply about
// one set has room for about 3.7 kB, and a message of a dump for about 32 kB.
const surelyFitsOneReply = 3 << 10

var errTooLarge = errors.New("the kernel cannot report a set of over about 2,500 QPs, nor a later one of over about 200")

func setRequest(a address, id uint32) []byte {
	request := a.setsRequest()
	request.Uint32(attrSetID, id)
	return nlsock.Request(cmdStatGet, 0, encode(request))
}

func dumpRequest(a address) []byte {
	return nlsock.Request(cmdStatGet, unix.NLM_F_DUMP, encode(a.setsRequest()))
}

// dumpSets visits a port's sets in the order of their numbers.
//
// For a set that does not fit, the kernel sends an empty message and tries again,
// for ever. One such message is normal: a socket's first has room for only a page.
func dumpSets(conn socket, request []byte, visit func(set nlsock.Attributes)) error {
	if err := conn.Dump(request); err != nil {
		return err
	}
	for empty := 0; empty < 2; {
		message, err := conn.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		empty++
		for set := range nlsock.Attributes(message).Get(attrSets).Each(attrSet) {
			empty = 0
			visit(set)
		}
	}
	return errTooLarge
}

// A setQuery asks for one per-QP set. It picks a large one out of a dump, which
// costs more: the driver is asked for all the port's sets.
type setQuery struct {
	socket
	id       uint32
	one, all []byte
	// large is a copy of the set from the last dump. It is empty while the set is small.
	large []byte
}

func (s *Source) prepareSet(set source.Port) (nlsock.Query, error) {
	conn, err := s.kernel.dial()
	if err != nil {
		return nil, err
	}
	a := addressOf(set)
	return &setQuery{socket: conn, id: set.SetID, one: setRequest(a, set.SetID), all: dumpRequest(a), large: make([]byte, 0, nlsock.ReplyBytes)}, nil
}

func (q *setQuery) Ask() ([]byte, error) {
	if len(q.large) > surelyFitsOneReply && q.pickFromDump() == nil {
		return q.large, nil
	}
	// Only this request can say for sure that the set is gone.
	q.large = q.large[:0]
	reply, err := q.socket.Ask(q.one)
	if !errors.Is(err, unix.EMSGSIZE) {
		return reply, err
	}
	if err := q.pickFromDump(); err != nil {
		return nil, err
	}
	return q.large, nil
}

var errSkipped = errors.New("the set was missing from the kernel's list")

func (q *setQuery) pickFromDump() error {
	q.large = q.large[:0]
	err := dumpSets(q.socket, q.all, func(set nlsock.Attributes) {
		if set.Uint(attrSetID) == uint64(q.id) {
			q.large = append(q.large[:0], set...)
		}
	})
	switch {
	case len(q.large) > 0:
		return nil
	case err == nil:
		return errSkipped
	}
	return err
}
