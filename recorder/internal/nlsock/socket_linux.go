package nlsock

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ReplyBytes is room for any reply. The kernel limits a single reply to a page
// or two, and a dump's to the largest buffer that the socket has read with, up to this.
const ReplyBytes = 32 << 10

// A Query is a request with a socket of its own.
type Query interface {
	// Ask returns the reply's payload, which lasts until the next call.
	Ask() ([]byte, error)
	Close() error
}

// Open prepares a request of that type, which must get exactly one reply.
func Open(protocol int, kind uint16, payload []byte) (Query, error) {
	socket, err := Dial(protocol)
	if err != nil {
		return nil, err
	}
	return &query{socket, Request(kind, 0, payload)}, nil
}

type query struct {
	*Socket
	request []byte
}

func (q *query) Ask() ([]byte, error) { return q.Socket.Ask(q.request) }

// Request returns a whole message. Its flags are 0 or unix.NLM_F_DUMP.
func Request(kind, flags uint16, payload []byte) []byte {
	request := append(make([]byte, messageHeader), payload...)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], kind)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|flags)
	return request
}

// A Socket is unknown to Go's poller, which would wake a thread for each reply.
// A payload that it returns lasts until the next call.
type Socket struct {
	protocol, fd int
	reply        []byte
	// dumping is set from a dump's start to its end, and unread holds those of
	// its messages that have been received and not yet returned.
	dumping bool
	unread  []byte
}

// Dial opens a socket.
func Dial(protocol int) (*Socket, error) {
	s := &Socket{protocol: protocol, reply: make([]byte, ReplyBytes)}
	if err := s.open(); err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	return s, nil
}

func (s *Socket) open() (err error) {
	s.fd, err = unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, s.protocol)
	return err
}

// send first gives up an unfinished dump, which only closing the socket can do.
func (s *Socket) send(request []byte) error {
	if s.dumping {
		_ = s.Close()
		if err := s.open(); err != nil {
			return err
		}
		s.dumping = false
	}
	_, err := unix.Write(s.fd, request)
	return err
}

// Ask sends a request that gets exactly one reply, and returns its payload. It
// never waits for the reply: the kernel makes it during the write.
func (s *Socket) Ask(request []byte) ([]byte, error) {
	if err := s.send(request); err != nil {
		return nil, err
	}
	// So this cannot block, and the Go scheduler need not hear of it.
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(s.fd), uintptr(unsafe.Pointer(&s.reply[0])), uintptr(len(s.reply)))
	if errno != 0 {
		return nil, errno
	}
	return Payload(s.reply[:n])
}

// Dump sends a request whose replies [Socket.Next] returns. They need not all be read.
func (s *Socket) Dump(request []byte) error {
	err := s.send(request)
	s.dumping, s.unread = true, nil
	return err
}

// Next returns the payload of a dump's next message, or io.EOF after the last.
func (s *Socket) Next() (payload []byte, err error) {
	if len(s.unread) == 0 {
		// This read asks the driver for the message after it, so it may block.
		n, err := unix.Read(s.fd, s.reply)
		if err != nil {
			return nil, err
		}
		s.unread = s.reply[:n]
	}
	payload, s.unread, err = NextInDump(s.unread)
	s.dumping = !errors.Is(err, io.EOF)
	return payload, err
}

// Close closes the socket.
func (s *Socket) Close() error { return unix.Close(s.fd) }
