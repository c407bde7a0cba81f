package series

import (
	"math"
	"slices"
)

// Rates holds the statistics of the intervals that have a rate. The zero value is empty.
type Rates struct {
	// Ns is the time that has a rate, and ActiveNs the part in which it is not 0.
	Ns, ActiveNs int64
	// amount is the rate's integral over time.
	amount          float64
	lowest, highest float64
}

// Add takes intervals. If whole is set their increases are exact, and not
// rounded shares or absent, and the mean is taken from them.
func (r *Rates) Add(intervals []Interval, whole bool) {
	if r.Ns == 0 {
		r.lowest, r.highest = math.Inf(1), math.Inf(-1)
	}
	// Fields would not stay in registers.
	ns, idleNs, amount, lowest, highest := int64(0), int64(0), r.amount, r.lowest, r.highest
	for i := range intervals {
		v := &intervals[i]
		// The built-in min and max are slower, as they look for NaN.
		if rate := v.Rate; !(rate > lowest && rate < highest && rate > 0) {
			if math.IsNaN(rate) {
				continue
			}
			if rate == 0 {
				idleNs += v.EndNs - v.StartNs
			}
			if rate < lowest {
				lowest = rate
			}
			if rate > highest {
				highest = rate
			}
		}
		if ns += v.EndNs - v.StartNs; whole {
			amount += float64(v.Increase)
		} else {
			amount += v.Rate * float64(v.EndNs-v.StartNs) / 1e9
		}
	}
	r.Ns, r.ActiveNs, r.amount, r.lowest, r.highest = r.Ns+ns, r.ActiveNs+ns-idleNs, amount, lowest, highest
}

// Merge adds what other has been given.
func (r *Rates) Merge(other Rates) {
	switch {
	case other.Ns == 0:
	case r.Ns == 0:
		*r = other
	default:
		*r = Rates{r.Ns + other.Ns, r.ActiveNs + other.ActiveNs, r.amount + other.amount, min(r.lowest, other.lowest), max(r.highest, other.highest)}
	}
}

// Min returns the lowest rate, or NaN.
func (r *Rates) Min() float64 { return r.clamp(math.Inf(-1)) }

// Max returns the highest rate, or NaN.
func (r *Rates) Max() float64 { return r.clamp(math.Inf(1)) }

// Mean returns the mean rate over time, or NaN.
func (r *Rates) Mean() float64 { return r.meanOver(r.Ns) }

// ActiveMean returns the mean over the time in which the rate was not 0, or NaN.
func (r *Rates) ActiveMean() float64 { return r.meanOver(r.ActiveNs) }

func (r *Rates) meanOver(ns int64) float64 {
	if ns == 0 {
		return math.NaN()
	}
	return r.clamp(r.amount * 1e9 / float64(ns))
}

// clamp keeps rounding from taking x beyond the rates that were seen.
func (r *Rates) clamp(x float64) float64 {
	if r.Ns == 0 {
		return math.NaN()
	}
	return min(max(x, r.lowest), r.highest)
}

// A Distribution is [Rates] with percentiles.
type Distribution struct {
	Rates
	above, below histogram // of zero
}

// Add is like [Rates.Add].
func (d *Distribution) Add(intervals []Interval, whole bool) {
	d.Rates.Add(intervals, whole)
	for i := range intervals {
		if v := &intervals[i]; v.Rate > 0 {
			d.above.add(v.Rate, v.Ns())
		} else if v.Rate < 0 {
			d.below.add(-v.Rate, v.Ns())
		}
	}
}

// AddWhole adds whole intervals to the distribution and to a total, in one pass.
func (d *Distribution) AddWhole(intervals []Interval, total *Total) {
	for len(intervals) > 0 {
		added, increase := d.addUsual(intervals)
		total.Add(Interval{Increase: increase})
		unusual := intervals[added:min(added+1, len(intervals))]
		d.Add(unusual, true)
		total.Add(unusual...)
		intervals = intervals[added+len(unusual):]
	}
}

// addUsual is the fast path. It adds the leading intervals that are no new minimum and need no
// new page. The bits of 0, of a negative number and of NaN lie outside all pages.
//
//go:noinline
func (d *Distribution) addUsual(intervals []Interval) (added int, increase uint64) {
	pages, first, lowest := d.above.pages, uint64(d.above.firstPage), d.lowest
	var ns int64
	for ; added < len(intervals); added++ {
		v := &intervals[added]
		bits := math.Float64bits(v.Rate)
		page := bits>>bucketShift/bucketsPerPage - first
		// Below 2^38 each, the increases of a batch cannot overflow.
		if page >= uint64(len(pages)) || pages[page] == nil || v.Rate < lowest || v.Increase > 1<<38 {
			break
		}
		b, length := &pages[page][bits>>bucketShift%bucketsPerPage], v.EndNs-v.StartNs
		if bits > b.highest {
			b.highest, d.highest = bits, max(d.highest, v.Rate)
		}
		b.ns, ns, increase = b.ns+length, ns+length, increase+v.Increase
	}
	d.Ns, d.ActiveNs, d.amount = d.Ns+ns, d.ActiveNs+ns, d.amount+float64(increase)
	return added, increase
}

// Percentiles returns, for each p, the least rate that was not exceeded for p% of the time.
func (d *Distribution) Percentiles(ps []float64) []float64 {
	var levels []level
	for l := range d.below.levels() {
		levels = append(levels, level{-l.x, l.ns})
	}
	slices.Reverse(levels)
	levels = slices.AppendSeq(append(levels, level{0, d.Ns - d.ActiveNs}), d.above.levels())
	rates := make([]float64, len(ps))
	for i, p := range ps {
		rates[i] = d.percentile(levels, p)
	}
	return rates
}

func (d *Distribution) percentile(levels []level, p float64) float64 {
	if p <= 0 {
		return d.Min()
	}
	// A p such as 99.9 is not exact in binary, and must not tip over an exact tie.
	neededNs := p / 100 * float64(d.Ns) * (1 - 1e-15)
	var ns int64
	for _, l := range levels {
		if ns += l.ns; float64(ns) >= neededNs && p < 100 {
			return d.clamp(l.x)
		}
	}
	return d.Max()
}
