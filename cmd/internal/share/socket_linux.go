package share

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A message is one line of JSON.
type message struct {
	Kind messageKind
	Text string `json:",omitempty"`
	// Usage is set if wrong usage caused a refusal.
	Usage bool `json:",omitempty"`
	// Folder is the folderID of what a ready recorder writes.
	Folder string `json:",omitempty"`
	// Status is that of a command that has exited.
	Status int `json:",omitempty"`
	// PID is that of a command that has started, and Parent its wrapper's, both as the wrapper knows them.
	PID, Parent int `json:",omitempty"`
}

type messageKind string

// What the recorder says.
const (
	line     messageKind = "line"     // Text is for the user
	refused  messageKind = "refused"  // the recorder cannot start, for the reason in Text
	ready    messageKind = "ready"    // it samples, with the options in Text
	last     messageKind = "last"     // no other member is left: wait for done
	done     messageKind = "done"     // the recorder has ended
	released messageKind = "released" // it goes on for other members
)

// What a wrapper says.
const (
	terminating messageKind = "terminating" // the job may soon be killed, and the recorder with it
	running     messageKind = "running"     // the command has started as PID
	exited      messageKind = "exited"      // the command has ended with Status
)

// protocol changes with the messages, so that unlike releases do not meet.
const protocol = 3

// address names a socket. Wrappers take the next slot when one is held by
// another user, or for another folder of the same path, as in a container.
func (r Request) address(slot int) *net.UnixAddr {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q", protocol, r.Host, r.Step, resolve(r.Dir)))
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("@rdmarec/%d/%x/%d", os.Geteuid(), sum[:16], slot)}
}

// resolve follows the links in an absolute path whose end may not exist yet.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

func folderID(dir string) string {
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Dev, stat.Ino)
}

func isOwnUser(conn *net.UnixConn) bool {
	peer := peerOf(conn)
	return peer != nil && int(peer.Uid) == os.Geteuid()
}

// peerOf returns nil if the kernel does not tell who is at the other end.
func peerOf(conn *net.UnixConn) (peer *unix.Ucred) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if found, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				peer = found
			}
		})
	}
	return peer
}

// connOf returns a copy of a connected socket.
func connOf(file *os.File) (*net.UnixConn, error) {
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if unixConn, ok := conn.(*net.UnixConn); ok {
		return unixConn, nil
	}
	conn.Close()
	return nil, fmt.Errorf("%s is no Unix socket", file.Name())
}
