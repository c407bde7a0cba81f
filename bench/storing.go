//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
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

// writing sets the whole recorder, sampling included, against the stock writer alone.
func writing() {
	var rows []sample
	r := interleave(min(*runs, 3), record(4, "--source", "sim", "--sim-counters", workloadCounters), func() result {
		if rows == nil {
			rows = readSamples(recorded())
		}
		return writeGeneric(rows)
	})
	ours, stock := 1e9*r[0].cpuSeconds/r[0].values, 1e9*r[1].cpuSeconds/r[1].values
	row("CPU for each value, sampling included", fmt.Sprintf("%.1f ns", ours), fmt.Sprintf("`GenericWriter`: %.0f ns", stock),
		fmt.Sprintf("%.1f times less", stock/ours), "at least 4 times less", stock/ours >= 4)
}

func writeGeneric(rows []sample) result {
	// The rows are gigabytes of pointers, and scanning those is no cost of the writer's.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	runtime.GC()
	out := must(os.Create(filepath.Join(scratch, "generic.parquet")))
	defer out.Close()
	before := ownCPU()
	writer := parquet.NewGenericWriter[sample](out, parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(workloadCounters*readsInCommit))
	for batch := range slices.Chunk(rows, seriesInBatch*readsInCommit) {
		must(writer.Write(batch))
	}
	check(writer.Close())
	return result{cpuSeconds: (ownCPU() - before).Seconds(), values: float64(len(rows))}
}

func ownCPU() time.Duration {
	var used syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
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
