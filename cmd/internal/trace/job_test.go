package trace

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
)

// twoJobs has a ring of four with steps of 200 ms, in which node02 joins at 140 ms and the others at 100 ms.
// Three more hosts have steps of 130 ms.
func twoJobs(t *testing.T) traceFile {
	sending := func(host int) fleettest.Rate {
		return func(at time.Duration) float64 {
			if ms := at.Milliseconds() % 200; ms >= 150 || host == 2 && ms >= 140 || host != 2 && ms >= 100 && ms < 110 {
				return 160 * fleettest.Gbps
			}
			return 0
		}
	}
	dir := fleettest.Fleet{Hosts: 7, Ports: 1, Interval: time.Millisecond, Length: 4050 * time.Millisecond, NIC: func(host, _ int, n *fleettest.NIC) {
		if n.Tx, n.Rx = sending(host), sending((host+2)%4+1); host > 4 {
			n.Tx = func(at time.Duration) float64 { return float64(at.Milliseconds()%130/100) * 90 * fleettest.Gbps }
			n.Rx = n.Tx
		}
	}}.Write(t)
	c, err := query.Open(t.Context(), dir)
	check(t, err)
	return export(t, c, Request{})
}

func TestADelayLiesUnderItsHost(t *testing.T) {
	f := twoJobs(t)
	f.BaseTimeNanoseconds += startNs - fleettest.Epoch.UnixNano()
	delays := f.list("node02 (simulated)", "late-host")
	isAmiss := func(delay string) bool {
		var startMs, ms float64
		_, err := fmt.Sscanf(delay, "%f+%f", &startMs, &ms)
		return err != nil || math.Abs(math.Mod(startMs, 200)-100) > 1 || math.Abs(ms-40) > 1
	}
	if len(delays) < 18 || slices.ContainsFunc(delays, isAmiss) {
		t.Errorf("node02 has the delays %q", delays)
	}
	expect(t, f.list("node01 (simulated)", "late-host"))
	findings := lists.Filter(f.TraceEvents, func(e traceEvent) bool { return e.Cat == "rdmarec.finding" })
	if len(findings) != 1 || !strings.HasPrefix(findings[0].Name, "late-host in job ") || findings[0].Args["cost_at_least"] != false {
		t.Errorf("the findings are %+v", findings)
	}
}

func TestPerfettoKeepsEachJobsStepsApart(t *testing.T) {
	expect(t, perfetto(t, twoJobs(t).save(t), importErrors, `
		SELECT substr(thread.name, 7) || ': ' || round(avg(dur) / 1e7) || ' cs, at depth ' || max(depth)
		FROM slice JOIN thread_track ON thread_track.id = track_id JOIN thread USING (utid)
		WHERE category = 'rdmarec.step' GROUP BY utid ORDER BY 1`),
		"errors:", "steps: node01, node02, node03 and node04: 20.0 cs, at depth 0", "steps: node05, node06 and node07: 13.0 cs, at depth 0")
}
