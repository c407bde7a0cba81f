package loop

import (
	"slices"
	"sort"
)

// A silence is a stretch in which a host sends nothing of its own accord, and receives no more than small messages.
// The host is computing, or waiting.
type silence struct {
	span
	// sinceRx is where its receiving ended before the silence. A host may start to compute while its last bytes still leave.
	sinceRx int
	// bySending is set if the host's own sending ends the silence, and not something that it receives.
	bySending bool
	// leads is set if that is more than a reply to a sender, whose data then comes in.
	// sendsData is set if it is more than a small message too.
	leads, sendsData bool
	// afterCall is set if it follows a lone small message, such as a request to send.
	afterCall bool
	// inCollective is set if it comes after the first small part of a burst, so the host is waiting for others.
	inCollective bool
	// resumed is where the host next sends, if until then it only receives a little and is silent again. Else it is 0.
	resumed int
	// bytes is what the host moved since the silence before.
	bytes float64
}

// longest returns the most bins for which the host can have computed.
func (s *silence) longest() int { return s.end - max(s.sinceRx, s.start-s.bins()) }

const (
	shortestSilence = 3
	// largestAck is more than the bytes of any bare acknowledgement: InfiniBand's, RoCE's or TCP's.
	largestAck = 90
)

// acksFor returns the most bytes that it takes to acknowledge so many.
func acksFor[T float32 | float64](bytes T) T { return min(bytes, bytes/8+10*largestAck) }

// findSilences lists the host's silences, and notes the bins in which it sends. In one step it receives stepRx bytes.
func (h *host) findSilences(c *chain, stepRx float64) {
	tx, txBulk := h.tx.aboveBackground()
	rx, rxBulk := h.rx.aboveBackground()
	// A host that only receives, or only sends, has nothing but acknowledgements the other way.
	txBulk, rxBulk = max(txBulk, rxBulk/4), max(rxBulk, txBulk/4)
	txNoise, rxNoise := noise(tx, rx, c, txBulk, rxBulk)
	txBulk, rxBulk = max(txBulk, txNoise), max(rxBulk, rxNoise)

	h.silences, h.sends = h.silences[:0], make([]bool, len(tx))
	// owed is what the host may yet send to acknowledge small messages.
	var owed float32
	var moved float64
	start, lastRx, lastBulk := 0, 0, 0
	for i := range tx {
		if tx[i] == 0 && rx[i] == 0 {
			continue
		}
		// A read seldom falls on the edge of a bin, so a message may show partly in the next.
		txSoon, rxSoon := tx[i], rx[i]
		if i+1 < len(tx) {
			txSoon, rxSoon = txSoon+tx[i+1], rxSoon+rx[i+1]
		}
		isOwn := txSoon > txNoise && txSoon > owed+acksFor(rxSoon) || txSoon > txBulk && txSoon > rxSoon/8
		receives := rx[i] > rxBulk
		if h.sends[i] = isOwn && (tx[i] > txBulk || tx[i] > txSoon/4); !h.sends[i] && !receives {
			// What comes in just after a burst is its own acknowledgements.
			if owed = max(owed+acksFor(rx[i])-tx[i], 0); i < start+shortestSilence {
				owed = 0
			}
			continue
		}
		if i-start >= shortestSilence {
			sent, received := tx[i:min(i+3, len(tx))].sum(), rx[i:min(i+3, len(tx))].sum()
			leads := isOwn && (sent > received/8 || received <= float64(rxBulk))
			h.silences = append(h.silences, silence{
				span: span{start, i}, sinceRx: lastRx, afterCall: start > lastBulk+1, bytes: moved,
				bySending: isOwn, leads: leads, sendsData: leads && sent > float64(txBulk),
			})
			lastRx, moved = i, 0
		}
		if start, owed, moved = i+1, 0, moved+float64(tx[i]+rx[i]); receives {
			lastRx = start
		}
		if receives || tx[i] > txBulk {
			lastBulk = start
		}
	}
	h.silences = append(h.silences, silence{span: span{start, len(tx)}, sinceRx: lastRx, bytes: moved})

	for i := range len(h.silences) - 1 {
		s, next := &h.silences[i], h.silences[i+1]
		if !s.bySending && next.sendsData && next.bytes < 0.3*stepRx && !slices.Contains(h.sends[s.end:next.start], true) {
			s.resumed = next.end
		}
		s.inCollective = 3*h.burstBytes(i, -1) < h.burstBytes(i, +1)
	}
}

// burstBytes returns what the host moves before or after silence i, up to the next one that is not far shorter.
func (h *host) burstBytes(i, direction int) (bytes float64) {
	for k := i + direction; k >= 0 && k < len(h.silences); k += direction {
		bytes += h.silences[max(k, k-direction)].bytes
		if 10*h.silences[k].bins() >= h.silences[i].bins() {
			break
		}
	}
	return bytes
}

// aboveBackground returns the flow without any steady traffic, and the most bytes in a quiet bin of that.
func (f flow) aboveBackground() (flow, float32) {
	background, busy := f.levels()
	if background > 0 {
		f = slices.Clone(f)
		for i := range f {
			f[i] = max(f[i]-background, 0)
		}
	}
	return f, quietShare * busy
}

// noise returns what two bins may hold while a host computes, from other programs that use its ports.
func noise(tx, rx flow, c *chain, txBulk, rxBulk float32) (txNoise, rxNoise float32) {
	const mostSteps = 32
	var txPeaks, rxPeaks []float32
	for k := 1; k < c.steps(); k += 1 + c.steps()/mostSteps {
		var lull span
		for _, quiet := range tx.quiets(c.step(k), txBulk) {
			if both := longest(rx.quiets(quiet, rxBulk)); both.bins() > lull.bins() {
				lull = both
			}
		}
		// Only its first part is safe from the job's own small messages.
		var txPeak, rxPeak float32
		for i := lull.start + 2; i < lull.start+min(lull.bins(), c.pauseBins)*2/5; i++ {
			txPeak, rxPeak = max(txPeak, tx[i-1]+tx[i]), max(rxPeak, rx[i-1]+rx[i])
		}
		txPeaks, rxPeaks = append(txPeaks, txPeak), append(rxPeaks, rxPeak)
	}
	return max(largestAck, 1.3*quantile(txPeaks, 0.75)), 1.3 * quantile(rxPeaks, 0.75)
}

// silencesIn returns the silences that overlap a span.
func (h *host) silencesIn(s span) []silence {
	all := h.silences
	all = all[sort.Search(len(all), func(i int) bool { return all[i].end > s.start }):]
	return all[:sort.Search(len(all), func(i int) bool { return all[i].start >= s.end })]
}

// firstSend returns the first bin of a span in which the host sends, or -1.
func (h *host) firstSend(s span) int {
	if s.bins() <= 0 {
		return -1
	}
	if i := slices.Index(h.sends[s.start:s.end], true); i >= 0 {
		return s.start + i
	}
	return -1
}
