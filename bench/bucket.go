//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/testkit/buckettest"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

const (
	weekHosts, weekJobHosts = 8, 4
	weekSeconds             = 7 * 24 * 3600
	weekFileSeconds         = 300
	// The job begins in the middle of a file.
	weekJobStart, weekJobSeconds = weekSeconds/2 + weekFileSeconds/2, 600
)

func fromBucket() {
	server := &buckettest.Server{Dir: filepath.Join(scratch, "bucket"), Delay: 20 * time.Millisecond}
	defer os.RemoveAll(server.Dir)
	listening := httptest.NewServer(server)
	defer listening.Close()
	for name, value := range buckettest.Settings(listening.URL) {
		check(os.Setenv(name, value))
	}
	compare := func(what, folder string, more ...any) {
		r := interleave(min(*runs, 3), query(buckettest.URL+"/"+folder, more...), query(filepath.Join(server.Dir, folder), more...))
		if r[0].output != r[1].output {
			check(errors.New("the bucket and its folder give different answers"))
		}
		ratio := r[0].seconds / r[1].seconds
		row(what+", with 20 ms added to each request", timeCost(r[0]), "From disk: "+timeCost(r[1]), fmt.Sprintf("%.1f times the time", ratio), "at most 3 times", ratio <= 3)
	}
	cluster{hosts: 1, reads: clusterReadsFor100M}.write(filepath.Join(server.Dir, "usual"))
	compare("`query` of 100 million samples in a bucket", "usual")

	var writers sync.WaitGroup
	for host := range weekHosts {
		writers.Go(func() { writeWeek(filepath.Join(server.Dir, "week"), host) })
	}
	writers.Wait()
	job := []any{"--host", fmt.Sprintf("node[0-%d]", weekJobHosts-1), "--from", time.Unix(weekJobStart, clusterStartNs).Format(time.RFC3339), "--to", "+10m"}
	compare("One job's ten minutes out of a week in a bucket", "week", job...)

	server.ObjectBytes.Store(0)
	server.ListBytes.Store(0)
	measure(append([]any{*rdmarec, "diagnose", buckettest.URL + "/week"}, job...)...)
	lists, held := float64(server.ListBytes.Load()), float64(jobBytes(filepath.Join(server.Dir, "week")))
	fetched := float64(server.ObjectBytes.Load()) + lists
	row("What `diagnose` fetches for those minutes", fmt.Sprintf("%.1f MiB, of which %.1f are lists", fetched/mib, lists/mib),
		fmt.Sprintf("They hold %.1f MiB", held/mib), fmt.Sprintf("%.2f times", fetched/held), "at most twice", fetched <= 2*held)
}

// writeWeek writes 8 ports of 10 counters at 100 Hz. The files that are far from the job and
// from the week's ends have only one read each: a reader should see no more of them than their names.
func writeWeek(dir string, host int) {
	const counters, hertz = 10, 100
	name, rng := fmt.Sprint("node", host), rand.New(rand.NewPCG(1, uint64(host)))
	files := must(sink.New(filepath.Join(dir, name), sink.Options{Rotate: weekFileSeconds*time.Second - time.Millisecond}))
	progress := schema.Progress{Recording: schema.Recording{Host: name, ID: fmt.Sprintf("%012x", host), StartNs: clusterStartNs}}
	var runs []schema.Run
	for port := range clusterPorts {
		for counter := range counters {
			runs = append(runs, schema.Run{Series: clusterSeries(port, 10*(counter%4)+counter/4)})
		}
		progress.Streams = append(progress.Streams, schema.Stream{ID: port, Device: runs[len(runs)-1].Series.Device, Source: schema.SourceSim, IntervalNs: 1e9 / hertz})
	}
	values := make([]int64, len(runs))
	for second := range int64(weekSeconds) {
		reads := int64(hertz)
		nearJob := host < weekJobHosts && second >= weekJobStart-2*weekFileSeconds && second < weekJobStart+weekJobSeconds+2*weekFileSeconds
		if !nearJob && second >= weekFileSeconds && second < weekSeconds-weekFileSeconds {
			if reads = 1; second%weekFileSeconds != 0 {
				continue
			}
		}
		var ticks, times []int64
		for i := range reads {
			tick := clusterStartNs + second*1e9 + i*1e9/hertz
			ticks, times = append(ticks, tick), append(times, tick+rng.Int64N(16)<<12)
		}
		var c schema.Columns
		for s := range runs {
			runs[s].Rows = int(reads)
			c.TickNs, c.TimeNs = append(c.TickNs, ticks...), append(c.TimeNs, times...)
			for range reads {
				var delta int64
				if s%counters < 4 {
					delta = 20_000_000 + rng.Int64N(1<<22)
				}
				values[s] += delta
				c.Value, c.Delta = append(c.Value, values[s]), append(c.Delta, delta)
			}
		}
		c.ReadNs = slices.Repeat([]int64{20_480}, len(c.Value))
		check(files.Write(must(schema.NewBatch(&progress.Recording, runs, c))))
		check(files.Commit(context.Background(), progress))
	}
	check(files.Close())
}

// jobBytes adds up the commits that the job's hosts made in its minutes.
func jobBytes(dir string) (bytes int64) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("%s/node[0-%d]/*.parquet", dir, weekJobHosts-1))) {
		r := must(capfile.Open(path))
		groups := must(r.Groups())
		check(r.Close())
		for i, group := range groups[:len(groups)-1] {
			if second := (group.FirstNs - clusterStartNs) / 1e9; second >= weekJobStart && second < weekJobStart+weekJobSeconds {
				bytes += groups[i+1].Offset() - group.Offset()
			}
		}
	}
	return bytes
}
