package report

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/internal/capture/capturetest"
	"github.com/rdmarec/rdmarec/internal/fleettest"
	"github.com/rdmarec/rdmarec/query"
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
