//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A file's footer has a part that does not grow, which an hour pays for once in each rotation.
const (
	diskSeconds   = 12
	rotateSeconds = 300
)

// disk records eight mlx5 ports beside a build that leaves every time exact. They run at once, and so read the same values.
func disk() {
	root, ok := portTree()
	if !ok {
		skip("Eight mlx5 ports: disk", "set RDMAREC_SYSFS_TREES")
		return
	}
	exact := buildExact()
	for _, c := range []struct {
		what         string
		busy, target float64
	}{{"idle", 0, 8}, {"busy a fifth of the time", 0.2, 3}} {
		stop := make(chan struct{})
		go moveTraffic(root, c.busy, stop)
		fixed, whole := recordBoth(exact, root, time.Millisecond), recordBoth(exact, root, diskSeconds*time.Second)
		close(stop)
		hourly := func(i int) float64 { return ((whole[i]-fixed[i])/diskSeconds + fixed[i]/rotateSeconds) * 3600 / mib }
		ratio := hourly(1) / hourly(0)
		row("Eight mlx5 ports, "+c.what+": disk for an hour", fmt.Sprintf("%.0f MiB", hourly(0)), fmt.Sprintf("Every time exact: %.0f MiB", hourly(1)),
			fmt.Sprintf("%.1f times less", ratio), fmt.Sprintf("at least %g times less", c.target), ratio >= c.target)
	}
}

func buildExact() string {
	stub, overlay, binary := filepath.Join(scratch, "still.go"), filepath.Join(scratch, "exact.json"), filepath.Join(scratch, "exact")
	check(os.WriteFile(stub, []byte(`package drain
type stillness struct{}
func newStillness(...any) *stillness { return nil }
func (*stillness) apply([]read, []uint64) {}`), 0o666))
	check(os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": map[string]string{"recorder/internal/drain/still.go": stub}})), 0o666))
	cmd := exec.Command("go", "build", "-trimpath", "-overlay", overlay, "-o", binary, "./cmd/rdmarec")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(cmd.Run())
	return binary
}

// recordBoth returns the bytes that rdmarec wrote, and those that the other build did.
func recordBoth(other, root string, duration time.Duration) (sizes [2]float64) {
	check(os.RemoveAll(recorded()))
	var running []*exec.Cmd
	for i, binary := range []string{*rdmarec, other} {
		cmd := exec.Command(binary, "record", "--source", "sysfs", "--sysfs", root, "--duration", duration.String(), "-o", filepath.Join(recorded(), fmt.Sprint(i)))
		check(cmd.Start())
		running = append(running, cmd)
	}
	for i, cmd := range running {
		check(cmd.Wait())
		for _, entry := range must(os.ReadDir(filepath.Join(recorded(), fmt.Sprint(i)))) {
			sizes[i] += float64(must(entry.Info()).Size())
		}
	}
	return sizes
}

// moveTraffic raises every port's words and packets at about 190 Gb/s, for a share of each second.
func moveTraffic(root string, share float64, stop <-chan struct{}) {
	const wordsPerNs, wordsInPacket, base = 6, 1000, 1e15
	open := func(pattern string) (files []*os.File) {
		for _, path := range must(filepath.Glob(filepath.Join(root, "class/infiniband/*/ports/1/counters", pattern))) {
			files = append(files, must(os.OpenFile(path, os.O_WRONLY, 0)))
		}
		return files
	}
	words, packets := open("port_*_data"), slices.Concat(open("port_xmit_packets"), open("port_rcv_packets"))
	defer func() {
		for _, file := range slices.Concat(words, packets) {
			file.Close()
		}
	}()
	// The numbers keep their length, so that a file is never seen empty. No two are alike, which would compress.
	set := func(files []*os.File, value int64) {
		for i, file := range files {
			must(file.WriteAt(fmt.Appendln(nil, base+value-value/1009*int64(i)), 0))
		}
	}
	busyTime := time.Duration(share * float64(time.Second))
	for start := time.Now(); share > 0; {
		elapsed := time.Since(start)
		moved := int64(elapsed/time.Second*busyTime+min(elapsed%time.Second, busyTime)) * wordsPerNs
		set(words, moved)
		set(packets, moved/wordsInPacket)
		if elapsed%time.Second < busyTime {
			// Go's own timers would take over a millisecond.
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 300_000}, nil)
			continue
		}
		select {
		case <-stop:
			return
		case <-time.After(time.Second - elapsed%time.Second):
		}
	}
}
