package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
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
	ports  []timeline.Port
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
	m.ports, m.flows = append(m.ports, timeline.Port{Host: hostName(host), Device: device}), append(m.flows, nil, nil)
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

var epoch = time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC)

func (m *model) find() *Loop { return m.findWithin(0) }

// findWithin uses windows of so many transfers, unless that is 0.
func (m *model) findWithin(events int) *Loop {
	const blockBins = 100
	bins := 0
	for _, f := range m.flows {
		bins = max(bins, len(f))
	}
	jobs, rates := newCollector(epoch), make([][]float64, len(m.flows))
	builder := timeline.NewBuilder(m.ports, m.binMs/1000, events, jobs.add)
	for start := 0; start < bins; start += blockBins {
		for k, f := range m.flows {
			rates[k] = append(rates[k][:0], make([]float64, min(blockBins, bins-start))...)
			for i := range rates[k][:min(max(len(f)-start, 0), len(rates[k]))] {
				rates[k][i] = f[start+i] / m.binMs * 1000
			}
		}
		builder.Add(int64(start), rates)
	}
	builder.Finish()
	l := &Loop{Resolution: time.Duration(m.binMs * 1e6)}
	jobs.finish(l, func(Finding) []string { return nil }, false)
	return l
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

// verdict writes the findings as "late-host[node2]" and "clock[node1]".
func verdict(l *Loop) (words []string) {
	for _, f := range l.Findings {
		words = append(words, fmt.Sprint(f.Kind, f.Hosts))
	}
	slices.Sort(words)
	return words
}

func checkVerdict(t *testing.T, l *Loop, want ...string) {
	t.Helper()
	if got := verdict(l); !slices.Equal(got, want) {
		t.Errorf("found %v in %d jobs of %d steps, want %v", got, len(l.Jobs), len(l.Steps), want)
	}
}

// namesOnlyOthers reports whether a finding about the job names hosts, and not the culprit.
func namesOnlyOthers(l *Loop, culprit int) bool {
	return slices.ContainsFunc(l.Findings, func(f Finding) bool {
		return f.Kind != Clock && f.Kind != NoVerdict && len(f.Hosts) > 0 && !slices.Contains(f.Hosts, hostName(culprit))
	})
}
