package loop

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A window holds this many values, within these numbers of bins.
	windowValues, fewestBins, mostBins = 1 << 24, 1 << 11, 1 << 17
	// Each further window has bins that are this many times as long.
	coarser = 8
	// longestWindow bounds the steps that can be found, to about an eighth of it.
	longestWindow = 4 * time.Minute
)

// A Finder takes the rates of some ports, bin by bin. Its memory does not grow
// with their length, but for a small record of each step.
type Finder struct {
	// A window that is fine enough for short steps may not hold several long ones, so there are a few.
	windows []*window
}

// NewFinder prepares for rates in bins of one length, over at most so much time.
func NewFinder(ports []Port, bin, most time.Duration) *Finder {
	return newFinder(ports, bin, most, windowValues)
}

func newFinder(ports []Port, bin, most time.Duration, values int) *Finder {
	f := &Finder{}
	capacity := min(max(values/max(2*len(ports), 1), fewestBins), mostBins)
	for ; ; bin *= coarser {
		needed := int(min(most/bin, mostBins)) + 2
		f.windows = append(f.windows, newWindow(ports, int64(bin), min(capacity, needed)))
		if needed <= capacity || bin*time.Duration(capacity) >= longestWindow {
			break
		}
	}
	for i, w := range f.windows[1:] {
		f.windows[i].coarser = w
	}
	return f
}

// Add takes some bins that follow each other from a time, which is a multiple of their length and later than the last.
// The rates are each port's sending and then its receiving, bin by bin: in bytes a second, or NaN if unknown.
func (f *Finder) Add(timeNs int64, rates [][]float64) { f.windows[0].add(timeNs, rates) }

// Finish returns what was found.
func (f *Finder) Finish() *Result {
	var best *Result
	for _, w := range f.windows {
		w.flush()
		if found := w.history.result(w.binNs); best == nil || seesMore(found, best) {
			best = found
		}
	}
	best.HadTraffic = f.windows[0].hadTraffic
	slices.SortStableFunc(best.Findings, func(a, b Finding) int { return cmp.Compare(b.LostNs, a.LostNs) })
	return best
}

// seesMore reports whether a coarse window found steps where a fine one found none, or only their bursts.
func seesMore(coarse, fine *Result) bool {
	pause := func(s Step) int64 { return s.pauseNs }
	if len(fine.Steps) == 0 || len(coarse.Steps) == 0 {
		return len(coarse.Steps) > 0
	}
	return 2*bytesOf(coarse.Steps) > 3*bytesOf(fine.Steps) ||
		2*bytesOf(coarse.Steps) > bytesOf(fine.Steps) && medianOf(coarse.Steps, pause) > 2*medianOf(fine.Steps, pause)
}

func bytesOf(steps []Step) (bytes float64) {
	for i := range steps {
		bytes += steps[i].Bytes
	}
	return bytes
}
