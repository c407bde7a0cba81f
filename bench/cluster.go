//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

const (
	clusterPorts, clusterCounters = 8, 60
	clusterStartNs                = 1_798_000_000e9
	// clusterReadsFor100M makes 100 million samples on one host.
	clusterReadsFor100M = 204 * readsInCommit
)

// A cluster is hosts with 8 ports of 60 counters at 1 kHz, with 3 µs of jitter. Every
// tenth counter moves at each read, by seeded noise, so every page holds some that do.
type cluster struct {
	firstHost, hosts, reads int
	// readsKept, if set, is all that a commit has.
	readsKept int
	allMove   bool
	// rotate is the length of a file, if set.
	rotate time.Duration
}

func (f cluster) write(dir string) string {
	var writers errgroup.Group
	writers.SetLimit(runtime.GOMAXPROCS(0))
	for host := range f.hosts {
		writers.Go(func() error { return f.writeHost(dir, f.firstHost+host) })
	}
	check(writers.Wait())
	return dir
}

func clusterSeries(port, counter int) *schema.Series {
	s := &schema.Series{Device: fmt.Sprintf("sim%d/1", port), Counter: counterName(counter), Source: schema.SourceSim, Stream: port, Kind: schema.Counter, Bits: 64}
	switch {
	case counter == 0:
		s.Counter, s.Group, s.Unit = "tx_bytes", schema.Traffic, schema.Bytes
	case counter == 30:
		s.Counter, s.Group, s.Unit = "rx_bytes", schema.Traffic, schema.Bytes
	case counter%10 == 1:
		s.Group, s.Unit = schema.Congestion, schema.Packets
	case counter%10 > 5:
		s.Group = schema.Errors
	}
	return s
}

func (f cluster) writeHost(dir string, host int) error {
	rng := rand.New(rand.NewPCG(1, uint64(host)))
	progress := schema.Progress{Recording: schema.Recording{Host: fmt.Sprint("node", host), ID: fmt.Sprintf("%08x", host), StartNs: clusterStartNs}}
	var series [clusterPorts][clusterCounters]*schema.Series
	var values [clusterPorts][clusterCounters]int64
	for port := range series {
		for i := range series[port] {
			series[port][i], values[port][i] = clusterSeries(port, i), rng.Int64N(1<<20)
		}
		device := series[port][0].Device
		progress.Ports = append(progress.Ports, schema.Port{Device: device, State: "ACTIVE", BitsPerSecond: 400e9})
		progress.Streams = append(progress.Streams, schema.Stream{ID: port, Device: device, Source: schema.SourceSim, IntervalNs: 1e6, UsualReadNs: 20_480})
	}
	files := must(sink.New(dir, sink.Options{Rotate: f.rotate}))
	var c schema.Columns
	for first := 0; first < f.reads; first += readsInCommit {
		n := min(cmp.Or(f.readsKept, readsInCommit), f.reads-first)
		ticks, times, reads := make([]int64, n), make([]int64, n), make([]int64, n)
		for port := range series {
			for i := range ticks {
				ticks[i] = clusterStartNs + int64(first+i)*1e6
				times[i], reads[i] = (ticks[i]+30_000+int64(3000*rng.NormFloat64()))&^2047, 20_480+int64(500*rng.ExpFloat64())&^2047
			}
			var runs []schema.Run
			for s, facts := range series[port] {
				moves, value := f.allMove || s%10 == 0, &values[port][s]
				for i := range n {
					var delta int64
					if moves && first+i > 0 {
						delta = 20_000_000 + rng.Int64N(1<<22)
					}
					*value += delta
					c.Value, c.Delta = append(c.Value, *value), append(c.Delta, delta)
				}
				c.TickNs, c.TimeNs, c.ReadNs = append(c.TickNs, ticks...), append(c.TimeNs, times...), append(c.ReadNs, reads...)
				if runs = append(runs, schema.Run{Series: facts, Rows: n}); len(runs) == seriesInBatch || s == clusterCounters-1 {
					check(files.Write(must(schema.NewBatch(&progress.Recording, runs, c))))
					runs, c = runs[:0], schema.Columns{TickNs: c.TickNs[:0], TimeNs: c.TimeNs[:0], ReadNs: c.ReadNs[:0], Value: c.Value[:0], Delta: c.Delta[:0]}
				}
			}
			progress.Streams[port].Counts = progress.Streams[port].Add(schema.Counts{Deadlines: int64(n), Reads: int64(n)})
		}
		check(files.Commit(context.Background(), progress))
	}
	return files.Close()
}
