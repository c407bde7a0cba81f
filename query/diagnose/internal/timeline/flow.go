package timeline

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// A burst is a time in which any of some lanes carried data.
type burst struct {
	Span
	tx, rx float64
}

// burstsOf joins the transfers of some ports. A gap of under a bin and a half is no pause: packets leave those.
func burstsOf(bin float64, traces ...Trace) []burst {
	var all []burst
	for _, t := range traces {
		all = slices.Grow(all, len(t.Tx)+len(t.Rx))
		for tx, rx := t.Tx, t.Rx; len(tx)+len(rx) > 0; {
			if len(rx) == 0 || len(tx) > 0 && tx[0].Start < rx[0].Start {
				all, tx = append(all, burst{Span: tx[0].Span, tx: float64(tx[0].Bytes)}), tx[1:]
			} else {
				all, rx = append(all, burst{Span: rx[0].Span, rx: float64(rx[0].Bytes)}), rx[1:]
			}
		}
	}
	if len(traces) > 1 {
		slices.SortFunc(all, func(a, b burst) int { return cmp.Compare(a.Start, b.Start) })
	}
	joined := all[:0]
	for _, b := range all {
		if n := len(joined); n > 0 && b.Start < joined[n-1].End+1.5*bin {
			last := &joined[n-1]
			last.End, last.tx, last.rx = max(last.End, b.End), last.tx+b.tx, last.rx+b.rx
		} else {
			joined = append(joined, b)
		}
	}
	return joined
}

// A pause is a silence, and the bytes that had been moved before it.
type pause struct {
	Span
	bytes float64
}

// A flow is traffic as a list of its pauses. The first and the last have no outer end.
type flow []pause

func flowOf(bin float64, traces ...Trace) flow {
	bursts := burstsOf(bin, traces...)
	f := append(make(flow, 0, len(bursts)+1), pause{Span: always})
	for _, b := range bursts {
		last := &f[len(f)-1]
		last.End = b.Start
		f = append(f, pause{Span{b.End, math.Inf(1)}, last.bytes + b.tx + b.rx})
	}
	return f
}

// inner leaves out the two pauses that have no length.
func (f flow) inner() flow { return f[1:max(len(f)-1, 1)] }

// from returns the place of the first pause that comes after at least so many bytes.
func (f flow) from(bytes float64) int {
	return sort.Search(len(f), func(i int) bool { return f[i].bytes >= bytes })
}

// at returns the place of the first pause that ends after a time.
func (f flow) at(t float64) int {
	return min(sort.Search(len(f), func(i int) bool { return f[i].End > t }), len(f)-1)
}

// bytesAt returns the bytes that had been moved by a time.
func (f flow) bytesAt(t float64) float64 {
	i := f.at(t)
	if i == 0 || t >= f[i].Start {
		return f[i].bytes
	}
	return f[i].bytes - (f[i].bytes-f[i-1].bytes)*(f[i].Start-t)/(f[i].Start-f[i-1].End)
}

// timeAt returns when so many bytes had been moved.
func (f flow) timeAt(bytes float64) float64 {
	i := min(max(f.from(bytes), 1), len(f)-1)
	return f[i].Start - (f[i].Start-f[i-1].End)*(f[i].bytes-bytes)/(f[i].bytes-f[i-1].bytes)
}

// longestIn returns the longest part of a pause that lies in a span.
func (f flow) longestIn(s Span) (longest Span) {
	for i := f.at(s.Start); i < len(f) && f[i].Start < s.End; i++ {
		if f[i].Overlap(s) > longest.Length() {
			longest = Span{max(f[i].Start, s.Start), min(f[i].End, s.End)}
		}
	}
	return longest
}

// silentIn returns for how long nothing flowed in a span.
func (f flow) silentIn(s Span) (seconds float64) {
	for i := f.at(s.Start); i < len(f) && f[i].Start < s.End; i++ {
		seconds += f[i].Overlap(s)
	}
	return seconds
}
