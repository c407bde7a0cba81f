package report

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

func TestNamesThePausingAndTheSlowPortFirst(t *testing.T) {
	dir := fleettest.Fleet{Hosts: 64, Ports: 8,
		NIC: func(host, port int, n *fleettest.NIC) {
			// The collective slows every port alike, and healthy ports differ a little.
			n.Paused = fleettest.Steady(1e6 * (0.5 + float64((host+port)%3)/2))
			fleettest.On(17, 3, func(n *fleettest.NIC) { n.Paused = fleettest.Steady(50e6) })(host, port, n)
			fleettest.On(42, 5, fleettest.HalfSpeed)(host, port, n)
		},
		Recording: func(host int, r *capturetest.Recording) { r.Unfinished = host == 1 },
	}.Write(t)
	page := string(htmlOf(t, reportOf(t, dir, query.Selection{})))

	_, body, _ := strings.Cut(page, "<main>")
	if named := regexp.MustCompile(`node\d+( sim\d/1)?`).FindAllString(body, 3); !slices.Equal(named, []string{"node17 sim3/1", "node42 sim5/1", "node01"}) {
		t.Errorf("the page first names %q", named)
	}
	for _, want := range []string{
		"tx_paused_ns rose by 100 ms (5.0% of the time), at 50 times the median rate of 511 peers.",
		"the link speed is 100 Gb/s, not 200 Gb/s; the link width is 2 lanes, not 4 lanes.", "Simulated data",
	} {
		if !strings.Contains(body, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestAPortIsDownOnlyOnceItWentDown(t *testing.T) {
	down := fleettest.Epoch.Add(1500 * time.Millisecond)
	dir := fleettest.Fleet{Hosts: 3, Ports: 1, Recording: func(host int, r *capturetest.Recording) {
		if host != 2 {
			return
		}
		r.GroupCuts = []int64{down.UnixNano()}
		r.Commit = func(endNs int64, progress *schema.Progress) {
			if endNs > down.UnixNano() {
				progress.Ports[0].State, progress.Ports[0].BitsPerSecond = "DOWN", 40e9
				progress.Events = []schema.Event{{TimeNs: down.UnixNano(), Kind: schema.PortChanged, Device: "sim0/1", Detail: "state from ACTIVE to DOWN"}}
			}
		}
	}}.Write(t)
	if page := htmlOf(t, reportOf(t, dir, query.Selection{To: fleettest.Epoch.Add(time.Second)})); regexp.MustCompile(`\bDOWN\b|40.0 Gb/s`).Match(page) {
		t.Error("the first second's report speaks of what came later")
	}
	whole := reportOf(t, dir, query.Selection{})
	if f := whole.diagnosis.Findings[0]; f.Kind != diagnose.Setup || !f.Start.Equal(down) || whole.ports[1].linkSpeed() != 200e9 {
		t.Errorf("found %s from %v, on a link of %d b/s", f.Kind, f.Start, whole.ports[1].linkSpeed())
	}
}

func TestAClockAt1970LeavesTheChartsAlone(t *testing.T) {
	ring := lateRing(20 * time.Second) // too long to be kept whole
	ring.Recording = func(host int, r *capturetest.Recording) {
		for _, s := range r.Series {
			for i := range s.Samples {
				s.Samples[i].TimeNs -= int64(host/4) * (fleettest.Epoch.UnixNano() - 1e9)
			}
		}
	}
	r := reportOf(t, ring.Write(t), query.Selection{})
	page := string(htmlOf(t, r))
	if d := r.data(); d.Start != 0 || d.End != 20 || !strings.Contains(page, "node04 was recorded 56 years before") || strings.Contains(page, "starts late") {
		t.Errorf("the charts run from %v to %v s, under the findings %+v", d.Start, d.End, r.findings)
	}
}
