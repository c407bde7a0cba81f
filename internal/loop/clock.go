package loop

import (
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// alignClocks moves each host's flows onto the clock of the median host.
func (j *job) alignClocks() {
	if len(j.hosts) < 2 {
		return
	}
	c := mainChain(j.chains)
	offsets := j.lockstepOffsets(c)
	if offsets == nil {
		offsets = j.balancingOffsets(c)
	}
	middle := quantile(slices.Clone(offsets), 0.5)
	for i, offset := range offsets {
		h := j.hosts[i]
		h.clockBins = offset - middle
		h.tx, h.rx = h.tx.shifted(h.clockBins), h.rx.shifted(h.clockBins)
		for k, u := range h.unknown {
			h.unknown[k] = span{u.start - h.clockBins, u.end - h.clockBins}
		}
		h.unknown = append(h.unknown, span{0, -h.clockBins}, span{j.bins() - h.clockBins, j.bins()})
	}
}

// lockstepOffsets serves hosts that back-pressure keeps in lockstep, as in NCCL's ring. Once all have joined, they pass
// each share of a step's bytes at the same moment, so a host that passes every share equally late has a clock that
// is ahead. It returns nil if the hosts are not in lockstep.
func (j *job) lockstepOffsets(c *chain) []int {
	const mostSteps = 12
	shares := []float64{0.4, 0.65, 0.9}
	// lags holds how late each host passes the shares, and leads how much sooner it sends than it receives them.
	lags, leads := make([][]int, len(j.hosts)), make([][]int, len(j.hosts))
	for k := 1; k < c.steps(); k += 1 + c.steps()/mostSteps {
		from, to := c.pauses[k].start+c.pauseBins/2, min(c.pauses[k+1].start+c.pauseBins/2, j.bins())
		if from >= to {
			continue
		}
		passes := lists.Map(j.hosts, func(h *host) []int { return append(h.tx[from:to].passes(shares), h.rx[from:to].passes(shares)...) })
		for h, bins := range passes {
			leads[h] = append(leads[h], bins[len(shares)+1]-bins[1])
		}
		for i := range passes[0] {
			middle := medianOf(passes, func(bins []int) int { return bins[i] })
			for h := range lags {
				lags[h] = append(lags[h], passes[h][i]-middle)
			}
		}
	}
	offsets, inLockstep := make([]int, len(j.hosts)), 0
	for h := range lags {
		// Behind a slow link the hosts truly lag, each a little more, and one of them makes up for it all.
		if quantile(leads[h], 0.25) > 0 || quantile(leads[h], 0.75) < 0 {
			return nil
		}
		if lag := quantile(lags[h], 0.5); quantile(lags[h], 0.9)-quantile(lags[h], 0.1) <= 1 {
			offsets[h] = lag
			inLockstep++
		}
	}
	if 4*inLockstep < 3*len(j.hosts) {
		return nil
	}
	return offsets
}

// passes returns the bins in which the flow passes each of some rising shares of its bytes.
func (f flow) passes(shares []float64) []int {
	bins, all, sum, i := make([]int, len(shares)), f.sum(), 0.0, 0
	for k, share := range shares {
		for ; i < len(f) && sum < share*all; i++ {
			sum += float64(f[i])
		}
		bins[k] = i
	}
	return bins
}

// balancingOffsets serves any other job of a few hosts. What one host sends another receives at that moment, so it
// moves one clock after another until the bytes balance. It returns nil unless that explains most of the imbalance.
func (j *job) balancingOffsets(c *chain) []int {
	const mostHosts, mostSampleBins, mostReach = 16, 2000, 120
	reach := min(c.stepBins()/2, mostReach)
	start := max(c.pauses[1].start, reach)
	sample := span{start, min(start+mostSampleBins, c.pauses[c.steps()].start, j.bins()-reach)}
	if len(j.hosts) > mostHosts || sample.bins() < c.stepBins() {
		return nil
	}
	offsets := make([]int, len(j.hosts))
	at := func(f flow, offset int) flow { return f[sample.start+offset : sample.end+offset] }
	// imbalanceOf returns the imbalance as a function of one host's offset.
	imbalanceOf := func(moved int) func(int) float64 {
		tx, rx := make(flow, sample.bins()), make(flow, sample.bins())
		for i, h := range j.hosts {
			if i != moved {
				tx.add(at(h.tx, offsets[i]))
				rx.add(at(h.rx, offsets[i]))
			}
		}
		return func(offset int) float64 {
			return imbalance(at(j.hosts[moved].tx, offset), at(j.hosts[moved].rx, offset), tx, rx)
		}
	}
	overall := func() (sum float64) {
		for i := range j.hosts {
			sum += imbalanceOf(i)(offsets[i])
		}
		return sum
	}
	// Traffic with hosts that were not recorded balances at no offset, and a better balance would be chance.
	var sent, received float64
	for _, h := range j.hosts {
		sent, received = sent+h.tx.sum(), received+h.rx.sum()
	}
	before, bytes := overall(), float64(len(j.hosts))*at(j.sumOf(j.members...), 0).sum()/2
	if abs(sent-received) > 0.05*sent || before < 0.03*bytes {
		return nil
	}
	for range 2 * len(j.hosts) {
		moved, to, gain := -1, 0, 0.0
		for i := range j.hosts {
			cost := imbalanceOf(i)
			now := cost(offsets[i])
			for offset := -reach; offset <= reach; offset += 1 + abs(offset-offsets[i])/12 {
				if saved := 1 - cost(offset)/now; saved > max(gain, 0.02) {
					moved, to, gain = i, offset, saved
				}
			}
		}
		if moved < 0 {
			break
		}
		offsets[moved] = to
	}
	if overall() > min(0.6*before, 0.3*bytes) {
		return nil
	}
	return offsets
}

// imbalance returns the bytes that are sent but not received, or the other way round. A host cannot receive from itself.
func imbalance(tx, rx, othersTx, othersRx flow) float64 {
	var sum float32
	for i := range tx {
		in, out := rx[i]-othersTx[i], tx[i]-othersRx[i]
		sum += abs(out - in)
		if in > 0 {
			sum += in
		}
		if out > 0 {
			sum += out
		}
	}
	return float64(sum)
}
