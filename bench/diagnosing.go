//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rdmarec/rdmarec/internal/ringjob"
	"github.com/rdmarec/rdmarec/internal/testkit/lab"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

// labScore scores the recorded jobs of the lab against their known faults.
func labScore() {
	folders := filepath.SplitList(os.Getenv("RDMAREC_LAB_CASES"))
	if len(folders) == 0 {
		skip("The lab's score", "needs RDMAREC_LAB_CASES: see .ci/lab/README.md")
		return
	}
	cases := must(lab.Load(folders...))
	for _, c := range cases {
		check(c.Diagnose(context.Background()))
	}
	s := lab.ScoreOf(cases)
	log.Print(strings.Join(s.Misses, "\n"))
	score := func(what string, n, of int, target string, met bool) {
		row(what, fmt.Sprintf("%d of %d", n, of), "the truth", fmt.Sprintf("%.0f%%", 100*float64(n)/float64(of)), target, met)
	}
	score("Wrong runs", s.Wrong, s.Runs, "at most 2%", 50*s.Wrong <= s.Runs)
	score("Faults that cost 8% or more, named rightly", s.Named, s.Faulty, "85%", 100*s.Named >= 85*s.Faulty)
	score("Runs with the count of steps within 2, and their median within 3%", s.RightSteps, s.Runs, "95%", 100*s.RightSteps >= 95*s.Runs)
	if s.Costed > 0 {
		score("Costs within 5 points", s.RightCost, s.Costed, "80%", 100*s.RightCost >= 80*s.Costed)
		score("The same, or true lower bounds that say so", s.RightCost+s.Bounds, s.Costed, "all", s.RightCost+s.Bounds == s.Costed)
	}
}

// modelScore scores the model of NCCL's ring on seeds that no test uses.
func modelScore() {
	const firstSeed, runs = 100, 60
	var cases []*lab.Case
	for i := range runs {
		c := must(lab.Ring(scratch, []string{"none", "late-gpu", "late-host", "stall", "hang"}[i%5], int64(firstSeed+i), 24))
		check(c.Diagnose(context.Background()))
		check(os.RemoveAll(c.Path))
		cases = append(cases, c)
	}
	s := lab.ScoreOf(cases)
	log.Print(s, "\n", strings.Join(s.Misses, "\n"))
	row("Faults of the ring model whose host is named alone", fmt.Sprintf("%d of %d", s.Named, s.Faulty), "the truth",
		fmt.Sprintf("%d wrong of %d", s.Wrong, s.Runs), "90%", 100*s.Named >= 90*s.Faulty && 50*s.Wrong <= s.Runs)
}

func diagnosing() {
	const hosts, late = 256, 77
	ring := ringjob.New(ringjob.Job{Hosts: hosts, Late: late, Slow: ringjob.None, Stall: ringjob.None})
	short, long := filepath.Join(scratch, "ring30"), filepath.Join(scratch, "ring90")
	defer os.RemoveAll(short)
	defer os.RemoveAll(long)
	var writers errgroup.Group
	writers.SetLimit(2)
	for host := range hosts {
		writers.Go(func() error {
			writeRingHost(short, ring, host, 30)
			writeRingHost(long, ring, host, 90)
			return nil
		})
	}
	check(writers.Wait())

	diagnose := func(dir string) func() result {
		return func() result { return measure(*rdmarec, "diagnose", dir, "--format", "csv") }
	}
	r := interleave(min(*runs, 3), diagnose(short), query(short, "--sum", "hosts"))
	longer := diagnose(long)()
	for _, output := range []string{r[0].output, longer.output} {
		if !strings.Contains(output, fmt.Sprintf("\nlate-host,node%d,", late)) {
			check(fmt.Errorf("diagnose did not name node%d:\n%s", late, output))
		}
	}
	ratio, growth := r[0].cpuSeconds/r[1].cpuSeconds, longer.peakBytes/r[0].peakBytes
	row("`diagnose` of 256 simulated hosts of 8 ports for 30 s", queryCost(r[0]), "`query --sum hosts`: "+queryCost(r[1]),
		fmt.Sprintf("%.2f times the CPU", ratio), "at most twice, under 512 MiB", ratio <= 2 && r[0].peakBytes < 512*mib)
	row("The same for 90 s", queryCost(longer), "30 s: "+queryCost(r[0]), fmt.Sprintf("%.2f times the memory", growth), "within 25%", growth <= 1.25)
}

// writeRingHost writes the bytes of one host of a ring, on each of 8 ports at 1 kHz.
func writeRingHost(dir string, ring *ringjob.Ring, host, seconds int) {
	const ports, reads = 8, 1000
	recording := schema.Recording{Host: fmt.Sprint("node", host), ID: fmt.Sprint("ring", host), StartNs: 1_798_000_000e9}
	progress := schema.Progress{Recording: recording}
	var series []*schema.Series
	for port := range ports {
		device := fmt.Sprintf("sim%d/1", port)
		progress.Ports = append(progress.Ports, schema.Port{Device: device, BitsPerSecond: 8e9 * ringjob.LinkRate})
		progress.Streams = append(progress.Streams, schema.Stream{ID: port, Device: device, Source: schema.SourceSim, IntervalNs: 1e6})
		for _, counter := range []string{"tx_bytes", "rx_bytes"} {
			series = append(series, &schema.Series{Device: device, Counter: counter, Source: schema.SourceSim, Stream: port,
				Kind: schema.Counter, Group: schema.Traffic, Unit: schema.Bytes, Bits: 64})
		}
	}
	files := must(sink.New(dir, sink.Options{}))
	for second := range seconds {
		var pair schema.Columns
		for _, bytes := range []func(int, int64) uint64{ring.Sent, ring.Received} {
			timeOf := func(read int) int64 { return recording.StartNs + int64(read)*1e6 + 20_000 + int64(read*7919%13)*1000 }
			before := bytes(host, timeOf(max(second*reads-1, 0)))
			for read := second * reads; read < (second+1)*reads; read++ {
				value := bytes(host, timeOf(read))
				pair.TickNs, pair.TimeNs, pair.ReadNs = append(pair.TickNs, timeOf(read)/1e6*1e6), append(pair.TimeNs, timeOf(read)), append(pair.ReadNs, 0)
				pair.Value, pair.Delta, before = append(pair.Value, int64(value)), append(pair.Delta, int64(value-before)), value
			}
		}
		for port := range ports {
			runs := []schema.Run{{Series: series[2*port], Rows: reads}, {Series: series[2*port+1], Rows: reads}}
			check(files.Write(must(schema.NewBatch(&recording, runs, pair))))
			progress.Streams[port].Counts = progress.Streams[port].Add(schema.Counts{Deadlines: reads, Reads: reads})
		}
		check(files.Commit(context.Background(), progress))
	}
	check(files.Close())
}
