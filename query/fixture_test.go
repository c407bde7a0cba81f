package query_test

import (
	"math"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

const (
	// epoch is where the tests' times count from: a multiple of every step that they use.
	epoch  = int64(1_800_000_000e9)
	ms     = int64(time.Millisecond)
	second = int64(time.Second)
)

func at(ns int64) time.Time { return time.Unix(0, epoch+ns) }

// sampled reads a formula of the time every intervalNs, from fromNs to toNs.
func sampled(fromNs, toNs, intervalNs int64, value func(ns int64) uint64) []capturetest.Sample {
	var samples []capturetest.Sample
	for ns := fromNs; ns <= toNs; ns += intervalNs {
		samples = append(samples, capturetest.Sample{TimeNs: epoch + ns, Value: value(ns)})
	}
	return samples
}

// steady is a counter that rises by 1e9 a second.
func steady(ns int64) uint64 { return uint64(ns) }

// bursting rises by 1e9 a second for onNs of every periodNs, from offsetNs on.
func bursting(offsetNs, onNs, periodNs int64) func(int64) uint64 {
	return func(ns int64) uint64 {
		ns = max(ns-offsetNs, 0)
		return uint64(ns/periodNs*onNs + min(ns%periodNs, onNs))
	}
}

func txBytes(device string, samples []capturetest.Sample) capturetest.Series {
	facts := schema.Series{Device: device, Counter: "tx_bytes", Kind: schema.Counter, Group: schema.Traffic, Unit: schema.Bytes}
	return capturetest.Series{Series: facts, Samples: samples}
}

// recordingOf has one stream, and a row group for each second of the first minute.
func recordingOf(host string, intervalNs int64, series ...capturetest.Series) capturetest.Recording {
	r := capturetest.Recording{Recording: schema.Recording{Host: host}, Series: series, Streams: []schema.Stream{{IntervalNs: intervalNs}}}
	for ns := second; ns < 60*second; ns += second {
		r.GroupCuts = append(r.GroupCuts, epoch+ns)
	}
	return r
}

func openWith(t testing.TB, marks []schema.Mark, recordings ...capturetest.Recording) *query.Capture {
	t.Helper()
	dir := t.TempDir()
	for _, r := range recordings {
		capturetest.Write(t, dir, r)
	}
	for _, mark := range marks {
		check(t, sink.Mark(dir, mark.Name, time.Unix(0, mark.TimeNs)))
	}
	return must(query.Open(t.Context(), dir))(t)
}

func open(t testing.TB, recordings ...capturetest.Recording) *query.Capture {
	t.Helper()
	return openWith(t, nil, recordings...)
}

// onlyRow sums up all of a capture in one row, with p50 and p99.
func onlyRow(t *testing.T, c *query.Capture, shape query.Shape) query.Row {
	t.Helper()
	rows := must(c.Summarize(t.Context(), query.Selection{}, shape, 50, 99))(t)
	if len(rows) != 1 {
		t.Fatalf("%d rows, want 1: %+v", len(rows), rows)
	}
	return rows[0]
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// exactly allows for floating-point rounding alone.
const exactly = 1e-9

func wantNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > tolerance*math.Abs(want) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
