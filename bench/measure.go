//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/schema"
)

const mib = 1 << 20

// A result holds the figures of one run, or their medians.
type result struct {
	seconds, cpuSeconds, peakBytes, diskBytes float64
	// met is the percentage of deadlines, and rate the reads or rounds of work in a second.
	met, rate       float64
	values, dropped float64
	output          string
}

func (r *result) figures() []*float64 {
	return []*float64{&r.seconds, &r.cpuSeconds, &r.peakBytes, &r.diskBytes, &r.met, &r.rate, &r.values, &r.dropped}
}

// interleave runs the contenders in turn, so that a change in the machine hits all alike.
func interleave(times int, contenders ...func() result) []result {
	all := make([][]result, len(contenders))
	for range times {
		for i, r := range quietRound(contenders) {
			all[i] = append(all[i], r)
		}
	}
	medians := make([]result, len(contenders))
	for i, results := range all {
		medians[i].output = results[0].output
		for figure, median := range medians[i].figures() {
			var values []float64
			for _, r := range results {
				values = append(values, *r.figures()[figure])
			}
			slices.Sort(values)
			*median = (values[(times-1)/2] + values[times/2]) / 2
		}
	}
	return medians
}

// quietRound runs each contender once. In a virtual machine it runs them all
// again, up to twice, if the hypervisor took over 2% of the CPUs meanwhile.
func quietRound(contenders []func() result) (results []result) {
	for range 3 {
		stolenBefore, allBefore := cpuTicks()
		results = nil
		for _, run := range contenders {
			results = append(results, run())
		}
		stolen, all := cpuTicks()
		share := (stolen - stolenBefore) / max(all-allBefore, 1)
		if share <= 0.02 {
			break
		}
		log.Printf("the hypervisor took %.0f%% of the CPUs during a round", 100*share)
	}
	return results
}

func cpuTicks() (stolen, all float64) {
	// The eighth number of /proc/stat is the stolen time, and later ones repeat earlier ones.
	for _, field := range strings.Fields(string(must(os.ReadFile("/proc/stat"))))[1:9] {
		stolen = must(strconv.ParseFloat(field, 64))
		all += stolen
	}
	return stolen, all
}

func measure(args ...any) result {
	var words []string
	for _, arg := range args {
		words = append(words, fmt.Sprint(arg))
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(tool("measure"), words...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		check(fmt.Errorf("%s: %w\n%s", strings.Join(words, " "), err, &stderr))
	}
	r := result{seconds: time.Since(start).Seconds(), output: stdout.String()}
	lastLine := stderr.Bytes()[bytes.LastIndexByte(stderr.Bytes(), '\n')+1:]
	must(fmt.Sscan(string(lastLine), &r.cpuSeconds, &r.peakBytes))
	return r
}

func loop(call string, hertz int, seconds float64, wait string, threads int) func() result {
	return func() result {
		r := measure(tool("loop"), call, hertz, seconds, wait, threads)
		var deadlines, calls float64
		must(fmt.Sscan(r.output, &deadlines, &calls))
		r.met, r.rate = 100*calls/deadlines, calls/seconds
		return r
	}
}

// recorded is where the latest recording lies.
func recorded() string { return filepath.Join(scratch, "recorded") }

func record(seconds float64, args ...any) func() result {
	return func() result {
		check(os.RemoveAll(recorded()))
		r := measure(append([]any{*rdmarec, "record", "-o", recorded(), "--duration", fmt.Sprint(seconds, "s")}, args...)...)
		recording, counts := load(recorded())
		r.met = 100 * float64(counts.Reads) / float64(counts.Deadlines)
		r.rate = float64(counts.Reads) / time.Duration(recording.LastNs-recording.FirstNs).Seconds()
		r.values, r.dropped = float64(recording.Rows), float64(counts.Dropped)
		return r
	}
}

func load(dir string) (*samples.Recording, schema.Counts) {
	recording := must(capture.Load(context.Background(), []string{dir})).Recordings[0]
	var counts schema.Counts
	for _, stream := range recording.Streams {
		counts = counts.Add(stream.Counts)
	}
	return recording, counts
}
