//go:build linux

package main

import (
	_ "embed"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"time"
)

//go:embed mpi/beside.c
var besideSource string

// besideMPI runs two ranks that never rest, each on a core that stands for a host, and so shares it with a
// recorder of eight ports. That is the worst case: on a host with a core to spare, no rank is preempted.
func besideMPI() {
	const what = "Sharing each core with a recorder: "
	root, hasTree := portTree()
	if _, err := exec.LookPath("mpicc"); err != nil || !hasTree {
		skip(what+"MPI", "install Open MPI, and set RDMAREC_SYSFS_TREES")
		return
	}
	cc := exec.Command("mpicc", "-O2", "-Wall", "-x", "c", "-", "-o", tool("beside"))
	cc.Stdin, cc.Stderr = strings.NewReader(besideSource), os.Stderr
	check(cc.Run())

	recordTree(root)()
	var cLoop []string
	for _, arg := range filesLoop(root) {
		cLoop = append(cLoop, fmt.Sprint(arg))
	}
	recorder := func(core int, flags ...string) []string {
		return append([]string{*rdmarec, "record", "--sysfs", root, "-o", recorded(), "--host", fmt.Sprint("node", core), "--cpu", fmt.Sprint(core)}, flags...)
	}
	loopOn := func(core string) []string { return append([]string{"taskset", "-c", core}, cLoop...) }
	beside := func(commands ...[]string) func() result {
		return func() (r result) {
			check(os.RemoveAll(recorded()))
			for _, words := range commands {
				other := exec.Command(words[0], words[1:]...)
				check(other.Start())
				defer func() { _, _ = other.Process.Signal(os.Interrupt), other.Wait() }()
			}
			time.Sleep(300 * time.Millisecond)
			// mpirun listens on every address, so it gets a network of its own.
			out := must(exec.Command("unshare", "--map-root-user", "--net", "sh", "-ec", `ip link set lo up
				exec mpirun --allow-run-as-root --use-hwthread-cpus --bind-to hwthread -n 2 --mca btl self,vader "$0"`, tool("beside")).Output())
			must(fmt.Sscan(string(out), &r.rate, &r.seconds))
			return r
		}
	}
	// A rate that is given reads all counters at it, so the last two name the bytes. Those of the last drift through each other's ticks.
	bytesEvery := func(core int, interval string) []string {
		return recorder(core, "--counter", "?x_bytes", "--interval", interval)
	}
	// The job runs alone twice, which shows the noise.
	r := interleave(*runs, beside(), beside(recorder(0), recorder(1)), beside(), beside(loopOn("0"), loopOn("1")),
		beside(bytesEvery(0, "1ms"), bytesEvery(1, "1ms")), beside(bytesEvery(0, "993us"), bytesEvery(1, "1007us")))
	compare := func(what string, figure func(result) float64) {
		alone, ours, again, c := figure(r[0]), figure(r[1]), figure(r[2]), figure(r[3])
		more, noise := 100*(ours/alone-1), 100*math.Abs(again/alone-1)
		row(what, fmt.Sprintf("%.2f µs", ours), fmt.Sprintf("Alone: %.2f and %.2f µs. Beside the C loop: %.2f µs", alone, again, c),
			fmt.Sprintf("%+.1f%%", more), "within 1%, or the noise", more <= max(1, noise))
	}
	compare(what+"a ping-pong's p99", func(r result) float64 { return r.rate })
	compare(what+"an all-reduce's step", func(r result) float64 { return r.seconds })
	together, apart := 100*(r[4].seconds/r[0].seconds-1), 100*(r[5].seconds/r[0].seconds-1)
	row("That step beside recorders of bytes that read at the same instants", fmt.Sprintf("%+.1f%%", together), fmt.Sprintf("At unrelated ones: %+.1f%%", apart),
		fmt.Sprintf("%+.1f points", together-apart), "less", together < apart)
}
