package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

// A sysfsTree is a made-up /sys, with a place for its capture.
type sysfsTree struct {
	*testing.T
	root, capture string
	// changes is a shell script that runs during the recording.
	changes string
}

// A treeRow has the keys of the JSON of list and query that these tests look at.
type treeRow struct {
	Device, Counter, Source, Driver, State, Interface, Firmware, GUID, Error, Group, Unit string

	PCIAddress    string `json:"pci_address"`
	PCILink       string `json:"pci_link"`
	BitsPerSecond int64  `json:"bits_per_second"`

	Width, MTU, Counters int
	Samples              int
	Delta, Value         *uint64
	Mean, Max            *float64
	Seconds              float64
	Notes                []string
}

// A treeSample is a row of a capture's files.
type treeSample struct {
	Device  string `parquet:"device"`
	Counter string `parquet:"counter"`
	TickNs  int64  `parquet:"tick_ns"`
	TimeNs  int64  `parquet:"time_ns"`
	ReadNs  int64  `parquet:"read_ns"`
	Value   int64  `parquet:"value"`
}

// newSysfsTree makes a tree from lines of "PATH CONTENT". "a → b" holds a until
// the recording has begun, and "-> TARGET" is a link. A path starts in
// class/infiniband, or with / at the root; P is mlx5_0/ports/1.
func newSysfsTree(t *testing.T, layout string) *sysfsTree {
	t.Helper()
	tree := &sysfsTree{T: t, root: t.TempDir(), capture: filepath.Join(t.TempDir(), "cap"), changes: ":"}
	for line := range strings.Lines(strings.TrimSpace(layout)) {
		name, content, _ := strings.Cut(strings.TrimSpace(line), " ")
		path, content := tree.path(name), strings.TrimSpace(content)
		tree.must(os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			tree.must(os.Symlink(target, path))
			continue
		}
		// Values are padded and overwritten in place, so that no read finds half of one.
		before, after, changes := strings.Cut(content, " → ")
		tree.must(os.WriteFile(path, fmt.Appendf(nil, "%-40s\n", before), 0o644))
		if changes {
			tree.changes += fmt.Sprintf("; printf %%-40s '%s' 1<>'%s'", after, path)
		}
	}
	return tree
}

func (tree *sysfsTree) path(name string) string {
	if rest, isShort := strings.CutPrefix(name, "P/"); isShort {
		name = "mlx5_0/ports/1/" + rest
	}
	if !filepath.IsAbs(name) {
		name = "/class/infiniband/" + name
	}
	return tree.root + name
}

// fileOfEINVAL returns a file that opens, but whose reads the kernel refuses.
func fileOfEINVAL(t *testing.T) string {
	t.Helper()
	const path = "/sys/class/net/lo/speed"
	if _, err := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "invalid argument") {
		testenv.Lacks(t, "needs a read of %s to give EINVAL, not %v", path, err)
	}
	return path
}

func (tree *sysfsTree) must(err error) {
	tree.Helper()
	if err != nil {
		tree.Fatal(err)
	}
}

func (tree *sysfsTree) try(args ...string) (stdout, stderr string, status int) {
	var out, errOut bytes.Buffer
	cmd := exec.Command("rdmarec", args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	_ = cmd.Run() // the status tells
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

func (tree *sysfsTree) run(args ...string) (stdout, stderr string) {
	tree.Helper()
	stdout, stderr, status := tree.try(args...)
	if status != 0 {
		tree.Fatalf("rdmarec %s: status %d\n%s", strings.Join(args, " "), status, stderr)
	}
	return stdout, stderr
}

// record records while the changes are made, and returns the messages.
func (tree *sysfsTree) record(options ...string) string {
	tree.Helper()
	args := append([]string{"record", "--sysfs", tree.root, noSignals, "-o", tree.capture}, options...)
	_, stderr := tree.run(append(args, "--", "sh", "-c", "sleep 0.02; "+tree.changes+"; sleep 0.02")...)
	return stderr
}

// rows runs a command, and returns its rows by "DEVICE COUNTER", or by device.
func (tree *sysfsTree) rows(args ...string) map[string]treeRow {
	tree.Helper()
	stdout, _ := tree.run(append(args, "--format", "json")...)
	var rows []treeRow
	tree.must(json.Unmarshal([]byte(stdout), &rows))
	byName := map[string]treeRow{}
	for _, row := range rows {
		byName[strings.TrimSpace(row.Device+" "+row.Counter)] = row
	}
	return byName
}

func (tree *sysfsTree) query() map[string]treeRow {
	tree.Helper()
	return tree.rows("query", tree.capture, "--all")
}

// expectDeltas queries the capture. A delta of -1 stands for none.
func (tree *sysfsTree) expectDeltas(want map[string]int64) map[string]treeRow {
	tree.Helper()
	rows := tree.query()
	for series, delta := range want {
		got := int64(-1)
		if row, found := rows[series]; found && row.Delta != nil {
			got = int64(*row.Delta)
		}
		if got != delta {
			tree.Errorf("%s has a delta of %d, want %d", series, got, delta)
		}
	}
	return rows
}

// samples returns the capture's rows by "DEVICE COUNTER", read without rdmarec.
func (tree *sysfsTree) samples() map[string][]treeSample {
	tree.Helper()
	files, _ := filepath.Glob(filepath.Join(tree.capture, "*.parquet"))
	bySeries := map[string][]treeSample{}
	for _, file := range files {
		rows, err := parquet.ReadFile[treeSample](file)
		tree.must(err)
		for _, row := range rows {
			bySeries[row.Device+" "+row.Counter] = append(bySeries[row.Device+" "+row.Counter], row)
		}
	}
	return bySeries
}

// noSignals leaves out what does not come from the tree.
const noSignals = "--device=!host,!gpu*"
