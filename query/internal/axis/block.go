package axis

import (
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/series"
)

// A Block is some windows of a grid that follow each other, which many resamplers give out together.
type Block struct {
	StepNs  int64
	Windows []Window
	// Rates has each resampler's rate, or NaN, in each window.
	Rates [][]float64

	memory  []float64
	flushed []series.Interval
}

// Fill flushes the resamplers to the block's end.
func (b *Block) Fill(resamplers []*Resampler) {
	n := len(b.Windows)
	b.memory, b.Rates = slices.Grow(b.memory[:0], n*len(resamplers)), slices.Grow(b.Rates[:0], len(resamplers))
	first, last := b.Windows[0], b.Windows[n-1]
	whole := first.span == last.span && last.EndNs-first.StartNs == int64(n)*b.StepNs
	for column, r := range resamplers {
		rates := b.memory[column*n : (column+1)*n : (column+1)*n]
		if b.Rates = append(b.Rates, rates); whole && r.isPlain(first.StartNs, last.EndNs) {
			amounts, stepNs := r.amounts.all(), float64(b.StepNs)
			amounts = amounts[:min(len(amounts), n)]
			for i, amount := range amounts {
				rates[i] = amount / stepNs
			}
			clear(rates[len(amounts):])
			r.moveTo(last.EndNs)
			continue
		}
		b.flushed = r.Flush(last.EndNs, b.flushed[:0])
		flushed := b.flushed
		for i, w := range b.Windows {
			for len(flushed) > 0 && flushed[0].EndNs <= w.StartNs {
				flushed = flushed[1:]
			}
			rates[i] = rateBefore(flushed, w.EndNs)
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
