//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

const signalSeconds = 10

// signalCost takes what the source host adds to the recorder of a job of 8 ranks with 100 threads each.
func signalCost() {
	const what = "The source `host`, with 8 ranks of 100 threads: "
	r := interleave(min(*runs, 3), recordRanks("netdev,host"), recordRanks("netdev"))
	with, without := r[0], r[1]
	core := func(r result) string { return fmt.Sprintf("%.2f%% of a core", 100*r.rate) }
	added := 100 * (with.rate - without.rate)
	row(what+"CPU", core(with), "Without it: "+core(without), fmt.Sprintf("%.2f%% more", added), "under 2%", added < 2)
	hourly := func(r result) float64 { return r.diskBytes / mib * 3600 / signalSeconds }
	added = hourly(with) - hourly(without)
	row(what+"disk for an hour", fmt.Sprintf("%.1f MiB", hourly(with)), fmt.Sprintf("Without it: %.1f MiB", hourly(without)),
		fmt.Sprintf("%.1f MiB more", added), "under 10 MiB", added < 10)
}

// recordRanks gives the recorder's share of a core as its rate, once the threads have started.
func recordRanks(sources string) func() result {
	const settling, measured = 2 * time.Second, (signalSeconds - 3) * time.Second
	return func() (r result) {
		check(os.RemoveAll(recorded()))
		wrapper := exec.Command(*rdmarec, "record", "--source", sources, "--device", "lo", "--rate", "10Hz", "-o", recorded(), "--",
			tool("ranks"), "8", "100", fmt.Sprint(signalSeconds))
		check(wrapper.Start())
		time.Sleep(settling)
		recorder := recorderOf(wrapper.Process.Pid)
		before := cpuOf(recorder)
		time.Sleep(measured)
		r.rate = float64(cpuOf(recorder)-before) / float64(measured)
		check(wrapper.Wait())
		for _, entry := range must(os.ReadDir(recorded())) {
			r.diskBytes += float64(must(entry.Info()).Size())
		}
		return r
	}
}

func recorderOf(wrapper int) int {
	for _, p := range must(procfs.AllProcs()) {
		stat, _ := p.Stat() // it may have ended
		if args, _ := p.CmdLine(); stat.PPID == wrapper && slices.Contains(args, "--serve-wrappers") {
			return p.PID
		}
	}
	check(errors.New("the wrapper has no recorder"))
	return 0
}
