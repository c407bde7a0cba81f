package automark

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

const (
	second      = int64(time.Second)
	startSecond = 1_800_000_000
)

// feed has a command print a chunk every stepNs.
func feed(rules Rules, stepNs int64, chunks ...string) (lines []capture.MarkLine) {
	nowNs := startSecond * second
	m := &marker{
		rules: rules, lastNs: nowNs, command: capture.Command{StartNs: nowNs},
		now:  func() int64 { return nowNs },
		emit: func(line capture.MarkLine) { lines = append(lines, line) },
	}
	out := m.newStream()
	for _, chunk := range chunks {
		nowNs += stepNs
		_, _ = out.Write([]byte(chunk))
	}
	m.finish()
	return lines
}

// rows prints a line every 10 ms.
func rows(output string) (found []string) {
	for _, line := range feed(Rules{Results: true}, second/100, strings.SplitAfter(output, "\n")...) {
		if r := line.Output.Result; r != nil {
			found = append(found, fmt.Sprintf("%s|%s|%s %d=%v %s", r.Benchmark, r.Test, r.Column, r.Size, r.Reported, r.ReportedUnit))
		}
	}
	return found
}

const (
	ncclHeading = "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n"
	bwHeading   = " #bytes  #iterations  BW peak[MB/sec]  BW average[MB/sec]  MsgRate[Mpps]\n"
	latHeading  = " #bytes #iterations  t_min[usec]  t_max[usec]  t_typical[usec]  t_avg[usec]  t_stdev[usec]  99% percentile[usec]\n"
	osuHeading  = "# Size  Bandwidth (MB/s)\n"
)

func TestLayouts(t *testing.T) {
	for output, want := range map[string]string{
		"# Collective test starting: all_reduce_perf\n" + ncclHeading + "# (B) (elements)\n" +
			"n1:7:7 [0] NCCL INFO 1 2 3\n  1024  256  float  sum  -1  36.07  0.03  0.05  0  35.77  0.04  0.06  0\n": "nccl-tests|all_reduce_perf|busbw 1024=0.05 GB/s",
		ncclHeading + "8 2 bfloat16 none 12000 1.2e+07 7.5 15 N/A 3 4 5 N/A  2026-08-01 10:11:12\n":                       "nccl-tests||busbw 8=15 GB/s",
		ncclHeading + "8 2 float sum -1n1:7:9 [0] NCCL INFO Launch mode\nn1 more\n  9.1  1.5  2.5  0  9.0  1.6  2.6  0\n": "nccl-tests||busbw 8=2.5 GB/s",
		"# size count type redop time algbw busbw error time algbw busbw error\n" +
			"2147483648 536870912 float sum 16018 134.07 234.62 2e-07 16020 134.05 234.59 2e-07\n": "nccl-tests||busbw 2147483648=234.62 GB/s",
		"# size count type root time algbw busbw error time algbw busbw error\n64 16 float 0 12 1.5 1.6 0e+00 13 1.7 1.8 0e+00\n": "nccl-tests||busbw 64=1.6 GB/s",

		"   RDMA_Write BW Test\n Mtu : 4096[B]\n" + bwHeading + " 65536  5000  11.5  11.25  0.18\n":                       "perftest|RDMA_Write BW Test|BW average 65536=11.25 MiB/s",
		" #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n 2 1000 0.000000 0.066 4.1\r\n":            "perftest||BW average 2=0.066 Gb/s",
		" #bytes #iterations BW peak[MiB/sec] BW average[MiB/sec]\n 2 1000 3.00 2.00":                                     "perftest||BW average 2=2 MiB/s",
		" Send Latency Test\n" + latHeading + "Conflicting CPU frequency values\n 2 1000 0.7 9.1 0.83 0.85 0.1 1.2\n":     "perftest|Send Latency Test|t_typical 2=0.83 us",
		" #bytes #iterations t_avg[usec] tps average\n 2 900000 1.11 450000.5\n":                                          "perftest||t_avg 2=1.11 us",
		"# OSU MPI Allreduce Latency Test v5.6.2\n# Size  Avg Latency(us)  Min Latency(us)  Iterations\n4 1.5 1.2 1000\n": "osu|OSU MPI Allreduce Latency Test|Avg Latency 4=1.5 us",
		"# OSU MPI-CUDA Bandwidth Test v7.4\n# Datatype: MPI_CHAR.\n# Size Bandwidth (MB/s) Validation\n1 3.25 Pass\n":    "osu|OSU MPI-CUDA Bandwidth Test|Bandwidth 1=3.25 MB/s",
		"# Size  Latency (us)\n0  0.21\n3 ranks are done\n":                                                               "osu||Latency 0=0.21 us",
		"# [ pairs: 4 ] [ window size: 64 ]\n# Size  MB/s  Messages/s\n8  80.5  10062500.00\n":                            "osu||MB/s 8=80.5 MB/s",
		"# Size  Overall(us)  Compute(us)  Pure Comm.(us)  Overlap(%)\n\x1b[1;32m16\x1b[0m  7.5  3.5  3.25  0.00\n":       "osu||Overall 16=7.5 us",
		"# Size  MB/s\n8  80.5\n": "osu||MB/s 8=80.5 MB/s",
		"# Benchmarking PingPong \n# #processes = 2 \n#---\n #bytes #repetitions t[usec] Mbytes/sec\n 64 1000 2.00 32.00\n":                                            "imb|PingPong, 2 processes|Mbytes/sec 64=32 MB/s",
		"#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec] Mbytes/sec\n64 160 3.0 3.3 3.2 38.79\n128 time-out.; Time limit\n":                                    "imb||Mbytes/sec 64=38.79 MB/s",
		"# Benchmarking Multi-Bcast\n# ( 2 groups of 4 processes each running simultaneous )\n#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n4 1000 1 3 2\n": "imb|Multi-Bcast, 2 groups of 4 processes|t_avg 4=2 us",
		"# Benchmarking Unidir_Put\n#\n#    MODE: AGGREGATE \n#bytes #repetitions Mbytes/sec Msg/sec\n4 1000 8.5 2125000\n":                                            "imb|Unidir_Put, aggregate|Mbytes/sec 4=8.5 MB/s",
		"#bytes #repetitions t_ovrl[usec] t_pure[usec] t_CPU[usec] overlap[%]\n4 1000 7 4 3 0\n":                                                                       "imb||t_ovrl 4=7 us",
		"1024 812.5\n" + osuHeading + "99999999999999999999 1\n1 1e999\n":                                                                                              "",
	} {
		for _, tag := range []string{"", "[1,0]<stdout>:", "Fri Dec 25 10:11:12 2026[1,0]<stdout>:", " 0: ", "[3] ", "[default0]:", "node-1: ", "[rank 1] ", "x3006c0s13b0n0 0: ", "nid001.hsn.example.org  12: "} {
			tagged := tag + strings.ReplaceAll(output, "\n", "\n"+tag)
			if got := strings.Join(rows(tagged), "\n"); got != want {
				t.Errorf("got %q, want %q, from:\n%s", got, want, tagged)
			}
		}
	}
}

// The expected rows are read by position from each line that begins with a number.
func TestPublicLogsGiveEveryRow(t *testing.T) {
	dir := testenv.Setting(t, "RDMAREC_BENCHMARK_LOGS", "the logs in tests/data of microsoft/superbenchmark")
	for file, c := range map[string]struct {
		format          string
		fromRight, rows int
	}{
		"nccl_allreduce.log":        {"nccl-tests||busbw %s=%v GB/s", 6, 34},
		"nccl_alltoall.log":         {"nccl-tests||busbw %s=%v GB/s", 6, 34},
		"ib_loopback_all_sizes.log": {"perftest|RDMA_Write BW Test|BW average %s=%v MiB/s", 2, 23},
	} {
		log, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for line := range strings.Lines(string(log)) {
			if fields := strings.Fields(line); len(fields) > 4 && isDigit(fields[0][0]) {
				figure, _ := strconv.ParseFloat(fields[len(fields)-c.fromRight], 64)
				want = append(want, fmt.Sprintf(c.format, fields[0], figure))
			}
		}
		if diff := cmp.Diff(want[:c.rows], rows(string(log))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", file, diff)
		}
	}
}

func patterns(t testing.TB, expressions ...string) (all []*Pattern) {
	for _, expression := range expressions {
		pattern, err := Compile(expression)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, pattern)
	}
	return all
}

// A chunk comes every second, and each mark is given as NAME@SECOND.
func TestPhases(t *testing.T) {
	for _, c := range []struct {
		rules  Rules
		chunks []string
		want   string
	}{
		{Rules{Results: true}, []string{"hello\n", osuHeading, "1 5\n", "2 ", "6\n", "bye\n", osuHeading, "1 7\n"}, "1@2 2@3 (after)@5 1@7 (after)@8"},
		{Rules{On: patterns(t, `epoch (\d+)`, `eval`)}, []string{"epoch 1\n", "epoch 1\n", "eval\r", "x\nepoch 2"}, "1@1 eval@3 2@4"},
		{Rules{On: patterns(t, `(?i)^(warmup)|^phase: (.*)$`)}, []string{"WarmUp\n", "phase:  a b \r\n", "phase: \xff\n"}, "WarmUp@1 a b@2 \uFFFD@3"},
		{Rules{After: patterns(t, `iteration +(\d+)/`)}, []string{"start\n", "iteration  1/9\n", "iteration 2/9\n", "end\n"}, "1@0 2@2 (after)@3"},
		{Rules{On: patterns(t, `save`), After: patterns(t, `step \d`)}, []string{"step 1\n", "save\n", "step 2\n"}, "step 1@0 (after)@1 save@2 step 2@2 (after)@3"},
		// A progress bar's line ends only when the next is drawn.
		{Rules{On: patterns(t, `Epoch (\d+)`)}, []string{"\rEpoch 1: 0%", "\rEpoch 1: 50%", "\n", "\r\x1b[1mEpoch 2\x1b[0m: 0%", " ...", "\n"}, "1@1 2@4"},
		{Rules{On: patterns(t, `Epoch (\d+)`)}, []string{"Epoch 1", "2 ...", " done\n"}, "12@2"},
		{Rules{After: patterns(t, `(\d+)/9`)}, []string{"", "\r1/9", "\r2/9", "", "\n"}, "1@0 2@2 (after)@3"},
		{Rules{On: patterns(t, `a+`, `z`)}, []string{"b" + strings.Repeat("a", 3000), strings.Repeat("a", 1<<20), "\n", strings.Repeat("b", maxLine) + "z\n"}, strings.Repeat("a", maxName) + "@1"},
	} {
		var got []string
		for _, line := range feed(c.rules, second, c.chunks...) {
			got = append(got, fmt.Sprint(line.Name, "@", line.TimeNs/second-startSecond))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestABarKeepsItsTimeWhenTheOtherOutputOvertakesIt(t *testing.T) {
	var got []string
	nowNs := int64(0)
	m := &marker{
		rules: Rules{On: patterns(t, `Epoch \d|save`)}, now: func() int64 { nowNs += second; return nowNs },
		emit: func(line capture.MarkLine) { got = append(got, fmt.Sprint(line.Name, "@", line.TimeNs/second)) },
	}
	stdout, stderr := m.newStream(), m.newStream()
	fmt.Fprint(stderr, "\rEpoch 1: 0%")
	fmt.Fprint(stdout, "save\n")
	fmt.Fprint(stderr, "\rEpoch 1: 50%")
	m.finish()
	if want := []string{"save@2", "Epoch 1@1", "Epoch 1@3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFloodEndsTheMarkingButASteadyLoopDoesNot(t *testing.T) {
	var lines []string
	for i := range 2 * floodAllowance {
		lines = append(lines, fmt.Sprintln("step", i))
	}
	rules := Rules{On: patterns(t, `step \d+`)}
	if marks := feed(rules, 1, lines...); len(marks) != floodAllowance+2 || !marks[len(marks)-1].Output.Closing {
		t.Errorf("a flood made %d marks", len(marks))
	}
	if marks := feed(rules, second/floodRate, lines...); len(marks) != len(lines) {
		t.Errorf("a loop of %d steps made %d marks", len(lines), len(marks))
	}
}

// Any output gives marks that readers take, however it is cut into chunks.
func FuzzOutput(f *testing.F) {
	f.Add(ncclHeading+"8 2 float sum -1 x\n1 2 3 0\n", 7)
	f.Add("[0] "+bwHeading+"[0] 2 9 5 4 1\r\n\x1b[1mstep \xff\n", 3)
	f.Add("# OSU x Test\n"+osuHeading+"1 2\nend 5", 1)
	f.Add("n1 0: # Benchmarking X\nn1 0: #bytes #repetitions t[usec] Mbytes/sec defects\nn1 0: 1 2 3 4 5\nSize  Time\n", 5)
	rules := Rules{Results: true, On: patterns(f, `step(.*)`), After: patterns(f, `end (\d*)`)}
	f.Fuzz(func(t *testing.T, output string, size int) {
		var chunks []string
		for chunk := range slices.Chunk([]byte(output), max(size, 1)) {
			chunks = append(chunks, string(chunk))
		}
		whole := feed(rules, 0, output)
		if diff := cmp.Diff(whole, feed(rules, 0, chunks...)); diff != "" {
			t.Fatal(diff)
		}
		for i, line := range whole {
			if err := capture.CheckMark(line.Mark); err != nil || line.Output.Result != nil && line.Output.Result.EndNs <= line.TimeNs {
				t.Fatalf("mark %d of %+v: %v", i, whole, err)
			}
		}
	})
}

// The quick search never hides a match.
func FuzzPattern(f *testing.F) {
	f.Add(`(?i)ePoch (\d+)|Step`, []byte("EPOCH 1"))
	f.Add(`(?i:k)A+(b|cd)?`, []byte("\u212aA"))
	f.Add(`\xff|é|a{0}`, []byte("\xff"))
	f.Fuzz(func(t *testing.T, expression string, line []byte) {
		before := bytes.Clone(line)
		p, err := Compile(expression)
		if err == nil && (!p.mayMatch(line) && p.expression.Match(line) || !bytes.Equal(before, line)) {
			t.Errorf("%q needs one of %q, yet matches %q", expression, p.needs, before)
		}
	})
}

func BenchmarkOutput(b *testing.B) {
	const info = "node1:4242:4250 [0] NCCL INFO AllReduce: opCount 1f count 262144 datatype 7 op 0 root 0\n"
	for name, line := range map[string]string{
		"log": info, "dated": "2026-08-01 10:11:12,123 INFO step 17 loss 0.1234\n", "short": "y\n", "numbers": "1234567\n", "comments": "# a comment of some length\n",
	} {
		b.Run(name, func(b *testing.B) {
			chunk := bytes.Repeat([]byte(line), 64<<10/len(line))
			m := &marker{rules: Rules{Results: true, On: patterns(b, `Epoch (\d+)`)}, now: func() int64 { return 0 }}
			out := m.newStream()
			_, _ = out.Write([]byte(ncclHeading))
			b.SetBytes(int64(len(chunk)))
			for b.Loop() {
				_, _ = out.Write(chunk)
			}
		})
	}
}
