package automark

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/schema"
)

// wantRows prints a line every 10 ms, and describes each row that is found.
func wantRows(t *testing.T, describe func(schema.Result) string, cases map[string]string) {
	t.Helper()
	for output, want := range cases {
		var got []string
		for _, line := range feed(Rules{Results: true}, second/100, strings.SplitAfter(output, "\n")...) {
			if r := line.Output.Result; r != nil {
				got = append(got, describe(*r))
			}
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("got %q, want %q, from:\n%s", got, want, output)
		}
	}
}

func figure(r schema.Result) string { return fmt.Sprint(r.Size, "=", r.Reported) }

// lineSpan gives the numbers of the lines at which a row starts and ends.
func lineSpan(r schema.Result) string {
	line := func(ns int64) int64 { return (ns - startSecond*second) / (second / 100) }
	return fmt.Sprintf("%s@%d-%d", figure(r), line(r.StartNs), line(r.EndNs))
}

func TestATableEndsAtAnyOtherHeading(t *testing.T) {
	cases := map[string]string{
		osuHeading + "1 2\n262144 160 30 33\n":                                                                "1=2",
		osuHeading + "# n t\n4 160\n":                                                                         "",
		"0: " + osuHeading + "1: # n t\n1: 4 160\n0: 1 2\n":                                                   "1=2",
		osuHeading + "Epoch 1: 4 160\nloss: 8 3\n1 2\n":                                                       "1=2",
		"[10:11:12] " + osuHeading + "[10:11:13] 1 2\n":                                                       "1=2",
		"[   0.25] [0] " + osuHeading + "[  10.50] [0] 1 2\n":                                                 "1=2",
		bwHeading + "2 9 5 4 1\n#flows fs_min_time\n4 9 7 6 1\n":                                              "2=4",
		"Fri Dec 25 10:11:12 2026[1,0]<stdout>:" + osuHeading + "Fri Dec 25 10:11:13 2026[1,0]<stdout>:1 2\n": "1=2",
	}
	for _, heading := range []string{
		"# Benchmarking Barrier", "#repetitions t_min[usec]", "# Size  Joules", "#      1    2    4", "Group #bytes #repetitions t[usec] Mbytes/sec",
		"bytes   #sent   #ack", "size time", "alpha\tbeta", "| Stage | Overhead |", "Msg size    Avg time", "Length(B) Rate(MB/s)",
	} {
		cases[osuHeading+"1 2\n"+heading+"\n4 160\n"] = "1=2"
	}
	for _, message := range []string{
		"n1:7:7 [0] NCCL INFO Connected", "-------", "#", "# Warning: slow", "Completion with error at client", "done",
		"the size is too large.  This may take a long time",
	} {
		cases[osuHeading+"1 2\n"+message+"\n4 160\n"] = "1=2; 4=160"
	}
	wantRows(t, figure, cases)
}

func TestRowsOfProcessesThatShareATag(t *testing.T) {
	const server = "* Waiting for client to connect... *\n"
	wantRows(t, lineSpan, map[string]string{
		server + latHeading + latHeading + "2 9 1 2 1.5\n2 9 1 2 1.6\n4 9 1 2 1.7\n4 9 1 2 1.8\n": "2=1.5@3-4; 4=1.7@4-6",
		server + latHeading + latHeading + "2 9 1 2 1.5\n4 9 1 2 1.7\n2 9 1 2 1.6\n4 9 1 2 1.8\n": "2=1.5@3-4; 4=1.7@4-5",
		bwHeading + bwHeading + "8 9 0 390 1\n8 9 0 95 1\n":                                       "8=390@2-3; 8=95@2-4",
		"a: " + bwHeading + "b: " + bwHeading + "a: 8 9 0 390 1\nb: 8 9 0 95 1\n":                 "8=390@1-3; 8=95@2-4",
		bwHeading + "2 9 5 4 1\n4 9 7 6 1\n" + bwHeading + "4 9 7 6 1\n":                          "2=4@1-2; 4=6@2-3",
		osuHeading + "1 2.5\n1 2.5\n":                                                             "1=2.5@1-2",
		osuHeading + "1 2.5\n1 2.6\n":                                                             "1=2.5@1-2; 1=2.6@2-3",
		osuHeading + "1 2.5\n" + osuHeading + "1 2.6\n":                                           "1=2.5@1-2; 1=2.6@3-4",
		// As with --run_infinitely.
		bwHeading + "2 9 5 4 1\n" + strings.Repeat("\n", 100) + "2 9 5 4 1\n": "2=4@1-2; 2=4@2-103",
		// As with -b --report-both.
		bwHeading + "8 9 0 30 1\n Local results: \n---\n" + bwHeading + "8 9 0 10 1\n Remote results: \n" + bwHeading + "8 9 0 20 1\n" + bwHeading + "8 9 0 31 1\n": "8=30@1-2; 8=31@10-11",
	})
}

func TestPerftestNamesItsEndAndDevice(t *testing.T) {
	start := func(device string) string {
		return " Send BW Test\n Dual-port       : OFF\t\tDevice         : " + device + "\n"
	}
	wantRows(t, func(r schema.Result) string { return fmt.Sprint(r.Rank, "|", r.Device, "|", r.Server) }, map[string]string{
		start("mlx5_1") + bwHeading + "8 9 0 30 1\n":                                            "|mlx5_1|false",
		"* Waiting for client to connect... *\n" + start("mlx5_1") + bwHeading + "8 9 0 30 1\n": "|mlx5_1|true",
		start("mlx5_1") + start("mlx5_2") + bwHeading + bwHeading + "8 9 0 30 1\n":              "||false",
		"n1 0: " + bwHeading + "n1 0: 8 9 0 30 1\n":                                             "n1 0||false",
	})
}

func TestTypesOperationsAndWrongValuesAreKept(t *testing.T) {
	const title, wide = "# OSU MPI Bandwidth Test v7.4\n", "# size count type redop root time algbw busbw #wrong i_min i_max time algbw busbw #wrong i_min i_max timestamp\n"
	wantRows(t, func(r schema.Result) string {
		return fmt.Sprint(r.Test, "|", r.Type, "|", r.Operation, "|", r.Root, " ", r.Checked, r.Failed, r.Wrong)
	}, map[string]string{
		ncclHeading + "8 2 float sum -1 9 1 2 0 9 1 2 0\n8 2 float max -1 9 1 2 0 9 1 2 4096\n":                         "|float|sum| true false 0; |float|max| true true 4096",
		ncclHeading + "8 2 int8 none 3 9 1 2 N/A 9 1 2 N/A\n8 2 half none 3 9 1 2 1.04858e+06 9 1 2 N/A\n":              "|int8||3 false false 0; |half||3 true true 1048580",
		wide + "8 2 float sum -1 9 1 2 0 7 8 9 1 2 5 7 8 2026-08-01 10:11:12\n":                                         "|float|sum| true true 5",
		title + "# Datatype: MPI_CHAR.\n" + osuHeading + "4 1 Pass\n# Datatype: MPI_INT.\n" + osuHeading + "4 1 Fail\n": "OSU MPI Bandwidth Test|MPI_CHAR|| true false 0; OSU MPI Bandwidth Test|MPI_INT|| true true 0",
		title + osuHeading + "# Datatype: MPI_CHAR.\n4 1\n# Datatype: MPI_INT.\n4 1\n":                                  "OSU MPI Bandwidth Test|MPI_CHAR|| false false 0; OSU MPI Bandwidth Test|MPI_INT|| false false 0",
		title + osuHeading + "4 1\n# Size Latency (us)\n4 2\n":                                                          "OSU MPI Bandwidth Test||| false false 0; ||| false false 0",
		"#bytes #repetitions t[usec] Mbytes/sec defects\n4 9 1 4 0.00\n8 9 1 8 1.00\n":                                  "||| true false 0; ||| true true 0",
	})
}

// The pieces have the widths that nccl-tests gives them.
func TestNCCLsLinesMayCutARowAnywhere(t *testing.T) {
	pieces := []string{fmt.Sprintf("%12d  %12d  %8s  %6s  %6d", 1024, 256, "float", "sum", 2), "    100.0    5.55   11.11      12", "    200.0    9.99   22.22       0"}
	cases := map[string]string{
		ncclHeading + pieces[0] + pieces[1] + "n1:1:1 [0] NCCL INFO and then it crashed\n":                "1024=11.11@1-2 2 12",
		ncclHeading + pieces[0] + "n1:1:1 [0] NCCL INFO and then it crashed\n":                            "",
		"[1,0]<stdout>:" + ncclHeading + "[1,0]<stdout>:" + strings.Join(pieces, "[1,0]<stdout>:") + "\n": "1024=11.11@1-2 2 12",
	}
	for _, info := range []string{"node1:100:100 [0] NCCL INFO 1 2 3\n", "3f2a:1:1 [0] NCCL INFO x\n", "10.0.0.1:1:1 [0] NCCL INFO x\n", "[2026-08-01 10:11:12] n1:1:1 [0] NCCL WARN x\n", "\n"} {
		for cuts := range 8 {
			output, end := ncclHeading, 2+cuts&1+cuts>>1&1
			for i, piece := range pieces {
				output += piece + strings.Repeat(info, cuts>>i&1)
			}
			cases[output+"\n"] = fmt.Sprintf("1024=11.11@1-%d 2 12", end)
		}
	}
	wantRows(t, func(r schema.Result) string { return fmt.Sprint(lineSpan(r), " ", r.Root, " ", r.Wrong) }, cases)
}

func TestIMBsFirstSizeRunsBeforeItsHeading(t *testing.T) {
	const table = "# Benchmarking Bcast\n#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n"
	const barrier = "# Benchmarking Barrier\n#repetitions t_min[usec] t_max[usec] t_avg[usec]\n1000 1 3 2\n"
	wantRows(t, lineSpan, map[string]string{
		"# List of Benchmarks to run:\n# Bcast\n" + table + "4 9 1 3 2\n" + table + "4 9 1 5 3\n" + barrier + table + "4 9 1 7 4\n": "4=2@1-5; 4=3@5-8; 4=4@13-14",
	})
}
