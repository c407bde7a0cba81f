//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// watching passes a log through a wrapper that looks for marks in it. The
// baseline only reads the same bytes from a pipe.
func watching() {
	var text bytes.Buffer
	text.WriteString("#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n")
	for i := 0; text.Len() < 16*mib; i++ {
		fmt.Fprintf(&text, "node1:4242:4250 [%d] NCCL INFO AllReduce: opCount %x count 262144 datatype 7 op 0 root 0\n", i%8, i)
		fmt.Fprintf(&text, "2026-08-01 10:11:12,%03d INFO step %d loss 0.%d\n", i%1000, i, i*7919%10000)
	}
	text.WriteString("1048576  262144  float  sum  -1  74.78  14.02  24.54  0  76.17  13.77  24.09  0\n")
	file := filepath.Join(scratch, "log")
	check(os.WriteFile(file, text.Bytes(), 0o666))

	const copies = 64
	r := interleave(min(*runs, 3), func() result {
		check(os.RemoveAll(recorded()))
		args := []any{"sh", "-c", `"$@" >/dev/null`, "sh", *rdmarec, "record", "--source", "sim", "-o", recorded(),
			"--mark-results", "--mark-on", `Epoch (\d+)`, "--", "cat"}
		return measure(append(args, slices.Repeat([]any{file}, copies)...)...)
	}, func() result { return drain(slices.Repeat([]string{file}, copies)) })
	speed := func(r result) float64 { return float64(copies*text.Len()) / r.seconds / 1e6 }
	row("Watching a command's output through a pipe", fmt.Sprintf("%.0f MB/s", speed(r[0])), fmt.Sprintf("a bare pipe: %.0f MB/s", speed(r[1])),
		fmt.Sprintf("%.2f×", speed(r[0])/speed(r[1])), "≥ 200 MB/s", speed(r[0]) >= 200)
}

// drain has cat write the files, and throws away what arrives.
func drain(files []string) result {
	read, write, err := os.Pipe()
	check(err)
	read, write = unpolled(read), unpolled(write)
	defer read.Close()
	cat := exec.Command("cat", files...)
	cat.Stdout = write
	start := time.Now()
	check(errors.Join(cat.Start(), write.Close()))
	for buffer := make([]byte, 64<<10); err == nil; {
		_, err = read.Read(buffer)
	}
	check(cat.Wait())
	return result{seconds: time.Since(start).Seconds()}
}

// unpolled takes a file out of Go's poller, whose wake-ups would slow the baseline.
func unpolled(file *os.File) *os.File {
	defer file.Close()
	return os.NewFile(uintptr(must(unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0))), file.Name())
}
