package loop

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// The model's times are in milliseconds, and its rates in bytes a millisecond: 400 Gb/s.
const fullRate = 50e6

// A protocol says what a ring's hosts do before all have joined.
type protocol int

const (
	// eager hosts send a little, whether the next is ready or not.
	eager protocol = iota
	// rendezvous hosts send a little once the next is ready.
	rendezvous
	// strict hosts send nothing.
	strict
)

// A burst is a share of a step's computing, and then a collective in which each host sends so many bytes.
type burst struct{ compute, bytes float64 }

// A model is a ring of hosts. What is zero has a default.
type model struct {
	hosts, rails, steps int
	seed                uint64
	protocol            protocol
	bursts              []burst
	// computeMs is the usual time to compute in a step, and jitter its standard deviation as a share.
	computeMs, jitter, binMs float64
	headStart                float64
	// extraMs, if set, adds to a host's computing before a burst. If it is infinite, the host hangs.
	extraMs func(host, step, burst int) float64
	// rate, if set, gives the speed of a rail in a step, and size scales a step's bytes.
	rate func(rail, step int) float64
	size func(step int) float64
	// claim, if set, gives the speed that a port claims.
	claim func(host int) float64
	// skewMs, if set, gives how far a host's clock is ahead.
	skewMs func(host int) float64
	// tailMs are recorded after the job.
	tailMs float64

	random *rand.Rand
	ports  []Port
	flows  [][]float64
	// stepEndsMs is the truth.
	stepEndsMs []float64
}

const leadMs = 500

// run lets the job run.
func (m model) run() *model {
	m.hosts, m.rails, m.steps = cmp.Or(m.hosts, 4), cmp.Or(m.rails, 1), cmp.Or(m.steps, 40)
	m.computeMs, m.jitter, m.binMs = cmp.Or(m.computeMs, 100), cmp.Or(m.jitter, 0.02), cmp.Or(m.binMs, 1)
	m.headStart, m.tailMs, m.random = cmp.Or(m.headStart, 8e6), cmp.Or(m.tailMs, 300), rand.New(rand.NewPCG(m.seed, 7))
	if m.bursts == nil {
		m.bursts = []burst{{1, 1.5e9}}
	}
	for host := range m.hosts {
		for rail := range m.rails {
			port := m.addPort(host, fmt.Sprintf("mlx5_%d/1", rail))
			if m.ports[port].LinkRate = fullRate * 1000; m.claim != nil {
				m.ports[port].LinkRate = m.claim(host) * 1000
			}
		}
	}
	now := float64(leadMs)
	for step := 0; step < m.steps && !math.IsInf(now, 0); step++ {
		for i := 0; i < len(m.bursts) && !math.IsInf(now, 0); i++ {
			now = m.collective(now, step, i)
		}
		if !math.IsInf(now, 0) {
			m.stepEndsMs = append(m.stepEndsMs, now)
		}
	}
	m.move(0, 0, m.stepEndsMs[len(m.stepEndsMs)-1]+m.tailMs, 1, 0)
	return &m
}

func (m *model) collective(now float64, step, index int) (end float64) {
	ready, bytes := make([]float64, m.hosts), m.bursts[index].bytes
	for host := range ready {
		if ready[host] = now + m.bursts[index].compute*m.computeMs*(1+m.jitter*m.random.NormFloat64()); m.extraMs != nil {
			ready[host] += m.extraMs(host, step, index)
		}
	}
	if m.size != nil {
		bytes *= m.size(step)
	}
	all := slices.Max(ready)
	for rail := range m.rails {
		rate := fullRate
		if m.rate != nil {
			rate = m.rate(rail, step)
		}
		for host, start := range ready {
			next := (host + 1) % m.hosts
			switch m.protocol {
			case eager:
			case rendezvous:
				start = max(start, ready[next])
			case strict:
				start = all
			}
			send := func(startMs, ms, bytes float64) {
				if !math.IsInf(startMs, 0) && bytes > 0 {
					m.move(host*m.rails+rail, 0, startMs, ms, bytes)
					m.move(next*m.rails+rail, 1, startMs, ms, bytes)
				}
			}
			ahead := min(m.headStart, (all-start)*rate)
			send(start, ahead/rate, ahead)
			send(all, bytes/rate, bytes-ahead)
		}
		end = max(end, all+bytes/rate)
	}
	return end
}

func (m *model) addPort(host int, device string) int {
	m.ports, m.flows = append(m.ports, Port{Host: hostName(host), Device: device}), append(m.flows, nil, nil)
	return len(m.ports) - 1
}

func hostName(host int) string { return fmt.Sprint("node", host) }

// move has a port send (0) or receive (1) some bytes, evenly.
func (m *model) move(port, direction int, startMs, ms, bytes float64) {
	if m.skewMs != nil && port < m.hosts*m.rails {
		startMs += m.skewMs(port / m.rails)
	}
	from, to, f := startMs/m.binMs, (startMs+ms)/m.binMs, &m.flows[2*port+direction]
	for len(*f) <= int(to) {
		*f = append(*f, 0)
	}
	for bin := math.Floor(from); bin < to; bin++ {
		(*f)[int(bin)] += bytes * (min(to, bin+1) - max(from, bin)) / (to - from)
	}
}

// missReads spreads a port's bytes evenly over some bins, as one long interval does.
func (m *model) missReads(port, from, to int) {
	for _, f := range m.flows[2*port : 2*port+2] {
		f = f[min(from, len(f)):min(to, len(f))]
		sum := 0.0
		for _, bytes := range f {
			sum += bytes
		}
		for i := range f {
			f[i] = sum / float64(len(f))
		}
	}
}

var epochNs = time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC).UnixNano()

func (m *model) find() *Result { return m.findWithin(windowValues) }

// findWithin uses windows of so many values.
func (m *model) findWithin(values int) *Result {
	bin, bins := time.Duration(m.binMs*1e6), 0
	for _, f := range m.flows {
		bins = max(bins, len(f))
	}
	const blockBins = 100
	finder, rates := newFinder(m.ports, bin, time.Duration(bins)*bin, values), make([][]float64, len(m.flows))
	for start := 0; start < bins; start += blockBins {
		for k, f := range m.flows {
			rates[k] = append(rates[k][:0], make([]float64, min(blockBins, bins-start))...)
			for i := range rates[k][:min(max(len(f)-start, 0), len(rates[k]))] {
				rates[k][i] = f[start+i] / bin.Seconds()
			}
		}
		finder.Add(epochNs+int64(start)*int64(bin), rates)
	}
	return finder.Finish()
}

// lateBy makes one host compute longer, in some steps or in all.
func lateBy(late int, ms float64, steps ...int) func(host, step, burst int) float64 {
	return func(host, step, burst int) float64 {
		if host == late && burst == 0 && (len(steps) == 0 || slices.Contains(steps, step)) {
			return ms
		}
		return 0
	}
}

var kindNames = map[Kind]string{LateHost: "late-host", SlowLink: "slow-link", Stall: "stall", Slowdown: "slowdown", Clock: "clock"}

// verdict writes the findings as "late-host[node2] clock[node1]".
func verdict(r *Result) (words []string) {
	for _, f := range r.Findings {
		name := kindNames[f.Kind]
		if f.Hang {
			name = "hang"
		}
		words = append(words, fmt.Sprint(name, f.Hosts))
	}
	slices.Sort(words)
	return words
}
