package diagnose_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

func openCapture(t *testing.T, dir string) *query.Capture {
	t.Helper()
	c, err := query.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// sweepOf gives four hosts 0.6 s at 1 kHz, and rows from each of the milliseconds to the next.
func sweepOf(t *testing.T, nic func(host, port int, n *fleettest.NIC), edges ...float64) []diagnose.SweepRow {
	t.Helper()
	return sweepOfFleet(t, fleettest.Fleet{Hosts: 4, Ports: 1, Interval: time.Millisecond, Length: 600 * time.Millisecond, NIC: nic}, edges...)
}

func sweepOfFleet(t *testing.T, fleet fleettest.Fleet, edges ...float64) []diagnose.SweepRow {
	t.Helper()
	dir := fleet.Write(t)
	var marks []byte
	for i := 1; i < len(edges); i++ {
		startNs, endNs := fleettest.Epoch.UnixNano()+int64(edges[i-1]*1e6), fleettest.Epoch.UnixNano()+int64(edges[i]*1e6)
		marks = appendResult(marks, startNs, endNs, "nccl-tests", i, "GB/s")
	}
	return sweepWith(t, dir, marks, len(edges)-1)
}

// appendResult adds a row with the figure 2 to a marks file.
func appendResult(marks []byte, startNs, endNs int64, benchmark string, size int, unit string) []byte {
	return fmt.Appendf(marks, `{"time_ns":%d,"name":"%d","output":{"host":"node01","pid":1,"start_ns":1,"result":`+
		`{"start_ns":%[1]d,"end_ns":%[3]d,"benchmark":%[4]q,"size":%[2]d,"reported":2,"reported_unit":%[5]q}}}`+"\n", startNs, size, endNs, benchmark, unit)
}

// sweepWith wants so many rows, or ErrNoResults for under 0.
func sweepWith(t *testing.T, dir string, marks []byte, want int) []diagnose.SweepRow {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, "_marks-node01.jsonl"), marks, 0o666); err != nil {
		t.Fatal(err)
	}
	rows, err := diagnose.Sweep(t.Context(), openCapture(t, dir), query.Selection{})
	if want < 0 && errors.Is(err, diagnose.ErrNoResults) {
		return nil
	}
	if err != nil || len(rows) != want {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	return rows
}

// pulses runs at so many Gb/s for the first milliseconds of every hundred.
func pulses(gbps float64, ms time.Duration) fleettest.Rate {
	return func(at time.Duration) float64 {
		if at%(100*time.Millisecond) < ms*time.Millisecond {
			return gbps * fleettest.Gbps
		}
		return 0
	}
}

func TestABenchmarkThatNoPortCarriedSaysSo(t *testing.T) {
	// Keep-alives of 2,000 bytes a second are no traffic beside a message of 1 MiB.
	for rate, want := range map[float64]bool{0: true, 2000: true, 1e7: false} {
		dir := fleettest.Fleet{Hosts: 2, Ports: 1, Interval: time.Millisecond, Length: time.Second, NIC: func(_, _ int, n *fleettest.NIC) {
			n.Tx, n.Rx = fleettest.Steady(rate), fleettest.Steady(rate)
		}}.Write(t)
		startNs := fleettest.Epoch.UnixNano()
		row := sweepWith(t, dir, appendResult(nil, startNs, startNs+5e8, "nccl-tests", 1<<20, "GB/s"), 1)[0]
		if slices.Contains(row.Notes, diagnose.NoteNoTraffic) != want {
			t.Errorf("at %g bytes a second, the notes are %v", rate, row.Notes)
		}
	}
}

func TestSweepRows(t *testing.T) {
	rows := sweepOf(t, func(host, _ int, n *fleettest.NIC) {
		n.Tx, n.Rx, n.Paused, n.Marks = pulses(160, 25), pulses(160, 25), fleettest.Steady(0), fleettest.Steady(0)
		n.Errors = func(at time.Duration) float64 {
			if at == 200*time.Millisecond && host < 3 {
				return 3000
			}
			return 0
		}
	}, 0, 200, 400, 405, 405.5, 700)
	// A pulse is 500 MB on each of four hosts.
	for i, want := range []string{
		"4e+09 2e+10 [] [warm-up simulated]",
		"4e+09 2e+10 [{symbol_error  6}] [simulated]",
		"4e+08 NaN [] [too-short simulated]",
		"NaN NaN [] [too-short simulated]",
		"3.56e+09 2e+10 [] [gaps simulated]",
	} {
		r := rows[i]
		if got := fmt.Sprintf("%.4g %.4g %v %v", r.Bytes, r.WireRate, r.Moved, r.Notes); got != want {
			t.Errorf("row %d: got %s, want %s", i+1, got, want)
		}
	}
	sweepOf(t, nil)
}

func TestSweepOfAPortThatCountsOnlyPackets(t *testing.T) {
	row := sweepOfFleet(t, fleettest.Fleet{Hosts: 1, Ports: 1, Recording: func(_ int, r *capturetest.Recording) {
		packets := schema.Series{Counter: "tx_packets", Group: schema.Traffic, Unit: schema.Packets}
		r.Series = []capturetest.Series{fleettest.Sampled(packets, "sim0/1", fleettest.Every(100*time.Millisecond, 0, 2*time.Second), fleettest.Steady(7000))}
	}}, 0, 1500)[0]
	if row.Packets != 10500 || !math.IsNaN(row.Bytes) || !slices.Contains(row.Notes, diagnose.NoteNoBytes) {
		t.Errorf("got %+v, want 10500 packets and no bytes", row)
	}
}

func TestSweepNamesOnlyASlowPort(t *testing.T) {
	fast, slow, none := pulses(160, 25), pulses(80, 50), fleettest.Steady(0)
	mixed := func(at time.Duration) float64 { return max(pulses(160, 10)(at), pulses(80, 40)(at)) }
	for name, c := range map[string]struct {
		tx, rx   [4]fleettest.Rate
		halved   bool
		want     string
		suspects int
	}{
		"healthy":                  {tx: [4]fleettest.Rate{fast, fast, fast, fast}, rx: [4]fleettest.Rate{fast, fast, fast, fast}},
		"slow both ways in a ring": {tx: [4]fleettest.Rate{slow, slow, fast, fast}, rx: [4]fleettest.Rate{fast, slow, slow, fast}, want: "node02"},
		"either end of one hop":    {tx: [4]fleettest.Rate{fast, slow, fast, fast}, rx: [4]fleettest.Rate{fast, fast, slow, fast}, suspects: 2},
		"fed partly by a slow one": {tx: [4]fleettest.Rate{fast, fast, fast, fast}, rx: [4]fleettest.Rate{fast, mixed, fast, fast}},
		"a share of a full link":   {tx: [4]fleettest.Rate{pulses(160, 50), none, none, fast}, rx: [4]fleettest.Rate{none, slow, mixed, fast}},
		"all held to a half speed": {tx: [4]fleettest.Rate{slow, slow, slow, slow}, rx: [4]fleettest.Rate{slow, slow, slow, slow}, halved: true, want: "node02"},
	} {
		row := sweepOf(t, func(host, _ int, n *fleettest.NIC) {
			if n.Tx, n.Rx = c.tx[host-1], c.rx[host-1]; c.halved && host == 2 {
				n.BitsPerSecond = 85e9
			}
		}, 0, 500)[0]
		var got string
		if row.Slowest != nil {
			got = row.Slowest.Host
		}
		if got != c.want || len(row.Suspects) != c.suspects {
			t.Errorf("%s: names %q and suspects %v, want %q and %d", name, got, row.Suspects, c.want, c.suspects)
		}
	}
}

// The capture is a real one, of Open MPI on four of the lab's hosts. testdata/README.md says more.
func TestSweepOfTheLab(t *testing.T) {
	rows, err := diagnose.Sweep(t.Context(), openCapture(t, "testdata/lab-sweep"), query.Selection{})
	if err != nil || len(rows) != 6 {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	if !slices.Contains(rows[0].Notes, diagnose.NoteTooShort) {
		t.Errorf("the row of two small messages has the notes %v", rows[0].Notes)
	}
	for i, iterations := range []float64{50, 16, 5, 2} {
		r := rows[i+2]
		// An all-reduce of four ranks sends its buffer six times.
		if want := 6 * iterations * float64(r.Size); math.Abs(r.Bytes/want-1) > 0.03 {
			t.Errorf("size %d: %v bytes, want %v", r.Size, r.Bytes, want)
		}
		if r.Slowest == nil && i > 0 || r.Slowest != nil && r.Slowest.Host != "node2" {
			t.Errorf("size %d: the slowest is %v, want node2", r.Size, r.Slowest)
		}
	}
}

func TestSweepNumbersItsRunsAndConvertsTheirFigures(t *testing.T) {
	dir := fleettest.Fleet{Hosts: 1, Ports: 1}.Write(t)
	var marks []byte
	for i, r := range []struct {
		size int
		unit string
	}{{8, "MiB/s"}, {16, "MiB/s"}, {8, "MiB/s"}, {8, "us"}, {16, "MiB/s"}, {8, "Gb/s"}} {
		startNs := fleettest.Epoch.UnixNano() + int64(i)*2e8
		marks = appendResult(marks, startNs, startNs+2e8, "perftest", r.size, r.unit)
	}
	var got []string
	for _, row := range sweepWith(t, dir, marks, 6) {
		got = append(got, fmt.Sprintf("%d %.0f", row.Run, row.ReportedRate))
	}
	if want := []string{"1 2097152", "1 2097152", "2 2097152", "3 NaN", "2 2097152", "4 250000000"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Each size takes 1 ms, and starts as the line before it is printed. That line arrives 3 ms later.
func TestPerftestsBytesGoToTheirOwnRow(t *testing.T) {
	const rowTime, ms = 220 * time.Millisecond, time.Millisecond
	dir := fleettest.Fleet{Hosts: 1, Ports: 1, Interval: ms, Length: 5 * rowTime, NIC: func(_, _ int, n *fleettest.NIC) {
		n.Rx, n.Tx = fleettest.Steady(0), func(at time.Duration) float64 {
			if row := at / rowTime; at%rowTime == 0 && row >= 1 && row <= 3 {
				return 1000 * float64(row) / ms.Seconds()
			}
			return 0
		}
	}}.Write(t)
	lineNs := func(row int) int64 { return fleettest.Epoch.Add(time.Duration(row)*rowTime + 3*ms).UnixNano() }
	var marks []byte
	for row := 1; row <= 3; row++ {
		marks = appendResult(marks, lineNs(row), lineNs(row+1), "perftest", row, "MiB/s")
	}
	for i, row := range sweepWith(t, dir, marks, 3) {
		if row.Bytes != float64(1000*row.Size) || row.StartNs != lineNs(i+1) || row.EndNs != lineNs(i+2) {
			t.Errorf("size %d has %v bytes, from %d to %d", row.Size, row.Bytes, row.StartNs, row.EndNs)
		}
	}

	// If two lines come together, no byte counts twice. The first size then lies before the first row.
	marks = nil
	for size, edges := range [][2]int64{{lineNs(1), lineNs(3) - 10e6}, {lineNs(3) - 10e6, lineNs(3)}, {lineNs(3), lineNs(4)}} {
		marks = appendResult(marks, edges[0], edges[1], "perftest", size, "MiB/s")
	}
	if rows := sweepWith(t, dir, marks, 3); rows[0].Bytes+rows[1].Bytes+rows[2].Bytes != 5000 {
		t.Errorf("the rows have %v, %v and %v bytes, want 5000 in all", rows[0].Bytes, rows[1].Bytes, rows[2].Bytes)
	}
}
