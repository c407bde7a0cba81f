package diagnose_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

// sweepOfResults gives the fleet 0.6 s at 1 kHz. The results' times are in milliseconds.
func sweepOfResults(t *testing.T, fleet fleettest.Fleet, results ...schema.Result) []diagnose.SweepRow {
	t.Helper()
	fleet.Interval, fleet.Length = time.Millisecond, 600*time.Millisecond
	var marks []byte
	for _, r := range results {
		r.StartNs, r.EndNs = fleettest.Epoch.UnixNano()+r.StartNs*1e6, fleettest.Epoch.UnixNano()+r.EndNs*1e6
		encoded, err := json.Marshal(r)
		if err != nil {
			t.Fatal(err)
		}
		marks = fmt.Appendf(marks, `{"time_ns":%d,"name":"%d","output":{"host":%q,"pid":1,"result":%s}}`+"\n", r.StartNs, r.Size, r.Host, encoded)
	}
	return sweepWith(t, fleet.Write(t), marks, len(results))
}

func wantSweep(t *testing.T, rows []diagnose.SweepRow, describe func(diagnose.SweepRow) string, want ...string) {
	t.Helper()
	if got := lists.Map(rows, describe); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func runAndNotes(r diagnose.SweepRow) string { return fmt.Sprint(r.Run, r.Notes) }

func rates(r diagnose.SweepRow) string {
	return fmt.Sprintf("%.0f %.0f %.0f", r.WireRate/fleettest.Gbps, r.HostRate/fleettest.Gbps, r.BothWaysRate/fleettest.Gbps)
}

func TestEachOperationIsARunWithItsOwnWarmUp(t *testing.T) {
	row := func(startMs, size int64, operation string) schema.Result {
		return schema.Result{StartNs: startMs, EndNs: startMs + 100, Benchmark: "nccl-tests", Size: size, Operation: operation, Failed: startMs == 300}
	}
	// The last row begins a second cycle, as with -N 2.
	rows := sweepOfResults(t, fleettest.Fleet{Hosts: 1, Ports: 1}, row(0, 8, "sum"), row(100, 16, "sum"), row(200, 8, "max"), row(300, 16, "max"), row(400, 8, "max"))
	wantSweep(t, rows, runAndNotes, "1 [warm-up simulated]", "1 [simulated]", "2 [warm-up simulated]", "2 [wrong simulated]", "3 [simulated]")
}

func TestALoneRowOfAServerMayHoldAllSizes(t *testing.T) {
	row := func(startMs, size int64, server bool) schema.Result {
		return schema.Result{StartNs: startMs, EndNs: startMs + 100, Benchmark: "perftest", Size: size, Server: server}
	}
	rows := sweepOfResults(t, fleettest.Fleet{Hosts: 1, Ports: 1}, row(0, 1<<23, true), row(110, 1<<22, true), row(210, 1<<23, true), row(400, 1<<23, false))
	wantSweep(t, rows, runAndNotes, "1 [all-sizes simulated]", "2 [simulated]", "2 [simulated]", "2 [simulated]")
}

func TestClientsSideBySideHaveTheirOwnPorts(t *testing.T) {
	fleet := fleettest.Fleet{Hosts: 2, Ports: 2, NIC: func(host, port int, n *fleettest.NIC) {
		n.Tx, n.Rx = fleettest.Steady(float64(60*host+20*port)*fleettest.Gbps), fleettest.Steady(0)
	}}
	row := func(figure float64, host, rank, device string) schema.Result {
		return schema.Result{EndNs: 500, Benchmark: "perftest", Reported: figure, Host: host, Rank: rank, Device: device}
	}
	rows := sweepOfResults(t, fleet, row(1, "node01", "", "sim1"), row(2, "node02", "", "sim0"), row(3, "login", "node01 0", "sim0"))
	wantSweep(t, rows, rates, "80 80 NaN", "120 120 NaN", "60 60 NaN")
	wantSweep(t, rows, runAndNotes, "1 [concurrent simulated]", "2 [concurrent simulated]", "3 [concurrent simulated]")
}

func TestAFigureStandsBesideItsLike(t *testing.T) {
	together := func(int) fleettest.Rate { return pulses(160, 50) }
	inTurn := func(port int) fleettest.Rate {
		return func(at time.Duration) float64 { return pulses(160, 50)(at + time.Duration(port)*50*time.Millisecond) }
	}
	for _, c := range []struct {
		benchmark, test string
		ports           int
		tx              func(port int) fleettest.Rate
		want            string
	}{
		{"nccl-tests", "sendrecv_perf", 8, together, "160 1280 NaN"},
		{"nccl-tests", "all_reduce_perf", 2, inTurn, "160 160 NaN"},
		{"perftest", "RDMA_Write Bidirectional BW Test", 1, together, "160 160 260"},
		{"osu", "OSU MPI Bi-Directional Bandwidth Test", 2, together, "160 320 520"},
		{"imb", "Sendrecv, 2 processes", 1, together, "160 160 260"},
	} {
		fleet := fleettest.Fleet{Hosts: 2, Ports: c.ports, NIC: func(_, port int, n *fleettest.NIC) { n.Tx, n.Rx = c.tx(port), pulses(100, 50) }}
		wantSweep(t, sweepOfResults(t, fleet, schema.Result{EndNs: 500, Benchmark: c.benchmark, Test: c.test, ReportedUnit: "GB/s"}), rates, c.want)
	}
}

func TestAPortIsNotSlowerThanItself(t *testing.T) {
	for hosts := 1; hosts <= 3; hosts++ {
		fleet := fleettest.Fleet{Hosts: hosts, Ports: 1, NIC: func(_, _ int, n *fleettest.NIC) {
			n.Tx, n.Rx = pulses(160, 25), func(at time.Duration) float64 { return pulses(80, 50)(at + 50*time.Millisecond) }
		}}
		if row := sweepOfResults(t, fleet, schema.Result{EndNs: 500, Benchmark: "osu"})[0]; row.Slowest != nil || len(row.Suspects) > 0 {
			t.Errorf("of %d like ports, it names %v and suspects %v", hosts, row.Slowest, row.Suspects)
		}
	}
}

func TestABurstUnderMissedReadsIsNotSlow(t *testing.T) {
	// One port is not read from 90 to 116 ms, and so seems to send its burst at under half the speed.
	tx := func(at time.Duration) float64 { return max(pulses(160, 8)(at), 16*fleettest.Gbps) }
	fleet := fleettest.Fleet{Hosts: 4, Ports: 1,
		NIC: func(_, _ int, n *fleettest.NIC) { n.Tx, n.Rx = tx, fleettest.Steady(0) },
		Recording: func(host int, r *capturetest.Recording) {
			if host == 2 {
				r.Series[0].Samples = slices.Delete(r.Series[0].Samples, 91, 116)
			}
		},
	}
	if row := sweepOfResults(t, fleet, schema.Result{StartNs: 20, EndNs: 195, Benchmark: "osu"})[0]; row.Slowest != nil {
		t.Errorf("it names %v", row.Slowest)
	}
}
