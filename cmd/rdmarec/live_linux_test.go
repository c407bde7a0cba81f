package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// A process runs until the test ends, and keeps all that it prints.
type process struct {
	*exec.Cmd
	mu      sync.Mutex
	printed bytes.Buffer
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.Write(data)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.String()
}

func startProcess(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{Cmd: cmd}
	if cmd.Stdout == nil {
		cmd.Stdout, cmd.Stderr = p, p
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return p
}

// awaitMatch returns the groups of a pattern, once it matches what read returns.
func awaitMatch(t *testing.T, read func() string, pattern string) []string {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		got := read()
		if groups := wanted.FindStringSubmatch(got); groups != nil {
			return groups
		}
		if time.Now().After(deadline) {
			t.Fatalf("nothing matches %#q in:\n%s", pattern, got[max(len(got)-4000, 0):])
		}
	}
}

func contentsOf(path string) func() string {
	return func() string {
		data, _ := os.ReadFile(path)
		return string(data)
	}
}

func TestAKilledRecorderGoesStaleAndTheOthersGoOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "cap"), 0o777); err != nil {
		t.Fatal(err)
	}
	top := startProcess(t, commandIn(t, dir, "rdmarec", "top", "cap"))
	exporter := startProcess(t, commandIn(t, dir, "rdmarec", "metrics", "cap", "--textfile", "m.prom"))
	file := contentsOf(filepath.Join(dir, "m.prom"))
	var recorders []*process
	for n := range 4 {
		recorders = append(recorders, startProcess(t, recordSim(t, dir, "--host", fmt.Sprint("node", n), "--rotate", "2s", "--keep", "6s")))
	}
	const peak = `rdmarec_peak_bytes_per_second\{device="sim0/1",direction="tx",host="node%d"\} 2\.(3|29999).*\n`
	awaitMatch(t, file, fmt.Sprintf(peak+peak+peak+peak, 0, 1, 2, 3))
	awaitMatch(t, top.output, `simulated: 4 hosts,(?s:.*)node2 sim0/1 +\S+G +184G`)

	_ = recorders[2].Process.Kill()
	awaitMatch(t, file, fmt.Sprintf(peak+peak+peak, 0, 1, 3))
	const going = `(node[013] sim0/1 +\S+G +184G.*\n)*`
	awaitMatch(t, top.output, `\(1 stale\).*\n(.+\n)*HOST.*\n`+going+`node2 sim0/1 stale: no sample for \d+s\n`+going+`\n`)

	_ = exporter.Process.Signal(syscall.SIGTERM)
	if err := exporter.Wait(); err != nil || strings.Contains(file(), "rdmarec_peak") || !strings.Contains(file(), "rdmarec_bytes_total") {
		t.Errorf("metrics ended with %v, and left:\n%s", err, file())
	}
}

func TestTopRestoresTheTerminal(t *testing.T) {
	for _, way := range []any{"q", "\x03", syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		t.Run(fmt.Sprintf("%q", way), func(t *testing.T) {
			t.Parallel()
			outside, terminal, err := pty.Open()
			if err != nil {
				t.Fatal(err)
			}
			defer outside.Close()
			defer terminal.Close()
			_ = pty.Setsize(outside, &pty.Winsize{Rows: 24, Cols: 80})
			before, _ := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
			dir, noColor := t.TempDir(), map[bool]string{true: "1"}[way == "q"]
			cmd := commandIn(t, dir, "rdmarec", "top", "--source", "sim")
			cmd.Env = append(os.Environ(), "TERM=xterm-256color", "NO_COLOR="+noColor)
			cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = terminal, terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
			top := startProcess(t, cmd)
			go func() { _, _ = outside.WriteTo(top) }()
			awaitMatch(t, top.output, `184G`)
			if key, ok := way.(string); ok {
				_, _ = outside.WriteString(key)
			} else {
				_ = top.Process.Signal(way.(syscall.Signal))
			}
			if err := top.Wait(); err != nil {
				t.Error(err)
			}
			awaitMatch(t, top.output, "\x1b\\[\\?1049l") // it has left the alternate screen
			if after, _ := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS); *after != *before {
				t.Errorf("the terminal's settings went from %+v to %+v", before, after)
			}
			if colored := regexp.MustCompile("\x1b\\[3[1-8]").MatchString(top.output()); colored == (noColor != "") {
				t.Errorf("with NO_COLOR=%s, colored is %v", noColor, colored)
			}
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("it wrote %v", left)
			}
		})
	}
}

func TestLiveRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"metrics":                                   "needs either --listen",
		"metrics --source sim --listen nowhere":     "give a port",
		"metrics --source sim --textfile no/m.prom": "cannot write no/m.prom",
		"metrics . --textfile m.prom":               "inside the capture",
		"top . --rate 10kHz":                        "name no capture",
		"top --label a=b":                           "name a capture",
		"top . --window 1h":                         "from 1s to 10m",
		"top missing":                               "missing",
	} {
		out, err := commandIn(t, t.TempDir(), "rdmarec", strings.Fields(args)...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v, %s", args, err, out)
		}
	}
}
