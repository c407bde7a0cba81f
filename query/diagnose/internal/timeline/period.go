package timeline

import (
	"cmp"
	"slices"
	"sort"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A period is the amount of bytes after which a flow repeats itself. Bytes are the axis,
// not time, so stalls and slow steps change nothing. It is loose if the amounts vary.
type period struct {
	bytes float64
	loose bool
}

func (p period) tolerance() float64 {
	if p.loose {
		return limit.looseBytes * p.bytes
	}
	return limit.exactBytes * p.bytes
}

// periodOf lets two methods compete: a pattern that repeats exactly, and else long pauses that
// come evenly. The period is more than least.
func periodOf(f flow, least float64) (period, bool) {
	pauses := f.inner()
	if len(pauses) < limit.fewestSteps-1 {
		return period{}, false
	}
	exact, mismatch := repeatOf(pauses, least)
	if mismatch > 0.75*limit.mismatch {
		if loose, ok := evenPausesOf(pauses); ok && loose > least && (mismatch > limit.mismatch || loose > 1.5*exact) {
			return period{loose, true}, true
		}
	}
	return period{bytes: exact}, mismatch <= limit.mismatch
}

// A pattern tells how long a flow pauses around any amount of bytes.
type pattern struct {
	flow
	// silent adds up the pauses before each. None counts for more than the fourth longest, which leaves stalls out.
	silent []float64
	// probes are pauses, drawn in proportion to their lengths.
	probes []int
}

func patternOf(pauses flow) pattern {
	const probes = 120
	lengths := lists.Map(pauses, pause.Length)
	most := stat.Quantile(lengths, 1-3/float64(len(lengths)))
	p := pattern{flow: pauses, silent: make([]float64, len(pauses)+1)}
	for i, length := range lengths {
		p.silent[i+1] = p.silent[i] + min(length, most)
	}
	// The golden ratio spreads the probes evenly, yet in step with no loop.
	for share := 0.5; len(p.probes) < probes; share -= float64(int(share)) {
		p.probes = append(p.probes, min(sort.SearchFloat64s(p.silent[1:], share*p.silent[len(pauses)]), len(pauses)-1))
		share += 0.618034
	}
	return p
}

func (p pattern) around(bytes, reach float64) float64 {
	return p.silent[p.from(bytes+reach)] - p.silent[p.from(bytes-reach)]
}

// reachAt returns how far apart two pauses may be found, and still match. One that grew with every lag would smooth any traffic into a match.
func (p pattern) reachAt(lag float64) float64 {
	return limit.exactBytes / 2 * min(lag, 30*p.bytes()/float64(len(p.flow)))
}

func (p pattern) bytes() float64 { return p.flow[len(p.flow)-1].bytes - p.flow[0].bytes }

// mismatch returns how unlike the pauses are so many bytes apart, from 0 to 1.
func (p pattern) mismatch(lag, reach float64) float64 {
	last := p.flow[len(p.flow)-1].bytes
	sum := 0.0
	for _, i := range p.probes {
		here := p.flow[i].bytes
		there := here + lag
		if there > last+reach {
			there = here - lag
		}
		a, b := p.around(here, reach), p.around(there, reach)
		sum += 1 - min(a, b)/max(a, b)
	}
	return sum / float64(len(p.probes))
}

// lags returns the bytes from a few long pauses to later ones of a like length, in rising order.
func (p pattern) lags() (lags []float64) {
	const origins, mostLags = 5, 100
	longest := p.bytes() / (float64(limit.fewestSteps) - 2.1)
	probes := slices.Clone(p.probes)
	slices.SortFunc(probes, func(a, b int) int { return cmp.Compare(p.flow[b].Length(), p.flow[a].Length()) })
	for _, i := range stat.Sample(probes[2:len(probes)/2], origins) {
		origin, way, found := p.flow[i], 1, 0
		if 2*i > len(p.flow) {
			way = -1
		}
		for k := i + way; k >= 0 && k < len(p.flow) && found < mostLags; k += way {
			lag := float64(way) * (p.flow[k].bytes - origin.bytes)
			if lag <= longest && stat.Near(p.flow[k].Length(), origin.Length(), 0.6) {
				lags, found = append(lags, lag), found+1
			}
		}
	}
	slices.Sort(lags)
	distinct := lags[:0]
	for _, lag := range lags {
		if len(distinct) == 0 || lag > 1.002*distinct[len(distinct)-1] {
			distinct = append(distinct, lag)
		}
	}
	return distinct
}

// repeatOf returns the least amount of bytes after which the pauses match about as well as after any other.
func repeatOf(pauses flow, least float64) (bytes, mismatch float64) {
	p := patternOf(pauses)
	lags := lists.Filter(p.lags(), func(lag float64) bool { return lag > least })
	if len(lags) == 0 {
		return 0, 1
	}
	// A long lag is tried on fewer pairs, and so may match by luck.
	mismatches := lists.Map(lags, func(lag float64) float64 { return p.mismatch(lag, p.reachAt(lag)) + 0.2*lag/p.bytes() })
	good := 1.4*slices.Min(mismatches) + 0.03
	first := slices.IndexFunc(mismatches, func(m float64) bool { return m <= good })
	best := first
	for i := first; i < len(lags) && lags[i] < 1.2*lags[first]; i++ {
		if mismatches[i] < mismatches[best] {
			best = i
		}
	}
	// A multiple of the period is smoothed more, which may have made it match better.
	bytes, reach := lags[best], p.reachAt(lags[best])
	mismatch = p.mismatch(bytes, reach)
	for parts := 4.0; parts > 1; parts-- {
		if part := p.mismatch(bytes/parts, reach); part < 1.4*mismatch+0.05 && bytes/parts > least {
			return bytes / parts, part
		}
	}
	return bytes, mismatch
}

// evenPausesOf returns the bytes between the longest pauses, if some number of those comes more evenly than by chance.
func evenPausesOf(pauses flow) (bytes float64, ok bool) {
	const mostPauses, evenShare = 4096, 0.8
	pauses = pauses[:min(len(pauses), mostPauses)]
	byLength := slices.Clone(pauses)
	slices.SortFunc(byLength, func(a, b pause) int { return cmp.Compare(b.Length(), a.Length()) })
	all, best := pauses[len(pauses)-1].bytes-pauses[0].bytes, 0.0
	for count := 2 * limit.fewestSteps; count <= len(byLength); count += 1 + count/20 {
		places := lists.Map(byLength[:count], func(p pause) float64 { return p.bytes })
		slices.Sort(places)
		amounts := make([]float64, count-1)
		for i := range amounts {
			amounts[i] = places[i+1] - places[i]
		}
		usual := stat.Median(amounts)
		even := lists.Filter(amounts, func(a float64) bool { return stat.Near(a, usual, 0.22) })
		share := min(stat.Sum(even)/all, float64(len(even))/float64(len(amounts)))
		if ok && usual < 0.7*bytes {
			break // these are the pauses within a step
		}
		if share >= max(evenShare, best) && byLength[count*9/10].Length() > byLength[count/10].Length()/3 {
			bytes, best, ok = stat.Mean(even), share, true
		}
	}
	return bytes, ok
}
