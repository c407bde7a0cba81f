package query_test

import (
	"cmp"
	"math"
	"math/big"
	"slices"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/schema"
)

// This file restates docs/numbers.md as plainly as it can, with everything in
// memory. It leaves out slow refreshes, which are tested against the true flow.

type stretch struct {
	from, to int64
	increase uint64
	rate     float64
}

func overlap(a, b stretch) int64 { return max(min(a.to, b.to)-max(a.from, b.from), 0) }

func distinct(samples []capturetest.Sample) []capturetest.Sample {
	return slices.CompactFunc(slices.Clone(samples), func(a, b capturetest.Sample) bool { return a.TimeNs == b.TimeNs })
}

func naiveIntervals(series capturetest.Series, usualReadNs int64) (all []stretch) {
	samples := distinct(series.Samples)
	doubt := func(s capturetest.Sample) int64 { return max(s.ReadNs-usualReadNs, 0) }
	start, gathered := samples[0], uint64(0)
	leftOver := func(end capturetest.Sample) {
		if gathered > 0 {
			all = append(all, stretch{start.TimeNs, end.TimeNs, gathered, math.NaN()})
		} else if end.TimeNs > start.TimeNs {
			all = append(all, stretch{start.TimeNs, end.TimeNs, 0, 0})
		}
	}
	for i, s := range samples[1:] {
		last := samples[i]
		increase, change := series.Increase(last.Value, s.Value, s.TimeNs-last.TimeNs)
		if s.Restart {
			increase, change = 0, schema.Reset
		}
		switch length := s.TimeNs - start.TimeNs; {
		case change == schema.Reset || change == schema.Saturated:
			leftOver(last)
			all = append(all, stretch{last.TimeNs, s.TimeNs, increase, math.NaN()})
		case series.Kind == schema.Gauge:
			middle := last.TimeNs + length/2
			all = append(all, stretch{last.TimeNs, middle, 0, float64(int64(last.Value))}, stretch{middle, s.TimeNs, 0, float64(int64(s.Value))})
		case length >= 5*(doubt(start)+doubt(s)):
			all = append(all, stretch{start.TimeNs, s.TimeNs, gathered + increase, float64(gathered+increase) / (float64(length) / 1e9)})
		default:
			gathered += increase
			continue
		}
		start, gathered = s, 0
	}
	leftOver(samples[len(samples)-1])
	return all
}

func naiveDelta(intervals, spans []stretch) *big.Int {
	sum := new(big.Int)
	for _, v := range intervals {
		until := func(ns int64) *big.Int {
			share := new(big.Int).SetUint64(v.increase)
			share.Mul(share, big.NewInt(ns-v.from)).Add(share, big.NewInt((v.to-v.from)/2))
			return share.Div(share, big.NewInt(v.to-v.from))
		}
		for _, span := range spans {
			if overlap(v, span) > 0 {
				sum.Add(sum, until(min(v.to, span.to))).Sub(sum, until(max(v.from, span.from)))
			}
		}
	}
	return sum
}

// A level is a rate and how long it held.
type level struct {
	rate float64
	ns   int64
}

func naiveLevels(intervals, spans []stretch) (levels []level) {
	for _, v := range intervals {
		for _, span := range spans {
			if ns := overlap(v, span); ns > 0 && !math.IsNaN(v.rate) {
				levels = append(levels, level{v.rate, ns})
			}
		}
	}
	return levels
}

// naiveRunning leaves out the second in which members start, and that in which they end.
func naiveRunning(members [][]stretch) stretch {
	var starts, ends []int64
	for _, intervals := range members {
		starts, ends = append(starts, intervals[0].from), append(ends, intervals[len(intervals)-1].to)
	}
	first, last := slices.Min(starts), slices.Max(ends)
	return stretch{
		from: slices.Max(slices.DeleteFunc(starts, func(ns int64) bool { return ns > first+second })),
		to:   slices.Min(slices.DeleteFunc(ends, func(ns int64) bool { return ns < last-second })),
	}
}

// naiveWindow adds up members, which must leave no time between them in which none runs.
func naiveWindow(members [][]stretch, window stretch) level {
	running := naiveRunning(members)
	window.from, window.to = max(window.from, running.from), min(window.to, running.to)
	var amount float64
	var unratedNs int64
	for _, intervals := range members {
		first, _ := slices.BinarySearchFunc(intervals, window.from, func(v stretch, ns int64) int { return cmp.Compare(v.to, ns) })
		for i := first; i < len(intervals) && intervals[i].from < window.to; i++ {
			if v := intervals[i]; math.IsNaN(v.rate) {
				unratedNs += overlap(v, window)
			} else {
				amount += v.rate * float64(overlap(v, window))
			}
		}
	}
	ns := overlap(running, window) - unratedNs
	if ns <= 0 || unratedNs > 0 && len(members) > 1 {
		return level{math.NaN(), 0}
	}
	return level{amount / float64(ns), ns}
}

func naiveWindows(members [][]stretch, spans []stretch, stepNs int64) (levels []level) {
	for _, span := range spans {
		for ns := span.from / stepNs * stepNs; ns < span.to; ns += stepNs {
			if l := naiveWindow(members, stretch{from: max(ns, span.from), to: min(ns+stepNs, span.to)}); l.ns > 0 {
				if levels = append(levels, l); len(levels) > 1 && 2*levels[len(levels)-2].ns < stepNs {
					levels = joinLastTwo(levels)
				}
			}
		}
	}
	if len(levels) > 1 && 2*levels[len(levels)-1].ns < stepNs {
		return joinLastTwo(levels)
	}
	return levels
}

func joinLastTwo(levels []level) []level {
	a, b := levels[len(levels)-2], levels[len(levels)-1]
	return append(levels[:len(levels)-2], level{(a.rate*float64(a.ns) + b.rate*float64(b.ns)) / float64(a.ns+b.ns), a.ns + b.ns})
}

type naiveRates struct {
	seconds, min, mean, max, activeSeconds float64
	percentiles                            []float64
}

func naiveStatistics(levels []level, percentiles []float64) naiveRates {
	if len(levels) == 0 {
		return naiveRates{0, math.NaN(), math.NaN(), math.NaN(), 0, slices.Repeat([]float64{math.NaN()}, len(percentiles))}
	}
	slices.SortFunc(levels, func(a, b level) int { return cmp.Compare(a.rate, b.rate) })
	r := naiveRates{min: levels[0].rate, max: levels[len(levels)-1].rate}
	var totalNs int64
	for _, l := range levels {
		totalNs += l.ns
		r.mean += l.rate * float64(l.ns)
		if l.rate != 0 {
			r.activeSeconds += float64(l.ns) / 1e9
		}
	}
	r.seconds, r.mean = float64(totalNs)/1e9, r.mean/float64(totalNs)
	for _, p := range percentiles {
		var ns int64
		r.percentiles = append(r.percentiles, levels[slices.IndexFunc(levels, func(l level) bool {
			ns += l.ns
			return ns*1000 >= int64(math.Round(p*10))*totalNs
		})].rate)
	}
	return r
}
