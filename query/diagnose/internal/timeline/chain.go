package timeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A chain holds the same pause of each turn of a loop.
type chain struct {
	period
	pauses []pause
	// weight is that of most of the pauses.
	weight float64
}

func (c chain) turns() int { return max(len(c.pauses)-1, 0) }

// span returns the time from the first turn's traffic to the end of the last one's.
func (c chain) span() Span { return Span{c.pauses[0].End, c.pauses[c.turns()].Start} }

// lengths returns how long the turns took. The first is left out: the start of its pause may be unknown.
func (c chain) lengths() (lengths []float64) {
	for k := 2; k < len(c.pauses); k++ {
		lengths = append(lengths, c.pauses[k].Start-c.pauses[k-1].Start)
	}
	return lengths
}

// seconds returns how long a turn usually takes, from some that are spread over the chain.
func (c chain) seconds() float64 {
	const few = 31
	var lengths []float64
	for k := 2; k < len(c.pauses); k += (1 + len(c.pauses)/few) | 1 {
		lengths = append(lengths, c.pauses[k].Start-c.pauses[k-1].Start)
	}
	return stat.Median(lengths)
}

// weight says how well a pause marks a step's end: it is long, and follows much data.
func (f flow) weight(i int, p period, longest float64) float64 {
	share := 1.0
	if i > 0 {
		share = min((f[i].bytes-f[i-1].bytes)/(0.05*p.bytes), 1)
	}
	return share * min(f[i].Length(), longest)
}

// chainOf follows a period through a flow, from the best of the pauses near the middle of a part of it.
func chainOf(f, part flow, p period) (best chain) {
	const seeds = 4
	middle := part[len(part)/2].bytes
	from, to := max(f.from(middle-1.1*p.bytes), 1), min(f.from(middle+1.1*p.bytes), len(f)-1)
	var places []int
	for i := from; i < to; i++ {
		places = append(places, i)
	}
	slices.SortFunc(places, func(a, b int) int { return cmp.Compare(f.weight(b, p, math.Inf(1)), f.weight(a, p, math.Inf(1))) })
	score := func(c chain) float64 { return c.weight * float64(c.turns()*c.turns()) }
	for _, seed := range places[:min(seeds, len(places))] {
		if slices.Contains(best.pauses, f[seed]) {
			continue
		}
		if c := f.follow(seed, p); score(c) > score(best) {
			best = c
		}
	}
	return best
}

// follow finds the seed's pause in the turns before and after it.
func (f flow) follow(seed int, p period) chain {
	usual := f[seed].Length()
	before := f.walk(seed, -1, p, usual, 0)
	slices.Reverse(before)
	c := chain{period: p, pauses: slices.Concat(before, f[seed:seed+1], f.walk(seed, 1, p, usual, math.Inf(1)))}
	c.weight = stat.Quantile(lists.Map(stat.Sample(c.pauses, 200), func(at pause) float64 {
		return min(f.weight(min(f.from(at.bytes), len(f)-1), p, usual), at.Length())
	}), 0.3)
	return c.oneJob(f, len(before))
}

// walk returns the pauses that come a turn apart from one, in one direction, up to so many bytes.
func (f flow) walk(at int, way float64, p period, usual, until float64) (pauses []pause) {
	for {
		next, turns := f.step(at, way, p, usual)
		if turns == 0 || way*(f[next].bytes-until) > 0 {
			return pauses
		}
		// Missed reads can hide a pause.
		for n := 1; n < turns; n++ {
			bytes := f[at].bytes + (f[next].bytes-f[at].bytes)*float64(n)/float64(turns)
			pauses = append(pauses, pause{Span{f.timeAt(bytes), f.timeAt(bytes)}, bytes})
		}
		pauses, at = append(pauses, f[next]), next
	}
}

// step returns the pause that is some turns on from another, and how many. That is 0 if the loop ends there.
func (f flow) step(at int, way float64, p period, usual float64) (next, turns int) {
	const mostHidden = 3
	for turns := 1; turns <= mostHidden+1; turns++ {
		target, best := f[at].bytes+way*float64(turns)*p.bytes, 0.0
		for i := f.from(target - p.tolerance()); i < len(f) && f[i].bytes <= target+p.tolerance(); i++ {
			off := (f[i].bytes - target) / p.tolerance()
			// The silence at either end may follow a part of another step, so a pause of the usual length is better.
			longest := 1.2 * usual
			if p.loose && (i == 0 || i == len(f)-1) {
				longest = 0.8 * usual
			}
			if score := f.weight(i, p, longest) * (1 - 0.6*off*off); score > best {
				next, best = i, score
			}
		}
		// Missed reads can make a turn's bytes seem a little off.
		if best == 0 && turns == 1 && !p.loose {
			if next, n := f.step(at, way, period{p.bytes, true}, usual); n == 1 && f[next].Length() > usual/2 && f.hasPauseNear(f[next].bytes+way*p.bytes, p) &&
				stat.Near(way*(f[next].bytes-f[at].bytes), p.bytes, limit.looseBytes/2) {
				return next, 1
			}
		}
		// After hidden pauses, only the loop's going on shows that it is no chance.
		if best > 0 && (turns == 1 || f.hasPauseNear(f[next].bytes+way*p.bytes, p)) {
			return next, turns
		}
	}
	return 0, 0
}

func (f flow) hasPauseNear(bytes float64, p period) bool {
	return f.from(bytes-p.tolerance()) < f.from(bytes+p.tolerance())
}

// oneJob keeps the turns around one of the pauses that are one job's. Another job may move the
// same bytes, but a long silence lies between them, and its steps take another time.
func (c chain) oneJob(f flow, keep int) chain {
	const side = 7
	if c.turns() < 2 {
		return c
	}
	from, to := 0, c.turns()
	turn := func(k int) Span { return Span{c.pauses[k].End, c.pauses[k+1].End} }
	seconds := func(first, last int) float64 {
		return chain{pauses: c.pauses[max(first, 0):min(last+1, len(c.pauses))]}.seconds()
	}
	usual := seconds(keep-side, keep+side)
	for k := range c.turns() {
		if turn(k).Length() < 2.5*usual {
			continue
		}
		quiet := f.longestIn(turn(k))
		before, after := seconds(k-side, k), seconds(k+1, k+2+side)
		same := stat.Near(before, after, 0.2)
		// Too few turns to time may be a chance match in another job, unless silence lies beyond them.
		if before == 0 {
			same = c.pauses[0].Length() > 2*usual
		} else if after == 0 {
			same = c.pauses[c.turns()].Length() > 2*usual
		}
		if math.IsInf(quiet.End, 1) || quiet.Length() < 2*usual || quiet.Length() < limit.jobGap && same {
			continue
		}
		switch {
		case k < keep:
			from = k + 1
		case quiet.End == turn(k).End:
			to = min(to, k+1)
		default:
			to = min(to, k)
		}
	}
	// Several steps of a job that moves fewer bytes may add up to one of this one's. They then have as many long pauses.
	long := func(k int) float64 { return f.longPauses(c.pauses[k].bytes, c.period) }
	mostLong := 1.8 * max(long(max(keep-1, 0)), long(min(keep, c.turns()-1)), 1)
	for from < keep-1 && long(from+1) > mostLong && long(from+2) > mostLong {
		from += 2
		for from < keep && long(from) > mostLong {
			from++
		}
	}
	for to > keep+2 && long(to-2) > mostLong && long(to-3) > mostLong {
		to -= 2
		for to > keep+1 && long(to-1) > mostLong {
			to--
		}
	}
	c.pauses = c.pauses[from : to+1]
	return c
}

// longPauses counts the pauses of the turn after so many bytes that are nearly as long as its longest.
func (f flow) longPauses(bytes float64, p period) float64 {
	var weights []float64
	for i := max(f.from(bytes+p.tolerance()), 1); i < len(f)-1 && f[i].bytes < bytes+p.bytes+p.tolerance(); i++ {
		weights = append(weights, f.weight(i, p, math.Inf(1)))
	}
	most := stat.Quantile(weights, 1)
	return stat.Sum(lists.Map(weights, func(w float64) float64 { return max(2*w/most-1, 0) }))
}
