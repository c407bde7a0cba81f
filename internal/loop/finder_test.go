package loop

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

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
func BenchmarkFinder(b *testing.B) {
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

func BenchmarkFinderOfManyHosts(b *testing.B) {
	m := model{hosts: 256, rails: 8, steps: 60, extraMs: lateBy(77, 25)}.run()
	for b.Loop() {
		m.find()
	}
}

// The pattern is repeated, so that there is often a loop. Its bytes are rates, unknown rates and lapses in time.
func FuzzFinder(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00zzzzzzzzzzzz"), uint8(3), uint16(900), uint16(400))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\x00\x00\x00\x00\x00\x00\x00ab"), uint8(0), uint16(5000), uint16(4000))
	f.Fuzz(func(t *testing.T, pattern []byte, hosts uint8, bins, pauseAt uint16) {
		if len(pattern) == 0 {
			return
		}
		ports := make([]Port, 1+hosts%5)
		for i := range ports {
			ports[i] = Port{Host: hostName(i), Device: "eth0"}
		}
		bins %= 6000
		finder, rates, ns := newFinder(ports, time.Millisecond, time.Duration(bins)*time.Millisecond, 1), make([]float64, 2*len(ports)), epochNs
		for bin := range int(bins) {
			for i := range rates {
				switch code := pattern[(bin+i*int(hosts/5))%len(pattern)]; {
				case bin >= int(pauseAt) && bin < int(pauseAt)+300:
					rates[i] = 0
				case code == 255:
					rates[i] = math.NaN()
				case code == 254 && bin%97 == 0:
					ns += 1e9
				default:
					rates[i] = float64(code) * float64(code) * 1e6
				}
			}
			ns += 1e6
			finder.Add(ns, slices.Collect(slices.Chunk(rates, 1)))
		}
		var endNs int64
		for _, s := range finder.Finish().Steps {
			if s.StartNs < endNs || s.EndNs <= s.StartNs || s.NetworkNs > s.Ns() {
				t.Fatalf("after %d comes %+v", endNs, s)
			}
			endNs = s.EndNs
		}
	})
}
