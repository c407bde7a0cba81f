package live

import (
	"math"

	"github.com/rdmarec/rdmarec/internal/series"
)

// A lane holds the last minute of bytes in one direction, of a port or of all ports of a host, in bins of one length.
type lane struct {
	binNs int64
	// rates is a ring that ends with the bin numbered newest. A bin of which any part has no rate holds NaN.
	rates  []float32
	newest int64
	tracks []*track
}

func newLane(binNs int64) *lane {
	// Hosts are looked at up to the time that all have reached, so one may be ahead.
	return &lane{binNs: binNs, rates: make([]float32, int64(Minute+2*staleAfter)/binNs+2)}
}

// add takes intervals that follow each other.
func (l *lane) add(intervals []series.Interval) {
	size := int64(len(l.rates))
	last := (intervals[len(intervals)-1].EndNs - 1) / l.binNs
	for bin := max(l.newest, last-size) + 1; bin <= last; bin++ {
		l.rates[bin%size] = 0
	}
	l.newest = max(l.newest, last)
	// Dividing for each interval would take most of the time.
	bin := max(intervals[0].StartNs/l.binNs, l.newest-size+1)
	at, startNs, perNs := bin%size, bin*l.binNs, 1/float64(l.binNs)
	for i := range intervals {
		for v := &intervals[i]; startNs < v.EndNs; startNs += l.binNs {
			endNs := startNs + l.binNs
			l.rates[at] += float32(v.Rate * float64(min(v.EndNs, endNs)-max(v.StartNs, startNs)) * perNs)
			if endNs > v.EndNs {
				break
			}
			if at++; at == size {
				at = 0
			}
		}
	}
}

// known returns the bins, from one number up to another, to which all tracks have added their part.
func (l *lane) known() (from, to int64) {
	from, to = l.newest-int64(len(l.rates))+1, math.MaxInt64
	for _, t := range l.tracks {
		if t.laneNs > t.endNs {
			return 0, 0
		}
		from, to = max(from, (t.laneNs+l.binNs-1)/l.binNs), min(to, t.endNs/l.binNs)
	}
	return from, to
}
