package diagnose

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// fluidRing runs a ring as a fluid, in which each host stays within a window of what it has received, and of what the next
// has passed on. Unlike in [model], a delay takes time to spread, and the hosts end their steps one after another.
func fluidRing(m model, window float64, linkRate func(host int) float64) *model {
	const tickMs, stepBytes = 0.1, 2e9
	m.random = rand.New(rand.NewPCG(m.seed, 5))
	sent, steps, readyMs := make([]float64, m.hosts), make([]int, m.hosts), make([]float64, m.hosts)
	compute := func(host int, now float64) {
		readyMs[host] = now + m.computeMs*(1+m.jitter*m.random.NormFloat64()) + m.extraMs(host, steps[host], 0)
	}
	for host := range m.hosts {
		m.addPort(host, "mlx5_0/1")
		compute(host, leadMs)
	}
	now := float64(leadMs)
	for ; slices.Min(steps) < m.steps; now += tickMs {
		before := slices.Clone(sent)
		for host := range m.hosts {
			next, received, goal := (host+1)%m.hosts, before[(host+m.hosts-1)%m.hosts], float64(steps[host]+1)*stepBytes
			if now < readyMs[host] || steps[host] == m.steps {
				continue
			}
			if sent[host] = min(before[host]+linkRate(host)*tickMs, received+window, before[next]+window, goal); sent[host] > before[host] {
				m.move(host, 0, now, tickMs, sent[host]-before[host])
				m.move(next, 1, now, tickMs, sent[host]-before[host])
			}
			if sent[host] == goal && received >= goal {
				steps[host]++
				compute(host, now)
			}
		}
	}
	m.move(0, 0, now+300, 1, 0)
	return &m
}

func TestNoInnocentHostOfAFluidRingIsBlamed(t *testing.T) {
	named := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 13))
		m := model{seed: seed, hosts: 4 + random.IntN(21), rails: 1, steps: 24, binMs: 1, computeMs: 100, jitter: 0.005 + 0.025*random.Float64()}
		skews, spread := make([]float64, m.hosts), []float64{0, 10}[random.IntN(2)]
		for host := range skews {
			skews[host] = spread * random.Float64()
		}
		culprit, fault := random.IntN(m.hosts), []Kind{LateHost, Stall, SlowLink, Clock}[seed%4]
		m.skewMs, m.extraMs = func(host int) float64 { return skews[host] }, lateBy(culprit, 0)
		switch fault {
		case LateHost:
			m.extraMs = lateBy(culprit, 30)
		case Stall:
			m.extraMs = lateBy(culprit, 1000, 12)
		}
		window := []float64{6e6, 2e7, 6e7}[random.IntN(3)]
		r := fluidRing(m, window, func(host int) float64 {
			if fault == SlowLink && host == culprit {
				return fullRate / 2
			}
			return fullRate
		}).find()

		stalled := slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Kind == Stall })
		wrong := slices.ContainsFunc(r.Findings, func(f Finding) bool {
			if f.Kind == Clock {
				return spread == 0
			}
			if slices.Equal(f.Hosts, []string{hostName(culprit)}) {
				named++
			}
			return f.Kind != fault || len(f.Hosts) > 0 && !slices.Contains(f.Hosts, hostName(culprit))
		})
		if math.Abs(float64(len(r.Steps)-m.steps)) > 1 || stalled != (fault == Stall) || wrong {
			t.Errorf("seed %d: %s of node%d of %d, window %g, clocks %g ms apart: %d steps and %v", seed, fault, culprit, m.hosts, window, spread, len(r.Steps), verdict(r))
		}
	}
	if named < 17 {
		t.Errorf("of 20 late and stalled hosts, only %d were named", named)
	}
}
