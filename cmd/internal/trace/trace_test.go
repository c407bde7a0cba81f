package trace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/transform"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

const (
	startNs = int64(1_800_000_000e9)
	// A step computes for 70 ms, and then sends 80 Gb/s for 30 ms.
	stepMs, computeMs, bytesPerMs = 100, 70, 10_000_000
)

// host records a job from fromMs to toMs after the start.
func host(name string, start int64, fromMs, toMs int) capturetest.Recording {
	series := func(counter string, group schema.Group, unit schema.Unit, rise uint64) capturetest.Series {
		s := capturetest.Series{Series: schema.Series{Device: "mlx5_0/1", Counter: counter, Kind: schema.Counter, Group: group, Unit: unit}}
		for ms := fromMs; ms <= toMs; ms++ {
			busyMs := ms/stepMs*(stepMs-computeMs) + max(ms%stepMs-computeMs, 0)
			s.Samples = append(s.Samples, capturetest.Sample{TimeNs: start + int64(ms)*1e6, Value: uint64(busyMs) * rise})
		}
		return s
	}
	return capturetest.Recording{
		Recording: schema.Recording{Host: name, ID: fmt.Sprint(name, fromMs)},
		Ports:     []schema.Port{{Device: "mlx5_0/1", BitsPerSecond: 100e9}},
		Streams:   []schema.Stream{{Device: "mlx5_0/1", IntervalNs: 1e6}},
		Series: []capturetest.Series{
			series("tx_bytes", schema.Traffic, schema.Bytes, bytesPerMs), series("rx_bytes", schema.Traffic, schema.Bytes, bytesPerMs),
			series("paused[0]", schema.Congestion, schema.Nanoseconds, 250_000), series("symbol_error", schema.Errors, "", 0),
		},
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func captureOf(t testing.TB, recordings ...capturetest.Recording) *query.Capture {
	dir := t.TempDir()
	for _, r := range recordings {
		capturetest.Write(t, dir, r)
	}
	check(t, sink.Mark(dir, "\"train\"\x1b", time.Unix(0, startNs+5e8)))
	c, err := query.Open(t.Context(), dir)
	check(t, err)
	return c
}

// profileOf writes steps 5 to 9 of a rank. All ranks have the same IDs, and each has its own base.
func profileOf(t testing.TB, rank int) string {
	baseNs := startNs - int64(rank+1)*7_000_000e9
	at := func(ms int) string { return fmt.Sprintf("%d.125", (startNs-baseNs)/1000+int64(ms)*1000) }
	events := []string{`{"ph":"M","name":"process_name","pid":42,"tid":0,"ts":1,"args":{"name":"python"}}`}
	for step := 5; step < 10; step++ {
		begin, send := at(step*stepMs), at(step*stepMs+computeMs)
		events = append(events,
			fmt.Sprintf(`{"ph":"X","name":"ProfilerStep#%d","pid":42,"tid":42,"ts":%s,"dur":100000,"args":{"pid":7,"ts":[1,{"id":2}]}}`, step, begin),
			fmt.Sprintf(`{"ph":"X","name":"gloo:all_reduce","pid":42,"tid":43,"ts":%s,"dur":30000}`, send),
			fmt.Sprintf(`{"ph":"s","cat":"c","name":"f","id":%d,"pid":42,"tid":42,"ts":%s}`, step, begin),
			fmt.Sprintf(`{"ph":"f","cat":"c","name":"f","id":%d,"pid":42,"tid":43,"ts":%s,"bp":"e"}`, step, send))
	}
	events = append(events, fmt.Sprintf(`{"ph":"X","name":"PyTorch Profiler","pid":"Spans","tid":"main","ts":%s,"dur":5e5}`, at(500)))
	path := filepath.Join(t.TempDir(), "rank.json")
	check(t, os.WriteFile(path, fmt.Appendf(nil, `{"distributedInfo":{"rank":%d},"traceEvents":[%s],"baseTimeNanoseconds":%d}`,
		rank, strings.Join(events, ",\n"), baseNs), 0o666))
	return path
}

type traceEvent struct {
	Ph, Name, Cat string
	Pid, ID       int64
	Ts, Dur       float64
	Args          map[string]any
}

type traceFile struct {
	BaseTimeNanoseconds int64
	TraceEvents         []traceEvent
	data                []byte
	result              *Result
}

func export(t *testing.T, c *query.Capture, r Request) (f traceFile) {
	t.Helper()
	if r.MostValues == 0 {
		r.MostValues = ViewerValues
	}
	var out bytes.Buffer
	result, err := Write(t.Context(), &out, c, r)
	check(t, err)
	check(t, json.Unmarshal(out.Bytes(), &f))
	f.data, f.result = out.Bytes(), result
	return f
}

// list spells the events of a process whose names start with a prefix, with times in milliseconds since startNs.
func (f traceFile) list(process, prefix string) (lines []string) {
	pids := map[int64]bool{}
	for _, e := range f.TraceEvents {
		ms := float64(f.BaseTimeNanoseconds-startNs+int64(math.Round(e.Ts*1000))) / 1e6
		switch {
		case e.Name == "process_name":
			pids[e.Pid] = e.Args["name"] == process
		case !pids[e.Pid] || !strings.HasPrefix(e.Name, prefix):
		case e.Ph == "C":
			lines = append(lines, fmt.Sprint(ms, " ", e.Args))
		case e.Ph == "X":
			lines = append(lines, fmt.Sprint(ms, "+", e.Dur/1000, " ", e.Name))
		}
	}
	return lines
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestTracksAndTheirGaps(t *testing.T) {
	f := export(t, captureOf(t, host("a", startNs, 0, 180), host("a", startNs, 280, 350), host("b", startNs, 0, 600)), Request{})
	expect(t, f.list("a", "mlx5_0/1 tx_bytes"), "0 map[Gb/s:0]", "70 map[Gb/s:80]", "100 map[Gb/s:0]", "170 map[Gb/s:80]", "180 map[Gb/s:0]", "280 map[Gb/s:80]", "300 map[Gb/s:0]")
	expect(t, f.list("a", "no rate"), "180+100 no rate: rx_bytes, tx_bytes, paused[0]", "350+250 no rate: rx_bytes, tx_bytes, paused[0]")
	expect(t, f.list("b", "mlx5_0/1 paused")[:2], "0 map[% of time:0]", "70 map[% of time:25]")
	expect(t, f.list("b", "no rate"))
	expect(t, f.list("b", "mlx5_0/1 symbol_error"))
	expect(t, f.list("job", `"train`), `500+100 "train"\x1b`)
}

func TestSimulatedTracksSaySo(t *testing.T) {
	r := host("a", startNs, 0, 80)
	r.Series[0].Source = schema.SourceSim
	f := export(t, captureOf(t, r), Request{Shape: query.Shape{SumDevices: true}})
	expect(t, f.list("a (simulated)", "all devices tx_bytes (simulated)"), "0 map[Gb/s:0]", "70 map[Gb/s:80]", "80 map[Gb/s:0]")
}

func TestTooManyValuesGetALongerStep(t *testing.T) {
	f := export(t, captureOf(t, host("a", startNs, 0, 2000)), Request{MostValues: 100})
	// Three tracks of 2 s fit at 100 ms, and not at 50 ms.
	if f.result.Step != 100*time.Millisecond || len(f.result.Warnings) != 1 {
		t.Errorf("%+v", f.result)
	}
	expect(t, f.list("a", "mlx5_0/1 tx_bytes"), "0 map[Gb/s:24]", "2000 map[Gb/s:0]")
}

func TestProfilesShareTheClockAndNothingElse(t *testing.T) {
	c := captureOf(t, host("a", startNs, 0, 2000), host("b", startNs, 0, 2000))
	f := export(t, c, Request{Profiles: []string{profileOf(t, 1), profileOf(t, 0)}})
	for _, rank := range []string{"rank 0: python", "rank 1: python"} {
		expect(t, f.list(rank, "gloo")[:2], "570.000125+30 gloo:all_reduce", "670.000125+30 gloo:all_reduce")
	}
	sent := f.list("a", "mlx5_0/1 tx_bytes")
	expect(t, []string{sent[0], sent[1], sent[len(sent)-1]}, "500.000125 map[Gb/s:0]", "570 map[Gb/s:80]", "1000 map[Gb/s:0]")
	if steps := f.list("job", "step"); !slices.ContainsFunc(steps, func(s string) bool { return strings.HasPrefix(s, "600+100 step") }) {
		t.Errorf("the steps are %q", steps)
	}
	if n := bytes.Count(f.data, []byte(`"dur":100000,"args":{"pid":7,"ts":[1,{"id":2}]}}`)); n != 10 {
		t.Errorf("%d of 10 events kept their args", n)
	}
	flows := map[int64][]int64{}
	for _, e := range f.TraceEvents {
		if e.Name == "f" {
			flows[e.ID] = append(flows[e.ID], e.Pid)
		}
	}
	for id, pids := range flows {
		if len(flows) != 10 || len(pids) != 2 || pids[0] != pids[1] {
			t.Errorf("flow %d of %d joins %v", id, len(flows), pids)
		}
	}
}

func TestAByteOrderMarkChangesNothing(t *testing.T) {
	c, r := captureOf(t, host("a", startNs, 0, 2000)), Request{Profiles: []string{profileOf(t, 0)}}
	want := export(t, c, r).data
	content, err := os.ReadFile(r.Profiles[0])
	check(t, err)
	wide := []byte("\xff\xfe")
	for _, ascii := range content {
		wide = append(wide, ascii, 0)
	}
	for name, saved := range map[string][]byte{"UTF-8": append([]byte("\ufeff"), content...), "UTF-16": wide} {
		check(t, os.WriteFile(r.Profiles[0], saved, 0o666))
		if !bytes.Equal(export(t, c, r).data, want) {
			t.Errorf("in %s, the profile gives another trace", name)
		}
	}
}

func TestABadProfileSaysWhy(t *testing.T) {
	c, path := captureOf(t, host("a", startNs, 0, 200)), filepath.Join(t.TempDir(), "bad.json")
	for content, want := range map[string]string{
		`[{"ph":"X","ts":1800000060000000,"dur":3e6}]`: "for 3.00 s, and the selected samples from",
		`{"traceEvents":[{"ph":"X","ts":1},`:           "cut short",
		"\x1f\x8b\x08":                                 "cut short",
		`{"traceEvents":[{"ts":1,"dur":nan}]}`:         "not JSON at byte",
		`{"traceEvents":[{"ts":"soon"}]}`:              "no time in microseconds",
		`{"answers":[1]}`:                              "no trace of PyTorch's profiler",
		`[{"ph":"X","ts":1}] [{"ts":1}]`:               "several traces",
		`[{"name":"` + strings.Repeat("x", 40<<20):     "an event of over 16 MiB",
	} {
		check(t, os.WriteFile(path, []byte(content), 0o666))
		if _, err := Write(t.Context(), new(bytes.Buffer), c, Request{Profiles: []string{path}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s gives %v, want %q", content, err, want)
		}
	}
}

func TestOtherJSONIsPassedOver(t *testing.T) {
	c, r := captureOf(t, host("a", startNs, 0, 2000)), Request{Profiles: []string{profileOf(t, 0)}}
	want := export(t, c, r).data
	other := filepath.Join(t.TempDir(), "other.json")
	r.Profiles = append([]string{other}, r.Profiles...)
	for _, content := range []string{
		`{"schema":"1.0.1","pid":7,"start_ts":1,"nodes":[{"id":1}]}`, `{"schema":"1.0.1","nodes":[{"id":1},`, `{"traceEvents":[]}`,
		`[{"ts":1,"loss":2}]`, `[{"ts":"noon"}]`, "{\"loss\":2}\n{\"loss\":1}\n", `{"loss":NaN}`, `[[0,1],[2,3]]`, `"text"`, "no JSON", "",
	} {
		check(t, os.WriteFile(other, []byte(content), 0o666))
		f := export(t, c, r)
		if !bytes.Equal(f.data, want) || f.result.Profiles != 1 || len(f.result.Warnings) != 1 || !strings.Contains(f.result.Warnings[0], other) {
			t.Errorf("beside %q, the profile gives another trace, or %+v", content, f.result)
		}
	}
}

func TestRawBytesInANameAreEscaped(t *testing.T) {
	c, path := captureOf(t, host("a", startNs, 0, 2000)), profileOf(t, 0)
	clean, err := os.ReadFile(path)
	check(t, err)
	// The last is long enough to cross the ends of the reader's buffers.
	for raw, want := range map[string]string{
		"a\x01b": "a\x01b", "\x00\n\t\r": "\x00\n\t\r", `C:\Users\u12`: `C:\Users\u12`, `\"\\\u0041` + "\x1b": `"\A` + "\x1b",
		strings.Repeat("\x02"+`\u0041\"x`, 3000): strings.Repeat("\x02"+`A"x`, 3000),
	} {
		check(t, os.WriteFile(path, bytes.Replace(clean, []byte("gloo:all_reduce"), []byte("odd"+raw), 1), 0o666))
		f := export(t, c, Request{Profiles: []string{path}})
		odd := f.list("rank 0: python", "odd")
		if len(odd) != 1 || !strings.HasSuffix(odd[0], " odd"+want) || len(f.list("rank 0: python", "gloo")) != 4 || len(f.result.Warnings) != 1 {
			t.Errorf("%.40q gives %.80q, and the warnings %q", raw, odd, f.result.Warnings)
		}
	}
}

func FuzzMendingLeavesJSONAlone(f *testing.F) {
	for _, seed := range []string{`{"a\\":"\"\u00e9"}`, "[\n\t\"a\"]", "\"\x01\\"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		mended, _, err := transform.Bytes(new(mender), data)
		if err != nil || json.Valid(data) && !bytes.Equal(mended, data) {
			t.Errorf("%q becomes %q, %v", data, mended, err)
		}
	})
}

func TestNanoseconds(t *testing.T) {
	for micros, want := range map[string]int64{"1682725898079484.001": 1682725898079484001, "7.5": 7500, `"12"`: 12000, "1.5e3": 1500000, "-2": -2000, "0.0019": 1} {
		if got, ok := nanoseconds([]byte(micros)); got != want || !ok {
			t.Errorf("%s µs is %d ns, want %d", micros, got, want)
		}
	}
}

func FuzzMergeWritesJSON(f *testing.F) {
	seed, err := os.ReadFile(profileOf(f, 1))
	check(f, err)
	f.Add(seed)
	f.Add([]byte(`[{},{"ts":"1e3","id":"0xa","pid":null},{"ph":"M","name":"process_name","args":null}]`))
	path := filepath.Join(f.TempDir(), "fuzz.json")
	f.Fuzz(func(t *testing.T, data []byte) {
		check(t, os.WriteFile(path, data, 0o666))
		p, err := scanProfile(t.Context(), path)
		if err != nil {
			return
		}
		out := bytes.NewBufferString("[")
		w := newWriter(out, p.span().start)
		if w.merge(t.Context(), p, 1) == nil && (w.out.Flush() != nil || !json.Valid(append(out.Bytes(), ']'))) {
			t.Errorf("wrote %s", out)
		}
	})
}
