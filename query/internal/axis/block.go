package axis

import (
	"math"

	"github.com/rdmarec/rdmarec/internal/series"
)

// A Block is some windows of a grid, in order, which many resamplers give out together.
type Block struct {
	StepNs  int64
	Windows []Window

	flushed []series.Interval
}

// Fill flushes the resamplers to the block's end. Rates gets a row for each
// window, with each resampler's rate or NaN.
func (b *Block) Fill(rates []float64, resamplers []*Resampler) {
	first, last := b.Windows[0], b.Windows[len(b.Windows)-1]
	whole := first.span == last.span && last.Number-first.Number == int64(len(b.Windows)-1) &&
		last.EndNs-first.StartNs == int64(len(b.Windows))*b.StepNs
	for column, r := range resamplers {
		if whole && r.isPlain(first.StartNs, last.EndNs) {
			for i := range b.Windows {
				rates[i*len(resamplers)+column] = r.amounts.at(int64(i)) / float64(b.StepNs)
			}
			r.moveTo(last.EndNs)
			continue
		}
		b.flushed = r.Flush(last.EndNs, b.flushed[:0])
		flushed := b.flushed
		for i, w := range b.Windows {
			for len(flushed) > 0 && flushed[0].EndNs <= w.StartNs {
				flushed = flushed[1:]
			}
			rates[i*len(resamplers)+column] = rateBefore(flushed, w.EndNs)
		}
	}
}

// isPlain reports whether the next windows fill this time, and have a rate in all of it.
func (r *Resampler) isPlain(fromNs, toNs int64) bool {
	if r.next.StartNs != fromNs || toNs > r.horizonNs || toNs > r.grid.Axis[r.next.span].EndNs || len(r.unrated.all()) > 0 {
		return false
	}
	run := r.running[r.running.Search(fromNs)]
	return run.StartNs <= fromNs && toNs <= run.EndNs
}

// rateBefore returns the mean rate of the windows that start before ns. There are
// several only where one run of a sum ends and the next starts within a step.
func rateBefore(windows []series.Interval, ns int64) float64 {
	if len(windows) == 0 || windows[0].StartNs >= ns {
		return math.NaN()
	}
	all := windows[0]
	for i := 1; i < len(windows) && windows[i].StartNs < ns; i++ {
		all = Join(all, windows[i])
	}
	return all.Rate
}
