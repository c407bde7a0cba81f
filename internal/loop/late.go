package loop

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// leastCost is the share of the time that something must take, while it lasts, to be a finding.
const leastCost = 0.01

// A delay is a time for which a step waited for one of some hosts.
type delay struct {
	hosts []string
	ns    int64
	// They were silent for clearly longer than the others if that is beyond the usual jitter, and grossly if far beyond.
	clear, gross bool
	received     bool
}

// A mark is what one step waited for one host.
type mark struct {
	step int
	delay
}

// lateHosts finds the hosts that are late in most steps of a stretch, or very late in too many for chance.
// Some host is last in every step, so being last now and then is no finding.
func lateHosts(all []Step, hosts int) (findings []Finding) {
	steps := lists.Filter(all, func(s Step) bool { return !s.interrupted && !s.first })
	marks, grossSteps := marksOf(steps)
	lost := func(name string) (ns int64) {
		for _, m := range marks[name] {
			ns += m.ns
		}
		return ns
	}
	named := map[string]bool{}
	for _, name := range slices.SortedFunc(maps.Keys(marks), func(a, b string) int { return cmp.Or(cmp.Compare(lost(b), lost(a)), cmp.Compare(a, b)) }) {
		late := lateSteps(marks[name], len(steps), grossSteps, hosts)
		if named[name] || len(late) == 0 {
			continue
		}
		first, last := steps[late[0].step], steps[late[len(late)-1].step]
		f := Finding{
			Kind: LateHost, Hosts: companions(late), StartNs: first.StartNs, EndNs: last.EndNs,
			Steps: len(late), Ns: medianOf(late, func(m mark) int64 { return m.ns }),
		}
		f.NeedsAllHosts = 2*count(late, func(m mark) bool { return m.received }) > len(late)
		// The steps that were left out are taken to have waited as the others did.
		f.LostNs = lostIn(steps, late) * float64(len(all)) / float64(len(steps))
		if f.LostNs > leastCost*float64(f.EndNs-f.StartNs) {
			findings = append(findings, f)
			for _, host := range f.Hosts {
				named[host] = true
			}
		}
	}
	return findings
}

// lostIn returns the time that was lost in the marked steps. The waits miss what a host loses while its computing
// overlaps its traffic. So if it is on time in enough other steps, these show what a step should take.
func lostIn(steps []Step, late []mark) float64 {
	const nearby = 100
	var waitedNs, lengthsNs int64
	isLate := map[int]bool{}
	for _, m := range late {
		waitedNs, lengthsNs, isLate[m.step] = waitedNs+m.ns, lengthsNs+steps[m.step].Ns(), true
	}
	var onTimeNs []int64
	for k := max(late[0].step-nearby, 0); k < min(late[len(late)-1].step+nearby, len(steps)); k++ {
		if !isLate[k] {
			onTimeNs = append(onTimeNs, steps[k].Ns())
		}
	}
	longerNs := lengthsNs - int64(len(late))*quantile(onTimeNs, 0.5)
	switch {
	case len(onTimeNs) < 2*fewestSteps || longerNs > 4*waitedNs:
		return float64(waitedNs)
	case 2*longerNs < waitedNs:
		return 0 // the others had other work, and did not really wait
	}
	return float64(longerNs)
}

// marksOf returns each host's marks, and the number of steps in which any was grossly late.
func marksOf(steps []Step) (marks map[string][]mark, grossSteps int) {
	marks = map[string][]mark{}
	for k, step := range steps {
		if slices.ContainsFunc(step.delays, func(d delay) bool { return d.gross }) {
			grossSteps++
		}
		for _, d := range step.delays {
			for _, name := range d.hosts {
				own := marks[name]
				if len(own) == 0 || own[len(own)-1].step != k {
					marks[name] = append(own, mark{k, d})
					continue
				}
				m := &own[len(own)-1]
				m.ns, m.clear, m.gross = m.ns+d.ns, m.clear || d.clear, m.gross || d.gross
				if len(d.hosts) < len(m.hosts) {
					m.hosts = d.hosts
				}
			}
		}
	}
	return marks, grossSteps
}

// lateSteps returns the marks that make a host late, or none.
func lateSteps(marks []mark, steps, grossSteps, hosts int) []mark {
	const chance = 1e-3
	if len(marks) < 3 {
		return nil
	}
	isClear := make([]bool, steps)
	for _, m := range marks {
		isClear[m.step] = m.clear
	}
	from, to := densest(steps, 0.5, func(k int) bool { return isClear[k] })
	often := lists.Filter(marks, func(m mark) bool { return m.step >= from && m.step < to })
	gross := lists.Filter(marks, func(m mark) bool { return m.gross })
	// By chance, a host is clearly late in at most about one step of five.
	isOften := float64(hosts*steps)*tail(count(often, func(m mark) bool { return m.clear }), to-from, min(0.2, 1/float64(hosts))) < chance
	isGross := len(gross) >= 3 && 4*len(gross) >= 3*grossSteps || float64(hosts)*tail(len(gross), grossSteps, 1/float64(hosts)) < chance
	switch {
	case isOften && isGross:
		return lists.Filter(marks, func(m mark) bool { return m.gross || m.step >= from && m.step < to })
	case isOften:
		return often
	case isGross:
		return gross
	}
	return nil
}

// tail returns the probability of at least k hits in n tries, each with the probability p.
func tail(k, n int, p float64) (sum float64) {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	for ; k <= n; k++ {
		sum += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) + float64(k)*math.Log(p) + float64(n-k)*math.Log1p(-p))
	}
	return sum
}

// companions returns the hosts that could not be ruled out in most of the marks.
func companions(marks []mark) (hosts []string) {
	times := map[string]int{}
	for _, m := range marks {
		for _, name := range m.hosts {
			if times[name]++; times[name] == (len(marks)+1)/2 {
				hosts = append(hosts, name)
			}
		}
	}
	slices.Sort(hosts)
	return hosts
}
