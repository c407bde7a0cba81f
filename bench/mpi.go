//go:build linux

package main

import (
	_ "embed"
	"fmt"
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
	const what = "Beside the default recorder: "
	root, hasTree := portTree()
	if _, err := exec.LookPath("mpicc"); err != nil || !hasTree {
		skip(what+"MPI", "install Open MPI, and set RDMAREC_SYSFS_TREES")
		return
	}
	cc := exec.Command("mpicc", "-O2", "-Wall", "-x", "c", "-", "-o", tool("beside"))
	cc.Stdin, cc.Stderr = strings.NewReader(besideSource), os.Stderr
	check(cc.Run())

	// Each recorder's flags follow.
	beside := func(recorders ...[]string) func() result {
		return func() (r result) {
			check(os.RemoveAll(recorded()))
			for core, flags := range recorders {
				args := append([]string{"record", "--sysfs", root, "-o", recorded(), "--host", fmt.Sprint("node", core), "--cpu", fmt.Sprint(core)}, flags...)
				recorder := exec.Command(*rdmarec, args...)
				check(recorder.Start())
				defer func() { _, _ = recorder.Process.Signal(os.Interrupt), recorder.Wait() }()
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
	bytesEvery := func(interval string) []string { return []string{"--counter", "?x_bytes", "--interval", interval} }
	r := interleave(min(*runs, 3), beside(), beside(nil, nil), beside(bytesEvery("1ms"), bytesEvery("1ms")), beside(bytesEvery("993us"), bytesEvery("1007us")))
	compare := func(what string, ours, alone float64) {
		more := 100 * (ours/alone - 1)
		row(what, fmt.Sprintf("%.2f µs", ours), fmt.Sprintf("Alone: %.2f µs", alone), fmt.Sprintf("%+.1f%%", more), "within 1%", more <= 1)
	}
	compare(what+"a ping-pong's p99", r[1].rate, r[0].rate)
	compare(what+"an all-reduce's step", r[1].seconds, r[0].seconds)
	together, apart := 100*(r[2].seconds/r[0].seconds-1), 100*(r[3].seconds/r[0].seconds-1)
	row("That step beside recorders of bytes that read at the same instants", fmt.Sprintf("%+.1f%%", together), fmt.Sprintf("At unrelated ones: %+.1f%%", apart),
		fmt.Sprintf("%+.1f points", together-apart), "less", together < apart)
}
