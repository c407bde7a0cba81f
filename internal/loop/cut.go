package loop

import (
	"cmp"
	"slices"
	"sort"

	"github.com/rdmarec/rdmarec/internal/lists"
)

const (
	// A loop has at least this many steps, each of at least this many bins.
	fewestSteps, fewestStepBins = 5, 10
	// Steps usually move the same bytes to within exactShare, and at least to within looseShare.
	exactShare, looseShare = 0.03, 0.3
)

// A cutter cuts a flow into steps. Every step moves about the same bytes, so it
// looks for a pause that comes back after equal bytes, however long they took.
type cutter struct {
	// before holds the bytes that came before each bin, without the background.
	before []float64
	quiets []span
	binNs  int64
	// knownBins is the length of the steps that were found just before, or 0.
	knownBins int
}

// A chain is steps that follow each other.
type chain struct {
	// pauses holds the pause that starts each step, and the one after the last.
	pauses    []span
	stepBytes float64
	pauseBins int
	// exact counts the steps that moved stepBytes and ended in a pause.
	exact int
	// weight is the bytes that the chain explains.
	weight float64
}

func (c *chain) steps() int { return len(c.pauses) - 1 }

func (c *chain) step(k int) span { return span{c.pauses[k].start, c.pauses[k+1].start} }

func (c *chain) isExact() bool { return c.exact >= c.steps()*3/4 }

func (c *chain) stepBins() int {
	lengths := make([]int, c.steps())
	for k := range lengths {
		lengths[k] = c.pauses[k+1].start - c.pauses[k].start
	}
	return quantile(lengths, 0.5)
}

// cut returns the loops of a flow in time order. There are several if the bytes of a step change.
func (w *window) cut(f flow) []chain {
	background, busy := f.levels()
	c := cutter{before: make([]float64, len(f)+1), binNs: w.binNs, knownBins: w.stepBins}
	for i, bytes := range f {
		if c.before[i+1] = c.before[i]; bytes > background+busy*quietShare/2 {
			c.before[i+1] += float64(bytes - background)
		}
	}
	c.quiets = f.quiets(span{0, len(f)}, background+busy*quietShare)
	return c.chains()
}

func (c cutter) chains() []chain {
	best, ok := c.best()
	if !ok {
		return nil
	}
	earlier, later := c, c
	earlier.quiets = c.quiets[:c.indexAt(best.pauses[0].start)+1]
	later.quiets = c.quiets[c.indexAt(best.pauses[best.steps()].start):]
	// What is left of a step at either end has bursts, which are no loop of their own.
	isLong := func(other chain) bool {
		return other.pauses[other.steps()].start-other.pauses[0].end > 3*best.stepBins()
	}
	return slices.Concat(lists.Filter(earlier.chains(), isLong), []chain{best}, lists.Filter(later.chains(), isLong))
}

func (c cutter) indexAt(bin int) int {
	return sort.Search(len(c.quiets), func(i int) bool { return c.quiets[i].start >= bin })
}

func (c cutter) bytesBefore(pause span) float64 { return c.before[pause.start] }

// best returns the loop that explains the most bytes.
func (c cutter) best() (best chain, ok bool) {
	all := c.candidates()
	candidates := lists.Filter(all, func(found chain) bool {
		return c.isLoop(found) && !slices.ContainsFunc(all, func(shorter chain) bool { return c.merelyGroups(found, shorter) })
	})
	if len(candidates) == 0 {
		return chain{}, false
	}
	most := slices.MaxFunc(candidates, func(a, b chain) int { return cmp.Compare(a.weight, b.weight) }).weight
	slices.SortFunc(candidates, func(a, b chain) int { return cmp.Compare(a.stepBytes, b.stepBytes) })
	for _, next := range candidates {
		// A longer step leaves more bytes over at the ends.
		if next.weight+next.stepBytes < 0.85*most {
			continue
		}
		switch same := next.stepBytes < 1.2*best.stepBytes; {
		case !ok, same && next.weight*float64(next.pauseBins) > best.weight*float64(best.pauseBins), !same && c.encloses(next, best):
			best, ok = next, true
		}
	}
	return best, ok
}

// candidates follows chains from pauses of all lengths, with the bytes up to each like pause as the step.
func (c cutter) candidates() (chains []chain) {
	const mostPartners = 24
	if len(c.quiets) <= fewestSteps {
		return nil
	}
	byLength := slices.SortedStableFunc(slices.Values(c.quiets), func(a, b span) int { return b.bins() - a.bins() })
	for rank := 0; rank < len(byLength); rank += 1 + rank/3 {
		anchor, partners := byLength[rank], 0
		for _, partner := range c.quiets[c.indexAt(anchor.start)+1:] {
			if 2*partner.bins() < anchor.bins() {
				continue
			}
			if partners++; partners > mostPartners {
				break
			}
			stepBytes := c.bytesBefore(partner) - c.bytesBefore(anchor)
			known := slices.ContainsFunc(chains, func(known chain) bool { return known.covers(anchor, partner, stepBytes) })
			if !known && partner.start-anchor.start >= fewestStepBins/2 {
				if found := c.follow(anchor, stepBytes); found.steps() >= fewestSteps {
					chains = append(chains, found)
				}
			}
		}
	}
	return chains
}

// covers reports whether a chain through two pauses would be this one again, or would merely group its steps.
func (c *chain) covers(from, to span, stepBytes float64) bool {
	has := func(pause span) bool {
		_, found := slices.BinarySearchFunc(c.pauses, pause.start, func(p span, start int) int { return p.start - start })
		return found
	}
	return has(from) && (abs(c.stepBytes-stepBytes) < exactShare*stepBytes || c.isExact() && has(to) && 10*from.bins() < 12*c.pauseBins)
}

// follow walks both ways from a pause.
func (c cutter) follow(anchor span, stepBytes float64) chain {
	anchor, _ = c.pauseNear(c.bytesBefore(anchor), exactShare*stepBytes, 0.3*float64(anchor.bins()))
	found := chain{pauses: []span{anchor}, stepBytes: stepBytes}
	c.walk(&found, -1)
	slices.Reverse(found.pauses)
	c.walk(&found, +1)
	found.pauseBins = medianOf(found.pauses, span.bins)
	return found
}

// walk adds pauses after the chain's last, going forwards or backwards in time.
func (c cutter) walk(found *chain, direction float64) {
	pauseBins := float64(found.pauses[len(found.pauses)-1].bins())
	for {
		from, step := c.bytesBefore(found.pauses[len(found.pauses)-1]), direction*found.stepBytes
		pause, ok := c.pauseNear(from+step, exactShare*found.stepBytes, 0.3*pauseBins)
		if ok {
			found.exact++
			found.weight += found.stepBytes
			found.stepBytes += (abs(c.bytesBefore(pause)-from) - found.stepBytes) / 4
		} else if pause, ok = c.pauseNear(from+step, looseShare*found.stepBytes, 0.6*pauseBins); ok {
			found.weight += 0.9 * abs(c.bytesBefore(pause)-from)
		} else if pause, ok = c.bridge(found, from, step, pauseBins); !ok {
			return
		}
		found.pauses = append(found.pauses, pause)
		pauseBins += (min(float64(pause.bins()), 2*pauseBins) - pauseBins) / 3
	}
}

// bridge finds the next pause where missed reads have hidden a few, and cuts the steps between by their bytes alone.
func (c cutter) bridge(found *chain, from, step, pauseBins float64) (span, bool) {
	const mostHidden = 3
	if found.exact < mostHidden || found.steps()-found.exact > found.exact/4 {
		return span{}, false
	}
	last := found.pauses[len(found.pauses)-2:]
	for steps := 2.0; steps <= mostHidden+1; steps++ {
		pause, ok := c.pauseNear(from+steps*step, exactShare*abs(step), 0.6*pauseBins)
		if ok && float64(abs(pause.start-last[1].start)) > 0.8*steps*float64(abs(last[1].start-last[0].start)) {
			for hidden := 1.0; hidden < steps; hidden++ {
				bin := sort.SearchFloat64s(c.before, from+hidden*step)
				found.pauses = append(found.pauses, span{bin, bin})
			}
			return pause, true
		}
	}
	return span{}, false
}

// pauseNear returns the first long pause that comes after about so many bytes. It takes the
// first, because hosts that wait for a late one send a little and then pause again.
func (c cutter) pauseNear(bytes, tolerance, fewestBins float64) (span, bool) {
	first := sort.Search(len(c.quiets), func(i int) bool { return c.bytesBefore(c.quiets[i]) >= bytes-tolerance })
	near := c.quiets[first:]
	near = near[:sort.Search(len(near), func(i int) bool { return c.bytesBefore(near[i]) > bytes+tolerance })]
	enough := max(fewestBins, min(float64(longest(near).bins())/2, 2*fewestBins))
	for _, pause := range near {
		if float64(pause.bins()) >= enough {
			return pause, true
		}
	}
	return span{}, false
}

// isLoop tells a loop from pauses that fall into a row by chance.
func (c cutter) isLoop(found chain) bool {
	all := c.bytesBefore(c.quiets[len(c.quiets)-1]) - c.bytesBefore(c.quiets[0])
	if found.stepBins() < fewestStepBins || found.steps() < 2*fewestSteps && found.weight < all/2 {
		return false
	}
	var stepChanges, pauseChanges []float64
	change := func(a, b span) float64 {
		return float64(max(abs(a.bins()-b.bins())-1, 0)) / float64(max(a.bins(), b.bins(), 1))
	}
	// The first pause may hold the time before the job.
	for k := 2; k < found.steps(); k++ {
		stepChanges = append(stepChanges, change(found.step(k-1), found.step(k)))
		pauseChanges = append(pauseChanges, change(found.pauses[k-1], found.pauses[k]))
	}
	// A few steps, or steps of unequal bytes, must be all the more regular in time.
	share := min(max(0.3, 1.25-float64(found.steps())/20), 1)
	if 5*abs(found.stepBins()-c.knownBins) < c.knownBins {
		share = 0.3
	}
	if !found.isExact() {
		if share = max(share, 0.7); found.steps() < 2*fewestSteps {
			return false
		}
	}
	return quantile(stepChanges, share) <= 0.1 && quantile(pauseChanges, share) <= 0.15 && c.dominance(found, 0.7) >= 0.7
}

// dominance returns the share of steps whose pause is at least factor times as long as any other quiet in them.
func (c cutter) dominance(found chain, factor float64) float64 {
	dominant := 0
	for k := range found.steps() {
		others := c.quiets[c.indexAt(found.pauses[k].end):c.indexAt(found.pauses[k+1].start)]
		if float64(found.pauses[k].bins()) >= factor*float64(longest(others).bins()) {
			dominant++
		}
	}
	return float64(dominant) / float64(found.steps())
}

// merelyGroups reports whether some steps of a chain are just several of a shorter one's in a row.
func (c cutter) merelyGroups(found, shorter chain) bool {
	if shorter.stepBytes > found.stepBytes/1.5 || !shorter.isExact() {
		return false
	}
	shared := found
	shared.pauses = lists.Filter(found.pauses, func(p span) bool {
		return p.start >= shorter.pauses[0].start && p.start <= shorter.pauses[shorter.steps()].start
	})
	return shared.steps() >= 3 && !c.encloses(shared, shorter)
}

// encloses reports whether the inner chain's steps are only the bursts of the outer one's, as the
// buckets of a backward pass are. A long pause after every so many steps is a checkpoint instead.
func (c cutter) encloses(outer, inner chain) bool {
	const checkpointSteps, checkpointNs = 7.5, 400e6
	isCheckpoint := outer.stepBytes >= checkpointSteps*inner.stepBytes && float64(int64(outer.pauseBins)*c.binNs) >= checkpointNs
	return !isCheckpoint && c.dominance(outer, 1.2) >= 0.8
}
