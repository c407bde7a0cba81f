//go:build linux

package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
)

var soakFor = flag.Duration("soak", 20*time.Minute, "the length of the soak")

// soak sets the last quarter of a long recording with quick rotation against its second.
func soak() {
	const interval = 100 * time.Microsecond
	cmd := exec.Command(*rdmarec, "record", "-o", recorded(), "--duration", soakFor.String(), "--rotate", "2s",
		"--source", "netdev,sim", "--device", "lo", "--device", "sim0", "--interval", interval.String())
	check(os.RemoveAll(recorded()))
	cmd.Stderr = os.Stderr
	check(cmd.Start())
	var memory, files []int
	for end := time.Now().Add(*soakFor * 99 / 100); time.Now().Before(end); time.Sleep(*soakFor / 400) {
		var size, resident int
		must(fmt.Sscan(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/statm", cmd.Process.Pid)))), &size, &resident))
		memory = append(memory, resident*os.Getpagesize())
		files = append(files, len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", cmd.Process.Pid)))))
	}
	check(cmd.Wait())

	quarter := func(values []int, n int) float64 {
		sorted := slices.Sorted(slices.Values(values[len(values)*(n-1)/4 : len(values)*n/4]))
		return float64(sorted[len(sorted)/2])
	}
	early, late := quarter(memory, 2), quarter(memory, 4)
	row("Soak: memory in the last quarter", fmt.Sprintf("%.1f MiB", late/mib), fmt.Sprintf("second quarter: %.1f MiB", early/mib),
		fmt.Sprintf("%.2f times", late/early), "within 10%", late <= 1.1*early)
	early, late = quarter(files, 2), quarter(files, 4)
	row("Soak: open files", fmt.Sprint(late), fmt.Sprint("second quarter: ", early), fmt.Sprintf("%+.0f", late-early), "no more", late <= early)

	recording, c := load(recorded())
	var rows int64
	for _, series := range recording.Series {
		for _, stream := range recording.Streams {
			if stream.ID == series.Stream {
				rows += stream.Reads
			}
		}
	}
	sum := c.Reads + c.Missed + c.Dropped + c.Failed
	row(fmt.Sprintf("Soak: counts of %d files", len(recording.Files)),
		fmt.Sprintf("%d stored, %d missed, %d dropped, %d failed", c.Reads, c.Missed, c.Dropped, c.Failed), fmt.Sprint(c.Deadlines, " deadlines"),
		fmt.Sprintf("%d unaccounted for, %d rows lacking", c.Deadlines-sum, rows-recording.Rows), "none", sum == c.Deadlines && rows == recording.Rows)
}
