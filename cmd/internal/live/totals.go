package live

import (
	"math"
	"slices"
	"time"
)

// BusyShares are the shares of a link above which [Totals.BusySeconds] counts time.
var BusyShares = [...]float64{0.5, 0.9}

// totalsDelay is enough for a sample to be committed and read.
const totalsDelay = 2 * time.Second

// Totals count from the start of a [Follower] or [Receiver].
type Totals struct {
	Increase float64
	// BusySeconds has the time that a port's bytes spent above each of [BusyShares].
	BusySeconds [len(BusyShares)]float64
}

// A checkpoint has the totals up to a sample, and the time at which they are to be shown.
type checkpoint struct {
	Totals
	due time.Time
}

// TotalsAt returns the totals as they were two seconds before a time, or the latest that are known. They never fall as time goes on.
//
// Samples come a second at a time. A total that rose in such lumps would put a rate between
// two scrapes, 5 s apart, out by a fifth. So it rises evenly through each lump instead.
func (s *Series) TotalsAt(now time.Time) Totals {
	next := slices.IndexFunc(s.checkpoints.all, func(c checkpoint) bool { return c.due.After(now) })
	switch next {
	case -1:
		return s.Totals
	case 0:
		return s.checkpoints.all[0].Totals
	}
	from, to := s.checkpoints.all[next-1], s.checkpoints.all[next]
	share := float64(now.Sub(from.due)) / float64(to.due.Sub(from.due))
	between := func(from, to float64) float64 { return min(from+share*(to-from), to) }
	totals := Totals{Increase: math.Floor(between(from.Increase, to.Increase))}
	for i := range totals.BusySeconds {
		totals.BusySeconds[i] = between(from.BusySeconds[i], to.BusySeconds[i])
	}
	return totals
}

// checkpoints are those of one series that are still needed, in time order.
type checkpoints struct {
	all []checkpoint
	// end is the time up to which the last has counted.
	end time.Time
}

// with adds the totals up to a time of this machine's clock, if that is new. Earlier views keep what they have.
func (c checkpoints) with(totals Totals, end, now time.Time) checkpoints {
	if end.Equal(c.end) || len(c.all) == 0 && totals == (Totals{}) {
		return checkpoints{c.all, end}
	}
	// This keeps the monotonic clock of now, which no step of the wall clock can set back.
	due := now.Add(min(end.Sub(now), 0) + totalsDelay)
	kept := c.all
	if len(kept) == 0 {
		kept = []checkpoint{{due: due.Add(-time.Second)}}
	}
	for len(kept) > 1 && !kept[1].due.After(now) {
		kept = kept[1:]
	}
	if last := kept[len(kept)-1].due; last.After(due) {
		due = last
	}
	return checkpoints{slices.Concat(kept, []checkpoint{{totals, due}}), end}
}
