package query

import (
	"cmp"
	"context"
	"math/big"
	"runtime"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/schema"
)

// A Burst is a run of time in which a series stayed beyond a threshold.
type Burst struct {
	// Series has the same pointer in all of a series' bursts, and in its summary.
	Series     *Series
	Start, End time.Time
	// Phase is the phase in the middle of the burst.
	Phase string
	// Peak is the rate farthest beyond the threshold: for a stall, the lowest.
	Threshold, Peak, Mean float64
	// Delta is the increase, or nil for a gauge.
	Delta *big.Int
	// Moved lists the port's congestion and error counters that rose during the burst.
	// Near lists those that rose around it, and were read too slowly to tell more.
	Moved, Near []Movement
	// Uncertain is set if runs of missed reads take half of its time or more, so that it may have been shorter and higher.
	Uncertain bool
}

// A Movement is what a counter rose by.
type Movement struct {
	Counter string
	Unit    schema.Unit
	Delta   *big.Int
}

// A BurstSummary sums up the bursts of one series.
type BurstSummary struct {
	Series *Series
	// Threshold is in the series' units a second. It is NaN if it does not apply
	// to the series, which then was not searched.
	Threshold               float64
	Count                   int64
	Shortest, Mean, Longest time.Duration
	// TimeShare and DeltaShare are the bursts' shares of the time that has a rate, and of the increase.
	TimeShare, DeltaShare float64
	// Idle is set for a counter that has a rate, and stood still.
	Idle bool
}

// BurstOptions say what counts as one burst.
type BurstOptions struct {
	Threshold Threshold
	// Step takes rates over windows of this length, as in a [Shape].
	Step time.Duration
	// Join makes one of the bursts that are at most this far apart, with the time between them.
	// MinLength then drops those that are shorter than it.
	Join, MinLength time.Duration
}

// BurstsWith yields every burst, those of each series in time order, and stops at
// yield's first error. It looks at the counters that the selection names, else
// at the bytes of traffic, else at all counters.
func (c *Capture) BurstsWith(ctx context.Context, selection Selection, options BurstOptions, yield func(Burst) error) ([]BurstSummary, error) {
	if options.Join < 0 || options.Join > longestStep || options.MinLength < 0 {
		return nil, usage.Errorf("the time between bursts and their least length must be from 0 to %.0fh", longestStep.Hours())
	}
	p, err := c.plan(ctx, selection, Shape{Step: options.Step}, (*schema.Series).IsTrouble)
	if err != nil {
		return nil, err
	}
	tracks := p.burstTracks()
	thresholds, err := p.thresholds(ctx, tracks, options.Threshold)
	if err != nil {
		return nil, err
	}
	search := newBurstSearch(p, tracks, thresholds, options)
	settled := func(ns int64) error { return search.settle(ns, yield) }
	p.expect(search.read)
	if err := p.newScan(search.read, search.take).InStep(ctx, roundNs(search.read), runtime.GOMAXPROCS(0), settled); err != nil {
		return nil, err
	}
	if err := search.finish(yield); err != nil {
		return nil, err
	}
	return search.summaries(), nil
}

// LargestBursts keeps the largest of the bursts that it is given. The zero value keeps none.
type LargestBursts struct {
	// Most is how many it keeps. ByLength ranks them by length, as suits stalls, and not by increase.
	Most     int
	ByLength bool
	// Bursts has the largest first, and of equals the earliest.
	Bursts []Burst
}

// Add takes a burst.
func (l *LargestBursts) Add(b Burst) {
	size := func(b Burst) float64 {
		if l.ByLength {
			return b.End.Sub(b.Start).Seconds()
		}
		return b.End.Sub(b.Start).Seconds() * b.Mean
	}
	i, _ := slices.BinarySearchFunc(l.Bursts, b, func(x, y Burst) int { return cmp.Or(cmp.Compare(size(y), size(x)), x.Start.Compare(y.Start)) })
	if i < l.Most {
		l.Bursts = slices.Insert(l.Bursts[:min(len(l.Bursts), l.Most-1)], i, b)
	}
}
