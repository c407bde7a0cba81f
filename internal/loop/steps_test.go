package loop

import (
	"math"
	"math/rand/v2"
	"testing"
)

var (
	sharded = []burst{{0.4, 2e8}, {0.2, 2e8}, {0.2, 2e8}, {0.2, 8e8}}
	buckets = []burst{{0.55, 3e8}, {0.15, 3e8}, {0.15, 3e8}, {0.15, 3e8}}
)

// checkSteps wants all but lost of the model's steps, each ending within a bin and a half of the truth.
func checkSteps(t *testing.T, m *model, r *Result, lost, inexact int) {
	t.Helper()
	if len(r.Steps) > len(m.stepEndsMs) || len(r.Steps) < len(m.stepEndsMs)-lost {
		t.Fatalf("found %d steps, want %d", len(r.Steps), len(m.stepEndsMs))
	}
	for k, s := range r.Steps {
		off := math.Inf(1)
		for _, ms := range m.stepEndsMs {
			off = min(off, math.Abs(float64(s.EndNs-epochNs)-ms*1e6))
		}
		if off > 1.5*float64(r.BinNs) {
			if inexact--; inexact < 0 {
				t.Fatalf("step %d ends %.1f ms from any true end", k, off/1e6)
			}
		}
	}
}

func TestStepsOfHealthyJobs(t *testing.T) {
	everyHost := func(ms func(step int) float64) func(_, step, burst int) float64 {
		return func(_, step, burst int) float64 { return ms(step) * float64(1-min(burst, 1)) }
	}
	when := func(holds bool, value float64) float64 {
		if holds {
			return value
		}
		return 0
	}
	var layers []burst
	for i := range 24 {
		layers = append(layers, burst{0.03 + when(i == 0, 0.2), 2e8 + when(i >= 12, 2e8)})
	}
	sizes := rand.New(rand.NewPCG(1, 1))
	for name, m := range map[string]model{
		"one burst":          {},
		"unequal bursts":     {bursts: sharded},
		"equal buckets":      {bursts: buckets},
		"many layers":        {bursts: layers, computeMs: 400, steps: 12},
		"at 200 Hz":          {binMs: 5},
		"at 10 kHz":          {binMs: 0.1, computeMs: 5, bursts: []burst{{1, 1e8}}, headStart: 1e6},
		"eight rails":        {rails: 8},
		"64 hosts":           {hosts: 64, steps: 12},
		"two hosts":          {hosts: 2},
		"six steps":          {steps: 6},
		"much jitter":        {jitter: 0.08},
		"nothing ahead":      {protocol: strict},
		"mostly traffic":     {computeMs: 12, bursts: []burst{{1, 8e9}}},
		"mostly computing":   {computeMs: 500, bursts: []burst{{1, 1e8}}, steps: 12},
		"a warm-up":          {extraMs: everyHost(func(step int) float64 { return when(step < 3, 900/float64(step+1)) })},
		"checkpoints":        {steps: 64, extraMs: everyHost(func(step int) float64 { return when(step%10 == 9, 1500) })},
		"a quicker pace":     {extraMs: everyHost(func(step int) float64 { return when(step < 20, 100) })},
		"bytes that vary":    {size: func(int) float64 { return 0.88 + 0.24*sizes.Float64() }},
		"then thrice as big": {size: func(step int) float64 { return 1 + when(step >= 20, 2) }},
	} {
		t.Run(name, func(t *testing.T) {
			m := m.run()
			r := m.find()
			checkSteps(t, m, r, 0, 0)
			if found := verdict(r); len(found) > 0 {
				t.Errorf("found %v", found)
			}
		})
	}
}

func TestStepFigures(t *testing.T) {
	r := model{rails: 2, extraMs: lateBy(2, 40)}.run().find()
	for _, s := range r.Steps[1:] {
		// Each of 8 ports sends 1.5 GB at 50 MB a millisecond. The others are ready within 3 standard deviations of 2 ms.
		if math.Abs(s.Bytes/12e9-1) > 2e-3 || math.Abs(float64(s.NetworkNs)-30e6) > 4e6 || s.LastHost != "node2" || math.Abs(float64(s.WaitNs)-38e6) > 9e6 {
			t.Fatalf("got %+v", s)
		}
	}
	for _, h := range r.Hosts {
		if late := h.LateNs > 35e6 && h.LateNs < 45e6; late != (h.Name == "node2") || math.Abs(h.TxRate/100e9-1) > 0.06 || math.Abs(h.RxRate/100e9-1) > 0.06 {
			t.Errorf("got %+v", h)
		}
	}
}

func TestOneHostAloneShowsTheSteps(t *testing.T) {
	m := model{bursts: sharded, extraMs: lateBy(2, 30)}.run()
	m.ports, m.flows = m.ports[:1], m.flows[:2]
	r := m.find()
	if len(r.Steps) < 39 || len(r.Steps) > 40 || len(r.Findings) > 0 {
		t.Errorf("found %d steps and %v", len(r.Steps), verdict(r))
	}
}

func TestOtherTrafficIsLeftOut(t *testing.T) {
	for name, add := range map[string]func(m *model, host int){
		"random reads from storage": func(m *model, host int) {
			port := m.addPort(host, "mlx5_9/1")
			for ms := 0.0; ms < 7000; ms += m.random.ExpFloat64() * 40 {
				m.move(port, 1, ms, 30, 1.5e9)
			}
		},
		"storage with a loop of its own": func(m *model, host int) {
			port := m.addPort(host, "mlx5_9/1")
			for ms := 0.0; ms < 7000; ms += 333 {
				m.move(port, 1, ms, 150, 7e9)
			}
		},
		"a steady flow on the job's port": func(m *model, host int) {
			m.move(host, 0, 0, 7400, 7400*2e6)
			m.move(host, 1, 0, 7400, 7400*2e6)
		},
		"chatter on the job's port": func(m *model, host int) {
			for ms := 0.0; ms < 7000; ms += m.random.ExpFloat64() * 20 {
				m.move(host, m.random.IntN(2), ms, 0.1, 1500)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := model{extraMs: lateBy(1, 30)}.run()
			for host := range m.hosts {
				add(m, host)
			}
			r := m.find()
			checkSteps(t, m, r, 0, 0)
			checkVerdict(t, r, "late-host[node1]")
			if len(r.Ports) != m.hosts {
				t.Errorf("the job's ports are %v", r.Ports)
			}
		})
	}
}

func TestMissedReadsHideNoStep(t *testing.T) {
	m := model{}.run()
	for port := range m.ports {
		m.missReads(port, 3000, 3300)
		for range 40 {
			from := m.random.IntN(5500)
			m.missReads(port, from, from+2+m.random.IntN(6))
		}
	}
	r := m.find()
	checkSteps(t, m, r, 0, 16)
	checkVerdict(t, r)
}

func TestTrafficWithNoLoopHasNoSteps(t *testing.T) {
	for name, next := range map[string]func(r *rand.Rand) (pauseMs, ms float64){
		"steady":                       func(*rand.Rand) (_, _ float64) { return 0, 50 },
		"random bursts":                func(r *rand.Rand) (_, _ float64) { return r.ExpFloat64() * 80, r.ExpFloat64() * 20 },
		"equal bursts at random times": func(r *rand.Rand) (_, _ float64) { return r.ExpFloat64() * 80, 20 },
		"evenly random bursts":         func(r *rand.Rand) (_, _ float64) { return 5 + r.Float64()*200, 2 + r.Float64()*60 },
	} {
		for seed := range uint64(40) {
			m := &model{hosts: 3, binMs: 1, random: rand.New(rand.NewPCG(seed, 3))}
			for host := range m.hosts {
				m.addPort(host, "mlx5_0/1")
			}
			for now := 0.0; now < 3000+300*float64(seed); {
				pauseMs, ms := next(m.random)
				for port := range m.ports {
					m.move(port, 0, now+pauseMs, ms, ms*fullRate)
					m.move(port, 1, now+pauseMs, ms, ms*fullRate)
				}
				now += pauseMs + ms
			}
			if r := m.find(); len(r.Steps) > 0 || !r.HadTraffic {
				t.Errorf("%s, seed %d: found %d steps, and %v", name, seed, len(r.Steps), verdict(r))
			}
		}
	}
}

// A long capture passes through a window that holds a small part of it.
func TestSmallWindowsFindTheSame(t *testing.T) {
	for name, c := range map[string]struct {
		model
		want []string
	}{
		"a late host":           {model{steps: 150, extraMs: lateBy(3, 25)}, []string{"late-host[node3]"}},
		"a stall":               {model{steps: 150, extraMs: lateBy(0, 700, 77)}, []string{"stall[node0]"}},
		"a stall of many":       {model{steps: 150, extraMs: lateBy(0, 9000, 77)}, []string{"stall[node0]"}},
		"a hang":                {model{steps: 150, extraMs: lateBy(2, math.Inf(1), 100), tailMs: 20000}, []string{"hang[node2]"}},
		"an end":                {model{steps: 150, tailMs: 20000}, nil},
		"long steps":            {model{steps: 20, computeMs: 1200, bursts: []burst{{1, 2e10}}, extraMs: lateBy(1, 400)}, []string{"late-host[node1]"}},
		"buckets of long steps": {model{steps: 20, computeMs: 2000, bursts: append(buckets, buckets[1:]...), rate: func(_, _ int) float64 { return 5e6 }}, nil},
		"a slow rail":           {model{steps: 150, rails: 3, rate: slowRail}, []string{"slow-link[]"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := c.run()
			r := m.findWithin(1)
			checkSteps(t, m, r, 1, 0)
			checkVerdict(t, r, c.want...)
		})
	}
}
