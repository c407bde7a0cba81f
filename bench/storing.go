//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"golang.org/x/sys/unix"
)

// A sample is a row, with the encodings that suit parquet-go's own writer best.
type sample struct {
	Host      string `parquet:"host,dict"`
	Recording string `parquet:"recording,dict"`
	Device    string `parquet:"device,dict"`
	Counter   string `parquet:"counter,dict"`
	TickNs    int64  `parquet:"tick_ns,delta"`
	TimeNs    int64  `parquet:"time_ns,delta"`
	ReadNs    int64  `parquet:"read_ns,delta"`
	Value     int64  `parquet:"value,delta"`
	Delta     int64  `parquet:"delta,delta"`
}

func readSamples(dir string) []sample {
	recording, _ := load(dir)
	return must(parquet.ReadFile[sample](recording.Files[0].Path))
}

// writing takes what further counters add to a running recorder's CPU. That is
// all the way from ring to file, and the simulated reads too, but not the waking.
func writing() {
	const few = 10
	record(3, "--source", "sim", "--sim-counters", workloadCounters)()
	rows := readSamples(recorded())
	r := interleave(*runs, steadyCPU(workloadCounters), steadyCPU(few), func() result { return writeGeneric(rows) })
	ours, stock := 1e9*(r[0].cpuSeconds-r[1].cpuSeconds)/(r[0].values-r[1].values), 1e9*r[2].cpuSeconds/r[2].values
	row("CPU for each value, from ring to file", fmt.Sprintf("%.1f ns", ours), fmt.Sprintf("`GenericWriter`: %.0f ns", stock),
		fmt.Sprintf("%.1f times less", stock/ours), "at least 4 times less", stock/ours >= 4)
}

// steadyCPU measures four commits, from midway between the second and the third.
func steadyCPU(counters int) func() result {
	const commit = readsInCommit * time.Millisecond
	return func() result {
		check(os.RemoveAll(recorded()))
		cmd := exec.Command(*rdmarec, "record", "-o", recorded(), "--source", "sim", "--sim-counters", fmt.Sprint(counters))
		check(cmd.Start())
		time.Sleep(5 * commit / 2)
		before := cpuOf(cmd.Process.Pid)
		time.Sleep(4 * commit)
		used := cpuOf(cmd.Process.Pid) - before
		check(cmd.Process.Signal(os.Interrupt))
		check(cmd.Wait())
		_, counts := load(recorded())
		return result{cpuSeconds: used.Seconds(), values: float64(int64(4*readsInCommit*counters)*counts.Reads) / float64(counts.Deadlines)}
	}
}

func writeGeneric(rows []sample) result {
	// The rows are gigabytes of pointers, and scanning those is no cost of the writer's.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	runtime.GC()
	out := must(os.Create(filepath.Join(scratch, "generic.parquet")))
	defer out.Close()
	before := cpuOf(os.Getpid())
	writer := parquet.NewGenericWriter[sample](out, parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(workloadCounters*readsInCommit))
	for batch := range slices.Chunk(rows, seriesInBatch*readsInCommit) {
		must(writer.Write(batch))
	}
	check(writer.Close())
	return result{cpuSeconds: (cpuOf(os.Getpid()) - before).Seconds(), values: float64(len(rows))}
}

func cpuOf(pid int) time.Duration {
	var used unix.Timespec
	check(unix.ClockGettime(int32(^pid<<3|2), &used)) // the kernel's MAKE_PROCESS_CPUCLOCK
	return time.Duration(used.Nano())
}

func size() {
	for _, c := range []struct {
		what        string
		timeForItem bool
		target      float64
	}{{"one time for a read", false, 0.75}, {"a time for each item", true, 2.8}} {
		dir := filepath.Join(scratch, c.what)
		workload{host: "node1", commits: 4, timeForItem: c.timeForItem}.write(dir)
		recording, _ := load(dir)
		ours := float64(recording.Files[0].Size) / float64(recording.Rows)
		csv := float64(compressedCSVSize(readSamples(dir))) / float64(recording.Rows)
		row("Bytes for each value, "+c.what, fmt.Sprintf("%.2f", ours), fmt.Sprintf("CSV with zstd: %.2f", csv),
			fmt.Sprintf("%.1f times less", csv/ours), fmt.Sprintf("at most %g bytes", c.target), ours <= c.target)
	}
}

func compressedCSVSize(rows []sample) int64 {
	out := must(os.Create(filepath.Join(scratch, "samples.csv.zst")))
	defer out.Close()
	compressor := must(zstd.NewWriter(out))
	text := bufio.NewWriter(compressor)
	for _, s := range rows {
		fmt.Fprintf(text, "%s,%s,%s,%s,%d,%d,%d,%d,%d\n", s.Host, s.Recording, s.Device, s.Counter, s.TickNs, s.TimeNs, s.ReadNs, s.Value, s.Delta)
	}
	check(text.Flush())
	check(compressor.Close())
	return must(out.Seek(0, io.SeekCurrent))
}
