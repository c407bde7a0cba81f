// Package nlsock asks the kernel one netlink question over and over, without
// allocating. Set-up and discovery use github.com/mdlayher/netlink instead.
package nlsock

import (
	"encoding/binary"
	"errors"
	"io"
	"syscall"
)

const (
	messageHeader   = 16 // struct nlmsghdr
	attributeHeader = 4  // struct nlattr

	typeError = 2 // NLMSG_ERROR
	typeDone  = 3 // NLMSG_DONE
	// typeMask leaves out NLA_F_NESTED, which only some nests carry.
	typeMask = 1<<14 - 1
)

// ErrMalformed is the error for a reply that cannot be understood.
var ErrMalformed = errors.New("the kernel's reply is malformed")

// Payload returns what follows a reply's header, or the error that it reports.
func Payload(reply []byte) ([]byte, error) {
	if len(reply) < messageHeader {
		return nil, ErrMalformed
	}
	length := uint64(binary.NativeEndian.Uint32(reply))
	if length < messageHeader || length > uint64(len(reply)) {
		return nil, ErrMalformed
	}
	payload := reply[messageHeader:length]
	if binary.NativeEndian.Uint16(reply[4:]) != typeError {
		return payload, nil
	}
	return nil, errorIn(payload, ErrMalformed)
}

// NextInDump splits off the payload of the first of several messages. The error
// of the message that ends a dump is io.EOF, unless it reports another.
func NextInDump(messages []byte) (payload, rest []byte, err error) {
	if payload, err = Payload(messages); err != nil {
		return nil, nil, err
	}
	if binary.NativeEndian.Uint16(messages[4:]) == typeDone {
		return nil, nil, errorIn(payload, io.EOF)
	}
	return payload, messages[min((messageHeader+len(payload)+3)&^3, len(messages)):], nil
}

// errorIn returns the negative error number with which a payload starts, or else the other error.
func errorIn(payload []byte, other error) error {
	if len(payload) < 4 || int32(binary.NativeEndian.Uint32(payload)) >= 0 {
		return other
	}
	return syscall.Errno(-binary.NativeEndian.Uint32(payload))
}

// Attributes is a sequence of attributes. It ends at the first malformed one.
type Attributes []byte

// Next splits off the first attribute. Its data is nil if there is none.
func (a Attributes) Next() (kind uint16, data, rest Attributes) {
	if len(a) < attributeHeader {
		return 0, nil, nil
	}
	length := int(binary.NativeEndian.Uint16(a))
	if length < attributeHeader || length > len(a) {
		return 0, nil, nil
	}
	return binary.NativeEndian.Uint16(a[2:]) & typeMask, a[attributeHeader:length], a[min((length+3)&^3, len(a)):]
}

// Each yields the data of the attributes of one kind.
func (a Attributes) Each(kind uint16) func(yield func(Attributes) bool) {
	return func(yield func(Attributes) bool) {
		for k, data, rest := a.Next(); data != nil; k, data, rest = rest.Next() {
			if k == kind && !yield(data) {
				return
			}
		}
	}
}

// Get returns the data of the first attribute of a kind, or nil.
func (a Attributes) Get(kind uint16) Attributes {
	for data := range a.Each(kind) {
		return data
	}
	return nil
}

// Uint returns an attribute of 8, 32 or 64 bits, or 0.
func (a Attributes) Uint(kind uint16) uint64 {
	switch data := a.Get(kind); len(data) {
	case 1:
		return uint64(data[0])
	case 4:
		return uint64(binary.NativeEndian.Uint32(data))
	case 8:
		return binary.NativeEndian.Uint64(data)
	}
	return 0
}

// Text returns a string attribute without its NUL.
func (a Attributes) Text(kind uint16) []byte {
	data := a.Get(kind)
	for i, c := range data {
		if c == 0 {
			return data[:i]
		}
	}
	return data
}
