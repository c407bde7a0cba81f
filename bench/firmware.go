//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	firmwareInGuestPart = "firmware-in-guest"
	firmwareWhat        = "Eight stand-ins for mlx5: firmware commands a second for each port"
)

// firmware counts what a recording with no flags asks of the guest's stand-in
// for mlx5. The guest has its own clock: emulated in real time, it would miss
// most reads, and so flatter the count.
func firmware() {
	if os.Getenv("RDMAREC_KERNEL_PATCH") == "" {
		skip(firmwareWhat, "set RDMAREC_KERNEL_PATCH")
	} else {
		runInGuest(firmwareInGuestPart, "--own-clock")
	}
}

func firmwareInGuest() {
	for _, device := range []string{"rxe0", "rxe1"} {
		check(exec.Command("rdma", "link", "delete", device).Run())
	}
	check(os.WriteFile("/sys/module/standin/parameters/devices", []byte(strings.Repeat("ib ", hostPorts)), 0))
	ours := countCommands()
	// Missed reads cost no commands, so the verdict goes by the count had none been missed.
	row(firmwareWhat, ours.String(), "", "",
		"at most 3,700, with bytes at 1 kHz", ours.planned <= 3700 && ours.bytesInterval == time.Millisecond)
}

// A commandRate holds one port's commands a second.
type commandRate struct {
	counted, planned float64
	bytesInterval    time.Duration
}

func (r commandRate) String() string {
	return fmt.Sprintf("%.0f counted, %.0f planned, with bytes every %v", r.counted, r.planned, r.bytesInterval)
}

func countCommands() (rate commandRate) {
	// Run from the host's files, it would stall at each new page.
	local := filepath.Join(scratch, "rdmarec")
	check(os.WriteFile(local, must(os.ReadFile(*rdmarec)), 0o755))
	check(os.RemoveAll(recorded()))
	cmd := exec.Command(local, "record", "-o", recorded())
	check(cmd.Start())
	// The start's trial reads are over once there is a file.
	for limit := time.Now().Add(time.Minute); len(must(filepath.Glob(recorded()+"/.*.inprogress"))) == 0 && time.Now().Before(limit); {
		time.Sleep(50 * time.Millisecond)
	}
	first := standInCounts()
	time.Sleep(time.Second) // the slowest streams' interval
	last := standInCounts()
	check(cmd.Process.Signal(os.Interrupt))
	check(cmd.Wait())

	each := func(name string) float64 {
		return float64(last[name]-first[name]) / time.Duration(last["time_ns"]-first["time_ns"]).Seconds()
	}
	rate.counted = each("files") + each("stats") + each("port")
	// A file takes one command, and a read through netlink three.
	rate.planned = each("port")
	recording, _ := load(recorded())
	for _, stream := range recording.Streams {
		commands := 0
		for _, series := range recording.Series {
			switch {
			case series.Stream != stream.ID:
			case series.Counter == "tx_bytes":
				rate.bytesInterval = max(rate.bytesInterval, time.Duration(stream.IntervalNs))
			case stream.Source == "netlink":
				commands = 3
			case len(series.Parts) == 0:
				commands++
			}
		}
		rate.planned += float64(commands) / time.Duration(stream.IntervalNs).Seconds() / hostPorts
	}
	return rate
}

// standInCounts returns the sums over all stand-ins of their counts, and of their clocks.
func standInCounts() map[string]int64 {
	sums := map[string]int64{}
	for _, path := range must(filepath.Glob("/sys/class/infiniband/*/standin/counts")) {
		for line := range strings.Lines(string(must(os.ReadFile(path)))) {
			name, number, _ := strings.Cut(strings.TrimSpace(line), " ")
			// The sum of the times overflows, but the difference of two sums is still right.
			sums[name] += must(strconv.ParseInt(number, 10, 64))
		}
	}
	return sums
}
