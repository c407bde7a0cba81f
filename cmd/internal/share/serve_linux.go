package share

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/rdmarec/rdmarec/internal/usage"
)

const (
	// backlog is how many lines a stopped wrapper may fall behind before it misses some.
	backlog = 4096
	// flushTimeout bounds the wait for wrappers to take the last lines.
	flushTimeout = time.Second
	// handOverTimeout is how long an ending recorder keeps the next one waiting.
	handOverTimeout = 2 * time.Second
)

// A Service is what a recorder offers.
type Service struct {
	Dir, Options string
	// Input is a file that Record reads, which may be an inherited descriptor.
	Input string
	// Record records until ctx ends. It calls started once it samples.
	Record func(ctx context.Context, printLine func(string), started func()) error
	// Terminating, Running and Exited are called for the [Member] methods of those names. They must not wait.
	Terminating func()
	Running     func(pid int)
	Exited      func(status int)
}

type server struct {
	service  Service
	stop     func()
	listener net.Listener
	writers  sync.WaitGroup

	mu sync.Mutex
	// members are in the order of their arrival. The first is told the news.
	members []peer
	// latecomers came too late, and will start the next recorder.
	latecomers []net.Conn
	welcome    *message
	ending     bool
	released   bool
}

// A peer takes the messages for one member.
type peer chan message

// Serve is the recorder process that [Join] starts. It records until the last
// member has left, or ctx ends. An error of Record goes to the members.
func Serve(ctx context.Context, service Service) error {
	starter, err := connOf(os.Stderr)
	if err != nil {
		return fmt.Errorf("only a wrapper can start a shared recorder: %w", err)
	}
	closeInherited(service.Input)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &server{service: service, stop: stop}
	s.listener, _ = net.FileListener(os.Stdin) // none if the recorder is not shared
	os.Stdin.Close()

	first := s.admit(starter)
	if s.listener != nil {
		go s.accept()
	}
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ending = true
		time.AfterFunc(handOverTimeout, s.release)
	})
	err = service.Record(ctx, s.print, func() {
		s.start(message{Kind: ready, Text: service.Options, Folder: folderID(service.Dir)})
	})
	s.release()
	s.finish(first, err)
	return nil
}

func (s *server) accept() {
	for {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors
			time.Sleep(retryPause)
		case isOwnUser(conn.(*net.UnixConn)):
			s.admit(conn.(*net.UnixConn))
		default:
			conn.Close()
		}
	}
}

func (s *server) admit(conn *net.UnixConn) peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.released:
		conn.Close()
		return nil
	case s.ending:
		s.latecomers = append(s.latecomers, conn)
		return nil
	}
	p := make(peer, backlog)
	s.members = append(s.members, p)
	if s.welcome != nil {
		p.send(*s.welcome)
	}
	s.writers.Go(func() {
		defer conn.Close()
		out := json.NewEncoder(conn)
		for msg := range p {
			_ = out.Encode(msg) // a member that has died is noticed below
		}
	})
	go func() {
		s.listen(conn)
		s.leave(p)
	}()
	return p
}

// listen returns when the member has left.
func (s *server) listen(conn *net.UnixConn) {
	isRunning := false
	for in := json.NewDecoder(conn); ; {
		var msg message
		if in.Decode(&msg) != nil {
			if isRunning { // the wrapper was killed, and the kernel then kills its command
				s.service.Exited(128 + int(syscall.SIGKILL))
			}
			return
		}
		switch msg.Kind {
		case running:
			isRunning = true
			// In another PID namespace than ours, the number would be some other process's.
			if peer := peerOf(conn); peer != nil && int(peer.Pid) == msg.Parent {
				s.service.Running(msg.PID)
			}
		case terminating:
			s.service.Terminating()
		case exited:
			isRunning = false
			s.service.Exited(msg.Status)
		}
	}
}

// send never waits, and keeps room for the messages that are not lines.
func (p peer) send(msg message) {
	const room = 3 // ready, last, done
	if msg.Kind != line || len(p) < cap(p)-room {
		p <- msg
	}
}

func (s *server) leave(p peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.members, p)
	switch {
	case i < 0:
	case len(s.members) == 1:
		s.ending = true
		p.send(message{Kind: last})
		s.stop()
	default:
		s.members = slices.Delete(s.members, i, i+1)
		p.send(message{Kind: released})
		close(p)
	}
}

func (s *server) print(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.members) > 0 {
		s.members[0].send(message{Kind: line, Text: text})
	}
}

func (s *server) start(welcome message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.welcome = &welcome
	for _, p := range s.members {
		p.send(welcome)
	}
}

// release frees the address. Until then no second recorder can overlap with
// this one, or find a counter on that this one is about to turn off.
func (s *server) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.released = true
	if s.listener != nil {
		s.listener.Close()
	}
	for _, conn := range s.latecomers {
		conn.Close()
	}
}

// finish refuses only the starter. The other members try their own options.
func (s *server) finish(starter peer, err error) {
	s.mu.Lock()
	for i, p := range s.members {
		switch {
		case err == nil:
		case s.welcome == nil && p == starter:
			p.send(message{Kind: refused, Text: err.Error(), Usage: usage.Is(err)})
		case s.welcome != nil && i == 0:
			p.send(message{Kind: line, Text: err.Error()})
		}
		p.send(message{Kind: done})
		close(p)
	}
	s.members = nil
	s.mu.Unlock()

	flushed := make(chan struct{})
	go func() {
		s.writers.Wait()
		close(flushed)
	}()
	select {
	case <-flushed:
	case <-time.After(flushTimeout):
	}
}
