package report

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/internal/capture/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

func halfSpeed(n *nic) { n.BitsPerSecond, n.Width = 100e9, 2 }

// on changes one port of a fleet.
func on(host, port int, change func(*nic)) func(int, int, *nic) {
	return onEach(func(h, p int) bool { return h == host && p == port }, change)
}

func onEach(applies func(host, port int) bool, change func(*nic)) func(int, int, *nic) {
	return func(host, port int, n *nic) {
		if applies(host, port) {
			change(n)
		}
	}
}

func TestNamesThePausingAndTheSlowPortFirst(t *testing.T) {
	dir := fleet{hosts: 64, ports: 8,
		nic: func(host, port int, n *nic) {
			// The collective slows every port alike, and healthy ports differ a little.
			n.paused = steady(1e6 * (0.5 + float64((host+port)%3)/2))
			on(17, 3, func(n *nic) { n.paused = steady(50e6) })(host, port, n)
			on(42, 5, halfSpeed)(host, port, n)
		},
		recording: func(host int, r *capturetest.Recording) { r.Unfinished = host == 1 },
	}.write(t)
	page := string(htmlOf(t, reportOf(t, dir, query.Selection{})))

	_, body, _ := strings.Cut(page, "<main>")
	if named := regexp.MustCompile(`node\d+( sim\d/1)?`).FindAllString(body, 3); !slices.Equal(named, []string{"node17 sim3/1", "node42 sim5/1", "node01"}) {
		t.Errorf("the page first names %q", named)
	}
	for _, want := range []string{
		"tx_paused_ns rose by 100 ms (5.0% of the time), at 50 times the median rate of 511 peers.",
		"The link speed is 100 Gb/s, where most peers have 200 Gb/s.", "The link width is 2 lanes, where most peers have 4 lanes.", "Simulated data",
	} {
		if !strings.Contains(body, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestFindings(t *testing.T) {
	pausing := func(n *nic) { n.paused = steady(100e6) }
	idle := func(n *nic) { n.tx, n.rx, n.paused, n.marks = steady(1000), steady(1000), steady(0), steady(0) }
	const congested = ": more congestion than on other ports"
	for name, test := range map[string]struct {
		fleet
		want []string
	}{
		"healthy":          {fleet{hosts: 4, ports: 2}, nil},
		"one port":         {fleet{hosts: 1, ports: 1, nic: on(1, 0, pausing)}, nil},
		"one of two":       {fleet{hosts: 2, ports: 1, nic: on(1, 0, func(n *nic) { pausing(n); halfSpeed(n) })}, nil},
		"one of three":     {fleet{hosts: 1, ports: 3, nic: on(1, 2, pausing)}, []string{"node01 sim2/1" + congested}},
		"twice the others": {fleet{hosts: 4, ports: 2, nic: on(1, 0, func(n *nic) { n.paused = steady(2e6) })}, nil},
		"an even split": {fleet{hosts: 8, ports: 1, nic: onEach(func(host, _ int) bool { return host > 4 }, func(n *nic) {
			pausing(n)
			n.Firmware = "2.0"
		})}, nil},
		"a rail": {
			fleet{hosts: 5, ports: 4, nic: onEach(func(_, port int) bool { return port == 1 }, pausing)},
			[]string{"node01 sim1/1, node02 sim1/1, node03 sim1/1 and 2 more" + congested},
		},
		"another kind": {fleet{hosts: 1, ports: 4, nic: on(1, 0, func(n *nic) { pausing(n); halfSpeed(n); n.LinkLayer = "InfiniBand" })}, nil},
		"idle peers":   {fleet{hosts: 1, ports: 4, nic: onEach(func(_, port int) bool { return port > 0 }, idle)}, nil},
		"paused to a halt": {
			fleet{hosts: 4, ports: 1, nic: on(2, 0, func(n *nic) { idle(n); n.paused = steady(1e9) })}, []string{"node02 sim0/1" + congested},
		},
		"a few marks": {fleet{hosts: 4, ports: 1, nic: func(host, _ int, n *nic) { n.marks = steady(float64(host / 4 * 5)) }}, nil},
		"one error": {
			fleet{hosts: 4, ports: 1, nic: on(3, 0, func(n *nic) { n.errors = steady(0.5) })}, []string{"node03 sim0/1: more errors than on other ports"},
		},
		"errors and no peers": {
			fleet{hosts: 1, ports: 1, nic: on(1, 0, func(n *nic) { n.errors = steady(50) })}, []string{"node01 sim0/1: errors were counted"},
		},
		"corrections vary":            {fleet{hosts: 4, ports: 1, nic: func(host, _ int, n *nic) { n.corrected = steady(float64(100 + host/4*10000)) }}, nil},
		"a storage port on each host": {fleet{hosts: 3, ports: 4, nic: onEach(func(_, port int) bool { return port == 3 }, halfSpeed)}, nil},
		"and on each of two":          {fleet{hosts: 2, ports: 4, nic: onEach(func(_, port int) bool { return port == 3 }, halfSpeed)}, nil},
		"a slow port of one host":     {fleet{hosts: 1, ports: 4, nic: on(1, 3, halfSpeed)}, []string{"node01 sim3/1: unusual link speed and link width"}},
		"an unused port":              {fleet{hosts: 1, ports: 4, nic: on(1, 3, func(n *nic) { halfSpeed(n); n.State = "DOWN" })}, nil},
		"down on one host":            {fleet{hosts: 3, ports: 1, nic: on(2, 0, func(n *nic) { n.State = "DOWN" })}, []string{"node02 sim0/1: unusual state"}},
		"unknown facts":               {fleet{hosts: 4, ports: 1, nic: on(2, 0, func(n *nic) { n.BitsPerSecond, n.MTU, n.Firmware = 0, 0, "" })}, nil},
		"MTU":                         {fleet{hosts: 3, ports: 1, nic: on(2, 0, func(n *nic) { n.MTU = 1024 })}, []string{"node02 sim0/1: unusual MTU"}},
		"PCIe":                        {fleet{hosts: 3, ports: 1, nic: on(2, 0, func(n *nic) { n.PCILink = "8.0 GT/s x16" })}, []string{"node02 sim0/1: unusual PCIe link"}},
		"firmware":                    {fleet{hosts: 3, ports: 1, nic: on(2, 0, func(n *nic) { n.Firmware = "0.9" })}, []string{"node02 sim0/1: unusual firmware"}},
		"interfaces": {fleet{hosts: 1, ports: 3, nic: func(_, port int, n *nic) {
			n.Device, n.MTU = []string{"eth0", "eth1", "lo"}[port], []int{1500, 1500, 65536}[port]
		}}, nil},
		"per-QP sets": {fleet{hosts: 1, ports: 4, nic: on(1, 3, func(n *nic) { pausing(n); n.QPSet = &schema.QPSet{Port: "sim0/1"} })}, nil},
		"saturated": {fleet{hosts: 1, ports: 1, recording: func(_ int, r *capturetest.Recording) {
			for i := range r.Series[4].Samples {
				r.Series[4].Samples[i].Value = 65535
			}
		}}, []string{"node01 sim0/1: a counter is stuck at its top"}},
		"a link that fell": {fleet{hosts: 1, ports: 1, recording: func(_ int, r *capturetest.Recording) {
			r.Events = []schema.Event{{TimeNs: epoch.UnixNano() + 1e9, Kind: schema.PortChanged, Device: "sim0/1", Detail: "lanes from 4 to 2"}}
		}}, []string{"node01 sim0/1: changed during the capture"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := reportOf(t, test.write(t), query.Selection{})
			var titles []string
			for _, f := range slices.Concat(r.findings, r.flaws) {
				titles = append(titles, f.Title)
			}
			if diff := cmp.Diff(test.want, titles); diff != "" {
				t.Error(diff)
			}
			if calm := strings.Contains(string(htmlOf(t, r)), "Nothing stands out"); calm != (test.want == nil) {
				t.Errorf("says that nothing stands out: %v", calm)
			}
		})
	}
}

func TestErrorsOnEveryPortAreNoted(t *testing.T) {
	r := reportOf(t, fleet{hosts: 4, ports: 1, nic: func(_, _ int, n *nic) { n.errors = steady(50) }}.write(t), query.Selection{})
	if want := []string{"Errors rose without standing out from peers: symbol_error on 4 ports."}; len(r.findings) > 0 || !slices.Equal(r.notes, want) {
		t.Errorf("%d findings, and the notes %q", len(r.findings), r.notes)
	}
}

func TestFindingsKeepToTheRange(t *testing.T) {
	dir := fleet{hosts: 3, ports: 1,
		nic: on(1, 0, func(n *nic) {
			n.paused = func(at time.Duration) float64 { return 1e6 + 500e6*float64(at/time.Second) }
		}),
		recording: func(_ int, r *capturetest.Recording) {
			r.Events = []schema.Event{{TimeNs: epoch.UnixNano() + 15e8, Kind: schema.DeviceRemoved, Device: "sim0/1"}}
		},
	}.write(t)
	mark(t, dir, "calm", 0)
	mark(t, dir, "storm", time.Second)
	for i, selection := range []query.Selection{{Phase: "calm"}, {Phase: "storm"}, {To: epoch.Add(time.Second)}, {From: epoch.Add(time.Second)}} {
		if got := len(reportOf(t, dir, selection).findings); got != i%2*2 {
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
		r.FileCuts = []int64{epoch.Add(length / 3).UnixNano(), epoch.Add(length / 2).UnixNano()}
	}
	for want, test := range map[string]struct {
		change func(*capturetest.Recording)
		spoil  func(middle string) error
	}{
		`without a sample.* on node02\.`:       {change: cut(100, 150)},
		`starts late or ends early.* node02`:   {change: cut(200, 301)},
		`no proper end on node02`:              {change: func(r *capturetest.Recording) { r.Unfinished = true }},
		`0 missed, 7 dropped`:                  {change: func(r *capturetest.Recording) { r.Streams[0].Dropped = 7 }},
		`Files are missing.* on node02\.`:      {inThree, os.Remove},
		`(?s)not be read.*node02-.*2\.parquet`: {inThree, func(middle string) error { return os.Truncate(middle, 100) }},
	} {
		dir := fleet{hosts: 2, ports: 1, interval: 100 * time.Millisecond, length: length, recording: func(host int, r *capturetest.Recording) {
			if host == 2 {
				test.change(r)
			}
		}}.write(t)
		if test.spoil != nil {
			middle, _ := filepath.Glob(filepath.Join(dir, "node02-*-000002.parquet"))
			check(t, test.spoil(middle[0]))
		}
		if page := htmlOf(t, reportOf(t, dir, query.Selection{})); !regexp.MustCompile(want).Match(page) {
			t.Errorf("no finding matches %s", want)
		}
	}
}
