package nlsock

import (
	"encoding/binary"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// replyBytes is above the page or two to which the kernel limits a reply.
const replyBytes = 32 << 10

// A Query is a request with a socket of its own.
type Query interface {
	// Ask returns the reply's payload, which lasts until the next call.
	Ask() ([]byte, error)
	Close() error
}

// A socket is unknown to Go's poller, which would wake a thread for each reply.
type socket struct {
	fd             int
	request, reply []byte
}

// Open prepares a request of that type, which must get exactly one reply.
func Open(protocol int, kind uint16, payload []byte) (Query, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, protocol)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	request := append(make([]byte, messageHeader), payload...)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], kind)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST)
	return &socket{fd, request, make([]byte, replyBytes)}, nil
}

// Ask never waits for the reply: the kernel makes it during the write.
func (s *socket) Ask() ([]byte, error) {
	if _, err := unix.Write(s.fd, s.request); err != nil {
		return nil, err
	}
	// So this cannot block, and the Go scheduler need not hear of it.
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(s.fd), uintptr(unsafe.Pointer(&s.reply[0])), uintptr(len(s.reply)))
	if errno != 0 {
		return nil, errno
	}
	return Payload(s.reply[:n])
}

func (s *socket) Close() error { return unix.Close(s.fd) }
