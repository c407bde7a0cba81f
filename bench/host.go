//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const hostPorts, hostSeconds = 8, 8

// portTree lays out eight idle mlx5 ports, which are copies of a real one's files.
func portTree() (root string, ok bool) {
	trees := os.Getenv("RDMAREC_SYSFS_TREES")
	if trees == "" {
		return "", false
	}
	root = must(os.MkdirTemp(scratch, "sys"))
	for i := range hostPorts {
		check(os.CopyFS(filepath.Join(root, "class/infiniband", fmt.Sprint("mlx5_", i)), os.DirFS(filepath.Join(trees, "gpud-h100/class/infiniband/mlx5_0"))))
	}
	return root, true
}

// gpuHost records those ports at the default rates.
func gpuHost() {
	const what = "Eight mlx5 ports"
	root, ok := portTree()
	if !ok {
		skip(what, "set RDMAREC_SYSFS_TREES")
		return
	}
	// The C loop reads what rdmarec has just read, which goes before it in each round.
	contenders := []func() result{recordTree(root), func() result { return readFiles(root) }}
	exporter, noExporter := exec.LookPath("prometheus-node-exporter")
	if noExporter == nil {
		contenders = append(contenders, func() result { return scrape(exporter, root) })
	}
	r := interleave(min(*runs, 3), contenders...)
	ours, c := r[0], r[1]

	core := func(r result) string { return fmt.Sprintf("%.1f%%", 100*r.cpuSeconds/hostSeconds) }
	ratio := ours.cpuSeconds / c.cpuSeconds
	row(what+": CPU", core(ours)+" of a core", "C loop: "+core(c), fmt.Sprintf("%.2f times", ratio), "at most 1.25 times", ratio <= 1.25)

	if noExporter != nil {
		skip(what+": CPU for each value read", "install prometheus-node-exporter")
		return
	}
	each := func(r result) float64 { return 1e6 * r.cpuSeconds / r.values }
	ratio = each(r[2]) / each(ours)
	row(what+": CPU for each value read", fmt.Sprintf("%.2f µs", each(ours)), fmt.Sprintf("node_exporter: %.1f µs", each(r[2])),
		fmt.Sprintf("%.1f times less", ratio), "at least 10 times less", ratio >= 10)
}

func recordTree(root string) func() result {
	return func() result {
		check(os.RemoveAll(recorded()))
		r := measure(*rdmarec, "record", "--source", "sysfs", "--sysfs", root, "-o", recorded(), "--duration", fmt.Sprint(hostSeconds, "s"))
		for _, reads := range readsByFile(root) {
			r.values += reads
		}
		return r
	}
}

// readsByFile counts the latest recording's values. Portable counters have no file, and do not count.
func readsByFile(root string) map[string]float64 {
	var rows []struct {
		Device, Counter string
		Samples         float64
	}
	check(json.Unmarshal(must(exec.Command(*rdmarec, "query", recorded(), "--all", "--format", "json").Output()), &rows))
	reads := map[string]float64{}
	for _, row := range rows {
		device, port, _ := strings.Cut(row.Device, "/")
		for _, path := range must(filepath.Glob(filepath.Join(root, "class/infiniband", device, "ports", port, "*counters", row.Counter))) {
			reads[path] = row.Samples
		}
	}
	return reads
}

func readFiles(root string) result { return measure(filesLoop(root)...) }

// filesLoop is the command of the C loop that makes the latest recording's reads.
func filesLoop(root string) []any {
	args := []any{tool("files"), hostSeconds}
	reads := readsByFile(root)
	for _, path := range slices.Sorted(maps.Keys(reads)) {
		// The default's intervals are powers of ten, and a few reads may have been missed.
		args = append(args, math.Pow(10, math.Round(math.Log10(1000*hostSeconds/reads[path]))), path)
	}
	return args
}

// scrape asks node_exporter for its InfiniBand metrics alone, over one
// connection and without a pause. Its start and the client's CPU do not count.
func scrape(exporter, root string) (r result) {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	check(free.Close())
	cmd := exec.Command(exporter, "--web.listen-address", address, "--path.sysfs", root,
		"--collector.disable-defaults", "--collector.infiniband", "--web.disable-exporter-metrics")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()

	client := http.Client{Transport: &http.Transport{DisableCompression: true}}
	get := func() (values int, _ error) {
		response, err := client.Get("http://" + address + "/metrics")
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return strings.Count(string(body), "\nnode_infiniband_"), err
	}
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if values, err := get(); values > 0 {
			break
		} else if time.Since(start) > 10*time.Second {
			_ = cmd.Process.Kill()
			check(errors.Join(errors.New("node_exporter gives no InfiniBand metric"), err))
		}
	}
	before := cpuSecondsOf(cmd.Process.Pid)
	for start := time.Now(); time.Since(start) < 2*time.Second; {
		r.values += float64(must(get()))
	}
	r.cpuSeconds = cpuSecondsOf(cmd.Process.Pid) - before
	return r
}

func cpuSecondsOf(pid int) float64 {
	const ticksPerSecond = 100
	stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))))
	// User and system time are the 12th and 13th fields after the command's name.
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return (must(strconv.ParseFloat(fields[11], 64)) + must(strconv.ParseFloat(fields[12], 64))) / ticksPerSecond
}
