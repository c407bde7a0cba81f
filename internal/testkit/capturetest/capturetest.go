// Package capturetest writes captures from samples that a test gives, and reads them back.
package capturetest

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/schema"
)

// A Sample is one row.
type Sample struct {
	TimeNs, ReadNs int64
	Value          uint64
	// Restart is set if no interval leads to the sample.
	Restart bool
}

// A Series is its facts and its samples, in time order.
type Series struct {
	schema.Series
	Samples []Sample
}

// A Recording says what to write. The host is "node1" and the ID the host's name, unless set.
type Recording struct {
	schema.Recording
	Ports  []schema.Port
	Series []Series
	// Every file has the streams, but their counts and the events go into the first.
	Streams []schema.Stream
	Events  []schema.Event

	// A row group ends before each of the times in GroupCuts, and a file before each in FileCuts.
	GroupCuts, FileCuts []int64
	// Commit, if set, may change the facts of the commit that ends before a time.
	Commit func(endNs int64, progress *schema.Progress)
	// BatchRows is the most rows in a page, 16384 unless set.
	BatchRows int
	// Unfinished leaves the last file as a crash would.
	Unfinished bool
}

// Write writes the recording into dir, and returns the paths of its files.
func Write(t testing.TB, dir string, r Recording) (paths []string) {
	t.Helper()
	r.Host = cmp.Or(r.Host, "node1")
	r.ID = cmp.Or(r.ID, r.Host)
	if r.StartNs == 0 {
		r.StartNs = math.MaxInt64
		for _, series := range r.Series {
			if len(series.Samples) > 0 {
				r.StartNs = min(r.StartNs, series.Samples[0].TimeNs)
			}
		}
	}
	check(t, os.MkdirAll(dir, 0o777))
	cuts := append(slices.Concat(r.GroupCuts, r.FileCuts), math.MaxInt64)
	slices.Sort(cuts)

	encoder, taken := capfile.NewEncoder(), make([]int, len(r.Series))
	progress := schema.Progress{Recording: r.Recording, Ports: slices.Clone(r.Ports), Streams: slices.Clone(r.Streams), Events: r.Events}
	var ledger *capfile.Ledger
	var data []byte
	for _, cut := range slices.Compact(cuts) {
		if ledger == nil {
			ledger, data = capfile.Begin(capfile.Header{Recording: r.Recording, FileNumber: len(paths) + 1})
		}
		r.encodeUntil(t, encoder, taken, cut)
		if r.Commit != nil {
			r.Commit(cut, &progress)
		}
		entry, err := ledger.Prepare(encoder.Cut(&r.Recording), progress)
		check(t, err)
		ledger.Record(entry)
		data = append(append(data, entry.Frame...), entry.Body...)
		progress.Events = nil
		for i := range progress.Streams {
			progress.Streams[i].Counts = schema.Counts{}
		}

		last := cut == math.MaxInt64
		if !last && !slices.Contains(r.FileCuts, cut) {
			continue
		}
		path := filepath.Join(dir, capfile.Name(&r.Recording, cmp.Or(ledger.FirstNs, r.StartNs), len(paths)+1))
		if last && r.Unfinished {
			path = capfile.UnfinishedPath(path, "")
		} else {
			data = append(data, ledger.Tail(last)...)
		}
		check(t, os.WriteFile(path, data, 0o666))
		paths, ledger = append(paths, path), nil
	}
	return paths
}

func (r *Recording) encodeUntil(t testing.TB, encoder *capfile.Encoder, taken []int, cut int64) {
	var runs []schema.Run
	var c schema.Columns
	flush := func() {
		if len(runs) > 0 {
			batch, err := schema.NewBatch(&r.Recording, runs, c)
			check(t, err)
			check(t, encoder.Add(batch))
		}
		runs, c = nil, schema.Columns{}
	}
	for i := range r.Series {
		series := &r.Series[i]
		for ; taken[i] < len(series.Samples) && series.Samples[taken[i]].TimeNs < cut; taken[i]++ {
			s := series.Samples[taken[i]]
			if len(runs) == 0 || runs[len(runs)-1].Series != &series.Series || s.Restart {
				runs = append(runs, schema.Run{Series: &series.Series, Restart: s.Restart})
			}
			runs[len(runs)-1].Rows++
			var delta uint64
			if taken[i] > 0 && !s.Restart {
				before := series.Samples[taken[i]-1]
				delta, _ = series.Increase(before.Value, s.Value, s.TimeNs-before.TimeNs)
			}
			c.TickNs, c.TimeNs, c.ReadNs = append(c.TickNs, s.TimeNs), append(c.TimeNs, s.TimeNs), append(c.ReadNs, s.ReadNs)
			c.Value, c.Delta = append(c.Value, int64(s.Value)), append(c.Delta, int64(delta))
			if len(c.Value) == cmp.Or(r.BatchRows, 16384) {
				flush()
			}
		}
	}
	flush()
}

// Load loads and verifies a capture.
func Load(t testing.TB, paths ...string) *samples.Set {
	t.Helper()
	set, err := capture.Load(context.Background(), paths)
	check(t, err)
	set, err = set.Verify(context.Background(), samples.All)
	check(t, err)
	return set
}

// Read returns the selected samples of a recording by "DEVICE COUNTER".
func Read(t testing.TB, r *samples.Recording, selection samples.Selection) map[string][]Sample {
	t.Helper()
	byName := map[string][]Sample{}
	cursor := r.Cursor(selection)
	defer cursor.Close()
	for more := true; more; {
		var err error
		more, err = cursor.Next(func(run *samples.Run) {
			name := r.Series[run.Series].Device + " " + r.Series[run.Series].Counter
			all := byName[name]
			for i, timeNs := range run.TimeNs {
				all = append(all, Sample{timeNs, run.ReadNs[i], run.ValueAt(i), run.Break && i == 0})
			}
			byName[name] = all
		})
		check(t, err)
	}
	return byName
}

// Replay gives a writer the rows of a stored recording, commit by commit.
func Replay(t testing.TB, r *samples.Recording, w schema.Writer) {
	t.Helper()
	cursor := r.Cursor(samples.All(r))
	defer cursor.Close()
	for {
		more, err := cursor.Next(func(run *samples.Run) {
			c := schema.Columns{TickNs: run.TimeNs, TimeNs: run.TimeNs, ReadNs: run.ReadNs, Delta: make([]int64, len(run.TimeNs))}
			for i := range run.TimeNs {
				c.Value = append(c.Value, int64(run.ValueAt(i)))
			}
			batch, err := schema.NewBatch(&r.Recording, []schema.Run{{Series: r.Series[run.Series].Series, Rows: len(c.Value), Restart: run.Break}}, c)
			check(t, err)
			check(t, w.Write(batch))
		})
		if check(t, err); !more {
			return
		}
		check(t, w.Commit(context.Background(), schema.Progress{Recording: r.Recording, Ports: r.Ports, Streams: r.Streams}))
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
