package diagnose_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// The job stands still from 2.25 s to 3.45 s, and link_downed is read once a second, at any phase.
func TestAFlapInAStallRoseByOne(t *testing.T) {
	const ms = time.Millisecond
	traffic := func(at time.Duration) float64 {
		if at >= 2250*ms && at < 3450*ms || at%(400*ms) < 250*ms {
			return 0
		}
		return 160 * fleettest.Gbps
	}
	for phase := time.Duration(0); phase < time.Second; phase += 200 * ms {
		dir := fleettest.Fleet{
			Hosts: 4, Ports: 1, Interval: 5 * ms, Length: 10 * time.Second,
			NIC: func(_, _ int, n *fleettest.NIC) { n.Tx, n.Rx = traffic, traffic },
			Recording: func(host int, r *capturetest.Recording) {
				downed := fleettest.Sampled(schema.Series{Counter: "link_downed", Group: schema.Errors, Stream: 1}, "sim0/1",
					fleettest.Every(time.Second, phase, 10*time.Second), func(at time.Duration) float64 {
						if host == 2 && at <= 2300*ms && at+time.Second > 2300*ms {
							return 1
						}
						return 0
					})
				r.Series, r.Streams = append(r.Series, downed), append(r.Streams, schema.Stream{ID: 1, Device: "sim0/1", IntervalNs: 1e9})
			},
		}.Write(t)
		var said []string
		for _, f := range diagnosisOf(t, dir, query.Selection{}).Loop.Findings {
			for _, r := range f.Job.Moved {
				said = append(said, fmt.Sprint(f.Kind, " ", r.Host, " ", r.Counter, " +", r.Delta))
			}
		}
		if !slices.Equal(said, []string{"stall node02 link_downed +1"}) {
			t.Errorf("read %v into each second: %q", phase, said)
		}
	}
}
