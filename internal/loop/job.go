package loop

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// A job is the traffic in a window that follows one loop.
type job struct {
	*window
	members []int // ports
	hosts   []*host
	// total is what all hosts sent and received, on one clock.
	total      flow
	quietLevel float32
	chains     []chain
}

// A host holds the sum of one host's ports in the job, on the clock of the median host.
type host struct {
	name   string
	tx, rx flow
	// clockBins is how far its own clock is ahead.
	clockBins int
	unknown   []span
	silences  []silence
	// sends holds whether it sends of its own accord in each bin.
	sends []bool
}

func (h *host) knows(s span) bool {
	return !slices.ContainsFunc(h.unknown, func(u span) bool { return u.overlap(s) > 0 })
}

// findJob returns the loop that moves the most bytes, or nil if there is none.
func (w *window) findJob() *job {
	bytes := make([]float64, len(w.flows))
	for i, f := range w.flows {
		bytes[i] = f[:w.bins()].sum()
		w.hadTraffic = w.hadTraffic || bytes[i] > 0
	}
	// A job uses the ports of the same names on all its hosts, and other traffic often has a port of its own.
	byName := map[string][]int{}
	for port, p := range w.ports {
		if bytes[2*port]+bytes[2*port+1] > 0 {
			byName[p.Device] = append(byName[p.Device], port)
		}
	}
	groups := slices.SortedFunc(maps.Values(byName), func(a, b []int) int {
		return cmp.Or(cmp.Compare(weight(bytes, b), weight(bytes, a)), a[0]-b[0])
	})

	const mostTries = 4
	j, tries := &job{window: w}, 0
	for _, group := range groups {
		if tries == mostTries || slices.Contains(j.members, group[0]) {
			continue
		}
		tries++
		if chains := w.cutGroup(group); len(chains) > 0 {
			members := w.followers(groups, bytes, chains)
			if weight(bytes, members) > weight(bytes, j.members) {
				j.members, j.chains = members, chains
			}
		}
	}
	if len(j.members) == 0 {
		return nil
	}
	j.sumHosts()
	j.alignClocks()
	j.total = make(flow, w.bins())
	for _, h := range j.hosts {
		j.total.add(h.tx)
		j.total.add(h.rx)
	}
	j.quietLevel = j.total.quietLevel()
	if chains := w.cut(j.total); agree(chains, j.chains) {
		j.chains = chains
	}
	return j
}

// weight says how likely it is that the traffic of some ports is the job's. That stays among
// the hosts, while traffic to or from storage mostly goes one way.
func weight(bytes []float64, ports []int) float64 {
	tx, rx := sums(bytes, ports)
	return min(tx, rx) + max(tx, rx)/100
}

func sums(bytes []float64, ports []int) (tx, rx float64) {
	for _, port := range ports {
		tx, rx = tx+bytes[2*port], rx+bytes[2*port+1]
	}
	return tx, rx
}

func (w *window) sumOf(ports ...int) flow {
	sum := make(flow, w.bins())
	for _, port := range ports {
		sum.add(w.tx(port))
		sum.add(w.rx(port))
	}
	return sum
}

// cutGroup cuts the sum of some ports, and a few of them alone: where hosts take turns,
// as in a tree, each pauses although the sum hardly does. The cut that most agree with wins.
func (w *window) cutGroup(ports []int) (best []chain) {
	const mostAlone = 6
	cuts := [][]chain{w.cut(w.sumOf(ports...))}
	if plain := cuts[0]; len(plain) == 1 && plain[0].exact == plain[0].steps() && 4*plain[0].pauseBins > plain[0].stepBins() {
		return plain
	}
	for i := 0; i < min(len(ports), mostAlone) && len(ports) > 1; i++ {
		cuts = append(cuts, w.cut(w.sumOf(ports[i*len(ports)/min(len(ports), mostAlone)])))
	}
	most := 0
	for _, chains := range cuts {
		votes := count(cuts, func(other []chain) bool { return agree(chains, other) })
		if votes > most || votes == most && votes > 0 && exactIn(chains) > exactIn(best)+1 {
			best, most = chains, votes
		}
	}
	return best
}

func exactIn(chains []chain) (steps int) {
	for _, c := range chains {
		steps += c.exact
	}
	return steps
}

func mainChain(chains []chain) *chain {
	c := slices.MaxFunc(chains, func(a, b chain) int { return cmp.Compare(a.weight, b.weight) })
	return &c
}

// agree reports whether a has steps of the same length as b, and about as many or more that are exact.
func agree(a, b []chain) bool {
	if len(a) == 0 || len(b) == 0 {
		return false
	}
	binsA, binsB := mainChain(a).stepBins(), mainChain(b).stepBins()
	return 3*abs(binsA-binsB) <= max(binsA, binsB) && exactIn(a) >= exactIn(b)*9/10-1
}

// followers returns the ports whose traffic follows the steps.
func (w *window) followers(groups [][]int, bytes []float64, chains []chain) (members []int) {
	c := mainChain(chains)
	var oneWay []int
	for _, group := range groups {
		var following, steady []int
		for _, port := range group {
			spread, pauses := w.follows(port, c)
			if spread < 0.25 && pauses {
				following = append(following, port)
			}
			if spread < 0.25 && pauses || spread < 0.02 {
				steady = append(steady, port)
			}
		}
		// A slow link, or the root of a tree, may be busy all the time. Its bytes still show that it belongs.
		if 2*len(following) >= len(steady) {
			following = steady
		}
		if tx, rx := sums(bytes, following); min(tx, rx) < max(tx, rx)/4 {
			oneWay = append(oneWay, following...)
		} else {
			members = append(members, following...)
		}
	}
	if weight(bytes, members) < weight(bytes, oneWay) {
		members = oneWay
	}
	// A management port may tick with the steps too, as when each is logged.
	most := 0.0
	for _, port := range members {
		most = max(most, bytes[2*port]+bytes[2*port+1])
	}
	members = lists.Filter(members, func(port int) bool { return bytes[2*port]+bytes[2*port+1] > most/100 })
	slices.Sort(members)
	return members
}

// follows returns the share by which a port's bytes vary from step to step, and whether it is always quiet in the same part of them.
func (w *window) follows(port int, c *chain) (spread float64, pauses bool) {
	const parts, mostSteps = 16, 24
	var byPart [parts]float64
	var byStep []float64
	var inPause float64
	tx, rx := w.tx(port), w.rx(port)
	for k := 1; k < c.steps(); k += 1 + c.steps()/mostSteps {
		step, inStep := c.step(k), 0.0
		for part := range parts {
			from, to := step.start+step.bins()*part/parts, step.start+step.bins()*(part+1)/parts
			if to > from {
				bytes := tx[from:to].sum() + rx[from:to].sum()
				byPart[part] += bytes / float64(to-from)
				inStep += bytes
			}
		}
		byStep = append(byStep, inStep)
		if p := c.pauses[k]; p.bins() > 0 {
			inPause += (tx[p.start:p.end].sum() + rx[p.start:p.end].sum()) / float64(p.bins())
		}
	}
	byStep = lists.Filter(byStep, func(bytes float64) bool { return bytes > 0 })
	if len(byStep) < fewestSteps-1 {
		return 1, false
	}
	usual := quantile(byStep, 0.5)
	spread = medianOf(byStep, func(bytes float64) float64 { return abs(bytes/usual - 1) })
	return spread, min(quantile(byPart[:], 0.1), 2*inPause) < quantile(byPart[:], 1)/3
}

func (j *job) sumHosts() {
	byName := map[string]*host{}
	for _, port := range j.members {
		h := byName[j.ports[port].Host]
		if h == nil {
			h = &host{name: j.ports[port].Host, tx: make(flow, j.bins()), rx: make(flow, j.bins())}
			byName[h.name], j.hosts = h, append(j.hosts, h)
		}
		h.tx.add(j.tx(port))
		h.rx.add(j.rx(port))
		for _, p := range j.unknown[port] {
			h.unknown = append(h.unknown, span{j.binAt(p.startNs), j.binAt(p.endNs)})
		}
	}
}
