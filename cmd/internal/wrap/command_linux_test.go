package wrap

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// The test binary plays each part, named by its first argument.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case "wrapper":
			os.Exit(playWrapper(os.Args[2:]))
		case "launcher":
			playLauncher(os.Args[2:])
		case "listener":
			playListener()
		}
	}
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // or each part takes a second to exit
	os.Exit(m.Run())
}

func playWrapper(args []string) (status int) {
	command, err := Find(args)
	if err == nil {
		status, err = command.Run(os.Environ())
	}
	if failure, ok := errors.AsType[*StartError](err); ok {
		return failure.Status()
	}
	return status
}

// playLauncher changes all that a process inherits, and becomes args.
func playLauncher(args []string) {
	runtime.LockOSThread()
	var cpus unix.CPUSet
	err := unix.SchedGetaffinity(0, &cpus)
	for cpu := 0; cpus.Count() > 1; cpu++ {
		cpus.Clear(cpu)
	}
	var files syscall.Rlimit
	err = errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	files.Cur = 321
	err = errors.Join(err,
		unix.SchedSetaffinity(0, &cpus),
		unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: 19}, 0),
		unix.Prctl(unix.PR_SET_TIMERSLACK, 12345, 0, 0, 0),
		syscall.Setrlimit(syscall.RLIMIT_NOFILE, &files),
		unix.Dup3(1, 77, 0))
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGTSTP, unix.SIGTTOU)
	maskThread(unix.SIG_SETMASK, only(unix.SIGALRM)|only(unix.SIGUSR2))
	if err == nil {
		path, _ := exec.LookPath(args[0])
		err = syscall.Exec(path, args, os.Environ())
	}
	panic(err)
}

// playListener prints its pid, and then the signals that it gets.
func playListener() {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH)
	fmt.Println(os.Getpid())
	for sig := range signals {
		fmt.Println(unix.SignalName(sig.(syscall.Signal)))
	}
}

func TestCommandInheritsAsWithoutTheWrapper(t *testing.T) {
	facts := regexp.MustCompile(`(?m)^(SigBlk|SigIgn|Cpus_allowed|Umask|Max open files|\d+$).*`)
	policyAndNice := regexp.MustCompile(`\) (?:\S+ ){16}(\S+) (?:\S+ ){21}(\S+)`)
	for _, probe := range []struct {
		args []string
		keep func(string) []string
		want string
	}{
		{[]string{"cat", "/proc/self/status", "/proc/self/limits", "/proc/self/timerslack_ns"},
			func(s string) []string { return facts.FindAllString(s, -1) }, "12345"},
		{[]string{"cat", "/proc/self/stat"}, func(s string) []string { return policyAndNice.FindStringSubmatch(s)[1:] }, "19 3"},
		{[]string{"ls", "/proc/self/fd"}, strings.Fields, "77"},
		{[]string{"env"}, strings.Fields, "PATH="},
	} {
		run := func(args ...string) []string {
			out, err := exec.Command(os.Args[0], append(args, probe.args...)...).Output()
			if err != nil {
				t.Fatal(probe.args, err)
			}
			return probe.keep(string(out))
		}
		bare, wrapped := run("launcher"), run("launcher", os.Args[0], "wrapper")
		if diff := cmp.Diff(bare, wrapped); diff != "" || !strings.Contains(strings.Join(bare, " "), probe.want) {
			t.Errorf("%v: want %q in %q, and no difference (-bare +wrapped):\n%s", probe.args, probe.want, bare, diff)
		}
	}
}

func TestStatus(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]os.FileMode{"script": 0o755, "plain": 0o644} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("exit $1\n"), mode); err != nil {
			t.Fatal(err)
		}
	}
	for want, args := range map[int][]string{
		0: {"true"}, 42: {"sh", "-c", "exit 42"}, 137: {"sh", "-c", "kill -9 $$"},
		7: {dir + "/script", "7"}, 126: {dir + "/plain"}, 127: {"no-such-command"},
	} {
		wrapper := exec.Command(os.Args[0], append([]string{"wrapper"}, args...)...)
		_ = wrapper.Run()
		if got := wrapper.ProcessState.ExitCode(); got != want {
			t.Errorf("%v: status %d, want %d", args, got, want)
		}
	}
}

// A job is a wrapped listener in a process group of its own.
type job struct {
	*testing.T
	wrapper, command int
	out              *bufio.Reader
}

func startJob(t *testing.T, stdin io.Reader, attr *syscall.SysProcAttr, prefix ...string) job {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer write.Close()
	_ = read.SetDeadline(time.Now().Add(20 * time.Second))
	wrapper := exec.Command(os.Args[0], append(append([]string{"wrapper"}, prefix...), os.Args[0], "listener")...)
	wrapper.Stdin, wrapper.Stdout, wrapper.SysProcAttr = stdin, write, attr
	if err := wrapper.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = wrapper.Process.Kill()
		_ = wrapper.Wait()
		read.Close()
	})
	j := job{T: t, wrapper: wrapper.Process.Pid, out: bufio.NewReader(read)}
	j.command, _ = strconv.Atoi(j.line())
	return j
}

func (j job) line() string {
	j.Helper()
	line, err := j.out.ReadString('\n')
	if err != nil {
		j.Fatal(err)
	}
	return strings.TrimSpace(line)
}

func (j job) kill(pid int, sig syscall.Signal) {
	j.Helper()
	if err := unix.Kill(pid, sig); err != nil {
		j.Fatal(err)
	}
}

// expectOnce follows the signal with another through the wrapper, which a second copy would precede.
func (j job) expectOnce(name string) {
	j.Helper()
	first := j.line()
	j.kill(j.wrapper, unix.SIGWINCH)
	if second := j.line(); first != name || second != "SIGWINCH" {
		j.Fatalf("the command got %s and %s, want %s once", first, second, name)
	}
}

// A job gets each kind of signal once, since the kernel may merge two of a kind.
func TestEachSignalArrivesOnce(t *testing.T) {
	for _, sign := range map[string]int{"wrapper": 1, "group": -1} {
		j := startJob(t, nil, &syscall.SysProcAttr{Setpgid: true})
		for _, sig := range []syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2} {
			j.kill(sign*j.wrapper, sig)
			j.expectOnce(unix.SignalName(sig))
		}
	}
}

// A stopped probe keeps the two as one, while the wrapper and the command get both.
func TestTwoQuickSignalsArriveTwice(t *testing.T) {
	j := startJob(t, nil, &syscall.SysProcAttr{Setpgid: true})
	probe := j.probe()
	j.kill(probe, unix.SIGSTOP)
	for !isStopped(probe) {
		time.Sleep(time.Millisecond)
	}
	for range 2 {
		j.kill(-j.wrapper, unix.SIGINT)
		if got := j.line(); got != "SIGINT" {
			t.Fatalf("the command got %s", got)
		}
		time.Sleep(20 * time.Millisecond) // for the wrapper to take its copy
	}
	j.kill(probe, unix.SIGCONT)
	j.kill(j.wrapper, unix.SIGUSR1)
	j.expectOnce("SIGUSR1")
}

func (j job) probe() int {
	j.kill(j.wrapper, unix.SIGUSR2) // once this has been passed on, the probe has its name
	j.line()
	names, _ := filepath.Glob("/proc/[0-9]*/stat")
	pattern := regexp.MustCompile(fmt.Sprintf(`^(\d+) \(signal-probe\) . %d `, j.wrapper))
	for _, name := range names {
		stat, _ := os.ReadFile(name)
		if match := pattern.FindSubmatch(stat); match != nil {
			pid, _ := strconv.Atoi(string(match[1]))
			return pid
		}
	}
	j.Fatal("the wrapper has no probe")
	return 0
}

func isStopped(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Contains(string(stat), ") T ")
}

func TestCommandThatLeftTheGroupGetsItsSignals(t *testing.T) {
	j := startJob(t, nil, &syscall.SysProcAttr{Setpgid: true}, "setsid")
	j.kill(-j.wrapper, unix.SIGTERM)
	j.expectOnce("SIGTERM")
}

func TestCtrlCArrivesOnce(t *testing.T) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	if err = errors.Join(err, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)); err != nil {
		t.Fatal(err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	j := startJob(t, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true})
	if _, err := keyboard.WriteString("\x03"); err != nil {
		t.Fatal(err)
	}
	j.expectOnce("SIGINT")
}

func TestStopsAndGoesOnWithTheCommand(t *testing.T) {
	for _, sign := range map[string]int{"wrapper": 1, "group": -1} {
		j := startJob(t, nil, &syscall.SysProcAttr{Setpgid: true})
		j.kill(sign*j.wrapper, unix.SIGTSTP)
		var status unix.WaitStatus
		if _, err := unix.Wait4(j.wrapper, &status, unix.WUNTRACED, nil); err != nil || status.StopSignal() != unix.SIGTSTP {
			t.Fatalf("the wrapper's status is %#x, %v; want stopped by SIGTSTP", status, err)
		}
		if !isStopped(j.command) {
			t.Fatal("the command has not stopped")
		}
		j.kill(sign*j.wrapper, unix.SIGCONT)
		j.kill(j.wrapper, unix.SIGUSR1)
		j.expectOnce("SIGUSR1")
	}
}

func TestNothingOutlivesAKilledWrapper(t *testing.T) {
	j := startJob(t, nil, &syscall.SysProcAttr{Setpgid: true})
	j.kill(j.wrapper, unix.SIGKILL)
	if _, err := j.out.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("the command or the probe still holds standard output: %v", err)
	}
}
