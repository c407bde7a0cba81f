//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
)

// watching passes a log through a wrapper that looks for marks in it. The
// baseline is the same wrapper with no mark flag, and a pipe in its place.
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

	const copies = 24
	pass := func(flags, reader string) func() result {
		return func() result {
			check(os.RemoveAll(recorded()))
			return measure("sh", "-c", fmt.Sprintf(`"$0" record --source sim -o "$1" %s -- cat $(yes "$2" | head -n %d) %s >/dev/null`, flags, copies, reader),
				*rdmarec, recorded(), file)
		}
	}
	r := interleave(min(*runs, 3), pass(`--mark-results --mark-on 'Epoch (\d+)'`, ""), pass("", "| cat"))
	speed := func(r result) float64 { return float64(copies*text.Len()) / r.seconds / 1e6 }
	row("Watching a command's output", fmt.Sprintf("%.0f MB/s", speed(r[0])), fmt.Sprintf("a pipe to cat: %.0f MB/s", speed(r[1])),
		fmt.Sprintf("%.2f×", speed(r[0])/speed(r[1])), "≥ 200 MB/s", speed(r[0]) >= 200)
}
