package timeline

import "math"

const (
	// A transfer is cut after longestPiece bins, so that a change of its rate shows.
	longestPiece = 256
	// A port's peak and its steady flow are those of the last one or two epochs, of so many seconds.
	epoch = 30
	// A top rate is the mean of the bins in topSeconds, which evens out packets and token buckets.
	topSeconds, mostTopBins = 0.01, 8
)

// A reader turns one port's bins into its trace.
type reader struct {
	Trace
	bin     float64
	topBins int
	lanes   [2]laneReader
	// peak is the most bytes in a bin of either direction, in this epoch and in the one before.
	peak     [2]float64
	epochEnd int64
	// small adds up the bytes sent and received in a run of bins without data, which began at smallFrom.
	small     [2]float64
	smallFrom int64
}

// A laneReader gathers the bins of one transfer.
type laneReader struct {
	// low is the fewest bytes in a bin, in this epoch and in the one before.
	low     [2]float64
	carried float64
	// The open transfer covers the bins from first to last. It is continued if it touches the piece before.
	open, continued bool
	first, last     int64
	before          float64
	// head holds the bytes of its first two bins, recent those of its last ones, and sum adds up the last topBins.
	head     [2]float64
	recent   [2 * mostTopBins]float64
	sum, top float64
	bytes    float64
}

func newReader(port *Port, bin float64) *reader {
	r := &reader{Trace: Trace{Port: port}, bin: bin, topBins: min(max(int(topSeconds/bin), 2), mostTopBins)}
	r.unknown = []Span{{math.Inf(-1), 0}}
	for i := range r.lanes {
		r.lanes[i].low = [2]float64{math.Inf(1), math.Inf(1)}
	}
	r.epochEnd = int64(epoch / bin)
	return r
}

// add takes the rates of the bins from the one numbered first.
func (r *reader) add(first int64, tx, rx []float64) {
	if first >= r.epochEnd {
		r.epochEnd, r.peak = first+int64(epoch/r.bin), [2]float64{0, r.peak[0]}
		for i := range r.lanes {
			r.lanes[i].low = [2]float64{math.Inf(1), r.lanes[i].low[0]}
		}
	}
	idle := false
	for i, sent := range tx {
		if idle && sent == 0 && rx[i] == 0 {
			continue
		}
		at := first + int64(i)
		if math.IsNaN(sent + rx[i]) {
			r.skip(at, at+1)
			continue
		}
		r.take(at, [2]float64{sent * r.bin, rx[i] * r.bin})
		idle = sent == 0 && rx[i] == 0 && !r.lanes[0].open && !r.lanes[1].open
	}
}

func (r *reader) take(at int64, bytes [2]float64) {
	r.peak[0] = max(r.peak[0], bytes[0], bytes[1])
	peak := max(r.peak[0], r.peak[1])
	small := max(min(limit.smallBytes, limit.smallRate*r.bin), limit.smallShare*peak)
	anyData := false
	for way := range r.lanes {
		l := &r.lanes[way]
		l.low[0] = min(l.low[0], bytes[way])
		level := max(small, limit.ackShare*bytes[1-way])
		if low := min(l.low[0], l.low[1]); 2*low > small && low < limit.steadyShare*peak {
			level, r.Steady = level+1.5*low, true
		}
		switch {
		case bytes[way] > level:
			r.extend(way, at, bytes[way])
			anyData = true
		case l.open && at > l.last+1: // one empty bin may lie between two packets
			r.close(way, false)
		}
		l.carried += bytes[way]
	}
	switch {
	case anyData:
		// Small messages right before data are part of it.
		if at-r.smallFrom > 2 {
			r.endSmall()
		}
		r.small = [2]float64{}
	case bytes[0]+bytes[1] == 0:
		r.endSmall()
	case !r.Steady:
		if r.small == [2]float64{} {
			r.smallFrom = at
		}
		r.small[0], r.small[1] = r.small[0]+bytes[0], r.small[1]+bytes[1]
	}
}

// endSmall notes a call if the port sent more in a run of small bins than it takes to acknowledge what it received.
func (r *reader) endSmall() {
	isCall := r.small[0] > 0.75*r.small[1]
	if r.Lossy {
		// TCP's acknowledgements may come much later, but they have one size: 66 bytes, or 86 over IPv6.
		isCall = math.Abs(math.Remainder(r.small[0], 66)) > 1 && math.Abs(math.Remainder(r.small[0], 86)) > 1
	}
	if isCall && r.small[0] > limit.callBytes {
		r.calls = append(r.calls, (float64(r.smallFrom)+0.5)*r.bin)
	}
	r.small = [2]float64{}
}

func (r *reader) extend(way int, at int64, bytes float64) {
	l := &r.lanes[way]
	if l.open && at-l.first >= longestPiece {
		r.close(way, at == l.last+1)
	}
	if !l.open {
		*l = laneReader{low: l.low, carried: l.carried, open: true, continued: l.continued, first: at, last: at - 1, before: l.carried}
	}
	for l.last < at {
		l.last++
		n, value := int(l.last-l.first), 0.0
		if l.last == at {
			value = bytes
		}
		if n < len(l.head) {
			l.head[n] = value
		}
		l.sum += value - l.recent[(n+len(l.recent)-r.topBins)%len(l.recent)]
		l.recent[n%len(l.recent)] = value
	}
	l.top, l.bytes = max(l.top, l.sum), l.bytes+bytes
}

// close ends the open transfer. Its first and last bins are only partly filled, which places its ends within them.
func (r *reader) close(way int, continues bool) {
	l := &r.lanes[way]
	bins := int(l.last-l.first) + 1
	last, full := l.recent[(bins-1)%len(l.recent)], max(r.peak[0], r.peak[1])
	start, end := float64(l.first), float64(l.last+1)
	switch bins {
	case 1:
		empty := 1 - min(last/full, 1)
		start, end = start+empty/2, end-empty/2
	case 2:
		start, end = start+1-min(l.head[0]/full, 1), end-1+min(last/full, 1)
	default:
		usual := l.top / float64(min(bins, r.topBins))
		if !l.continued {
			start += 1 - min(l.head[0]/max(usual, l.head[1]), 1)
		}
		if !continues {
			end -= 1 - min(last/max(usual, l.recent[(bins-2)%len(l.recent)]), 1)
		}
	}
	lane := [2]*Lane{&r.Tx, &r.Rx}[way]
	top := l.top / float64(min(bins, r.topBins)) / r.bin
	*lane = append(*lane, Transfer{Span{start * r.bin, max(end, start+1e-3) * r.bin}, float32(l.bytes), float32(top), l.before})
	l.open, l.continued = false, continues
}

// skip notes that some bins were not recorded.
func (r *reader) skip(from, to int64) {
	r.flush()
	s := Span{float64(from) * r.bin, float64(to) * r.bin}
	if last := len(r.unknown) - 1; last >= 0 && r.unknown[last].End >= s.Start {
		r.unknown[last].End = s.End
	} else {
		r.unknown = append(r.unknown, s)
	}
}

func (r *reader) flush() {
	for way := range r.lanes {
		if r.lanes[way].open {
			r.close(way, false)
		}
	}
	r.endSmall()
}
