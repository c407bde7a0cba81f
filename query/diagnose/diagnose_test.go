package diagnose_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

func captureOf(t *testing.T, dir string) *query.Capture {
	t.Helper()
	c, err := query.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func diagnosisOf(t *testing.T, dir string, selection query.Selection) *diagnose.Diagnosis {
	t.Helper()
	d, err := diagnose.Diagnose(t.Context(), captureOf(t, dir), selection)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// outline has a line for each finding, and for each counter or fact in which the ports are uneven.
func outline(d *diagnose.Diagnosis) (lines []string) {
	for _, f := range d.Findings {
		words := slices.Concat([]string{string(f.Kind)}, f.Hosts, f.Devices)
		for _, e := range f.Setup {
			words = append(words, e.Fact)
		}
		if f.Gap != nil {
			words = append(words, string(f.Gap.Cause))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	for _, kind := range []diagnose.Kind{diagnose.Congestion, diagnose.Errors, diagnose.Setup} {
		for _, name := range d.Checks[kind].Uneven {
			lines = append(lines, "uneven "+name)
		}
	}
	return lines
}

func TestFindings(t *testing.T) {
	pausing := func(n *fleettest.NIC) { n.Paused = fleettest.Steady(100e6) }
	idle := func(n *fleettest.NIC) {
		n.Tx, n.Rx, n.Paused, n.Marks = fleettest.Steady(1000), fleettest.Steady(1000), fleettest.Steady(0), fleettest.Steady(0)
	}
	first := func(hosts int) func(int, int) bool { return func(host, _ int) bool { return host <= hosts } }
	fifty := func(n *fleettest.NIC) { n.Paused = fleettest.Steady(50e6) }
	for name, test := range map[string]struct {
		fleettest.Fleet
		want []string
	}{
		"healthy":      {fleettest.Fleet{Hosts: 4, Ports: 2}, nil},
		"one port":     {fleettest.Fleet{Hosts: 1, Ports: 1, NIC: fleettest.On(1, 0, pausing)}, []string{"congestion node01 sim0/1"}},
		"all paused":   {fleettest.Fleet{Hosts: 3, Ports: 1, NIC: fleettest.OnEach(first(3), pausing)}, []string{"congestion node01 node02 node03 sim0/1"}},
		"all a little": {fleettest.Fleet{Hosts: 3, Ports: 1, NIC: func(_, _ int, n *fleettest.NIC) { n.Paused = fleettest.Steady(40e6) }}, nil},
		"one of two":   {fleettest.Fleet{Hosts: 2, Ports: 1, NIC: fleettest.On(1, 0, func(n *fleettest.NIC) { pausing(n); fleettest.HalfSpeed(n) })}, []string{"congestion node01 sim0/1", "uneven bits_per_second", "uneven width"}},
		"two of five":  {fleettest.Fleet{Hosts: 5, Ports: 1, NIC: fleettest.OnEach(first(2), fifty)}, []string{"congestion node01 sim0/1", "congestion node02 sim0/1"}},
		"four of five": {fleettest.Fleet{Hosts: 5, Ports: 1, NIC: fleettest.OnEach(first(4), fifty)}, []string{"congestion node01 node02 node03 node04 sim0/1", "uneven tx_paused_ns"}},
		"a sender and a receiver": {fleettest.Fleet{Hosts: 2, Ports: 1, NIC: func(host, _ int, n *fleettest.NIC) {
			if host == 1 {
				n.Rx, n.Marks = fleettest.Steady(fleettest.Gbps), fleettest.Steady(0)
			} else {
				n.Tx = fleettest.Steady(fleettest.Gbps)
			}
		}}, []string{"uneven rx_ecn_marks"}},
		"one of three":     {fleettest.Fleet{Hosts: 1, Ports: 3, NIC: fleettest.On(1, 2, pausing)}, []string{"congestion node01 sim2/1"}},
		"twice the others": {fleettest.Fleet{Hosts: 4, Ports: 2, NIC: fleettest.On(1, 0, func(n *fleettest.NIC) { n.Paused = fleettest.Steady(2e6) })}, nil},
		"an even split": {fleettest.Fleet{Hosts: 8, Ports: 1, NIC: fleettest.OnEach(func(host, _ int) bool { return host > 4 }, func(n *fleettest.NIC) {
			pausing(n)
			n.Firmware = "2.0"
		})}, []string{"congestion node05 node06 node07 node08 sim0/1", "uneven firmware"}},
		"a rail": {
			fleettest.Fleet{Hosts: 5, Ports: 4, NIC: fleettest.OnEach(func(_, port int) bool { return port == 1 }, pausing)},
			[]string{"congestion node01 node02 node03 node04 node05 sim1/1"},
		},
		"another kind": {fleettest.Fleet{Hosts: 1, Ports: 4, NIC: fleettest.On(1, 0, func(n *fleettest.NIC) {
			n.Paused = fleettest.Steady(40e6)
			fleettest.HalfSpeed(n)
			n.LinkLayer = "InfiniBand"
		})}, nil},
		"idle peers": {fleettest.Fleet{Hosts: 1, Ports: 4, NIC: fleettest.OnEach(func(_, port int) bool { return port > 0 }, idle)}, nil},
		"paused to a halt": {
			fleettest.Fleet{Hosts: 4, Ports: 1, NIC: fleettest.On(2, 0, func(n *fleettest.NIC) { idle(n); n.Paused = fleettest.Steady(1e9) })}, []string{"congestion node02 sim0/1"},
		},
		"a few marks": {fleettest.Fleet{Hosts: 4, Ports: 1, NIC: func(host, _ int, n *fleettest.NIC) { n.Marks = fleettest.Steady(float64(host / 4 * 5)) }}, nil},
		"one error": {
			fleettest.Fleet{Hosts: 4, Ports: 1, NIC: fleettest.On(3, 0, func(n *fleettest.NIC) { n.Errors = fleettest.Steady(0.5) })}, []string{"errors node03 sim0/1"},
		},
		"errors and no peers": {
			fleettest.Fleet{Hosts: 1, Ports: 1, NIC: fleettest.On(1, 0, func(n *fleettest.NIC) { n.Errors = fleettest.Steady(50) })}, []string{"errors node01 sim0/1"},
		},
		"corrections vary":            {fleettest.Fleet{Hosts: 4, Ports: 1, NIC: func(host, _ int, n *fleettest.NIC) { n.Corrected = fleettest.Steady(float64(100 + host/4*10000)) }}, nil},
		"corrections stand out":       {fleettest.Fleet{Hosts: 4, Ports: 1, NIC: func(host, _ int, n *fleettest.NIC) { n.Corrected = fleettest.Steady(float64(100 + host/4*1e6)) }}, []string{"errors node04 sim0/1"}},
		"a storage port on each host": {fleettest.Fleet{Hosts: 3, Ports: 4, NIC: fleettest.OnEach(func(_, port int) bool { return port == 3 }, fleettest.HalfSpeed)}, nil},
		"and on each of two":          {fleettest.Fleet{Hosts: 2, Ports: 4, NIC: fleettest.OnEach(func(_, port int) bool { return port == 3 }, fleettest.HalfSpeed)}, nil},
		"a slow port of one host":     {fleettest.Fleet{Hosts: 1, Ports: 4, NIC: fleettest.On(1, 3, fleettest.HalfSpeed)}, []string{"setup node01 sim3/1 bits_per_second width"}},
		"an unused port":              {fleettest.Fleet{Hosts: 1, Ports: 4, NIC: fleettest.On(1, 3, func(n *fleettest.NIC) { fleettest.HalfSpeed(n); n.State = "DOWN" })}, nil},
		"down on one host":            {fleettest.Fleet{Hosts: 3, Ports: 1, NIC: fleettest.On(2, 0, func(n *fleettest.NIC) { n.State = "DOWN" })}, []string{"setup node02 sim0/1 state"}},
		"unknown facts":               {fleettest.Fleet{Hosts: 4, Ports: 1, NIC: fleettest.On(2, 0, func(n *fleettest.NIC) { n.BitsPerSecond, n.MTU, n.Firmware = 0, 0, "" })}, nil},
		"MTU":                         {fleettest.Fleet{Hosts: 3, Ports: 1, NIC: fleettest.On(2, 0, func(n *fleettest.NIC) { n.MTU = 1024 })}, []string{"setup node02 sim0/1 mtu"}},
		"PCIe":                        {fleettest.Fleet{Hosts: 3, Ports: 1, NIC: fleettest.On(2, 0, func(n *fleettest.NIC) { n.PCILink = "8.0 GT/s x16" })}, []string{"setup node02 sim0/1 pci_link"}},
		"firmware":                    {fleettest.Fleet{Hosts: 3, Ports: 1, NIC: fleettest.On(2, 0, func(n *fleettest.NIC) { n.Firmware = "0.9" })}, []string{"setup node02 sim0/1 firmware"}},
		"interfaces": {fleettest.Fleet{Hosts: 1, Ports: 3, NIC: func(_, port int, n *fleettest.NIC) {
			n.Device, n.MTU = []string{"eth0", "eth1", "lo"}[port], []int{1500, 1500, 65536}[port]
		}}, nil},
		"per-QP sets": {fleettest.Fleet{Hosts: 1, Ports: 4, NIC: fleettest.On(1, 3, func(n *fleettest.NIC) { pausing(n); n.QPSet = &schema.QPSet{Port: "sim0/1"} })}, nil},
		"saturated": {fleettest.Fleet{Hosts: 1, Ports: 1, Recording: func(_ int, r *capturetest.Recording) {
			for i := range r.Series[4].Samples {
				r.Series[4].Samples[i].Value = 65535
			}
		}}, []string{"saturated node01 sim0/1"}},
		"a link that fell": {fleettest.Fleet{Hosts: 1, Ports: 1, Recording: func(_ int, r *capturetest.Recording) {
			r.Events = []schema.Event{{TimeNs: fleettest.Epoch.UnixNano() + 1e9, Kind: schema.PortChanged, Device: "sim0/1", Detail: "lanes from 4 to 2"}}
		}}, []string{"change node01 sim0/1"}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, outline(diagnosisOf(t, test.Write(t), query.Selection{}))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestARecordingThatStillRunsIsNoFinding(t *testing.T) {
	for age, want := range map[time.Duration][]string{0: nil, 5 * time.Minute: {"gaps node01 no-end"}} {
		dir := fleettest.Fleet{Hosts: 1, Ports: 1, Recording: func(_ int, r *capturetest.Recording) {
			r.Unfinished, r.Streams[0].IntervalNs = true, int64(30*time.Second) // so slow a pace leaves this test a minute
			shift := time.Since(fleettest.Epoch) - age
			for _, s := range r.Series {
				for i := range s.Samples {
					s.Samples[i].TimeNs += int64(shift)
				}
			}
		}}.Write(t)
		if diff := cmp.Diff(want, outline(diagnosisOf(t, dir, query.Selection{}))); diff != "" {
			t.Errorf("%v after the last sample: %s", age, diff)
		}
	}
}

func TestErrorsOnEveryPortAreNoted(t *testing.T) {
	d := diagnosisOf(t, fleettest.Fleet{Hosts: 4, Ports: 1, NIC: func(_, _ int, n *fleettest.NIC) { n.Errors = fleettest.Steady(50) }}.Write(t), query.Selection{})
	if rose := d.Checks[diagnose.Errors].Widespread; len(d.Findings) > 0 || !slices.Equal(rose, []string{"symbol_error"}) {
		t.Errorf("found %q, and that %q rose", outline(d), rose)
	}
}

func TestFindingsKeepToTheRange(t *testing.T) {
	dir := fleettest.Fleet{Hosts: 3, Ports: 1,
		NIC: fleettest.On(1, 0, func(n *fleettest.NIC) {
			n.Paused = func(at time.Duration) float64 { return 1e6 + 500e6*float64(at/time.Second) }
		}),
		Recording: func(_ int, r *capturetest.Recording) {
			r.Events = []schema.Event{{TimeNs: fleettest.Epoch.UnixNano() + 15e8, Kind: schema.DeviceRemoved, Device: "sim0/1"}}
		},
	}.Write(t)
	fleettest.Mark(t, dir, "calm", 0)
	fleettest.Mark(t, dir, "storm", time.Second)
	for i, selection := range []query.Selection{{Phase: "calm"}, {Phase: "storm"}, {To: fleettest.Epoch.Add(time.Second)}, {From: fleettest.Epoch.Add(time.Second)}} {
		if got := len(diagnosisOf(t, dir, selection).Findings); got != i%2*2 {
			t.Errorf("%+v has %d findings", selection, got)
		}
	}
}

func TestFlaws(t *testing.T) {
	const length = 30 * time.Second
	cut := func(from, to int) func(*capturetest.Recording) {
		return func(r *capturetest.Recording) {
			for i := range r.Series {
				r.Series[i].Samples = slices.Delete(r.Series[i].Samples, from, to)
			}
		}
	}
	inThree := func(r *capturetest.Recording) {
		r.FileCuts = []int64{fleettest.Epoch.Add(length / 3).UnixNano(), fleettest.Epoch.Add(length / 2).UnixNano()}
	}
	for want, test := range map[string]struct {
		change func(*capturetest.Recording)
		spoil  func(middle string) error
	}{
		"gaps node02 lost-samples":    {change: cut(100, 150)},
		"gaps node02 short-recording": {change: cut(200, 301)},
		"gaps node02 no-end":          {change: func(r *capturetest.Recording) { r.Unfinished = true }},
		"node02 lost-samples":         {change: func(r *capturetest.Recording) { r.Streams[0].Dropped = 7 }},
		"gaps node02 missing-files":   {inThree, os.Remove},
		"unreadable":                  {inThree, func(middle string) error { return os.Truncate(middle, 100) }},
	} {
		dir := fleettest.Fleet{Hosts: 2, Ports: 1, Interval: 100 * time.Millisecond, Length: length, Recording: func(host int, r *capturetest.Recording) {
			if host == 2 {
				test.change(r)
			}
		}}.Write(t)
		if test.spoil != nil {
			middle, _ := filepath.Glob(filepath.Join(dir, "node02-*-000002.parquet"))
			if err := test.spoil(middle[0]); err != nil {
				t.Fatal(err)
			}
		}
		if got := outline(diagnosisOf(t, dir, query.Selection{})); !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("found %q, want %q", got, want)
		}
	}
}

func TestAStrayClockHarmsNoOtherHost(t *testing.T) {
	to1970 := time.Unix(100, 0).Sub(fleettest.Epoch)
	for _, test := range []struct {
		hosts int
		shift time.Duration
		want  []string
	}{
		{4, to1970, []string{"clock node02"}},
		{2, to1970, []string{"clock node02"}},
		{3, time.Hour, []string{"clock node02"}},
		{2, time.Hour, nil}, // either may be the wrong one
	} {
		dir := fleettest.Fleet{Hosts: test.hosts, Ports: 1, Recording: func(host int, r *capturetest.Recording) {
			for _, s := range r.Series {
				for i := range s.Samples {
					if host == 2 {
						s.Samples[i].TimeNs += int64(test.shift)
					}
				}
			}
		}}.Write(t)
		d := diagnosisOf(t, dir, query.Selection{})
		if got := outline(d); !slices.Equal(got, test.want) || got != nil && d.Findings[0].Apart != test.shift {
			t.Errorf("%d hosts, one off by %v: found %q", test.hosts, test.shift, got)
		}
	}
}

func TestChecksCountWhatCouldNotBeCompared(t *testing.T) {
	dir := fleettest.Fleet{Hosts: 1, Ports: 5,
		NIC: func(_, port int, n *fleettest.NIC) {
			switch still := fleettest.Steady(0); port {
			case 2:
				n.LinkLayer = "InfiniBand"
			case 3:
				n.Tx, n.Rx, n.Paused, n.Marks = still, still, still, still
			}
		},
		Recording: func(_ int, r *capturetest.Recording) { r.Series = r.Series[:len(r.Series)-4] }, // the last port keeps its bytes
	}.Write(t)
	want := diagnose.Check{Compared: 2, Alone: 1, Idle: 1, Unknown: 1, Alike: true}
	if diff := cmp.Diff(want, diagnosisOf(t, dir, query.Selection{}).Checks[diagnose.Congestion]); diff != "" {
		t.Error(diff)
	}
}

func TestCompareGivesTheChangeForEachHost(t *testing.T) {
	run := func(hosts int) diagnose.Run {
		return diagnose.Run{Capture: captureOf(t, fleettest.Fleet{Hosts: hosts, Ports: 1}.Write(t)), Selection: query.Selection{Counters: []string{"tx_bytes"}}}
	}
	c, err := diagnose.Compare(t.Context(), run(2), run(3), query.Shape{})
	if err != nil {
		t.Fatal(err)
	}
	want := diagnose.Figure{Before: 160 * fleettest.Gbps, After: 240 * fleettest.Gbps, Change: 0.5}
	if diff := cmp.Diff(want, c.Pairs[0].Mean, cmpopts.EquateApprox(1e-9, 1e-9)); diff != "" || len(c.Pairs) != 1 {
		t.Errorf("%d pairs: %s", len(c.Pairs), diff)
	}
}
