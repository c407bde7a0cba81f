//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

func query(dir string, more ...any) func() result {
	return func() result {
		return measure(append([]any{*rdmarec, "query", dir, "--all", "--format", "json"}, more...)...)
	}
}

// plainSum does far less than query: no rates, no percentiles, and no rules for stalls or gaps.
func plainSum(dir, where string) func() result {
	return func() result {
		return measure("duckdb", "-json", "-c", fmt.Sprintf(`SELECT host, device, counter, sum(delta)::BIGINT AS delta, max(delta) AS most
			FROM '%s/*.parquet' WHERE %s GROUP BY ALL`, dir, where))
	}
}

func querying() {
	if _, err := exec.LookPath("duckdb"); err != nil {
		skip("Queries", "needs duckdb on PATH")
		return
	}
	root := filepath.Join(scratch, "query")
	defer os.RemoveAll(root)
	usual := cluster{hosts: 1, reads: clusterReadsFor100M}.write(filepath.Join(root, "usual"))
	compareQueries("`query` of 100 million samples, all series", query(usual), plainSum(usual, "true"), 10)
	moving := cluster{hosts: 1, reads: clusterReadsFor100M, allMove: true}.write(filepath.Join(root, "moving"))
	compareQueries("The same, when every counter moves", query(moving), plainSum(moving, "true"), 2)
	compareQueries("One moving counter of each port", query(usual, "--counter", "tx_bytes"), plainSum(usual, "counter = 'tx_bytes'"), 5)

	reporting(usual)

	short := cluster{hosts: 1, reads: clusterReadsFor100M / 10}.write(filepath.Join(root, "short"))
	r := interleave(*runs, query(usual), query(short))
	time, memory := r[0].seconds/r[1].seconds, r[0].peakBytes/r[1].peakBytes
	row("Ten times the samples", timeCost(r[0]), "10 million: "+timeCost(r[1]), fmt.Sprintf("%.1f times the time, %.2f times the memory", time, memory),
		"at most 11 times, under 100 MiB", time <= 11 && r[0].peakBytes < 100*mib)
}

// reporting compares a report with the diagnosis that it renders.
func reporting(dir string) {
	r := interleave(min(*runs, 3), func() result { return measure(*rdmarec, "report", dir, "-o", dir+".html") }, func() result { return measure(*rdmarec, "diagnose", dir) })
	ratio := r[0].cpuSeconds / r[1].cpuSeconds
	row("`report` of the 100 million samples", queryCost(r[0]), "`diagnose`: "+queryCost(r[1]), fmt.Sprintf("%.1f times the CPU", ratio), "at most twice", ratio <= 2)
}

func compareQueries(what string, ours, duck func() result, target float64) {
	r := interleave(min(*runs, 3), ours, duck)
	if a, b := totalDelta(r[0]), totalDelta(r[1]); a != b {
		check(fmt.Errorf("rdmarec's deltas add up to %d, and DuckDB's to %d", a, b))
	}
	ratio := r[1].cpuSeconds / r[0].cpuSeconds
	row(what, queryCost(r[0]), "DuckDB's `sum(delta), max(delta)`: "+queryCost(r[1]), fmt.Sprintf("%.1f times less CPU", ratio),
		fmt.Sprintf("at least %g times less", target), ratio >= target)
}

func queryCost(r result) string {
	return fmt.Sprintf("%.3g s of CPU, %.0f MiB", r.cpuSeconds, r.peakBytes/mib)
}

func timeCost(r result) string { return fmt.Sprintf("%.3g s, %.0f MiB", r.seconds, r.peakBytes/mib) }

func totalDelta(r result) (total int64) {
	var rows []struct{ Delta int64 }
	check(json.Unmarshal([]byte(r.output), &rows))
	for _, row := range rows {
		total += row.Delta
	}
	return total
}

func scaling() {
	root := filepath.Join(scratch, "scale")
	defer os.RemoveAll(root)
	manyHosts(root)
	manyFiles(root)
}

// manyHosts runs each command once on the wide capture, which takes long enough to be steady.
func manyHosts(root string) {
	const reads = 500
	narrow, wide := cluster{hosts: 102, reads: reads}.write(filepath.Join(root, "102")), cluster{hosts: 1024, reads: reads}.write(filepath.Join(root, "1024"))
	for _, c := range []struct{ name, args string }{
		{"query", `query "$1" --format csv`},
		{"query --sum hosts", `query "$1" --sum hosts`},
		{"bursts", `bursts "$1"`},
		{"diff", `diff "$1" "$1"`},
		{"diagnose", `diagnose "$1"`},
		{"report", `report "$1" -o "$1.html"`},
	} {
		run := func(dir string) func() result {
			return func() result {
				return measure("sh", "-c", `ulimit -n 256 && exec "$0" `+c.args+` >/dev/null`, *rdmarec, dir)
			}
		}
		few, many := interleave(min(*runs, 3), run(narrow))[0], run(wide)()
		ratio := many.seconds / few.seconds
		row("`"+c.name+"` of 1,024 hosts for 0.5 s, with `ulimit -n 256`", timeCost(many), "102 hosts: "+timeCost(few),
			fmt.Sprintf("%.1f times the time", ratio), "under 1 GiB, at most 11 times", many.peakBytes < 1024*mib && ratio <= 11)
	}
}

// manyFiles has node0 in files of 4 s, and adds 99 hosts with as many files, of a few samples each.
func manyFiles(root string) {
	const files, commitsInFile = 50, 4
	dir := filepath.Join(root, "files")
	few := cluster{hosts: 1, reads: files * commitsInFile * readsInCommit, rotate: commitsInFile * time.Second}.write(filepath.Join(dir, "node0"))
	cluster{firstHost: 1, hosts: 99, reads: files * readsInCommit, readsKept: 2, rotate: time.Millisecond}.write(filepath.Join(dir, "others"))
	minute := func(dir string) func() result {
		return query(dir, "--host", "node0", "--from", time.Unix(100, clusterStartNs).Format(time.RFC3339), "--to", "+60s")
	}
	r := interleave(*runs, minute(dir), minute(few))
	if r[0].output != r[1].output {
		check(fmt.Errorf("other hosts' files change the answer for node0"))
	}
	ratio := r[0].seconds / r[1].seconds
	row(fmt.Sprintf("One host's minute, among %d files", len(must(filepath.Glob(filepath.Join(dir, "*", "*.parquet"))))), timeCost(r[0]),
		fmt.Sprintf("Among %d: %s", len(must(os.ReadDir(few))), timeCost(r[1])), fmt.Sprintf("%.2f times the time", ratio), "at most twice", ratio <= 2)
}
