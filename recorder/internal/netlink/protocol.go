//go:build linux

package netlink

import (
	"errors"
	"syscall"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/recorder/internal/nlsock"
)

// The message types, from enum rdma_nldev_command in rdma/rdma_netlink.h.
const (
	nldev = 5 << 10

	cmdGet           = nldev | 1
	cmdPortGet       = nldev | 5
	cmdQPGet         = nldev | 10
	cmdGetChardev    = nldev | 15
	cmdStatSet       = nldev | 16
	cmdStatGet       = nldev | 17
	cmdStatGetStatus = nldev | 24
)

// From enum rdma_nldev_attr.
const (
	attrDevIndex       = 1
	attrDevName        = 2
	attrPortIndex      = 3
	attrFirmware       = 5
	attrPortState      = 12
	attrQPList         = 19
	attrQP             = 20
	attrQPNumber       = 21
	attrQPType         = 26
	attrPID            = 28
	attrInterfaceName  = 51
	attrProtocol       = 67
	attrChardevType    = 69
	attrChardevName    = 70
	attrDriverID       = 73
	attrStatMode       = 74
	attrStatResource   = 75
	attrStatMask       = 76
	attrSets           = 77
	attrSet            = 78
	attrSetID          = 79
	attrCounters       = 80
	attrCounter        = 81
	attrCounterName    = 82
	attrCounterValue   = 83
	attrCounterIndex   = 94
	attrCounterDynamic = 95
	attrDevType        = 99
	attrSetsOptional   = 104 // STAT_OPCOUNTER_ENABLED, since Linux 6.15
)

// devTypeSMI is from enum rdma_nl_dev_type.
const devTypeSMI = 1

// A kernel answers nldev requests.
type kernel interface {
	// ask returns the payloads of the replies.
	ask(command uint16, flags netlink.HeaderFlags, request []byte) ([]nlsock.Attributes, error)
	// prepare readies a request for being sent over and over.
	prepare(command uint16, request []byte) (nlsock.Query, error)
	// dial opens a socket for asking about per-QP sets.
	dial() (socket, error)
}

// A socket is an [nlsock.Socket].
type socket interface {
	Ask(request []byte) ([]byte, error)
	Dump(request []byte) error
	Next() ([]byte, error)
	Close() error
}

type realKernel struct{}

// ask takes a socket of its own, so that one stuck driver holds up no other.
func (realKernel) ask(command uint16, flags netlink.HeaderFlags, request []byte) ([]nlsock.Attributes, error) {
	conn, err := netlink.Dial(unix.NETLINK_RDMA, nil)
	if err != nil {
		return nil, cause(err)
	}
	defer conn.Close()
	replies, err := conn.Execute(netlink.Message{Header: netlink.Header{Type: netlink.HeaderType(command), Flags: netlink.Request | flags}, Data: request})
	var payloads []nlsock.Attributes
	for _, reply := range replies {
		payloads = append(payloads, reply.Data)
	}
	return payloads, cause(err)
}

func (realKernel) prepare(command uint16, request []byte) (nlsock.Query, error) {
	return nlsock.Open(unix.NETLINK_RDMA, command, request)
}

func (realKernel) dial() (socket, error) { return nlsock.Dial(unix.NETLINK_RDMA) }

// cause strips the library's words from the kernel's error.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// An address is a port of a device.
type address struct{ device, port uint32 }

// request starts a request about the port.
func (a address) request() *netlink.AttributeEncoder {
	request := netlink.NewAttributeEncoder()
	request.Uint32(attrDevIndex, a.device)
	request.Uint32(attrPortIndex, a.port)
	return request
}

// setsRequest starts a request about the port's per-QP sets.
func (a address) setsRequest() *netlink.AttributeEncoder {
	request := a.request()
	request.Uint32(attrStatResource, attrQPList)
	return request
}

func encode(request *netlink.AttributeEncoder) []byte {
	encoded, _ := request.Encode() // it fails only past 64 kB
	return encoded
}

// get sends a request that has one reply.
func (s *Source) get(command uint16, request *netlink.AttributeEncoder) (nlsock.Attributes, error) {
	replies, err := s.kernel.ask(command, 0, encode(request))
	if err != nil {
		return nil, err
	}
	if len(replies) != 1 {
		return nil, nlsock.ErrMalformed
	}
	return replies[0], nil
}
