package diagnose

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
)

var (
	sharded = []burst{{0.4, 2e8}, {0.2, 2e8}, {0.2, 2e8}, {0.2, 8e8}}
	buckets = []burst{{0.55, 3e8}, {0.15, 3e8}, {0.15, 3e8}, {0.15, 3e8}}
)

// checkSteps wants all but lost of the model's steps, each ending within a bin and a half of the truth.
func checkSteps(t *testing.T, m *model, r *Loop, lost, inexact int) {
	t.Helper()
	if len(r.Steps) > len(m.stepEndsMs) || len(r.Steps) < len(m.stepEndsMs)-lost {
		t.Fatalf("found %d steps, want %d", len(r.Steps), len(m.stepEndsMs))
	}
	for k, s := range r.Steps {
		off := math.Inf(1)
		for _, ms := range m.stepEndsMs {
			off = min(off, math.Abs(float64(s.End.Sub(epoch))-ms*1e6))
		}
		if off > 1.5*float64(r.Resolution) {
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
		"much jitter":        {jitter: 0.05},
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
			checkSteps(t, m, r, 2*(len(r.Jobs)-1), 0)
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
		if math.Abs(float64(s.Bytes)/12e9-1) > 2e-3 || math.Abs(float64(s.Network)-30e6) > 4e6 || s.LastHost != "node2" || math.Abs(float64(s.Wait)-38e6) > 9e6 {
			t.Fatalf("got %+v", s)
		}
	}
	for _, h := range r.Jobs[0].Hosts {
		if late := h.Late > 35e6 && h.Late < 45e6; late != (h.Name == "node2") || math.Abs(h.TxRate/100e9-1) > 0.06 || math.Abs(h.RxRate/100e9-1) > 0.06 {
			t.Errorf("got %+v", h)
		}
	}
}

func TestOneHostAloneShowsTheSteps(t *testing.T) {
	m := model{bursts: sharded, extraMs: lateBy(2, 30)}.run()
	m.ports, m.flows = m.ports[:1], m.flows[:2]
	r := m.find()
	checkSteps(t, m, r, 1, 40)
	checkVerdict(t, r, "no-verdict[node0]")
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
			checkSteps(t, m, r, 1, 0)
			checkVerdict(t, r, "late-host[node1]")
			if len(r.Jobs) != 1 || len(r.Jobs[0].Ports) != m.hosts {
				t.Errorf("there are %d jobs, and the first has the ports %v", len(r.Jobs), r.Jobs[0].Ports)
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
		for seed := range uint64(25) {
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
			if r := m.find(); len(r.Steps) > 0 || r.Alike() {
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
			r := m.findWithin(400 * len(m.ports) / 4)
			checkSteps(t, m, r, 1, 0)
			checkVerdict(t, r, c.want...)
		})
	}
}

// onAndOff returns two hosts whose ports switch on and off at random, every so many milliseconds.
func onAndOff(meanMs, lengthMs float64) *model {
	m := &model{binMs: 1, random: rand.New(rand.NewPCG(1, 2))}
	for host := range 2 {
		port := m.addPort(host, "mlx5_0/1")
		for now := 0.0; now < lengthMs; now += 2 * meanMs * m.random.ExpFloat64() {
			m.move(port, 0, now, meanMs, meanMs*fullRate)
		}
	}
	return m
}

// Each takes two minutes of traffic, which fill one window.
func BenchmarkTimeline(b *testing.B) {
	for name, m := range map[string]*model{
		"steps":       model{steps: 900}.run(),
		"short steps": model{steps: 6000, computeMs: 12, bursts: []burst{{1, 4e8}}}.run(),
		"buckets":     model{steps: 900, bursts: buckets}.run(),
		"noise":       onAndOff(3, 120_000),
		"slow noise":  onAndOff(40, 120_000),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				m.find()
			}
		})
	}
}

func BenchmarkTimelineOfManyHosts(b *testing.B) {
	m := model{hosts: 256, rails: 8, steps: 60, extraMs: lateBy(77, 25)}.run()
	for b.Loop() {
		m.find()
	}
}

// The pattern is repeated, so that there is often a loop. Its bytes are rates, unknown rates and lapses in time.
func FuzzTimeline(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00zzzzzzzzzzzz"), uint8(3), uint16(900), uint16(400))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\x00\x00\x00\x00\x00\x00\x00ab"), uint8(0), uint16(5000), uint16(4000))
	f.Fuzz(func(t *testing.T, pattern []byte, hosts uint8, bins, pauseAt uint16) {
		if len(pattern) == 0 {
			return
		}
		ports := make([]timeline.Port, 1+hosts%5)
		for i := range ports {
			ports[i] = timeline.Port{Host: hostName(i), Device: "eth0"}
		}
		bins %= 6000
		jobs, rates, at := newCollector(epoch), make([]float64, 2*len(ports)), int64(0)
		builder := timeline.NewBuilder(ports, 1e-3, 2000, jobs.add)
		for bin := range int(bins) {
			for i := range rates {
				switch code := pattern[(bin+i*int(hosts/5))%len(pattern)]; {
				case bin >= int(pauseAt) && bin < int(pauseAt)+300:
					rates[i] = 0
				case code == 255:
					rates[i] = math.NaN()
				case code == 254 && bin%97 == 0:
					at += 1000
				default:
					rates[i] = float64(code) * float64(code) * 1e6
				}
			}
			at++
			builder.Add(at, slices.Collect(slices.Chunk(rates, 1)))
		}
		builder.Finish()
		l := new(Loop)
		jobs.finish(l, func(Finding) []string { return nil }, false)
		checkSane(t, l)
	})
}
