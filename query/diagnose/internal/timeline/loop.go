package timeline

import (
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// findChain returns a loop of a flow. Each part that shows none costs one of the budget.
func findChain(f flow, bin float64, budget *int) (chain, bool) {
	const mostPauses = 20_000
	var search func(part flow, fewestTurns int) (chain, bool)
	search = func(part flow, fewestTurns int) (chain, bool) {
		if len(part) <= fewestTurns || *budget <= 0 {
			return chain{}, false
		}
		cut, isBreak := part.longestBreak()
		if !isBreak && len(part) > mostPauses {
			cut = len(part) / 2
		}
		// Jobs that follow each other may have a common multiple of their steps, so each side of a break is tried first.
		// Noise has stretches that look like a short loop by chance, so a side's loop must be longer.
		if isBreak || len(part) > mostPauses {
			sides := []flow{part[:cut+1], part[cut:]}
			if len(sides[1]) > len(sides[0]) {
				slices.Reverse(sides)
			}
			turns := 2*limit.fewestSteps - 2
			if part[cut].Length() > limit.jobGap {
				turns = fewestTurns
			}
			for _, side := range sides {
				if c, ok := search(side, turns); ok {
					return c, true
				}
			}
		}
		if c, ok := loopOf(f, part[:min(len(part), mostPauses)], 0, bin); ok && c.turns() >= fewestTurns {
			// A loop that explains little, or is often broken, may be the microbatches of one step.
			covered := float64(c.turns()) * c.bytes
			if hidden := stat.Share(c.pauses, func(p pause) bool { return p.Length() == 0 }); hidden > 0.05 {
				covered = 4 * c.bytes
			}
			if !isBreak && 3*covered < part[len(part)-1].bytes-part[0].bytes {
				if outer, ok := loopOf(f, part[:min(len(part), mostPauses)], covered, bin); ok {
					return outer, true
				}
			}
			return c, true
		}
		*budget--
		return chain{}, false
	}
	return search(f, limit.fewestSteps)
}

// loopOf follows the period of a part through its whole flow.
func loopOf(f, part flow, leastBytes, bin float64) (chain, bool) {
	p, ok := periodOf(part, leastBytes)
	if !ok {
		return chain{}, false
	}
	c := chainOf(f, part, p)
	return c, c.isLoop(bin) && c.repeatsIn(f)
}

// longestBreak returns the place of the longest pause, and whether it may lie between jobs: few are nearly as long, and they do not come evenly.
func (f flow) longestBreak() (place int, isBreak bool) {
	const shortest = 0.5
	place = 1
	for i := 1; i < len(f)-1; i++ {
		if f[i].Length() > f[place].Length() {
			place = i
		}
	}
	long := lists.Filter(f.inner(), func(p pause) bool { return p.Length() > f[place].Length()/2 })
	if f[place].Length() < shortest || 8*len(long) > len(f) {
		return place, false
	}
	var amounts []float64
	for i := 1; i < len(long); i++ {
		amounts = append(amounts, long[i].bytes-long[i-1].bytes)
	}
	// A step may have several long pauses, and so a few amounts between them.
	amounts = stat.Sample(amounts, 61)
	recurs := func(a float64) bool {
		return stat.Share(amounts, func(b float64) bool { return stat.Near(a, b, 0.1) })*float64(len(amounts)) >= max(2.5, float64(len(amounts))/5)
	}
	return place, stat.Share(amounts, recurs) < 0.7
}

func (c chain) isLoop(bin float64) bool {
	usual := c.seconds()
	return c.turns() >= limit.fewestSteps && usual >= limit.fewestBins*bin &&
		stat.Share(c.lengths(), func(length float64) bool { return stat.Near(length, usual, 0.45) }) >= 0.75
}

// repeatsIn reports whether the pattern holds all along the chain, and not only in the part in which it was found.
func (c chain) repeatsIn(f flow) bool {
	p := patternOf(f[f.at(c.span().Start):f.at(c.span().End)])
	return c.loose || p.mismatch(c.bytes, p.reachAt(c.bytes)) <= limit.mismatch
}

// inner returns the loop within a loop whose turns are all alike but one, as when a simulation
// rebuilds its lists or a job writes a checkpoint every so many steps.
func (c chain) inner(f flow, bin float64) (chain, bool) {
	const fewest, filled, slowTurns, slowSeconds = 5, 0.8, 8, 0.1
	between := func(k int) flow { return f[f.at(c.pauses[k].End-bin/2) : f.at(c.pauses[k+1].Start)+1] }
	part := between(c.turns() / 2)
	if len(part) <= fewest {
		return c, false
	}
	bytes, mismatch := repeatOf(part.inner(), 0)
	if mismatch > limit.mismatch/2 {
		return c, false
	}
	in := chain{period: period{bytes: bytes}}
	within := chainOf(part, part[len(part)/2:len(part)/2+1], in.period)
	seconds, turns := within.seconds(), float64(within.turns())
	steady := stat.Share(within.lengths(), func(length float64) bool { return stat.Near(length, seconds, 0.25) }) >= 0.7
	if !steady || turns < fewest || (turns+2)*bytes < 0.95*c.bytes || turns*seconds < filled*c.seconds() && (turns < slowTurns || seconds < slowSeconds) {
		return c, false
	}
	// The odd turn may move other amounts, so the inner loop is followed anew from each outer pause.
	usual, loose := stat.MedianOf(within.pauses, pause.Length), period{bytes, true}
	for k, outer := range c.pauses {
		at := f.at(outer.End - bin/2)
		if k == 0 {
			in.pauses = f.walk(at, -1, loose, usual, 0)
			slices.Reverse(in.pauses)
		}
		until := math.Inf(1)
		if k < c.turns() {
			until = c.pauses[k+1].bytes - bytes/2
		}
		in.pauses = append(append(in.pauses, outer), f.walk(at, 1, loose, usual, until)...)
	}
	return in, in.isLoop(bin)
}
