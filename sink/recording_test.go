package sink

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/schema"
)

const startNs = 1_798_000_000_000_000_000

// A feed commits a second of one counter at a time. Its values are noise, which does not compress.
type feed struct {
	*Sink
	t         testing.TB
	recording schema.Recording
	rows      int
	commits   int
	// driverTimeNs, if set, is the time of every row, whatever its tick.
	driverTimeNs int64
}

func newFeed(t testing.TB, s *Sink, host, id string) *feed {
	t.Cleanup(func() { s.Close() })
	return &feed{Sink: s, t: t, recording: schema.Recording{Host: host, ID: id, StartNs: startNs}, rows: 100}
}

func onDisk(t testing.TB, dir string, options Options, d disk) *feed {
	return newFeed(t, start(dir, options, d, time.Millisecond), "node1", "r1")
}

func valueOf(row int) uint64 { return rand.NewPCG(uint64(row), 7).Uint64() }

func (f *feed) commit(ctx context.Context) {
	f.t.Helper()
	times, values, zeros := make([]int64, f.rows), make([]int64, f.rows), make([]int64, f.rows)
	for i := range times {
		row := f.commits*f.rows + i
		times[i], values[i] = f.recording.StartNs+int64(row)*1e9/int64(f.rows), int64(valueOf(row))
	}
	ticks := times
	if f.driverTimeNs != 0 {
		times = slices.Repeat([]int64{f.driverTimeNs}, f.rows)
	}
	runs := []schema.Run{{Series: &schema.Series{Device: "nic", Counter: "noise", Kind: schema.Gauge}, Rows: f.rows}}
	batch, err := schema.NewBatch(&f.recording, runs, schema.Columns{TickNs: ticks, TimeNs: times, ReadNs: zeros, Value: values, Delta: zeros})
	check(f.t, err)
	check(f.t, f.Write(batch))
	f.commits++
	reads := int64(f.commits * f.rows)
	check(f.t, f.Commit(ctx, schema.Progress{Recording: f.recording,
		Streams: []schema.Stream{{ID: 1, Device: "nic", Counts: schema.Counts{Deadlines: reads, Reads: reads}}}}))
}

func (f *feed) run(commits int) *feed {
	for range commits {
		f.commit(context.Background())
	}
	return f
}

// settle waits until all commits are stored.
func (f *feed) settle() *feed {
	for f.oldest() != nil {
		time.Sleep(time.Millisecond)
	}
	return f
}

// crash lets go of the current file as a killed process would.
func (f *feed) crash() { f.settle().store.abandon() }

// storedRows checks that a capture holds a feed's first rows, each once and counted, and returns how many.
func storedRows(t testing.TB, paths ...string) int {
	t.Helper()
	set := capturetest.Load(t, paths...)
	if len(set.Problems) > 0 || len(set.Recordings) != 1 {
		t.Fatalf("%d recordings, and problems: %v", len(set.Recordings), set.Problems)
	}
	r := set.Recordings[0]
	noise := capturetest.Read(t, r, samples.All(r))["nic noise"]
	for row, sample := range noise {
		if sample.Value != valueOf(row) || sample.Restart {
			t.Fatalf("row %d is %+v, want the value %d", row, sample, valueOf(row))
		}
	}
	if reads := r.Streams[0].Reads; reads != int64(len(noise)) {
		t.Fatalf("%d rows, but %d reads are counted", len(noise), reads)
	}
	return len(noise)
}

func names(t testing.TB, dir string) (list []string) {
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range entries {
		list = append(list, entry.Name())
	}
	return list
}

func wantNames(t testing.TB, dir string, want ...string) {
	t.Helper()
	if got := names(t, dir); !slices.Equal(got, want) {
		t.Fatalf("the folder holds %q, want %q", got, want)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
