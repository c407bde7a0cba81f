package drain

import (
	"fmt"
	"testing"

	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/schema"
)

func TestSetsThatHaveGoneLeaveOnlyTheirCounts(t *testing.T) {
	const sets = 100
	l, ids := newLedger(), map[int]bool{}
	for i := range sets {
		port := schema.Port{Device: fmt.Sprint("nic/1/set", i), QPSet: &schema.QPSet{Port: "nic/1"}}
		streams := []*plan.Stream{{Source: "netlink", Key: "fast"}, {Source: "netlink", Key: "slow"}}
		for _, planned := range streams {
			l.Announce(port, planned)
		}
		for _, planned := range streams {
			l.Add(port.Device, planned, nil)
			feeds := l.liveFeeds()
			feeds[0].counts, feeds[0].ended = schema.Counts{Deadlines: 3, Reads: 2, Missed: 1}, true
			progress := l.settle(feeds, Traffic{})
			if s := progress.Streams[0]; ids[s.ID] || s.Device != port.Device || s.Reads != 2 || progress.Ports[0] != port {
				t.Fatalf("set %d is committed as %+v", i, progress)
			}
			ids[progress.Streams[0].ID] = true
		}
	}
	streams, _ := l.Status()
	want := schema.Counts{Deadlines: 6 * sets, Reads: 4 * sets, Missed: 2 * sets}
	if len(streams) != 1 || streams[0].Device != "nic/1/sets" || streams[0].Counts != want || len(l.byKey) != 1 || len(l.ports) != 0 {
		t.Errorf("left are %+v, %d keys and %d ports", streams, len(l.byKey), len(l.ports))
	}
}
