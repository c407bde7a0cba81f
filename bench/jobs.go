//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/ringjob"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

// A plannedJob is a model's traffic from one of its times to another, played so many times slower.
type plannedJob struct {
	hosts        []int
	ports        []ringjob.Port
	start, end   time.Duration
	fromNs, toNs int64
	slower       float64
	// share scales the bytes.
	share float64
}

// A listedJob is a row of rdmarec jobs.
type listedJob struct {
	Start, End time.Time
	Hosts      []string
}

// listingJobs runs rdmarec jobs on a day's jobs, which are made shorter so that they take about two hours.
func listingJobs() {
	const hosts, count = 64, 200
	jobs := planJobs(hosts, count)
	length := slices.MaxFunc(jobs, func(a, b plannedJob) int { return cmp.Compare(a.end, b.end) }).end + time.Minute
	dir := filepath.Join(scratch, "jobs")
	defer os.RemoveAll(dir)
	var writers errgroup.Group
	writers.SetLimit(runtime.GOMAXPROCS(0))
	for host := range hosts {
		writers.Go(func() error { return writeAlwaysOn(dir, host, jobs, length) })
	}
	check(writers.Wait())

	list := func(args ...any) func() result {
		return func() result { return measure(append([]any{*rdmarec, "jobs", dir, "--format", "json"}, args...)...) }
	}
	r := interleave(min(*runs, 3), list(), list("--to", length/4))
	var listed []listedJob
	check(json.Unmarshal([]byte(r[0].output), &listed))
	found := 0
	for _, j := range jobs {
		if slices.ContainsFunc(listed, j.is) {
			found++
		} else {
			log.Printf("missed: hosts %v from %v to %v", j.hosts, j.start.Round(time.Second), j.end.Round(time.Second))
		}
	}
	growth := r[0].cpuSeconds / r[1].cpuSeconds
	row(fmt.Sprintf("`jobs` on %d simulated hosts at 100 Hz for %.0f minutes: jobs found, with their hosts and times", hosts, length.Minutes()),
		fmt.Sprintf("%d of %d, in %d rows", found, count, len(listed)), "the truth", fmt.Sprintf("%.1f%%", 100*float64(found)/count), "95%", 100*found >= 95*count)
	row("Its time and memory", queryCost(r[0]), "the first quarter: "+queryCost(r[1]), fmt.Sprintf("%.1f times the CPU", growth),
		"at most 5 times, under 1 GiB", growth <= 5 && r[0].peakBytes < 1024*mib)
}

// is allows either end to be off by a twentieth of the length.
func (j plannedJob) is(listed listedJob) bool {
	near := func(got time.Time, want time.Duration) bool {
		return (got.Sub(time.Unix(0, clusterStartNs)) - want).Abs() < (j.end-j.start)/20
	}
	names := lists.Map(j.hosts, func(host int) string { return fmt.Sprint("node", host) })
	return near(listed.Start, j.start) && near(listed.End, j.end) && slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(listed.Hosts)))
}

// planJobs gives each job the hosts that are free first, 5 s to 2 minutes after the last of them is. It has
// 2 to 32 hosts, and steps of 0.3 to 6 s for 1 to 6 minutes. A quarter are pipelines, and a quarter have a late host.
func planJobs(hosts, count int) (jobs []plannedJob) {
	random := rand.New(rand.NewPCG(23, 1))
	between := func(from, to time.Duration) time.Duration { return from + time.Duration(random.Int64N(int64(to-from))) }
	free := make([]time.Duration, hosts)
	for range count {
		model := ringjob.Job{Hosts: []int{2, 3, 4, 4, 6, 8, 8, 12, 16, 32}[random.IntN(10)], Late: ringjob.None, Slow: ringjob.None, Stall: ringjob.None, LateGPU: ringjob.None, Heavy: ringjob.None}
		if random.IntN(4) == 0 {
			model.Late = random.IntN(model.Hosts)
		}
		j := plannedJob{slower: 3 + 15*random.Float64(), share: 0.1 + random.Float64()}
		ring := ringjob.New(model)
		portOf := func(rank int) ringjob.Port { return ring.Port(rank, 0) }
		if model.Hosts >= 8 && random.IntN(3) > 0 {
			model.Stages = 4
			portOf = ringjob.NewPipeline(model).Port
		}
		for rank := range model.Hosts {
			j.ports = append(j.ports, portOf(rank))
		}
		j.hosts = random.Perm(hosts)
		slices.SortStableFunc(j.hosts, func(a, b int) int { return cmp.Compare(free[a], free[b]) })
		j.hosts = j.hosts[:model.Hosts]
		j.fromNs = j.endOfStep(int64(between(time.Second, time.Minute)))
		j.toNs = j.endOfStep(j.fromNs + int64(float64(between(time.Minute, 6*time.Minute))/j.slower))
		j.start = free[j.hosts[model.Hosts-1]] + between(5*time.Second, 2*time.Minute)
		j.end = j.start + time.Duration(float64(j.toNs-j.fromNs)*j.slower)
		for _, host := range j.hosts {
			free[host] = j.end
		}
		jobs = append(jobs, j)
	}
	return jobs
}

// endOfStep returns the model's next time just after the first host's all-reduce, which is the last to end.
func (j plannedJob) endOfStep(ns int64) int64 {
	sentIn := func(d time.Duration) uint64 {
		before, _ := j.ports[0](ns - int64(d))
		now, _ := j.ports[0](ns)
		return now - before
	}
	for sentIn(2*time.Millisecond) > 0 || sentIn(25*time.Millisecond) < ringjob.StepBytes*9/10 {
		ns += int64(time.Millisecond)
	}
	return ns
}

// bytesBy returns what a rank has sent and received by a time since the capture's start.
func (j plannedJob) bytesBy(rank int, at time.Duration) [2]int64 {
	sentBefore, receivedBefore := j.ports[rank](j.fromNs)
	sent, received := j.ports[rank](min(j.fromNs+int64(float64(max(at-j.start, 0))/j.slower), j.toNs))
	return [2]int64{int64(j.share * float64(sent-sentBefore)), int64(j.share * float64(received-receivedBefore))}
}

// writeAlwaysOn writes one port's bytes at 100 Hz, in commits of 10 s.
func writeAlwaysOn(dir string, host int, jobs []plannedJob, length time.Duration) error {
	const device, interval, reads = "sim0/1", 10 * time.Millisecond, 1000
	progress := schema.Progress{
		Recording: schema.Recording{Host: fmt.Sprint("node", host), ID: fmt.Sprintf("%08x", host), StartNs: clusterStartNs},
		Ports:     []schema.Port{{Device: device, BitsPerSecond: 8e9 * ringjob.LinkRate}},
		Streams:   []schema.Stream{{Device: device, Source: schema.SourceSim, IntervalNs: int64(interval)}},
	}
	runs := lists.Map([]string{"tx_bytes", "rx_bytes"}, func(counter string) schema.Run {
		return schema.Run{Rows: reads, Series: &schema.Series{Device: device, Counter: counter, Source: schema.SourceSim, Kind: schema.Counter, Group: schema.Traffic, Unit: schema.Bytes, Bits: 64}}
	})
	own := lists.Filter(jobs, func(j plannedJob) bool { return slices.Contains(j.hosts, host) })
	column := func() []int64 { return make([]int64, 2*reads) }
	c := schema.Columns{TickNs: column(), TimeNs: column(), ReadNs: column(), Value: column(), Delta: column()}
	files := must(sink.New(dir, sink.Options{}))
	// ended has the bytes of the jobs that are over.
	var ended, before [2]int64
	for first := time.Duration(0); first < length; first += reads * interval {
		for read := range reads {
			tick := first + time.Duration(read)*interval
			at := tick + time.Duration(20+read*7919%13)*time.Microsecond
			values := ended
			if len(own) > 0 && at > own[0].start {
				bytes := own[0].bytesBy(slices.Index(own[0].hosts, host), at)
				values = [2]int64{ended[0] + bytes[0], ended[1] + bytes[1]}
				if at > own[0].end {
					ended, own = values, own[1:]
				}
			}
			for i, row := range [2]int{read, reads + read} {
				c.TickNs[row], c.TimeNs[row] = clusterStartNs+int64(tick), clusterStartNs+int64(at)
				c.Value[row], c.Delta[row] = values[i], values[i]-before[i]
			}
			before = values
		}
		check(files.Write(must(schema.NewBatch(&progress.Recording, runs, c))))
		progress.Streams[0].Counts = progress.Streams[0].Add(schema.Counts{Deadlines: reads, Reads: reads})
		check(files.Commit(context.Background(), progress))
	}
	return files.Close()
}
