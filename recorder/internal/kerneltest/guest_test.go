//go:build kernel && linux

package kerneltest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
	"github.com/rdmarec/rdmarec/schema"
)

var binary = os.Getenv("RDMAREC_BINARY")

func TestMain(m *testing.M) {
	if os.Getenv("RDMA_GUEST") == "" || binary == "" {
		fmt.Fprintln(os.Stderr, "these tests run only in the guest: use make test-kernel")
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func patched() bool { return os.Getenv("RDMA_GUEST") == "patched" }

func needsPatch(t *testing.T) {
	if !patched() {
		t.Skip("needs the patched kernel")
	}
}

// untilJudged repeats a trial that a busy host has spoilt, by making the whole guest stand still.
func untilJudged(t *testing.T, trial func(*testing.T) (judged bool)) {
	const tries = 5
	for range tries {
		if trial(t) || t.Failed() {
			return
		}
	}
	testenv.Lacks(t, "needs a quieter host: the guest stood still in all %d tries", tries)
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func shell(t *testing.T, script string) string {
	t.Helper()
	return output(t, exec.Command("bash", "-ec", script))
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// numberAfter returns the number that follows a name in another tool's output.
func numberAfter(t *testing.T, name, text string) int64 {
	t.Helper()
	match := regexp.MustCompile(`\b` + name + `:? (\d+)`).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in %s", name, text)
	}
	n, _ := strconv.ParseInt(match[1], 10, 64)
	return n
}

// A capture is the folder of one recording.
type capture struct {
	*testing.T
	dir    string
	cmd    *exec.Cmd
	stderr bytes.Buffer
}

type user bool

const root, nobody user = true, false

func prepare(t *testing.T, who user, flags string) *capture {
	dir, err := os.MkdirTemp("", "capture")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	c := &capture{T: t, dir: dir, cmd: exec.Command(binary, append([]string{"record", "--device", "!host", "-o", dir}, strings.Fields(flags)...)...)}
	c.cmd.Stderr = &c.stderr
	if who == nobody {
		const id = 65534
		c.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
		if err := os.Chown(dir, id, id); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// record makes a recording that ends by itself.
func record(t *testing.T, who user, flags string) *capture {
	t.Helper()
	c := prepare(t, who, flags)
	if err := c.cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s", c.cmd, err, &c.stderr)
	}
	return c
}

// refuses expects one line, the status, and no file.
func refuses(t *testing.T, who user, flags string, status int, words string) {
	t.Helper()
	c := prepare(t, who, flags+" --duration 1s")
	_ = c.cmd.Run()
	files, _ := os.ReadDir(c.dir)
	if said := c.stderr.String(); c.cmd.ProcessState.ExitCode() != status || !strings.Contains(said, words) || strings.Count(said, "\n") != 1 || len(files) > 0 {
		t.Errorf("%s: %v, %d files and %q; want status %d, no file and one line with %q", flags, c.cmd.ProcessState, len(files), said, status, words)
	}
}

// start returns once the recording has samples of the device.
func start(t *testing.T, who user, flags, device string) *capture {
	t.Helper()
	c := prepare(t, who, flags)
	if err := c.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if c.cmd.ProcessState == nil {
			c.stop()
		}
		if t.Failed() {
			t.Logf("the recorder said:\n%s", &c.stderr)
		}
	})
	c.await("--device " + device)
	return c
}

// await returns once the running recording has samples that the flags select.
func (c *capture) await(flags string) {
	c.Helper()
	eventually(c.T, "there were samples for "+flags, func() bool {
		out, _ := exec.Command(binary, append([]string{"query", c.dir, "--all", "--format", "json"}, strings.Fields(flags)...)...).Output()
		time.Sleep(400 * time.Millisecond) // rows come only once a second
		return bytes.Contains(out, []byte(`"samples"`))
	})
}

func (c *capture) stop() {
	c.Helper()
	_ = c.cmd.Process.Signal(syscall.SIGTERM)
	if err := c.cmd.Wait(); err != nil {
		c.Fatalf("%s: %v\n%s", c.cmd, err, &c.stderr)
	}
}

// sql has DuckDB answer in CSV, with the samples in the view s.
func (c *capture) sql(query string) string {
	c.Helper()
	return askDuckDB(c.T, "csv", fmt.Sprintf("CREATE OR REPLACE VIEW s AS FROM '%s/*.parquet'; %s", c.dir, query))
}

func (c *capture) expect(query, want string) {
	c.Helper()
	if got := c.sql(query); got != want {
		c.Errorf("%s\ngives\n%s\nwant\n%s", query, got, want)
	}
}

// metadata returns the footer of the capture's one file, and checks its counts.
func (c *capture) metadata() (m schema.Metadata) {
	c.Helper()
	query := fmt.Sprintf("SELECT decode(value) FROM parquet_kv_metadata('%s') WHERE decode(key) = 'rdmarec'", filepath.Join(c.dir, "*.parquet"))
	if err := json.Unmarshal([]byte(askDuckDB(c.T, "list", query)), &m); err != nil {
		c.Fatal(err)
	}
	for _, s := range m.Streams {
		if s.Deadlines != s.Reads+s.Missed+s.Dropped+s.Failed {
			c.Errorf("the counts do not add up: %+v", s)
		}
	}
	return m
}

// A row is one of query's, bursts' or sweep's.
type row struct {
	Counter, Phase     string
	Delta              uint64
	Min, P50, P99, Max float64
	Seconds, Packets   float64
	Benchmark          string
	Size               uint64
}

func (c *capture) ask(command, flags string) (rows []row) {
	c.Helper()
	out := output(c.T, exec.Command(binary, append([]string{command, c.dir, "--format", "json"}, strings.Fields(flags)...)...))
	if err := json.Unmarshal([]byte(out), &rows); err != nil || len(rows) == 0 {
		c.Fatalf("%s %s gives %s: %v", command, flags, out, err)
	}
	return rows
}

func expectNear(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	t.Logf("%s is %.6g, for %.6g", what, got, want)
	if got < want*(1-share) || got > want*(1+share) {
		t.Errorf("%s is off by more than %g%%", what, 100*share)
	}
}
