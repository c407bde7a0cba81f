package share

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
	"github.com/rdmarec/rdmarec/internal/usage"
)

// The test binary plays each part, named by its first argument.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 {
		switch dir, options := os.Args[2], os.Args[3]; os.Args[1] {
		case "recorder":
			playRecorder(dir, options)
		case "wrapper":
			playWrapper(dir, options)
		}
	}
	startTimeout, answerTimeout = time.Minute, time.Minute // for a busy machine
	os.Exit(m.Run())
}

// playRecorder writes its start and end to a log in the folder.
func playRecorder(dir, options string) {
	err := Serve(context.Background(), Service{Dir: dir, Options: options, Record: func(ctx context.Context, printLine func(string), started func()) error {
		switch options {
		case "bad":
			return usage.Errorf("bad options")
		case "panic":
			panic("at the start")
		}
		log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		fmt.Fprintln(log, "start", os.Getpid(), runtime.NumCPU())
		started()
		<-ctx.Done()
		time.Sleep(20 * time.Millisecond) // so that some arrive as it ends
		fmt.Fprintln(log, "end")
		printLine("summary")
		return nil
	}})
	if err != nil {
		panic(err)
	}
	syscall.Exit(0)
}

// playWrapper joins from one core, and stays until it is killed.
func playWrapper(dir, options string) {
	var cpus unix.CPUSet
	_ = unix.SchedGetaffinity(0, &cpus)
	if cpus.Count() > 1 {
		runtime.LockOSThread()
		for cpu := 0; cpus.Count() > 1; cpu++ {
			cpus.Clear(cpu)
		}
		panic(errors.Join(unix.SchedSetaffinity(0, &cpus), syscall.Exec(os.Args[0], os.Args, os.Environ())))
	}
	startTimeout = time.Minute
	_, err := Join((&host{dir: dir}).request(options))
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// A host collects what its wrappers print.
type host struct {
	*testing.T
	dir     string
	mu      sync.Mutex
	printed []string
}

func newHost(t *testing.T) *host { return &host{T: t, dir: t.TempDir()} }

func (h *host) request(options string) Request {
	return Request{Dir: h.dir, Host: "a", Options: options, Args: []string{os.Args[0], "recorder", h.dir, options}, Print: func(line string) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.printed = append(h.printed, line)
	}}
}

func (h *host) join(options string) *Member {
	h.Helper()
	member, err := Join(h.request(options))
	if err != nil {
		h.Fatal(err)
	}
	return member
}

func (h *host) log() []string {
	content, _ := os.ReadFile(filepath.Join(h.dir, "log"))
	return strings.Fields(string(content))
}

func (h *host) signalRecorder(sig syscall.Signal) {
	pid, err := strconv.Atoi(h.log()[1])
	if err != nil || unix.Kill(pid, sig) != nil {
		h.Fatal("no recorder in", h.log())
	}
}

// expect checks the order of the recorders' starts and ends, and the start of each printed line.
func (h *host) expect(events string, lines ...string) {
	h.Helper()
	got := slices.DeleteFunc(h.log(), func(word string) bool { return word != "start" && word != "end" })
	h.mu.Lock()
	defer h.mu.Unlock()
	if strings.Join(got, " ") != events || !slices.EqualFunc(h.printed, lines, strings.HasPrefix) {
		h.Fatalf("got %q and %q, want %q and %q", got, h.printed, events, lines)
	}
}

func TestRanksThatStartTogetherShareOneRecorder(t *testing.T) {
	h := newHost(t)
	members := make([]*Member, 8)
	var ranks sync.WaitGroup
	for i := range members {
		ranks.Go(func() { members[i], _ = Join(h.request("")) })
	}
	ranks.Wait()
	for _, member := range members {
		h.expect("start")
		member.Leave()
	}
	h.expect("start end", "summary")
}

func TestRecordersNeverOverlapAsRanksComeAndGo(t *testing.T) {
	h := newHost(t)
	var ranks sync.WaitGroup
	for rank := range 3 {
		ranks.Go(func() {
			for range 10 {
				member, err := Join(h.request(""))
				if log := h.log(); err != nil || log[len(log)-1] == "end" {
					t.Errorf("joined with %v, and the log %v", err, log)
					return
				}
				member.Leave()
				time.Sleep(time.Duration(rank*7) * time.Millisecond)
			}
		})
	}
	ranks.Wait()
	recorders := len(h.log()) / 4
	h.expect(strings.TrimSpace(strings.Repeat("start end ", recorders)), slices.Repeat([]string{"summary"}, recorders)...)
}

func TestALinkLeadsToTheSameRecorder(t *testing.T) {
	h := newHost(t)
	request := h.request("")
	request.Dir = filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(h.dir, request.Dir); err != nil {
		t.Fatal(err)
	}
	first := h.join("")
	second, err := Join(request)
	if err != nil {
		t.Fatal(err)
	}
	first.Leave()
	second.Leave()
	h.expect("start end", "summary")
}

func TestAnotherFolderAtThePathGetsItsOwnRecorder(t *testing.T) {
	h := newHost(t)
	first := h.join("")
	if err := errors.Join(os.Rename(h.dir, h.dir+"-moved"), os.Mkdir(h.dir, 0o777)); err != nil {
		t.Fatal(err)
	}
	h.join("").Leave()
	first.Leave()
	h.expect("start end", "summary", "summary")
}

func TestOtherOptionsAreNamed(t *testing.T) {
	h := newHost(t)
	first := h.join("--rate=1")
	h.join("--rate=2").Leave()
	first.Leave()
	h.expect("start end", "this host's recorder was started with other options, which hold: [--rate=1], not [--rate=2]", "summary")
}

func TestEveryRankLearnsWhyTheRecorderCannotStart(t *testing.T) {
	h := newHost(t)
	var ranks sync.WaitGroup
	for range 4 {
		ranks.Go(func() {
			if _, err := Join(h.request("bad")); !usage.Is(err) || err.Error() != "bad options" {
				t.Errorf("got %v, want the recorder's usage error", err)
			}
		})
	}
	ranks.Wait()
	h.expect("")

	if _, err := Join(h.request("panic")); err == nil || !slices.Contains(h.printed, "the recorder: panic: at the start") {
		t.Errorf("got %v and %q, want an error and the panic", err, h.printed)
	}
}

func TestRecorderHoldsNothingOfTheRankThatStartedIt(t *testing.T) {
	h := newHost(t)
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	_ = read.SetDeadline(time.Now().Add(time.Minute))
	starter := exec.Command(os.Args[0], "wrapper", h.dir, "")
	starter.Stdout, starter.Stderr, starter.ExtraFiles = write, write, []*os.File{write, nil, write}
	starter.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := starter.StdinPipe(); err != nil || starter.Start() != nil {
		t.Fatal("cannot start the wrapper", err)
	}
	write.Close()
	out := bufio.NewReader(read)
	if line, _ := out.ReadString('\n'); line != "<nil>\n" {
		t.Fatal("the wrapper says", line)
	}
	second := h.join("")
	_ = unix.Kill(-starter.Process.Pid, unix.SIGKILL)
	_ = starter.Wait()

	if _, err := out.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("the launcher's pipe is still open: %v", err)
	}
	if cpus, _ := strconv.Atoi(h.log()[2]); cpus < runtime.NumCPU() {
		t.Errorf("the recorder counts %d CPUs, want %d", cpus, runtime.NumCPU())
	}
	h.expect("start")
	second.Leave()
	// The recorder may learn of the kill only now, and then tells no one.
	for deadline := time.Now().Add(time.Minute); !slices.Contains(h.log(), "end"); time.Sleep(retryPause) {
		if time.Now().After(deadline) {
			t.Fatal("the recorder outlives its wrappers")
		}
	}
}

func TestKilledRecorderIsReportedAndReplaced(t *testing.T) {
	h := newHost(t)
	first := h.join("")
	h.signalRecorder(unix.SIGKILL)
	first.Leave()
	h.join("").Leave()
	h.expect("start start end", "the recorder died", "summary")
}

func TestHungRecorderHoldsUpNoRank(t *testing.T) {
	h := newHost(t)
	first := h.join("")
	h.signalRecorder(unix.SIGSTOP)
	defer h.signalRecorder(unix.SIGKILL)
	for stat := []byte{}; !strings.Contains(string(stat), ") T "); time.Sleep(50 * time.Millisecond) {
		stat, _ = os.ReadFile("/proc/" + h.log()[1] + "/stat")
	}
	startTimeout, answerTimeout = retryPause, retryPause
	defer func() { startTimeout, answerTimeout = time.Minute, time.Minute }()
	h.join("").Leave()
	first.Leave()
	h.expect("start", "the recorder has not started", "the recorder does not answer", "the recorder does not answer")
}

// asNobody runs f on a thread of another user.
func asNobody(t *testing.T, f func()) {
	testenv.Root(t, "act as another user")
	var thread sync.WaitGroup
	thread.Go(func() {
		runtime.LockOSThread()
		const nobody, same = 65534, ^uintptr(0)
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, same, nobody, same); errno != 0 {
			t.Error(errno)
		}
		f()
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, same, 0, same)
	})
	thread.Wait()
}

func TestAnotherUserCannotJoin(t *testing.T) {
	h := newHost(t)
	defer h.join("").Leave()
	addr := h.request("").address(0)
	asNobody(t, func() {
		conn, err := net.DialUnix("unix", nil, addr)
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("read %d bytes and %v, want the end", n, err)
		}
	})
}

func TestAnotherUsersSocketIsPassedOver(t *testing.T) {
	h := newHost(t)
	hold := func(slot int) {
		addr := h.request("").address(slot)
		asNobody(t, func() {
			listener, err := net.ListenUnix("unix", addr)
			if err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { listener.Close() })
		})
	}
	hold(0)
	first := h.join("")
	h.join("").Leave()
	first.Leave()
	h.expect("start end", "summary")

	for slot := 1; slot < slots; slot++ {
		hold(slot)
	}
	h.join("").Leave()
	h.expect("start end start end", "summary", "cannot share a recorder", "summary")
}
