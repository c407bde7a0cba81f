package query_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// replay yields snapshots of a folder into which copies of some files grow, some bytes at a time.
func replay(t *testing.T, random *rand.Rand, paths []string, yield func(*query.Capture)) {
	dir := t.TempDir()
	var c *query.Capture
	for _, path := range paths {
		whole, finished := must(os.ReadFile(path))(t), filepath.Join(dir, filepath.Base(path))
		file := must(os.Create(capfile.UnfinishedPath(finished, "")))(t)
		for part := range slices.Chunk(whole, 1000+random.IntN(9000)) {
			must(file.Write(part))(t)
			if c == nil {
				c, _ = query.Open(t.Context(), dir) // it may hold no samples yet
			} else {
				c = must(c.Refresh(t.Context()))(t)
			}
			if c != nil {
				yield(c)
			}
		}
		check(t, errors.Join(file.Close(), os.Rename(file.Name(), finished)))
	}
	yield(must(c.Refresh(t.Context()))(t))
}

func TestATailGivesTheFiguresOfASummary(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		dir := t.TempDir()
		var paths []string
		for _, r := range cutAtRandom(random, randomRecordings(random, allKinds)) {
			r.Unfinished = false
			paths = append(paths, capturetest.Write(t, dir, r)...)
		}
		tail := must(query.NewTail(query.Selection{}, query.TailOptions{Keep: time.Minute}))(t)
		replay(t, random, paths, func(c *query.Capture) { tail.Read(t.Context(), c, at(lengthNs)) })
		whole := must(query.Open(t.Context(), dir))(t)
		for _, h := range tail.Hosts() {
			if len(h.Series) != 2*len(allKinds) {
				t.Fatalf("%s has %d series", h.Name, len(h.Series))
			}
			for _, s := range h.Series {
				for _, from := range []int64{0, 7 * second, 19 * second} {
					selection := query.Selection{Hosts: []string{s.Host}, Devices: []string{s.Device}, Counters: []string{s.Counter}, From: at(from), To: at(lengthNs + 20*second)}
					row, got := must(whole.Summarize(t.Context(), selection, query.Shape{}))(t)[0], s.Between(selection.From, selection.To)
					name := fmt.Sprint(s.Host, " ", s.Device, " ", s.Counter, " from ", from/second, " s: the ")
					wantNear(t, name+"mean", got.Mean, row.Mean, exactly)
					wantNear(t, name+"peak", got.Peak, row.Max, exactly)
					wantNear(t, name+"time", got.Seconds, row.Seconds, exactly)
					if row.Delta != nil {
						delta, _ := row.Delta.Float64()
						wantNear(t, name+"increase", got.Increase, delta, exactly)
					}
					if got.Saturated != slices.Contains(row.Notes, query.NoteSaturated) {
						t.Errorf("%snotes are %v, but saturated is %t", name, row.Notes, got.Saturated)
					}
				}
			}
		}
	})
}

func TestMemoryIsQueriedLikeAFolder(t *testing.T) {
	memory, recording := query.NewMemory(5*time.Second), schema.Recording{Host: "node1", ID: "a"}
	facts := txBytes("nic/1", nil).Series
	var early *query.Capture
	for n := range int64(30) {
		var c schema.Columns
		for _, s := range sampled(n*second, (n+1)*second-ms, ms, bursting(0, 100*ms, second)) {
			c.TimeNs, c.Value = append(c.TimeNs, s.TimeNs), append(c.Value, int64(s.Value))
		}
		c.TickNs, c.ReadNs, c.Delta = c.TimeNs, make([]int64, 1000), make([]int64, 1000)
		check(t, memory.Write(must(schema.NewBatch(&recording, []schema.Run{{Series: &facts, Rows: 1000}}, c))(t)))
		check(t, memory.Commit(t.Context(), schema.Progress{Recording: recording,
			Ports: []schema.Port{{Device: "nic/1", BitsPerSecond: 16e9}}, Streams: []schema.Stream{{Device: "nic/1", IntervalNs: ms}}}))
		if n == 2 {
			early = memory.Capture()
		}
	}
	if row := onlyRow(t, early, query.Shape{}); row.Samples != 3000 || row.Delta.Int64() != 3*100*ms {
		t.Errorf("a snapshot has changed: %+v", row)
	}
	latest := must(early.Refresh(t.Context()))(t)
	if start, end := latest.Span(); end.Sub(start) < 5*time.Second || end.Sub(start) > 7*time.Second {
		t.Errorf("it keeps from %v to %v", start, end)
	}
	row := must(latest.Summarize(t.Context(), query.Selection{From: at(25 * second), To: at(29 * second)}, query.Shape{}, 50))(t)[0]
	if row.Mean != 1e8 || row.Max != 1e9 || row.Percentiles[0] != 0 || row.Samples != 4000 || row.Full() != 2e9 {
		t.Errorf("got %+v", row)
	}
}
