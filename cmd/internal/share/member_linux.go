package share

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/rdmarec/rdmarec/internal/usage"
)

// How long a wrapper waits for a recorder that may hang.
var (
	startTimeout  = 10 * time.Second
	answerTimeout = 3 * time.Second
	finishTimeout = 10 * time.Second
)

const (
	slots      = 8
	retryPause = 5 * time.Millisecond
	// A listener that is bound refuses connections until it listens, but not for this long.
	listenTimeout = time.Second
)

var (
	errSlotTaken = errors.New("the slot is another's")
	errEnded     = errors.New("the recorder ended before it had started")
)

// A Request says which recorder a wrapper wants.
type Request struct {
	// Dir is absolute.
	Dir, Host string
	// Step names the processes that a scheduler kills together. A recorder
	// dies with those of its starter, so it serves no others.
	Step string
	// Options are compared with those of a recorder that runs already.
	Options string
	// Args make this program call [Serve]. They start with its name.
	Args []string
	// Print shows a line to the user. It may be called from any goroutine.
	Print func(string)
}

// A Member is a wrapper that a recorder serves.
type Member struct {
	conn  *net.UnixConn
	print func(string)
	// started gets the ready or refused message, and is closed with the connection.
	started    chan message
	last, gone chan struct{}
	// othersRemain may be read once gone is closed.
	othersRemain bool
}

// Join returns when a recorder samples for the request, and starts one if none
// does. If the recorder hangs, Join warns and returns all the same.
func Join(request Request) (*Member, error) {
	deadline := time.Now().Add(startTimeout)
	for slot := range slots {
		member, err := request.joinAt(request.address(slot), deadline)
		if !errors.Is(err, errSlotTaken) {
			return member, err
		}
	}
	request.Print("cannot share a recorder on this host: this command gets one of its own")
	return request.start(nil, deadline)
}

func (r Request) joinAt(addr *net.UnixAddr, deadline time.Time) (*Member, error) {
	for refusedSince := time.Now(); time.Since(refusedSince) < listenTimeout; time.Sleep(retryPause) {
		conn, err := net.DialUnix("unix", nil, addr)
		if err == nil {
			member, err := r.join(conn, deadline)
			if !errors.Is(err, errEnded) {
				return member, err
			}
			refusedSince = time.Now()
			continue
		}
		listener, err := net.ListenUnix("unix", addr)
		if err == nil {
			return r.start(listener, deadline)
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return nil, errSlotTaken
}

func (r Request) join(conn *net.UnixConn, deadline time.Time) (*Member, error) {
	if !isOwnUser(conn) {
		conn.Close()
		return nil, errSlotTaken
	}
	member := newMember(conn, r.Print)
	answer, err := member.await(deadline)
	switch {
	case err != nil:
		return nil, err
	case answer.Kind != ready:
	case answer.Folder != folderID(r.Dir):
		conn.Close()
		return nil, errSlotTaken
	case answer.Text != r.Options:
		r.Print(fmt.Sprintf("this host's recorder was started with other options, which hold: [%s], not [%s]", answer.Text, r.Options))
	}
	return member, nil
}

func (r Request) start(listener *net.UnixListener, deadline time.Time) (*Member, error) {
	conn, err := spawn(r.Args, listener)
	if err != nil {
		return nil, fmt.Errorf("starting the recorder: %w", err)
	}
	member := newMember(conn, r.Print)
	if _, err := member.await(deadline); err != nil {
		return nil, err
	}
	return member, nil
}

func newMember(conn *net.UnixConn, printLine func(string)) *Member {
	m := &Member{conn: conn, print: printLine, started: make(chan message, 1), last: make(chan struct{}), gone: make(chan struct{})}
	go m.listen()
	return m
}

// await returns the ready message, or none if it does not come in time.
func (m *Member) await(deadline time.Time) (message, error) {
	select {
	case answer := <-m.started:
		switch {
		case answer.Kind == ready:
			return answer, nil
		case answer.Kind != refused:
			return answer, errEnded
		case answer.Usage:
			return answer, usage.Errorf("%s", answer.Text)
		}
		return answer, errors.New(answer.Text)
	case <-time.After(time.Until(deadline)):
		m.print(fmt.Sprintf("the recorder has not started in %v: the command runs now, and its start is not recorded", startTimeout))
		return message{}, nil
	}
}

func (m *Member) listen() {
	defer close(m.gone)
	defer close(m.started)
	defer m.conn.Close()
	sampling, crashed := false, false
	lines := bufio.NewScanner(m.conn)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		var msg message
		// Anything else is the Go runtime's report of a crash. Its first line gives
		// the cause, and the thousands that follow would bury the job's own errors.
		if json.Unmarshal(lines.Bytes(), &msg) != nil && !crashed && lines.Text() != "" {
			msg, crashed = message{Kind: line, Text: "the recorder: " + lines.Text()}, true
		}
		switch msg.Kind {
		case line:
			m.print(msg.Text)
		case ready:
			sampling = true
			m.started <- msg
		case refused:
			m.started <- msg
			return
		case last:
			close(m.last)
		case done, released:
			m.othersRemain = msg.Kind == released
			return
		}
	}
	if sampling && !errors.Is(lines.Err(), net.ErrClosed) {
		m.print("the recorder died, perhaps to leave the job its memory, and the command is not affected: rdmarec recover finishes what it recorded")
	}
}

const maxLine = 16 << 20

// Terminating asks the recorder to make the samples so far readable by other engines. It does not wait.
func (m *Member) Terminating() { m.send(message{Kind: terminating}) }

// Running has the recorder follow the command's processes. It does not wait.
func (m *Member) Running(pid int) { m.send(message{Kind: running, PID: pid, Parent: os.Getpid()}) }

// Exited has the recorder store the command's exit status. It does not wait.
func (m *Member) Exited(status int) { m.send(message{Kind: exited, Status: status}) }

// send drops the message if the recorder has ended, or has long stopped reading.
func (m *Member) send(msg message) {
	text, _ := json.Marshal(msg)
	if raw, err := m.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = syscall.Sendto(int(fd), append(text, '\n'), syscall.MSG_DONTWAIT|syscall.MSG_NOSIGNAL, nil)
		})
	}
}

// Leave returns at once unless no other member is left. Then it waits for the
// recorder to take its last sample and finish the files. It reports whether
// the recorder goes on for others.
func (m *Member) Leave() (othersRemain bool) {
	_ = m.conn.CloseWrite() // fails if the recorder has ended already
	select {
	case <-m.gone:
		if late := <-m.started; late.Kind == refused { // after Join had stopped waiting
			m.print("nothing was recorded: " + late.Text)
		}
		return m.othersRemain
	case <-time.After(answerTimeout):
		m.print("the recorder does not answer: its files may be unfinished")
		return false
	case <-m.last:
	}
	select {
	case <-m.gone:
	case <-time.After(finishTimeout):
		m.print(fmt.Sprintf("the recorder has not finished its files in %v: leaving it to go on", finishTimeout))
	}
	return false
}
