//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

func exporting() {
	dir := filepath.Join(scratch, "export")
	defer os.RemoveAll(dir)
	mergeProfile(filepath.Join(dir, "trace"))
	exportParquet(filepath.Join(dir, "parquet"))
}

func mergeProfile(dir string) {
	capture, profile := filepath.Join(dir, "cap"), filepath.Join(dir, "rank0.json")
	workload{host: "node0", commits: 3}.write(capture)
	writeProfile(profile, 1e9)
	r := measure(*rdmarec, "export", capture, "--counter", "counter_00?9", "--with", profile, "-o", filepath.Join(dir, "run.json.gz"))
	plain := measure("sh", "-c", fmt.Sprintf("gzip -1 <'%s' >/dev/null", profile))
	row("Merging a profiler's trace of 1 GB", queryCost(r), fmt.Sprintf("`gzip -1` of it: %.3g s of CPU", plain.cpuSeconds),
		fmt.Sprintf("%.0f MiB", r.peakBytes/mib), "under 200 MiB", r.peakBytes < 200*mib)
}

// writeProfile writes events as PyTorch's profiler does, with their base at the end.
func writeProfile(path string, bytes int) {
	file := must(os.Create(path))
	out := bufio.NewWriter(file)
	fmt.Fprint(out, `{"distributedInfo": {"rank": 0}, "traceEvents": [`)
	for i, written := 0, 0; written < bytes; i++ {
		written += must(fmt.Fprintf(out, `
  {
    "ph": "X", "cat": "cpu_op", "name": "aten::addmm", "pid": 4045, "tid": 4045,
    "ts": %d.%03d, "dur": 0.411,
    "args": {
      "External id": %d, "Record function id": 0, "Sequence number": %d, "Input Dims": [[1024], [300, 2048], [2048, 1024]], "Ev Idx": %[3]d
    }
  },`, 7e12+i/2, i%2*500, i, i/7))
	}
	fmt.Fprintf(out, `{}], "baseTimeNanoseconds": %d}`, int64(1_798_000_000e9-7e12*time.Microsecond))
	check(out.Flush())
	check(file.Close())
}

// exportParquet has 7,500 columns: about those of 16 hosts with 8 ports of 60 counters.
func exportParquet(dir string) {
	const seconds = 30
	for host := range 5 {
		workload{host: fmt.Sprint("node", host), commits: seconds}.write(filepath.Join(dir, "cap"))
	}
	export := func(length time.Duration) result {
		return measure(*rdmarec, "export", filepath.Join(dir, "cap"), "--to", length, "-o", filepath.Join(dir, "rates.parquet"))
	}
	short, long := export(seconds*time.Second/10), export(seconds*time.Second)
	ratio := long.peakBytes / short.peakBytes
	row("`export` to Parquet of 7,500 series, ten times the length", queryCost(long), "3 s: "+queryCost(short),
		fmt.Sprintf("%.2f times the memory", ratio), "memory within 25%", ratio <= 1.25)
}
