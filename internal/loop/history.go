package loop

import (
	"cmp"
	"slices"
	"time"
)

// A history gathers what the searches of a window found. They overlap, so it takes only what is new.
type history struct {
	steps                    []Step
	stalls, slowLinks, hangs []Finding
	hosts                    []*hostTotals
	hostsByName              map[string]*hostTotals
	ports                    []Port
	hasPort                  map[Port]bool
	// sinceStart is negative while the job warms up.
	sinceStart int
}

// In so many steps at a job's start, a pause of all its hosts is no stall: they compile, and fill caches.
const warmUpSteps = 5

// hostTotals adds up a host's figures over the searches.
type hostTotals struct {
	name string
	// lateNs and clockNs are summed over its steps.
	steps, lateNs, clockNs float64
	txBytes, txNs          float64
	rxBytes, rxNs          float64
}

func (h *history) endNs() int64 {
	if len(h.steps) == 0 {
		return 0
	}
	return h.steps[len(h.steps)-1].EndNs
}

// add takes the new steps of a run. Unless the window is the last, more may follow.
func (h *history) add(r *run, last bool) {
	fromNs, fresh := h.endNs(), span{r.chain.steps(), r.chain.steps()}
	var lateness [][]int
	for k := range r.chain.steps() {
		if step, ok := r.step(k); ok && step.StartNs+step.Ns()/2 > fromNs {
			waits := r.waits(r.chain.step(k))
			h.addStep(r, k, step, waits)
			lateness = append(lateness, r.lateness(r.chain.step(k), waits))
			fresh.start = min(fresh.start, k)
		}
	}
	if last || r.longestQuiet(r.after).end < r.bins() {
		if f := r.hang(); f != nil && (len(h.hangs) == 0 || h.hangs[len(h.hangs)-1].EndNs <= f.StartNs) {
			h.hangs = append(h.hangs, *f)
		}
	}
	if fresh.bins() > 0 {
		h.addHosts(r, fresh, lateness)
		for _, f := range r.slowLinks() {
			h.addSlowLink(f)
		}
	}
}

func (h *history) addStep(r *run, k int, step Step, waits []wait) {
	if step.first = len(h.steps) == 0 || step.StartNs-h.endNs() > step.Ns()/2; !step.first {
		step.StartNs = h.endNs()
		step.NetworkNs = min(step.NetworkNs, step.Ns())
	}
	if h.sinceStart++; step.first && k == 0 && r.chain.pauses[0].bins() > 2*r.pauseBins {
		h.sinceStart = -warmUpSteps
	}
	if stall, checkpoint := r.stallIn(k, step, waits); k > 0 && (checkpoint || stall != nil) {
		if stall != nil && len(stall.Hosts) == 0 && stall.Ns > int64(longestUnnamedStall) {
			return
		}
		if step.interrupted = true; stall != nil && (h.sinceStart >= 0 || len(stall.Hosts) > 0) {
			h.stalls = append(h.stalls, *stall)
			// What looked like a hang has ended.
			h.hangs = slices.DeleteFunc(h.hangs, func(f Finding) bool { return f.EndNs > step.StartNs })
		}
	}
	byHost, joinedNs := map[string]int64{}, map[string]int64{}
	for _, w := range waits {
		d := r.delayOf(w)
		if step.interrupted && 2*w.bins > r.stepBins {
			d.ns = max(d.ns, step.Ns()-int64(r.stepBins)*r.binNs)
		}
		if step.delays = append(step.delays, d); len(d.hosts) == 1 {
			name := d.hosts[0]
			joinedNs[name] = cmp.Or(joinedNs[name], r.timeNs(w.silent.end))
			if byHost[name] += d.ns; byHost[name] > step.WaitNs {
				step.LastHost, step.WaitNs, step.JoinedNs = name, byHost[name], joinedNs[name]
			}
		}
	}
	h.steps = append(h.steps, step)
}

// addHosts takes the hosts' figures for some steps, in each of which lateness says how late they joined.
func (h *history) addHosts(r *run, steps span, lateness [][]int) {
	if h.hostsByName == nil {
		h.hostsByName, h.hasPort = map[string]*hostTotals{}, map[Port]bool{}
	}
	for _, port := range r.members {
		if p := r.ports[port]; !h.hasPort[p] {
			h.hasPort[p], h.ports = true, append(h.ports, p)
		}
	}
	from, to := r.chain.pauses[steps.start].start, r.chain.pauses[steps.end].start
	binNs, n := float64(r.binNs), float64(steps.bins())
	for i, host := range r.hosts {
		t := h.hostsByName[host.name]
		if t == nil {
			t = &hostTotals{name: host.name}
			h.hostsByName[t.name], h.hosts = t, append(h.hosts, t)
		}
		t.steps += n
		t.lateNs += n * binNs * float64(medianOf(lateness, func(bins []int) int { return bins[i] }))
		t.clockNs += n * binNs * float64(host.clockBins)
		tx, rx := host.tx[from:to], host.rx[from:to]
		t.txBytes, t.txNs = t.txBytes+tx.sum(), t.txNs+binNs*tx.busyBins(tx.quietLevel())
		t.rxBytes, t.rxNs = t.rxBytes+rx.sum(), t.rxNs+binNs*rx.busyBins(rx.quietLevel())
	}
}

// addSlowLink extends the finding of the last search, if it is about the same links.
func (h *history) addSlowLink(f Finding) {
	i := slices.IndexFunc(h.slowLinks, func(old Finding) bool { return slices.Equal(old.Links, f.Links) })
	if i < 0 {
		h.slowLinks = append(h.slowLinks, f)
		return
	}
	old := &h.slowLinks[i]
	if fresh := float64(f.EndNs-max(old.EndNs, f.StartNs)) / float64(f.EndNs-f.StartNs); fresh > 0 {
		old.EndNs, old.LostNs = f.EndNs, old.LostNs+fresh*f.LostNs
		old.Steps += int(fresh*float64(f.Steps) + 0.5)
	}
}

func (h *history) result(binNs int64) *Result {
	r := &Result{Steps: h.steps, BinNs: binNs, Ports: h.ports}
	if len(h.steps) == 0 {
		return r
	}
	for _, t := range h.hosts {
		r.Hosts = append(r.Hosts, Host{t.name, t.lateNs / t.steps, t.txBytes / t.txNs * 1e9, t.rxBytes / t.rxNs * 1e9, int64(t.clockNs / t.steps)})
	}
	for _, f := range h.slowLinks {
		f.Steps = min(f.Steps, len(h.steps))
		if f.LostNs > leastCost*float64(f.EndNs-f.StartNs) {
			r.Findings = append(r.Findings, f)
		}
	}
	// A slow link delays the hosts behind it, which then start to compute later than the others.
	slowLinks := slices.Clone(r.Findings)
	for _, f := range lateHosts(h.steps, len(r.Hosts)) {
		if f.lostTo(slowLinks) < 3*f.LostNs {
			r.Findings = append(r.Findings, f)
		}
	}
	r.Findings = append(r.Findings, slowdowns(h.steps, r.Findings, binNs)...)
	r.Findings = slices.Concat(r.Findings, withoutCheckpoints(h.stalls, h.steps), h.hangs, r.badClocks())
	return r
}

// badClocks returns a finding for each clock that is off by enough to matter, and to be measured.
func (r *Result) badClocks() (findings []Finding) {
	const least = 2 * time.Millisecond
	for _, h := range r.Hosts {
		if abs(h.ClockNs) < max(int64(least), 2*r.BinNs) {
			continue
		}
		f := Finding{Kind: Clock, Hosts: []string{h.Name}, Ns: h.ClockNs, StartNs: r.Steps[0].StartNs, EndNs: r.Steps[len(r.Steps)-1].EndNs}
		if len(r.Hosts) == 2 {
			f.Hosts = []string{r.Hosts[0].Name, r.Hosts[1].Name} // either may be right
		}
		findings = append(findings, f)
	}
	return findings
}
