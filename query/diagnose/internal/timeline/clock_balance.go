package timeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// A balance compares what hosts send with what they receive, bin by bin. On one clock, those are equal.
type balance struct {
	start, bin, finest float64
	bins               int
}

func newBalance(span Span, finest float64) balance {
	const mostBins = 3000
	bin := max(2*finest, span.Length()/mostBins)
	return balance{span.Start, bin, finest, int(span.Length()/bin) + 1}
}

// bytesOf returns what a host sent and received in each bin, if its clock is so far ahead.
func (b balance) bytesOf(h *hostClock, ahead float64) (bytes [2][]float64) {
	bytes = [2][]float64{make([]float64, b.bins), make([]float64, b.bins)}
	start := b.start + ahead
	for _, m := range h.members {
		for way, lane := range []Lane{m.Tx, m.Rx} {
			for _, t := range lane.In(Span{start - longestPiece*b.finest, start + float64(b.bins)*b.bin}) {
				at := Span{(t.Start - start) / b.bin, (t.End - start) / b.bin}
				for i := max(int(at.Start), 0); i <= min(int(at.End), b.bins-1); i++ {
					bytes[way][i] += float64(t.Bytes) * at.Overlap(Span{float64(i), float64(i + 1)}) / at.Length()
				}
			}
		}
	}
	return bytes
}

// surplus returns how much more a host sent than it received in each bin.
func (b balance) surplus(h *hostClock, ahead float64) []float64 {
	bytes := b.bytesOf(h, ahead)
	for i := range bytes[0] {
		bytes[0][i] -= bytes[1][i]
	}
	return bytes[0]
}

// imbalance returns the share of the bytes that are sent but not received, or the other way round. A host cannot receive from itself.
func (b balance) imbalance(hosts []*hostClock) float64 {
	sent, received, most := make([]float64, b.bins), make([]float64, b.bins), make([]float64, b.bins)
	for _, h := range hosts {
		bytes := b.bytesOf(h, h.ahead)
		for i := range b.bins {
			sent[i], received[i], most[i] = sent[i]+bytes[0][i], received[i]+bytes[1][i], max(most[i], bytes[0][i]+bytes[1][i])
		}
	}
	var off, all float64
	for i := range b.bins {
		off += math.Abs(sent[i]-received[i]) + max(most[i]-max(sent[i], received[i]), 0)
		all += max(sent[i], received[i])
	}
	return off / max(all, 1)
}

// moveOne moves the clock that best cancels the surplus of the other hosts, if one does. It returns that, and where it was.
func (b balance) moveOne(hosts []*hostClock, period, reach float64) (moved *hostClock, before float64) {
	const leastGain = 0.2
	own := lists.Map(hosts, func(h *hostClock) []float64 { return b.surplus(h, h.ahead) })
	all := make([]float64, b.bins)
	for _, surplus := range own {
		for i := range all {
			all[i] += surplus[i]
		}
	}
	best, unsure := offset{fit: leastGain}, false
	for k, h := range hosts {
		others := slices.Clone(all)
		for i := range others {
			others[i] -= own[k][i]
		}
		offsets := b.cancelling(h, others, sizeOf(all, nil), reach)
		if offsets[0].fit <= best.fit {
			continue
		}
		moved = h
		best, unsure = h.choose(offsets, period, func(o offset) bool { return 1-o.fit < 1.25*(1-offsets[0].fit)+0.03 })
	}
	if moved != nil {
		before, moved.ahead, moved.unsure = moved.ahead, best.ahead, unsure
	}
	return moved, before
}

// sizeOf returns the bytes that are out of balance in the sum of two surpluses. The second may be nil.
func sizeOf(a, b []float64) (bytes float64) {
	for i, surplus := range a {
		if b != nil {
			surplus += b[i]
		}
		bytes += math.Abs(surplus)
	}
	return bytes
}

// cancelling returns the few offsets at which a host best cancels the others' surplus, each with the share of the present imbalance that goes.
func (b balance) cancelling(h *hostClock, others []float64, present, reach float64) (offsets []offset) {
	const probes, few = 250, 5
	largest := make([]int, b.bins)
	for i := range largest {
		largest[i] = i
	}
	slices.SortFunc(largest, func(x, y int) int { return cmp.Compare(math.Abs(others[y]), math.Abs(others[x])) })
	shifts := min(int(reach/b.bin), 3*b.bins)
	wide := balance{b.start - float64(shifts)*b.bin, b.bin, b.finest, b.bins + 2*shifts}.surplus(h, 0)
	gains := make([]float64, 2*shifts+1)
	for _, i := range largest[:min(probes, b.bins)] {
		for shift, own := range wide[i : i+len(gains)] {
			if own != 0 {
				gains[shift] += math.Abs(others[i]) - math.Abs(others[i]+own)
			}
		}
	}
	for range few {
		top := slices.Index(gains, slices.Max(gains))
		var best offset
		for part := -3.0; part <= 3; part++ {
			ahead := (float64(top-shifts) + part/4) * b.bin
			// A host that is moved out of the way leaves less imbalance too, but cancels none.
			own := b.surplus(h, ahead)
			left := sizeOf(others, own)
			if fit := 1 - left/present; fit > best.fit && left < sizeOf(others, nil)-sizeOf(own, nil)/8 {
				best = offset{ahead, fit}
			}
		}
		offsets = append(offsets, best)
		for i := max(top-4, 0); i < min(top+5, len(gains)); i++ {
			gains[i] = math.Inf(-1)
		}
	}
	slices.SortStableFunc(offsets, func(x, y offset) int { return cmp.Compare(y.fit, x.fit) })
	return offsets
}
