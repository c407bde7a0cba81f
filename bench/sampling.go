//go:build linux

package main

import (
	"fmt"
	"log"
	"sync"
	"time"
)

func netdev(hertz int, seconds float64, more ...any) func() result {
	return record(seconds, append([]any{"--source", "netdev", "--device", "lo", "--rate", fmt.Sprint("netdev=", hertz)}, more...)...)
}

func pacing() {
	const seconds = 4
	for _, hertz := range []int{1000, 10_000, 50_000} {
		r := interleave(*runs, netdev(hertz, seconds), loop("netdev", hertz, seconds, "sleep", 1))
		ours, c := r[0], r[1]
		row(fmt.Sprintf("Deadlines met at %d kHz", hertz/1000), fmt.Sprintf("%.2f%%", ours.met), fmt.Sprintf("C loop: %.2f%%", c.met),
			fmt.Sprintf("%+.2f points", ours.met-c.met), "within 1 point", ours.met >= c.met-1)
		if hertz == 10_000 {
			ratio := ours.cpuSeconds / c.cpuSeconds
			row("CPU at 10 kHz", fmt.Sprintf("%.1f%% of a core", 100*ours.cpuSeconds/seconds), fmt.Sprintf("C loop: %.1f%%", 100*c.cpuSeconds/seconds),
				fmt.Sprintf("%.2f times", ratio), "at most 1.5 times", ratio <= 1.5)
		}
	}
}

func spinning() {
	const seconds, needed = 2, 99
	var held [2]int
	// Each is a whole number of nanoseconds.
	for _, kHz := range []int{1, 10, 25, 50, 100, 160, 200, 250, 320, 400, 500, 625, 800, 1000} {
		r := interleave(min(*runs, 3), netdev(kHz*1000, seconds, "--spin"), loop("netdev", kHz*1000, seconds, "spin", 1))
		for i := range held {
			if r[i].met >= needed {
				held[i] = kHz
			}
		}
		log.Printf("spinning at %d kHz: %.2f%%, and the C loop %.2f%%", kHz, r[0].met, r[1].met)
		if max(r[0].met, r[1].met) < needed-4 {
			break
		}
	}
	ratio := float64(held[0]) / float64(held[1])
	row("Highest rate with 99% of deadlines, `--spin`", fmt.Sprint(held[0], " kHz"), fmt.Sprint("C loop: ", held[1], " kHz"),
		fmt.Sprintf("%.2f times", ratio), "at least 0.8 times", ratio >= 0.8)
}

func slowdown() {
	const seconds = 4
	job := func() result {
		r := measure(tool("job"), seconds)
		must(fmt.Sscan(r.output, &r.rate))
		return r
	}
	beside := func(other func() result) func() result {
		return func() result {
			var running sync.WaitGroup
			defer running.Wait()
			running.Go(func() { other() })
			time.Sleep(time.Second / 2)
			return job()
		}
	}
	r := interleave(*runs, job,
		beside(record(seconds+1, "--source", "sim", "--sim-devices", 8, "--sim-counters", 32)),
		beside(loop("none", 1000, seconds+1, "sleep", 8)))
	ours, c := 100*(1-r[1].rate/r[0].rate), 100*(1-r[2].rate/r[0].rate)
	row("Slow-down of a job on all cores, 8 × 32 counters at 1 kHz", fmt.Sprintf("%.1f%%", ours), fmt.Sprintf("8 C threads: %.1f%%", c),
		fmt.Sprintf("%+.1f points", ours-c), "at most 2 points more", ours-c <= 2)
}

func capacity() {
	for _, c := range []struct{ counters, hertz int }{{1500, 1000}, {64, 50_000}} {
		var dropped float64
		run := record(8, "--source", "sim", "--sim-counters", c.counters, "--rate", fmt.Sprint("sim=", c.hertz))
		r := interleave(min(*runs, 3), func() result {
			r := run()
			dropped += r.dropped
			return r
		})[0]
		row(fmt.Sprintf("%d counters at %d kHz", c.counters, c.hertz/1000), fmt.Sprintf("%.1f%% of deadlines, %.0f%% of a core", r.met, 100*r.cpuSeconds/r.seconds), "",
			fmt.Sprintf("%.0f dropped, %.0f MiB", dropped, r.peakBytes/mib), "none dropped, under 128 MiB", dropped == 0 && r.peakBytes < 128*mib)
	}
}
