package loop

import (
	"math"
	"slices"
)

// A window holds the latest bins of every port. Whenever it is full, it is
// searched for steps, and keeps only what the next search needs.
type window struct {
	ports []Port
	binNs int64
	// timesNs holds each bin's start. Bins follow each other, but that the middle of a long quiet may be left out.
	timesNs []int64
	// flows holds each port's sending, and then its receiving.
	flows []flow
	// unknown holds, for each port, the times without a rate. Its flows are 0 there.
	unknown [][]period
	// passed is the number of bins that the coarser window has been given.
	passed  int
	coarser *window

	// stepBins is the length of the steps that the last search found, or 0.
	stepBins   int
	history    history
	hadTraffic bool
}

// A period is the time from startNs up to, but without, endNs.
type period struct{ startNs, endNs int64 }

func newWindow(ports []Port, binNs int64, capacity int) *window {
	w := &window{ports: ports, binNs: binNs, timesNs: make([]int64, 0, capacity), unknown: make([][]period, len(ports))}
	values := make(flow, 2*len(ports)*capacity)
	w.flows = slices.Collect(slices.Chunk(values, capacity))
	return w
}

func (w *window) bins() int { return len(w.timesNs) }

func (w *window) tx(port int) flow { return w.flows[2*port][:w.bins()] }
func (w *window) rx(port int) flow { return w.flows[2*port+1][:w.bins()] }

// timeNs returns the start of a bin, or the end of the last.
func (w *window) timeNs(bin int) int64 {
	if bin >= w.bins() {
		return w.timesNs[w.bins()-1] + w.binNs
	}
	return w.timesNs[max(bin, 0)]
}

func (w *window) binAt(timeNs int64) int {
	bin, _ := slices.BinarySearch(w.timesNs, timeNs)
	return bin
}

func (w *window) add(timeNs int64, rates [][]float64) {
	for done := 0; done < len(rates[0]); {
		first := w.open(timeNs + int64(done)*w.binNs)
		n := min(len(rates[0])-done, cap(w.timesNs)-first)
		for range n - 1 {
			w.timesNs = append(w.timesNs, w.timeNs(w.bins()))
		}
		for port := range w.ports {
			w.fill(port, first, rates[2*port][done:][:n], rates[2*port+1][done:][:n])
		}
		done += n
	}
}

// fill sets a port's flows from a bin on.
func (w *window) fill(port, first int, txRates, rxRates []float64) {
	tx, rx, seconds := w.tx(port)[first:][:len(txRates)], w.rx(port)[first:][:len(txRates)], float64(w.binNs)/1e9
	for i, txRate := range txRates {
		rxRate := rxRates[i]
		if math.IsNaN(txRate + rxRate) {
			w.markUnknown(port, period{w.timeNs(first + i), w.timeNs(first+i) + w.binNs})
			txRate, rxRate = orZero(txRate), orZero(rxRate)
		}
		tx[i], rx[i] = float32(txRate*seconds), float32(rxRate*seconds)
	}
}

func orZero(rate float64) float64 {
	if math.IsNaN(rate) {
		return 0
	}
	return rate
}

// open makes room for the bin that starts at a time, and returns its place.
func (w *window) open(timeNs int64) int {
	switch {
	case w.bins() > 0 && timeNs != w.timeNs(w.bins()):
		w.flush()
	case w.bins() == cap(w.timesNs):
		w.pass()
		w.drop(w.search(false))
	}
	w.timesNs = append(w.timesNs, timeNs)
	return w.bins() - 1
}

func (w *window) markUnknown(port int, p period) {
	if known := w.unknown[port]; len(known) > 0 && known[len(known)-1].endNs >= p.startNs {
		known[len(known)-1].endNs = max(known[len(known)-1].endNs, p.endNs)
		return
	}
	w.unknown[port] = append(w.unknown[port], p)
}

// flush searches and empties the window, as nothing follows its last bin.
func (w *window) flush() {
	if w.bins() > 0 {
		w.pass()
		w.search(true)
		w.drop([]span{{0, w.bins()}})
	}
}

// pass adds the new bins to the coarser window.
func (w *window) pass() {
	c := w.coarser
	for c != nil && w.passed < w.bins() {
		startNs := w.timesNs[w.passed] - w.timesNs[w.passed]%c.binNs
		first, goesOn := c.bins()-1, c.bins() > 0 && c.timesNs[c.bins()-1] == startNs
		if !goesOn {
			first = c.open(startNs)
		}
		// It takes as many bins in a row as it has room for, so that each flow is read in one go.
		edges := []int{w.passed, w.binAt(startNs + c.binNs)}
		for end := edges[1]; end < w.bins() && c.bins() < cap(c.timesNs) && w.timesNs[end] == c.timeNs(c.bins()); edges = append(edges, end) {
			c.open(w.timesNs[end])
			end = w.binAt(c.timeNs(c.bins()))
		}
		for i, f := range w.flows {
			sums := c.flows[i][first:c.bins()]
			if clear(sums[1:]); !goesOn {
				sums[0] = 0
			}
			for k := range sums {
				sums[k] += float32(f[edges[k]:edges[k+1]].sum())
			}
		}
		for port, periods := range w.unknown {
			for _, p := range periods {
				if p = (period{max(p.startNs-p.startNs%c.binNs, startNs), min(p.endNs, c.timeNs(c.bins()))}); p.startNs < p.endNs {
					c.markUnknown(port, p)
				}
			}
		}
		w.passed = edges[len(edges)-1]
	}
}

// drop removes spans of bins, which are in order.
func (w *window) drop(spans []span) {
	for _, s := range slices.Backward(spans) {
		for _, f := range w.flows {
			copy(f[s.start:], f[s.end:w.bins()])
		}
		w.timesNs = slices.Delete(w.timesNs, s.start, s.end)
	}
	w.passed = w.bins()
	for port, periods := range w.unknown {
		w.unknown[port] = slices.DeleteFunc(periods, func(p period) bool { return w.bins() == 0 || p.endNs <= w.timesNs[0] })
	}
}

// search adds the window's steps to the history, and returns the bins that the next search can do without.
func (w *window) search(last bool) []span {
	half := []span{{0, w.bins() / 2}}
	j := w.findJob()
	if w.stepBins = 0; j == nil {
		return half
	}
	for i := range j.chains {
		w.history.add(j.newRun(i), last)
	}

	// The last few steps stay, so that the next search finds the loop however few follow.
	c := j.chains[len(j.chains)-1]
	w.stepBins = c.stepBins()
	needless := []span{{0, c.pauses[max(c.steps()-fewestSteps-1, 0)].start}}
	after := span{c.pauses[c.steps()].start, w.bins()}
	if quiet, margin := longest(j.total.quiets(after, j.quietLevel)), 2*c.stepBins(); quiet.bins() > 2*margin {
		needless = append(needless, span{quiet.start + margin, quiet.end - margin})
	}
	if longest(needless).bins() < w.bins()/8 {
		return []span{{0, w.bins() / 8}}
	}
	return needless
}
