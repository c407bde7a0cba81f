package report

import (
	"slices"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
)

func TestAShortLastWindowIsDrawnAsTheTableHasIt(t *testing.T) {
	// Each 100 ms starts with 20 ms at 200 Gb/s, and the capture ends 20 ms into the eleventh.
	dir := fleettest.Fleet{Hosts: 1, Ports: 1, Interval: time.Millisecond, Length: 1020 * time.Millisecond, NIC: func(_, _ int, n *fleettest.NIC) {
		n.Tx = func(at time.Duration) float64 {
			if at%(100*time.Millisecond) < 20*time.Millisecond {
				return 200 * fleettest.Gbps
			}
			return 0
		}
	}}.Write(t)
	c, err := query.Open(t.Context(), dir)
	check(t, err)
	whole, joined := encode(40e9), encode(200e9*40/120)
	for from, want := range map[time.Duration][]code{0: {whole, joined}, 90 * time.Millisecond: {encode(200e9 * 20 / 110), whole, joined}} {
		r, err := read(t.Context(), c, query.Selection{Counters: []string{"tx_bytes"}, From: fleettest.Epoch.Add(from)}, query.Shape{Step: 100 * time.Millisecond})
		check(t, err)
		l := r.lines[0]
		if drawn := slices.Compact(l.stretches[0].Rates); !slices.Equal(drawn, want) || encode(8*l.Max) != joined {
			t.Errorf("from %v, the chart has the codes %v and the table's maximum %v, want %v", from, drawn, encode(8*l.Max), want)
		}
	}
}
