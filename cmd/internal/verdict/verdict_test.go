package verdict

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func diagnosisOf(t *testing.T, fleet fleettest.Fleet) *diagnose.Diagnosis {
	t.Helper()
	c, err := query.Open(t.Context(), fleet.Write(t))
	if err != nil {
		t.Fatal(err)
	}
	d, err := diagnose.Diagnose(t.Context(), c, query.Selection{})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func printed(t *testing.T, d *diagnose.Diagnosis, format table.Format, all bool) string {
	t.Helper()
	var out strings.Builder
	if err := Print(&out, format, d, all); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestSummaries(t *testing.T) {
	pausing := func(n *fleettest.NIC) { n.Paused = fleettest.Steady(50e6) }
	erring := func(n *fleettest.NIC) { n.Errors = fleettest.Steady(3) }
	for want, fleet := range map[string]fleettest.Fleet{
		"node02 sim0/1 has more congestion than its peers: tx_paused_ns rose by 100 ms (5.0% of the time), at 50 times the rate of 1 peer.": {
			Hosts: 2, Ports: 1, NIC: fleettest.On(2, 0, pausing),
		},
		"node01 sim0/1 has more errors than its peers: symbol_error rose by 6, and not at all on 3 peers.": {
			Hosts: 4, Ports: 1, NIC: fleettest.On(1, 0, erring),
		},
		"node01 sim0/1 counted errors: symbol_error rose by 6, with too few peers to tell whether that is usual.": {
			Hosts: 1, Ports: 1, NIC: fleettest.On(1, 0, erring),
		},
		`node03 sim0/1 is set up unlike most peers: the firmware is \x1b[2J, not 1.0.`: {
			Hosts: 3, Ports: 1, NIC: fleettest.On(3, 0, func(n *fleettest.NIC) { n.Firmware = "\x1b[2J" }),
		},
	} {
		if found := diagnosisOf(t, fleet).Findings; len(found) != 1 || Summary(&found[0]) != want {
			t.Errorf("%d findings, want one that says %q", len(found), want)
		}
	}
}

func TestAThousandHostsFitAScreen(t *testing.T) {
	d := diagnosisOf(t, fleettest.Fleet{Hosts: 1000, Ports: 1,
		NIC: func(host, _ int, n *fleettest.NIC) {
			switch host % 10 {
			case 0:
				n.Paused = fleettest.Steady(50e6)
			case 1:
				n.Errors = fleettest.Steady(5)
			case 2:
				n.Firmware = fmt.Sprint("2.", host)
			}
		},
		Recording: func(host int, r *capturetest.Recording) { r.Unfinished = host > 500 },
	})
	brief := printed(t, d, table.Table, false)
	if lines := strings.Count(brief, "\n"); lines > 24 || !strings.Contains(brief, "--all shows 97 more findings: setup.") {
		t.Errorf("%d lines:\n%s", lines, brief)
	}
	for _, whole := range []string{printed(t, d, table.Table, true), printed(t, d, table.JSON, false), printed(t, d, table.CSV, false)} {
		for host := 10; host < 1000; host += 10 {
			if name := fmt.Sprintf("node%02d", host); !strings.Contains(whole, name) {
				t.Fatalf("%s is not listed in %.60q", name, whole)
			}
		}
	}
}
