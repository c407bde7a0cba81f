package diagnose

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
)

// slowShare is the share of its peers' rate under which a link counts as slow.
const slowShare = 0.8

// findSlowest looks among a row's busy lanes for the link that held it back. The selection is that of their bytes.
func (r *SweepRow) findSlowest(ctx context.Context, c *query.Capture, selection query.Selection, busy []lane) (err error) {
	slow := atLowLinkSpeed(busy)
	if len(slow) == 0 {
		selection.From, selection.To = time.Unix(0, r.StartNs), time.Unix(0, r.EndNs)
		if slow, err = withoutShares(ctx, c, selection, slowerThanPeers(busy)); err != nil {
			return err
		}
	}
	ports := lists.GroupBy(slow, lane.port)
	// The other end of a slow link's traffic is as slow, but in one direction only.
	if both := lists.Filter(ports, func(lanes []lane) bool { return len(lanes) == 2 }); len(both) > 0 {
		ports = both
	}
	// An interface is not paused by a slow receiver, as an RDMA port is, so a slow sender is itself the cause.
	if senders := lists.Filter(ports, func(lanes []lane) bool {
		return slices.ContainsFunc(lanes, lane.sends) && strings.HasPrefix(lanes[0].Counter, "net.")
	}); len(senders) > 0 {
		ports = senders
	}
	links := lists.Map(ports, func(lanes []lane) Link {
		return Link{Port: lanes[0].port(), Tx: lanes[len(lanes)-1].sends(), Rx: !lanes[0].sends()}
	})
	if len(links) == 1 {
		r.Slowest, r.SlowestRate = &links[0], math.Round(ports[0][len(ports[0])-1].rate)
	} else {
		r.Suspects = links
	}
	return nil
}

// atLowLinkSpeed returns the lanes that fill a link which is slower than most. Back-pressure may make all others as slow.
func atLowLinkSpeed(busy []lane) []lane {
	usual := medianBy(busy, func(l lane) float64 { return l.Full() }).Full()
	return lists.Filter(busy, func(l lane) bool {
		return l.Full() < slowShare*usual && l.rate > slowShare*l.Full() && l.rate < 1.1*l.Full()
	})
}

// slowerThanPeers returns the lanes that never reach their peers' rate. A low rate while
// busy is not enough: a healthy port has one too if much of its traffic comes from a slow one.
func slowerThanPeers(busy []lane) []lane {
	interval := func(l lane) float64 { return l.busySeconds / float64(l.busySamples) }
	peer, usualInterval := medianBy(busy, func(l lane) float64 { return l.top }), interval(medianBy(busy, interval))
	usualSeconds := medianBy(busy, func(l lane) float64 { return l.busySeconds }).busySeconds
	return lists.Filter(busy, func(l lane) bool {
		// Bursts of a few samples look lower than they are, and more so on a port that is read less often.
		measurable := l.innerSamples >= 2*fewestSamples && 3*l.innerSamples > 2*l.busySamples && interval(l) < 1.25*usualInterval &&
			l.smeared < l.bytes/4
		return measurable && l.isSlowerThan(peer) && l.busySeconds > 0.75*usualSeconds && lagsItsDirection(l, busy)
	})
}

func (l lane) isSlowerThan(peer lane) bool {
	return l.top < slowShare*peer.top && l.rate < slowShare*peer.rate
}

// lagsItsDirection compares a lane with those of other ports in the same direction. A port may well receive less than it sends.
func lagsItsDirection(l lane, busy []lane) bool {
	peers := lists.Filter(busy, func(other lane) bool { return other.sends() == l.sends() && other.port() != l.port() })
	return len(peers) > 0 && l.isSlowerThan(medianBy(peers, func(peer lane) float64 { return peer.top }))
}

// withoutShares drops each lane that only ever ran while a faster one in the other direction did.
// It may then get just a share of that link, as each of two senders to one receiver does.
func withoutShares(ctx context.Context, c *query.Capture, selection query.Selection, slow []lane) ([]lane, error) {
	if len(slow) == 0 {
		return nil, nil
	}
	grid, err := c.Grid(ctx, selection, query.Shape{Step: smoothedSamples * slow[0].Resolution})
	if err != nil {
		return nil, err
	}
	type watch struct {
		lane
		column, busy int
		// faster counts, for each column, the busy windows in which that ran faster.
		faster []int32
	}
	watches := lists.Map(slow, func(l lane) *watch {
		column := slices.IndexFunc(grid.Series, func(s query.Series) bool { return s.Host == l.Host && s.Device == l.Device && s.Counter == l.Counter })
		return &watch{lane: l, column: column, faster: make([]int32, len(grid.Series))}
	})
	watches = lists.Filter(watches, func(w *watch) bool { return w.column >= 0 })
	err = grid.Rows(ctx, func(row query.GridRow) error {
		for _, w := range watches {
			if !(row.Rates[w.column] > w.top/2) {
				continue
			}
			w.busy++
			for column, rate := range row.Rates {
				if other := &grid.Series[column]; slowShare*rate > w.top && other.Host != w.Host && other.Direction() != "" && other.Direction() != w.Direction() {
					w.faster[column]++
				}
			}
		}
		return nil
	})
	watches = lists.Filter(watches, func(w *watch) bool { return 10*int(slices.Max(w.faster)) < 8*w.busy })
	return lists.Map(watches, func(w *watch) lane { return w.lane }), err
}
