package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rdmarec/rdmarec/cmd/internal/exit"
	"github.com/rdmarec/rdmarec/internal/publish"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

// readingStart is 2027-01-15T08:00:00Z.
var readingStart = time.Unix(1_800_000_000, 0)

// twoSecondsOf samples, every millisecond, a counter that rises by rise(ms) in each.
func twoSecondsOf(facts schema.Series, first uint64, rise func(ms int) uint64) capturetest.Series {
	series := capturetest.Series{Series: facts}
	series.Device, series.Kind = "mlx5_0/1", schema.Counter
	for ms, value := 0, first; ms <= 2000; ms, value = ms+1, value+rise(ms) {
		series.Samples = append(series.Samples, capturetest.Sample{TimeNs: readingStart.UnixNano() + int64(ms)*1e6, Value: value})
	}
	return series
}

// portOfRun sends 52 Gb/s on a link of 200 Gb/s, but for 2 ms from 1.5 s on, when it sends burstBytes a millisecond.
func portOfRun(host, run string, burstBytes, pausedNs uint64, more ...capturetest.Series) capturetest.Recording {
	during := func(burst, otherwise uint64) func(int) uint64 {
		return func(ms int) uint64 {
			if ms == 1500 || ms == 1501 {
				return burst
			}
			return otherwise
		}
	}
	return capturetest.Recording{
		Recording: schema.Recording{Host: host, ID: host + run, Labels: map[string]string{"run": run}, Command: []string{"./bench", "-n"}},
		Ports:     []schema.Port{{Device: "mlx5_0/1", Driver: "mlx5", BitsPerSecond: 200e9}},
		Streams:   []schema.Stream{{Device: "mlx5_0/1", Source: "sysfs", IntervalNs: 1e6, Counts: schema.Counts{Deadlines: 2011, Reads: 2001, Missed: 7, Dropped: 2, Failed: 1}}},
		Events:    []schema.Event{{TimeNs: readingStart.UnixNano() + 5e8, Kind: schema.ClockStepped, StepNs: -3600e9}},
		Series: append([]capturetest.Series{
			twoSecondsOf(schema.Series{Counter: "tx_bytes", Group: schema.Traffic, Unit: schema.Bytes, Parts: []string{"port_xmit_data"}, Scale: 4}, 0, during(burstBytes, 6_500_000)),
			twoSecondsOf(schema.Series{Counter: "port_xmit_data", Group: schema.Traffic}, 0, during(burstBytes/4, 1_625_000)),
			twoSecondsOf(schema.Series{Counter: "tx_paused", Group: schema.Congestion, Unit: schema.Nanoseconds}, 0, during(pausedNs, 0)),
			twoSecondsOf(schema.Series{Counter: "link_downed", Group: schema.Errors, Bits: 8, Overflow: schema.Sticks}, 255, during(0, 0)),
			twoSecondsOf(schema.Series{Counter: "symbol_error", Group: schema.Errors}, 7, during(0, 0)),
		}, more...),
	}
}

func writeReadingCaptures(t *testing.T, dir string) error {
	one := func(int) uint64 { return 1 }
	capturetest.Write(t, filepath.Join(dir, "calm"), portOfRun("node1", "a", 6_500_000, 0))
	capturetest.Write(t, filepath.Join(dir, "busy"), portOfRun("node2", "b", 20_000_000, 500_000))
	capturetest.Write(t, filepath.Join(dir, "both"), portOfRun("node2", "b", 20_000_000, 500_000))
	capturetest.Write(t, filepath.Join(dir, "both"), portOfRun("node10", "c", 30_000_000, 0, twoSecondsOf(schema.Series{Counter: "item_7"}, 0, one)))
	capturetest.Write(t, filepath.Join(dir, "odd"), portOfRun("=1+1", "\x1b[2J", 0, 0, twoSecondsOf(schema.Series{Counter: "@a,\x1b[31m", Source: schema.SourceSim}, 0, one)))
	slower := portOfRun("node1", "d", 6_500_000, 0)
	slower.Streams[0].IntervalNs *= 2
	for i := range slower.Series {
		slower.Series[i].Samples = slices.DeleteFunc(slower.Series[i].Samples, func(s capturetest.Sample) bool { return s.TimeNs%2e6 != 0 })
	}
	capturetest.Write(t, filepath.Join(dir, "slower"), slower)
	if err := sink.Mark(filepath.Join(dir, "busy"), "late", readingStart.Add(time.Second)); err != nil {
		return err
	}
	marks := `{"time_ns":1800000001000000000,"name":"-x\u001b]0;\u009b"}` + "\n"
	return os.WriteFile(filepath.Join(dir, "odd", "_marks-a.jsonl"), []byte(marks), 0o666)
}

func TestReadingScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/read", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("TZ", "UTC")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return writeReadingCaptures(t, env.WorkDir)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"ends-with": endsWith, "fits": fits, "flip": flip},
	})
}

// endsWith runs rdmarec with all but its first argument, which is the status that it must end with.
func endsWith(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("rdmarec", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("ended with %v, want status %s", err, args[0])
	}
}

// fits fails if a line of the last output is over 100 columns.
func fits(ts *testscript.TestScript, _ bool, _ []string) {
	for line := range strings.SplitSeq(ts.ReadFile("stdout"), "\n") {
		if utf8.RuneCountInString(line) > 100 {
			ts.Fatalf("too wide: %s", line)
		}
	}
}

// flip damages the middle of the first file that matches a glob.
func flip(ts *testscript.TestScript, _ bool, args []string) {
	paths, err := filepath.Glob(ts.MkAbs(args[0]))
	ts.Check(err)
	data := []byte(ts.ReadFile(paths[0]))
	data[len(data)/3] ^= 1
	ts.Check(os.WriteFile(paths[0], data, 0o666))
}

func TestExportToParquet(t *testing.T) {
	dir := t.TempDir()
	if err := writeReadingCaptures(t, dir); err != nil {
		t.Fatal(err)
	}
	output := filepath.Join(dir, "rates.parquet")
	root := newRootCommand()
	// A step this short makes several blocks.
	root.SetArgs([]string{"export", filepath.Join(dir, "busy"), "--counter", "tx_bytes", "--counter", "link_downed", "--step", "25us", "-o", output})
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(output)
	if err != nil {
		t.Fatal(err)
	}
	type row struct {
		Time      time.Time `parquet:"time,timestamp(microsecond)"`
		Phase     *string   `parquet:"phase"`
		Bytes     *float64  `parquet:"node2:mlx5_0/1:tx_bytes"`
		Saturated *float64  `parquet:"node2:mlx5_0/1:link_downed"`
	}
	rows, err := parquet.Read[row](bytes.NewReader(data), int64(len(data)))
	if err != nil || len(rows) != 80_000 {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	for i, r := range rows {
		since, want := time.Duration(i)*25*time.Microsecond, 6.5e9
		if ms := since.Milliseconds(); ms == 1500 || ms == 1501 {
			want = 20e9
		}
		if r.Time.Sub(readingStart) != since || *r.Bytes != want || r.Saturated != nil || (r.Phase != nil) != (since >= time.Second) {
			t.Fatalf("row %d is %+v with %v", i, r, *r.Bytes)
		}
	}
}

func TestParseThreshold(t *testing.T) {
	for input, want := range map[string]query.Threshold{
		"300Gb/s": {Kind: query.BitsPerSecond, Value: 300e9}, "1.5 Mbps": {Kind: query.BitsPerSecond, Value: 1.5e6},
		"10GB/s": {Kind: query.BitsPerSecond, Value: 80e9}, "1KiB/s": {Kind: query.BitsPerSecond, Value: 8192},
		"80%": {Kind: query.ShareOfFull, Value: 0.8}, "1e6": {Kind: query.UnitsPerSecond, Value: 1e6},
		"2k/s": {Kind: query.UnitsPerSecond, Value: 2000}, "0": {Kind: query.UnitsPerSecond},
	} {
		if got, err := parseThreshold("--above", input); got != want || err != nil {
			t.Errorf("%q is %+v, %v; want %+v", input, got, err, want)
		}
	}
}

func FuzzParseThreshold(f *testing.F) {
	for _, seed := range []string{"300Gb/s", "-1", "1e999", "1..2%", "NaN", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		if got, err := parseThreshold("--above", input); err == nil && (got.Kind == query.DefaultThreshold || !(got.Value >= 0 && got.Value < 1e32)) {
			t.Errorf("%q is %+v", input, got)
		}
	})
}

func TestASignalGivesItsStatusAndLeavesNoFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no signals to send")
	}
	dir, out := t.TempDir(), t.TempDir()
	capturetest.Write(t, dir, portOfRun("node1", "a", 0, 0))
	self, _ := os.FindProcess(os.Getpid())
	for sent, want := range map[os.Signal]exit.Status{os.Interrupt: 130, syscall.SIGTERM: 143} {
		err := new(readFlags).read(t.Context(), []string{dir}, func(ctx context.Context, _ *query.Capture) error {
			return publish.File(filepath.Join(out, "rates.csv"), func(*os.File) error {
				if err := self.Signal(sent); err != nil {
					return err
				}
				<-ctx.Done()
				return ctx.Err()
			})
		})
		if left, _ := os.ReadDir(out); !errors.Is(err, want) || len(left) > 0 {
			t.Errorf("%v gives %v, and leaves %v", sent, err, left)
		}
	}
}
