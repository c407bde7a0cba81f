//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

var hundredMillion = sync.OnceValue(func() string {
	dir := filepath.Join(scratch, "100M")
	workload{host: "node0", commits: commitsFor100M}.write(dir)
	return dir
})

func query(dir string, more ...any) func() result {
	return func() result {
		return measure(append([]any{*rdmarec, "query", dir, "--all", "--format", "json"}, more...)...)
	}
}

// duckdb does less than query: two percentiles, not weighted by time, and no rules for stalls or gaps.
func duckdb(dir, where string) func() result {
	return func() result {
		return measure("duckdb", "-json", "-c", fmt.Sprintf(`
			SELECT host, device, counter, sum(delta)::BIGINT AS delta, quantile_disc(rate, [0.5, 0.99])::VARCHAR AS percentiles
			FROM (SELECT *, delta * 1e9 / (time_ns - lag(time_ns) OVER (PARTITION BY host, device, counter ORDER BY time_ns)) AS rate
				FROM '%s/*.parquet' WHERE %s)
			GROUP BY ALL`, dir, where))
	}
}

func querying() {
	if _, err := exec.LookPath("duckdb"); err != nil {
		skip("Queries", "needs duckdb on PATH")
		return
	}
	dir, one := hundredMillion(), counterName(709)
	all := interleave(min(*runs, 3), query(dir), duckdb(dir, "true"))
	single := interleave(*runs, query(dir, "--counter", one), duckdb(dir, "counter = '"+one+"'"))
	compareQueries("`query` of 100 million samples, all series", all[0], all[1], 25)
	compareQueries("The same, one counter", single[0], single[1], 5)
}

func compareQueries(what string, ours, duck result, target float64) {
	if a, b := totalDelta(ours), totalDelta(duck); a != b {
		check(fmt.Errorf("rdmarec's deltas add up to %d, and DuckDB's to %d", a, b))
	}
	ratio := duck.cpuSeconds / ours.cpuSeconds
	row(what, queryCost(ours), "DuckDB: "+queryCost(duck), fmt.Sprintf("%.0f times less CPU", ratio),
		fmt.Sprintf("at least %g times less, under 100 MiB", target), ratio >= target && ours.peakBytes < 100*mib)
}

func queryCost(r result) string {
	return fmt.Sprintf("%.3g s of CPU, %.0f MiB", r.cpuSeconds, r.peakBytes/mib)
}

func totalDelta(r result) (total int64) {
	var rows []struct{ Delta int64 }
	check(json.Unmarshal([]byte(r.output), &rows))
	for _, row := range rows {
		total += row.Delta
	}
	return total
}

func scaling() {
	longer, wider := filepath.Join(scratch, "longer"), filepath.Join(scratch, "wider")
	defer os.RemoveAll(longer)
	defer os.RemoveAll(wider)
	var writers sync.WaitGroup
	writers.Go(func() { workload{host: "node0", commits: 10 * commitsFor100M}.write(longer) })
	for host := range 10 {
		workload{host: fmt.Sprint("node", host), commits: commitsFor100M}.write(wider)
	}
	writers.Wait()

	r := interleave(min(*runs, 3), query(hundredMillion()), query(longer), query(wider))
	cost := func(r result) string { return fmt.Sprintf("%.3g s, %.0f MiB", r.seconds, r.peakBytes/mib) }
	time, memory := r[1].seconds/r[0].seconds, r[1].peakBytes/r[0].peakBytes
	row("Ten times the samples", cost(r[1]), "100 million: "+cost(r[0]), fmt.Sprintf("%.1f times the time, %.2f times the memory", time, memory),
		"at most 11 times, memory within 25%", time <= 11 && memory <= 1.25)
	time = r[2].seconds / r[0].seconds
	row("Ten times the hosts", cost(r[2]), "100 million: "+cost(r[0]), fmt.Sprintf("%.1f times the time", time), "at most 11 times", time <= 11)
}
