package capture_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	startNs = 1_798_000_000_000_000_000
	ms      = 1_000_000
)

// randomRecording has series that start, pause and end at their own times within a second.
func randomRecording(rng *rand.Rand, mostSamples int) capturetest.Recording {
	r := capturetest.Recording{BatchRows: 1 + rng.IntN(300), Unfinished: rng.IntN(2) == 0}
	for i := range 1 + rng.IntN(5) {
		series := capturetest.Series{Series: schema.Series{Device: fmt.Sprint("nic", i%2), Counter: fmt.Sprint("c", i), Kind: schema.Counter}}
		timeNs := startNs + rng.Int64N(300*ms)
		for range 1 + rng.IntN(mostSamples) {
			timeNs += 1 + rng.Int64N([]int64{ms, ms, ms, 20 * ms}[rng.IntN(4)])
			series.Samples = append(series.Samples, capturetest.Sample{
				TimeNs: timeNs, ReadNs: rng.Int64N(9000), Value: rng.Uint64() >> rng.IntN(64), Restart: rng.IntN(50) == 0})
		}
		r.Series = append(r.Series, series)
	}
	for range rng.IntN(20) {
		r.GroupCuts = append(r.GroupCuts, startNs+rng.Int64N(1000*ms))
	}
	for range rng.IntN(4) {
		r.FileCuts = append(r.FileCuts, startNs+rng.Int64N(1000*ms))
	}
	return r
}

func nameOf(s capturetest.Series) string { return s.Device + " " + s.Counter }

func TestRowsComeBackAsWritten(t *testing.T) {
	for seed := range uint64(20) {
		want, dir := randomRecording(rand.New(rand.NewPCG(seed, 1)), 300), t.TempDir()
		capturetest.Write(t, dir, want)
		set := capturetest.Load(t, dir)
		if len(set.Recordings) != 1 || len(set.Problems) > 0 || set.Recordings[0].Ended == want.Unfinished {
			t.Fatalf("seed %d: %+v", seed, set)
		}
		got := capturetest.Read(t, set.Recordings[0], samples.All(set.Recordings[0]))
		for _, series := range want.Series {
			if !slices.Equal(got[nameOf(series)], series.Samples) {
				t.Fatalf("seed %d: %s differs", seed, nameOf(series))
			}
		}
	}
}

func TestARangeHasItsRowsAndTheirNeighbours(t *testing.T) {
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 2))
		want, dir := randomRecording(rng, 300), t.TempDir()
		capturetest.Write(t, dir, want)
		r := capturetest.Load(t, dir).Recordings[0]
		for range 20 {
			from := startNs + rng.Int64N(1000*ms)
			selection := samples.All(r)
			selection.Series, selection.FromNs, selection.ToNs = selection.Series[rng.IntN(len(r.Series)):], from, from+rng.Int64N(200*ms)
			got := capturetest.Read(t, r, selection)
			for _, series := range want.Series {
				selected := slices.ContainsFunc(selection.Series, func(i int) bool { return r.Series[i].Counter == series.Counter })
				rows := got[nameOf(series)]
				if !selected && len(rows) > 0 || selected && !covers(rows, series.Samples, selection) {
					t.Fatalf("seed %d: %s from %d to %d: got %d rows", seed, nameOf(series), from, selection.ToNs, len(rows))
				}
			}
		}
	}
}

// covers reports whether got is an unbroken stretch of all that reaches past the range on both sides.
func covers(got, all []capturetest.Sample, s samples.Selection) bool {
	first, last := all[0].TimeNs, all[len(all)-1].TimeNs
	if last < s.FromNs || first > s.ToNs {
		return len(got) == 0
	}
	if len(got) == 0 {
		return false
	}
	at := slices.Index(all, got[0])
	end := got[len(got)-1].TimeNs
	return at >= 0 && slices.Equal(got, all[at:min(len(all), at+len(got))]) &&
		(got[0].TimeNs < s.FromNs || at == 0) && (end > s.ToNs || end == last)
}

// steady has two counters of 40 samples, in four files of two row groups, a page to a run.
func steady() capturetest.Recording {
	r := capturetest.Recording{BatchRows: 5}
	for _, counter := range []string{"a", "b"} {
		series := capturetest.Series{Series: schema.Series{Device: "nic", Counter: counter, Kind: schema.Counter}}
		for i := range int64(40) {
			series.Samples = append(series.Samples, capturetest.Sample{TimeNs: startNs + i*ms, Value: uint64(i * i)})
		}
		r.Series = append(r.Series, series)
	}
	for i := int64(5); i < 40; i += 5 {
		if r.GroupCuts = append(r.GroupCuts, startNs+i*ms); i%10 == 0 {
			r.FileCuts = append(r.FileCuts, startNs+i*ms)
		}
	}
	return r
}

func TestAMissingFileBreaksTheSeries(t *testing.T) {
	for _, when := range []string{"before", "after"} {
		dir, want := t.TempDir(), steady()
		paths := capturetest.Write(t, dir, want)
		if when == "before" {
			os.Remove(paths[1])
		}
		r := capturetest.Load(t, dir).Recordings[0]
		os.Remove(paths[1])
		rows := slices.Delete(want.Series[0].Samples, 10, 20)
		rows[10].Restart = true
		if got := capturetest.Read(t, r, samples.All(r))["nic a"]; !slices.Equal(got, rows) {
			t.Errorf("deleted %s loading: got %v", when, got)
		}
	}
}

func TestARangeOpensOnlyItsFiles(t *testing.T) {
	dir := t.TempDir()
	paths := capturetest.Write(t, dir, steady())
	r := capturetest.Load(t, dir).Recordings[0]
	for _, path := range []string{paths[0], paths[3]} {
		write(t, path, []byte("spoiled"))
	}
	got := capturetest.Read(t, r, samples.Selection{Series: []int{1}, FromNs: startNs + 16*ms, ToNs: startNs + 22*ms})
	if rows := got["nic b"]; len(got) != 1 || len(rows) != 10 || rows[0].Value != 15*15 {
		t.Errorf("got %v, want samples 15 to 24 of b", got)
	}
}

func TestEveryFlippedByteIsFound(t *testing.T) {
	t.Parallel()
	dir, r := t.TempDir(), steady()
	r.FileCuts, r.GroupCuts = []int64{startNs + 30*ms}, []int64{startNs + 35*ms}
	path := capturetest.Write(t, dir, r)[1]
	whole := read(t, path)
	for at := range whole {
		whole[at] ^= 1 << (at % 8)
		write(t, path, whole)
		whole[at] ^= 1 << (at % 8)
		set := capturetest.Load(t, dir)
		if len(set.Problems) != 1 || set.Problems[0].Path != path || set.Recordings[0].Rows != 60 {
			t.Fatalf("byte %d of %d: problems %v, %d rows", at, len(whole), set.Problems, set.Recordings[0].Rows)
		}
	}
}

func TestAFileThatIsCutOrNoCaptureIsNamed(t *testing.T) {
	dir := t.TempDir()
	path := capturetest.Write(t, dir, steady())[3]
	whole := read(t, path)
	for _, contents := range [][]byte{nil, whole[:4], whole[:30], whole[:len(whole)/2], whole[:len(whole)-1], []byte("time,value\n1,2\n")} {
		write(t, path, contents)
		set := capturetest.Load(t, dir)
		if len(set.Problems) != 1 || set.Problems[0].Path != path || set.Recordings[0].Rows != 60 {
			t.Errorf("%d bytes: problems %v, %d rows", len(contents), set.Problems, set.Recordings[0].Rows)
		}
		if _, err := capture.Load(context.Background(), []string{path}); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%d bytes, alone: %v", len(contents), err)
		}
	}
}

func TestATornEndIsNoProblemButDamageBeforeItIs(t *testing.T) {
	dir, r := t.TempDir(), steady()
	r.Unfinished = true
	path := capturetest.Write(t, dir, r)[3]
	whole := read(t, path)
	rows := int64(60)
	for size := len(whole) % 7; size <= len(whole); size += 7 {
		write(t, path, whole[:size])
		set := capturetest.Load(t, dir)
		if got := set.Recordings[0].Rows; len(set.Problems) > 0 || got != rows && got != rows+10 {
			t.Fatalf("cut at %d: problems %v, %d rows after %d", size, set.Problems, got, rows)
		}
		rows = set.Recordings[0].Rows
	}
	if rows != 80 {
		t.Errorf("the whole capture has %d rows, want 80", rows)
	}
	whole[len(whole)/2] ^= 1
	write(t, path, whole)
	if set := capturetest.Load(t, dir); len(set.Problems) != 1 {
		t.Errorf("damage in the first of two commits: problems %v", set.Problems)
	}
}

func TestOfTwoFilesWithOneNumberTheLongerCounts(t *testing.T) {
	dir, long, short := t.TempDir(), steady(), steady()
	long.Unfinished = true
	short.GroupCuts = short.GroupCuts[:6]
	for i := range short.Series {
		short.Series[i].Samples = short.Series[i].Samples[:35]
	}
	capturetest.Write(t, dir, long)
	capturetest.Write(t, filepath.Join(dir, "copy"), short)
	if r := capturetest.Load(t, dir, dir).Recordings; len(r) != 1 || r[0].Rows != 80 || len(r[0].Files) != 4 {
		t.Errorf("got %+v", r[0])
	}
}

func TestMarks(t *testing.T) {
	dir := t.TempDir()
	paths := capturetest.Write(t, dir, steady())
	write(t, filepath.Join(dir, "_marks-a.jsonl"), []byte("\ufeff{\"time_ns\":3e18,\"name\":\"c\",\"by\":1}\r\n\r\n{\"time_ns\":1\n{\"name\":\"x\"}\n{\"time_ns\":1e18,\"name\":\"a\"}"))
	write(t, filepath.Join(dir, "_marks-b.jsonl"), []byte(`{"time_ns":2e18,"name":"b"}`))
	for _, path := range []string{dir, paths[0]} {
		set := capturetest.Load(t, path)
		if want := []schema.Mark{{TimeNs: 1e18, Name: "a"}, {TimeNs: 2e18, Name: "b"}, {TimeNs: 3e18, Name: "c"}}; !slices.Equal(set.Marks, want) {
			t.Errorf("got %v, want %v", set.Marks, want)
		}
		if len(set.BadMarks) != 2 || !strings.Contains(set.BadMarks[0].Error(), "_marks-a.jsonl: line 3") {
			t.Errorf("bad lines: %v", set.BadMarks)
		}
	}
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func write(t testing.TB, path string, data []byte) {
	t.Helper()
	os.Remove(path) // ext4 flushes a file that is truncated and written anew, which is slow
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
}
