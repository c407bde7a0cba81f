//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const inGuestPart = "in-guest"

func guest() {
	if os.Getenv("RDMAREC_KERNEL_PATCH") == "" {
		skip("In the guest", "set RDMAREC_KERNEL_PATCH")
		return
	}
	runInGuest(inGuestPart)
}

// runInGuest runs a part on the patched kernel, with more options for rdma-guest.
func runInGuest(part string, options ...string) {
	// The guest sees the project's folder, but perhaps not where `go run` put this program.
	self := filepath.Join(scratch, "bench")
	check(os.WriteFile(self, must(os.ReadFile(must(os.Executable()))), 0o755))
	cmd := exec.Command(".ci/guest/rdma-guest", append(options, "--patch", os.Getenv("RDMAREC_KERNEL_PATCH"), "--",
		self, "-tools", *tools, "-rdmarec", *rdmarec, "-runs", fmt.Sprint(*runs), part)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	check(cmd.Run())
}

func inGuest() {
	const seconds = 3
	flatOut := func(source string, more ...any) func() result {
		return record(seconds, append([]any{"--device", "rxe0", "--source", source, "--rate", source + "=1MHz", "--spin"}, more...)...)
	}
	const show = "statistic show link rxe0/1"
	batch := filepath.Join(scratch, "batch")
	check(os.WriteFile(batch, []byte(strings.Repeat(show+"\n", 1000)), 0o666))

	r := interleave(*runs,
		flatOut("netlink"), loop("netlink", 0, seconds, "spin", 1),
		flatOut("uverbs", "--items", "128-143"), loop("uverbs", 0, seconds, "spin", 1),
		shellLoop(40, 1, "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/*"),
		shellLoop(40, 1, "rdma "+show),
		shellLoop(1, 1000, "rdma -b "+batch))
	compare := func(source string, ours result, name string, baseline result, target float64) {
		ratio := ours.rate / baseline.rate
		row(fmt.Sprintf("Guest: reads a second stored, `%s`", source), fmt.Sprintf("%.0f", ours.rate), fmt.Sprintf("%s: %.0f", name, baseline.rate),
			fmt.Sprintf("%.4g times", float64(int(ratio*100))/100), fmt.Sprintf("at least %g times", target), ratio >= target)
	}
	for i, source := range []string{"netlink", "uverbs"} {
		compare(source, r[2*i], "C loop", r[2*i+1], 0.7)
		compare(source, r[2*i], "`cat` in a loop", r[4], 500)
		compare(source, r[2*i], "`rdma statistic` in a loop", r[5], 500)
		compare(source, r[2*i], "`rdma` in batches", r[6], 5)
	}
}

// shellLoop repeats a command that reads all of a port's counters so many times.
func shellLoop(times, readsEach int, command string) func() result {
	return func() result {
		r := measure("sh", "-ec", fmt.Sprintf("i=0; while [ $((i += 1)) -le %d ]; do %s; done >%s/loop.out", times, command, scratch))
		r.rate = float64(times*readsEach) / r.seconds
		return r
	}
}
