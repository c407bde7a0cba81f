package diagnose_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/ringjob"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// ringFleet has its hosts run the simulator's job. They count from 1, and ranks from 0.
func ringFleet(job ringjob.Job, interval time.Duration, change func(host int, n *fleettest.NIC), skews ...time.Duration) fleettest.Fleet {
	ring := ringjob.New(job)
	return fleettest.Fleet{Hosts: job.Hosts, Ports: 1, Interval: interval, Length: 6 * time.Second, NIC: func(host, _ int, n *fleettest.NIC) {
		rate := func(bytes func(int, int64) uint64) fleettest.Rate {
			return func(at time.Duration) float64 {
				if host <= len(skews) {
					at -= skews[host-1]
				}
				ns := fleettest.Epoch.Add(at).UnixNano()
				return float64(bytes(host-1, ns+int64(interval))-bytes(host-1, ns)) / interval.Seconds()
			}
		}
		if n.Tx, n.Rx = rate(ring.Sent), rate(ring.Received); host-1 == job.Slow {
			fleettest.HalfSpeed(n)
		}
		if change != nil {
			change(host, n)
		}
	}}
}

func diagnoseFleet(t *testing.T, fleet fleettest.Fleet) *diagnose.Diagnosis {
	t.Helper()
	capture, err := query.Open(t.Context(), fleet.Write(t))
	if err != nil {
		t.Fatal(err)
	}
	d, err := diagnose.Diagnose(t.Context(), capture, query.Selection{})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestFindingsOfTheSimulatedRing(t *testing.T) {
	const none, ms = ringjob.None, time.Millisecond
	for _, c := range []struct {
		job   ringjob.Job
		skews []time.Duration
		want  []string
	}{
		{job: ringjob.Job{Hosts: 5, Late: none, Slow: none, Stall: none}},
		{job: ringjob.Job{Hosts: 5, Late: 3, Slow: none, Stall: none}, want: []string{"late-host [node04]"}},
		{job: ringjob.Job{Hosts: 5, Late: none, Slow: 0, Stall: none}, want: []string{"slow-link [node01]", "setup [node01]"}},
		{ringjob.Job{Hosts: 5, Late: none, Slow: none, Stall: none}, []time.Duration{0, 9 * ms}, []string{"clock [node02]"}},
		{ringjob.Job{Hosts: 5, Late: none, Slow: none, Stall: 2}, []time.Duration{0, 0, -10 * ms}, []string{"hang [node03]", "clock [node03]"}},
	} {
		var got []string
		for _, f := range diagnoseFleet(t, ringFleet(c.job, ms, nil, c.skews...)).Findings {
			if got = append(got, fmt.Sprint(f.Kind, " ", f.Hosts)); !f.Simulated {
				t.Errorf("%s is not labelled as simulated", f.Kind)
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%+v (-want +got):\n%s", c.job, diff)
		}
	}
}

func TestFindingPointsToWhatRoseWithIt(t *testing.T) {
	job := ringjob.Job{Hosts: 5, Late: 3, Slow: ringjob.None, Stall: ringjob.None}
	d := diagnoseFleet(t, ringFleet(job, time.Millisecond, func(host int, n *fleettest.NIC) {
		if host == 4 {
			n.Errors = fleettest.Steady(10)
		}
	}))
	// Pauses and marks rise on every host alike.
	if moved := d.Findings[0].Job.Moved; len(moved) != 1 || moved[0].Host != "node04" || moved[0].Counter != "symbol_error" {
		t.Errorf("got %+v", moved)
	}
}

func TestNoStepsHaveAReason(t *testing.T) {
	late := ringjob.Job{Hosts: 3, Late: 1, Slow: ringjob.None, Stall: ringjob.None}
	steady := func(rate float64) fleettest.Fleet {
		return ringFleet(late, time.Millisecond, func(_ int, n *fleettest.NIC) { n.Tx, n.Rx = fleettest.Steady(rate), fleettest.Steady(rate) })
	}
	noBytes := steady(0)
	noBytes.Recording = func(_ int, r *capturetest.Recording) { r.Series = r.Series[2:] }
	for want, fleet := range map[diagnose.Absence]fleettest.Fleet{
		diagnose.TooCoarse: ringFleet(late, 100*time.Millisecond, nil),
		diagnose.NoLoop:    steady(1e9),
		diagnose.NoTraffic: steady(0),
		diagnose.NoBytes:   noBytes,
	} {
		if l := diagnoseFleet(t, fleet).Loop; l.Absence != want || len(l.Steps)+len(l.Findings) > 0 {
			t.Errorf("got %q with %d steps and %d findings, want %q", l.Absence, len(l.Steps), len(l.Findings), want)
		}
	}
}

func TestWaitingForAnUnseenHostIsNoFault(t *testing.T) {
	for _, c := range []struct {
		damage bool
		hosts  []string
	}{{hosts: []string{"!node04"}}, {damage: true}} {
		// The host before the late one can only receive.
		job := ringjob.Job{Hosts: 5, Late: 3, Slow: ringjob.None, Stall: ringjob.None}
		dir := ringFleet(job, time.Millisecond, func(host int, n *fleettest.NIC) {
			if host == 3 {
				ringFleet(job, time.Millisecond, nil).NIC(4, 0, n)
			}
		}).Write(t)
		if files, _ := filepath.Glob(filepath.Join(dir, "node04*")); c.damage {
			if err := os.Truncate(files[0], 100); err != nil {
				t.Fatal(err)
			}
		}
		capture, err := query.Open(t.Context(), dir)
		if err != nil {
			t.Fatal(err)
		}
		l, err := diagnose.Steps(t.Context(), capture, query.Selection{Hosts: c.hosts})
		if err != nil {
			t.Fatal(err)
		}
		want := []string{"node03", "node04"}
		if c.damage {
			want = nil
		}
		if len(l.Findings) != 1 || !cmp.Equal(l.Findings[0].Hosts, want) || l.Steps[5].LastHost != "" {
			t.Errorf("%+v: got %+v, want %v", c, l.Findings, want)
		}
	}
}

func TestSendingAllowsForTheClocks(t *testing.T) {
	const none = ringjob.None
	c := openCapture(t, ringFleet(ringjob.Job{Hosts: 5, Late: none, Slow: none, Stall: none}, time.Millisecond, nil, 0, 9*time.Millisecond).Write(t))
	loop, err := diagnose.Steps(t.Context(), c, query.Selection{})
	if err != nil || !loop.Alike() {
		t.Fatal(err, loop)
	}
	steps := loop.Steps[10:13]
	ports := lists.Map(loop.Jobs[0].Ports, func(p diagnose.JobPort) []diagnose.Port { return []diagnose.Port{p.Port} })
	sent, err := loop.Sending(t.Context(), c, steps, ports, 50)
	if err != nil || len(sent) != len(steps) {
		t.Fatal(err, len(sent))
	}
	for i, hosts := range sent {
		for host, rates := range hosts {
			// A step is 80 ms of computing, and then 20 ms of traffic.
			var computing, all float64
			for window, rate := range rates {
				if all += rate * steps[i].Length().Seconds() / 50; window == 35 {
					computing = all
				}
			}
			if len(rates) != 50 || math.Abs(all/ringjob.StepBytes-1) > 0.05 || computing > 0.05*all {
				t.Errorf("step %d of host %d: %d windows hold %g bytes, %g of them while it computes", i, host, len(rates), all, computing)
			}
		}
	}
}

// The first port counts its own bytes, and the second is an interface.
func TestEitherKindOfDeviceCanBeSelected(t *testing.T) {
	const none = ringjob.None
	fleet := ringFleet(ringjob.Job{Hosts: 3, Late: none, Slow: none, Stall: none}, 2*time.Millisecond, nil)
	fleet.Ports, fleet.Length, fleet.Recording = 2, 2*time.Second, func(_ int, r *capturetest.Recording) {
		for i, s := range r.Series {
			if s.Device == "sim1/1" {
				r.Series[i].Counter = "net." + s.Counter
			}
		}
	}
	dir := fleet.Write(t)
	sweepWith(t, dir, appendResult(nil, fleettest.Epoch.UnixNano(), fleettest.Epoch.Add(time.Second).UnixNano(), "osu", 8, "us"), 1)
	for _, device := range []string{"sim0/1", "sim1/1"} {
		c, selection := openCapture(t, dir), query.Selection{Devices: []string{device}}
		if d, err := diagnose.Diagnose(t.Context(), c, selection); err != nil || len(d.Loop.Steps) < 15 || d.Loop.Jobs[0].Ports[0].Device != device {
			t.Errorf("%s: no steps: %v", device, err)
		}
		// Three hosts send for about ten steps.
		if rows, err := diagnose.Sweep(t.Context(), c, selection); err != nil || !(math.Abs(rows[0].Bytes/(30*ringjob.StepBytes)-1) < 0.11) {
			t.Errorf("%s: the sweep is %+v: %v", device, rows, err)
		}
	}
}

func TestABadMarkTakesNoNameAway(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/stall")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "_marks-node0.jsonl"), []byte("oops\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	// The ranges end within the stall, which makes it a hang. The shorter holds only its silence.
	c := openCapture(t, dir)
	end := time.Date(2026, 12, 25, 15, 47, 40, 0, time.UTC)
	for _, from := range []time.Duration{time.Minute, 800 * time.Millisecond} {
		l, err := diagnose.Steps(t.Context(), c, query.Selection{From: end.Add(-from), To: end})
		if err != nil || len(l.Findings) != 1 || l.Findings[0].Kind != diagnose.Hang || !cmp.Equal(l.Findings[0].Hosts, []string{"node0"}) {
			t.Errorf("in the last %v: got %+v, %v", from, l.Findings, err)
		}
	}
}

func TestASweepHasNoStepsButASlowLink(t *testing.T) {
	l, err := diagnose.Steps(t.Context(), openCapture(t, "testdata/lab-sweep"), query.Selection{})
	if err != nil || len(l.Steps) > 0 || len(l.Findings) != 1 || l.Findings[0].Kind != diagnose.SlowLink || !cmp.Equal(l.Findings[0].Hosts, []string{"node2"}) {
		t.Errorf("got %d steps and %+v, %v", len(l.Steps), l.Findings, err)
	}
}
