//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

// The shape in which the recorder writes 1,500 counters at 1 kHz.
const (
	workloadCounters = 1500
	readsInCommit    = 1024
	seriesInBatch    = 16
)

// A workload is seeded noise, which is harder to compress than the simulated
// NIC's formulas: 1 kHz with 3 µs of jitter; 70% of the counters are constant,
// 20% change about once a second, and 10% move by random amounts in bursts.
type workload struct {
	host        string
	commits     int
	timeForItem bool
}

func counterName(i int) string { return fmt.Sprintf("counter_%04d", i) }

func (w workload) write(dir string) {
	rng := rand.New(rand.NewPCG(1, uint64(len(w.host))))
	recording := schema.Recording{Host: w.host, ID: w.host, StartNs: 1_798_000_000e9}
	stream := schema.Stream{ID: 1, Device: "nic0/1", Source: schema.SourceSim, IntervalNs: 1e6}
	if !w.timeForItem {
		stream.UsualReadNs = 20_000
	}
	series, values := make([]schema.Series, workloadCounters), make([]int64, workloadCounters)
	for i := range series {
		series[i] = schema.Series{Device: stream.Device, Counter: counterName(i), Source: stream.Source, Stream: 1,
			Kind: schema.Counter, Bits: 56, Overflow: schema.Wraps, DriverTime: w.timeForItem}
		values[i] = rng.Int64N(1 << 40)
	}
	files := must(sink.New(dir, sink.Options{}))
	var ticks, times, reads [readsInCommit]int64
	var runs []schema.Run
	var c schema.Columns
	for commit := range w.commits {
		for i := range ticks {
			ticks[i] = recording.StartNs + int64(commit*readsInCommit+i)*1e6
			times[i] = ticks[i] + 30_000 + int64(3000*rng.NormFloat64())
			if !w.timeForItem {
				reads[i] = stream.UsualReadNs + int64(500*rng.ExpFloat64())
			}
		}
		for s := range series {
			for i := range times {
				if w.timeForItem {
					times[i] += 30 + rng.Int64N(40)
				}
				var delta int64
				if commit+i > 0 {
					delta = increase(rng, s, ticks[i])
				}
				values[s] += delta
				c.Value, c.Delta = append(c.Value, values[s]), append(c.Delta, delta)
			}
			c.TickNs, c.TimeNs, c.ReadNs = append(c.TickNs, ticks[:]...), append(c.TimeNs, times[:]...), append(c.ReadNs, reads[:]...)
			if runs = append(runs, schema.Run{Series: &series[s], Rows: readsInCommit}); len(runs) == seriesInBatch || s == len(series)-1 {
				check(files.Write(must(schema.NewBatch(&recording, runs, c))))
				runs, c = runs[:0], schema.Columns{TickNs: c.TickNs[:0], TimeNs: c.TimeNs[:0], ReadNs: c.ReadNs[:0], Value: c.Value[:0], Delta: c.Delta[:0]}
			}
		}
		stream.Counts = stream.Add(schema.Counts{Deadlines: readsInCommit, Reads: readsInCommit})
		check(files.Commit(context.Background(), schema.Progress{Recording: recording, Streams: []schema.Stream{stream}}))
	}
	check(files.Close())
}

func increase(rng *rand.Rand, series int, tickNs int64) int64 {
	const period, burst = int64(200 * time.Millisecond), int64(60 * time.Millisecond)
	switch kind := series % 10; {
	case kind == 9 && (tickNs+int64(series)*1e6)%period < burst:
		return 20_000_000 + rng.Int64N(5_000_000)
	case kind >= 7 && kind < 9 && rng.Uint32N(1000) == 0:
		return 1 + rng.Int64N(10)
	}
	return 0
}
