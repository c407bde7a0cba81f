package loop

import "github.com/rdmarec/rdmarec/internal/lists"

// slowdowns finds the stretch in which steps of the same bytes took longer than they had before,
// unless the other findings already explain that.
func slowdowns(all []Step, others []Finding, binNs int64) []Finding {
	const leastGrowth, fewest = 0.1, 8
	usualBytes := medianOf(all, func(s Step) float64 { return s.Bytes })
	steps := lists.Filter(all, func(s Step) bool {
		return !s.interrupted && !s.first && abs(s.Bytes-usualBytes) < looseShare*usualBytes
	})
	length := func(s Step) int64 { return s.Ns() }

	// pace is the shortest that the median of a few steps in a row has been so far.
	paces := make([]int64, len(steps))
	for k := fewest; k < len(steps); k++ {
		if paces[k] = medianOf(steps[k-fewest:k], length); k > fewest {
			paces[k] = min(paces[k], paces[k-1])
		}
	}
	from, to := densest(len(steps), 0.8, func(k int) bool {
		return k >= fewest && float64(steps[k].Ns()-binNs) > (1+leastGrowth)*float64(paces[k])
	})
	if to-from < fewest {
		return nil
	}
	before, during := medianOf(steps[max(from-4*fewest, 0):from], length), medianOf(steps[from:to], length)
	f := Finding{Kind: Slowdown, StartNs: steps[from].StartNs, EndNs: steps[to-1].EndNs, Steps: to - from, Ns: during - before}
	f.LostNs = float64(f.Ns) * float64(f.Steps)
	if float64(f.Ns) < leastGrowth*float64(before) || f.lostTo(others) > f.LostNs/2 {
		return nil
	}
	return []Finding{f}
}
