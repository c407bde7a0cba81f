package loop

import "sort"

// A silence is a stretch in which a host sends nothing of its own accord, and receives no more than small messages.
// The host is computing, or waiting.
type silence struct {
	span
	// sinceRx is where its receiving ended before the silence. A host may start to compute while its last bytes still leave.
	sinceRx int
	// bySending is set if the host's own sending ends the silence, and not something that it receives.
	bySending bool
	// afterCall is set if it follows a lone small message, such as a request to send.
	afterCall bool
	// resumed is where the host next sends, if until then it only receives a little and is silent again. Else it is 0.
	resumed int
}

const (
	shortestSilence = 3
	// largestAck is more than the bytes of any bare acknowledgement: InfiniBand's, RoCE's or TCP's.
	largestAck = 90
)

// findSilences lists the host's silences. In one step it receives stepRx bytes.
func (h *host) findSilences(c *chain, stepRx float64) {
	all := span{0, len(h.tx)}
	txBulk, rxBulk := h.tx.quietLevel(), h.rx.quietLevel()
	// A host that only receives, or only sends, has nothing but acknowledgements the other way.
	txBulk, rxBulk = max(txBulk, rxBulk/4), max(rxBulk, txBulk/4)
	txNoise, rxNoise := h.noise(c, txBulk, rxBulk)
	txBulk, rxBulk = max(txBulk, txNoise), max(rxBulk, rxNoise)

	h.silences = h.silences[:0]
	// owed is what the host has received in small messages, and may yet acknowledge.
	var owed float32
	start, lastRx, lastBulk := 0, 0, 0
	for i := range all.end {
		tx, rx := h.tx[i], h.rx[i]
		if tx == 0 && rx == 0 {
			continue
		}
		// A read seldom falls on the edge of a bin, so a message may show partly in the next.
		txSoon, rxSoon := tx, rx
		if i+1 < all.end {
			txSoon, rxSoon = tx+h.tx[i+1], rx+h.rx[i+1]
		}
		receives := rx > rxBulk
		sends := tx > txBulk && txSoon > rxSoon/8 || txSoon > txNoise && txSoon > owed+rxSoon && tx > txSoon/4
		if !sends && !receives {
			owed = min(max(owed+rx-tx, 0), txBulk)
			continue
		}
		if i-start >= shortestSilence {
			bySending := sends || txSoon > txBulk && txSoon > rxSoon/8
			h.silences = append(h.silences, silence{span: span{start, i}, sinceRx: lastRx, bySending: bySending, afterCall: start > lastBulk+1})
			lastRx = i
		}
		if start, owed = i+1, 0; receives {
			lastRx = start
		}
		if receives || tx > txBulk {
			lastBulk = start
		}
	}
	if all.end-start >= shortestSilence {
		h.silences = append(h.silences, silence{span: span{start, all.end}, sinceRx: lastRx, bySending: true})
	}

	for i := 0; i+1 < len(h.silences); i++ {
		s, next := &h.silences[i], h.silences[i+1]
		received, sent := h.rx[s.end:next.start].sum(), h.tx[s.end:next.start].sum()
		if !s.bySending && next.bySending && received < 0.3*stepRx && sent < received/8 {
			s.resumed = next.end
		}
	}
}

// noise returns what two bins may hold while the host computes, from other programs that use its ports.
func (h *host) noise(c *chain, txBulk, rxBulk float32) (tx, rx float32) {
	const mostSteps = 32
	var txPeaks, rxPeaks []float32
	for k := 1; k < c.steps(); k += 1 + c.steps()/mostSteps {
		var lull span
		for _, quiet := range h.tx.quiets(c.step(k), txBulk) {
			if both := longest(h.rx.quiets(quiet, rxBulk)); both.bins() > lull.bins() {
				lull = both
			}
		}
		// Only its first part is safe from the job's own small messages.
		var txPeak, rxPeak float32
		for i := lull.start + 2; i < lull.start+min(lull.bins(), c.pauseBins())*2/5; i++ {
			txPeak, rxPeak = max(txPeak, h.tx[i-1]+h.tx[i]), max(rxPeak, h.rx[i-1]+h.rx[i])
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
