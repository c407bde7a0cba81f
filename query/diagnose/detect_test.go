package diagnose

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func slowRail(rail, _ int) float64 {
	if rail == 1 {
		return fullRate / 2
	}
	return fullRate
}

func halfRate(_, _ int) float64 { return fullRate / 2 }

func TestVerdicts(t *testing.T) {
	both := func(a, b func(host, step, burst int) float64) func(host, step, burst int) float64 {
		return func(host, step, burst int) float64 { return a(host, step, burst) + b(host, step, burst) }
	}
	from := func(first int, extra func(host, step, burst int) float64) func(host, step, burst int) float64 {
		return func(host, step, burst int) float64 { return extra(host, step, burst) * float64(min(step/first, 1)) }
	}
	skew := func(off int, ms float64) func(int) float64 {
		return func(host int) float64 { return lateBy(off, ms)(host, 0, 0) }
	}
	hang := math.Inf(1)
	for name, c := range map[string]struct {
		model
		want []string
	}{
		"late":                            {model{extraMs: lateBy(2, 20)}, []string{"late-host[node2]"}},
		"late, and its neighbour waits":   {model{protocol: rendezvous, extraMs: lateBy(2, 20)}, []string{"late-host[node2]"}},
		"late, and has received much":     {model{headStart: 25e7, extraMs: lateBy(2, 30)}, []string{"late-host[node2]"}},
		"later than a whole step":         {model{extraMs: lateBy(2, 300)}, []string{"late-host[node2]"}},
		"late among 100":                  {model{hosts: 100, steps: 20, extraMs: lateBy(50, 20)}, []string{"late-host[node50]"}},
		"late of two":                     {model{hosts: 2, extraMs: lateBy(0, 20)}, []string{"late-host[node0]"}},
		"late now and then":               {model{extraMs: lateBy(1, 60, 5, 9, 20, 33)}, []string{"late-host[node1]"}},
		"late from half way":              {model{extraMs: from(20, lateBy(1, 30))}, []string{"late-host[node1]"}},
		"two are late":                    {model{hosts: 8, extraMs: both(lateBy(1, 30), lateBy(5, 30))}, []string{"late-host[node1 node5]"}},
		"late, but nobody shows it":       {model{protocol: strict, extraMs: lateBy(2, 30)}, nil},
		"a stall":                         {model{extraMs: lateBy(3, 1000, 17)}, []string{"stall[node3]"}},
		"a stall in a later burst":        {model{bursts: sharded, extraMs: func(h, s, b int) float64 { return lateBy(3, 1000, 17)(h, s, b-2) }}, []string{"stall[node3]"}},
		"a stall that nobody shows":       {model{protocol: strict, extraMs: lateBy(3, 1000, 17)}, []string{"stall[]"}},
		"a stall beside a late host":      {model{extraMs: both(lateBy(0, 25), lateBy(3, 1000, 17))}, []string{"late-host[node0]", "stall[node3]"}},
		"a hang":                          {model{extraMs: lateBy(1, hang, 30), tailMs: 3000}, []string{"hang[node1]"}},
		"a hang whose neighbour waits":    {model{protocol: rendezvous, extraMs: lateBy(1, hang, 30), tailMs: 3000}, []string{"hang[node1]"}},
		"an end, long before the capture": {model{bursts: sharded, tailMs: 5000}, nil},
		"all get slower":                  {model{extraMs: from(20, func(_, _, _ int) float64 { return 30 })}, []string{"slowdown[]"}},
		"a ring gets slower":              {model{rate: func(_, step int) float64 { return fullRate / float64(1+step/20) }}, []string{"slowdown[]"}},
		"a ring that was always slow":     {model{rate: halfRate}, nil},
		"a link that claims half":         {model{rate: halfRate, claim: func(host int) float64 { return fullRate - skew(2, fullRate/2)(host) }}, []string{"slow-link[node2]"}},
		"a slow rail":                     {model{rails: 4, rate: slowRail}, []string{"slow-link[]"}},
		"a clock that is steps ahead":     {model{skewMs: skew(0, 370), extraMs: lateBy(2, 25)}, []string{"clock[node0]", "late-host[node2]"}},
		"a stall, and a clock far ahead":  {model{skewMs: skew(0, 1500), extraMs: lateBy(2, 1300, 17)}, []string{"clock[node0]", "stall[node2]"}},
		"stalls in three steps running":   {model{extraMs: lateBy(2, 1000, 17, 18, 19)}, []string{"stall[node2]"}},
		"who is last keeps changing":      {model{hosts: 8, jitter: 0.2}, []string{"uneven[]"}},
		"a clock that is ahead":           {model{skewMs: skew(1, 4)}, []string{"clock[node1]"}},
		"a clock that is far behind":      {model{skewMs: skew(1, -45)}, []string{"clock[node1]"}},
		"a clock that hides a late host":  {model{skewMs: skew(1, -10), extraMs: lateBy(1, 12)}, []string{"clock[node1]", "late-host[node1]"}},
		"a clock beside a late host":      {model{skewMs: skew(3, 10), extraMs: lateBy(1, 12)}, []string{"clock[node3]", "late-host[node1]"}},
	} {
		t.Run(name, func(t *testing.T) { checkVerdict(t, c.run().find(), c.want...) })
	}
}

func TestHangInTheMiddleOfABurst(t *testing.T) {
	m := model{tailMs: 2000}.run()
	for _, f := range m.flows {
		clear(f[int(m.stepEndsMs[30])-12:])
	}
	checkVerdict(t, m.find(), "hang[]")
}

func TestCheckpointToStorageIsNoStall(t *testing.T) {
	m := model{extraMs: lateBy(0, 2000, 17)}.run()
	m.move(m.addPort(0, "mlx5_9/1"), 0, m.stepEndsMs[16]+200, 1700, 2e10)
	checkVerdict(t, m.find())
}

func TestCostIsWhatTheFaultAdds(t *testing.T) {
	for name, faulty := range map[string]model{
		"late":            {extraMs: lateBy(2, 30)},
		"sometimes late":  {extraMs: lateBy(2, 70, 3, 8, 9, 15, 22, 23, 30, 37)},
		"slow throughout": {bursts: sharded, extraMs: func(host, _, b int) float64 { return lateBy(2, 40*sharded[b].compute)(host, 0, 0) }},
		"a stall":         {extraMs: lateBy(2, 1500, 20)},
		"a slow rail":     {rails: 3, rate: slowRail},
	} {
		healthy := model{bursts: faulty.bursts}.run()
		m := faulty.run()
		want, r := 1-(healthy.stepEndsMs[39]-leadMs)/(m.stepEndsMs[39]-leadMs), m.find()
		if len(r.Findings) != 1 || math.Abs(r.Findings[0].Cost-want) > 0.02 {
			t.Errorf("%s: found %+v, want a cost of %.3f", name, r.Findings, want)
		}
	}
}

// Whatever the ring, with clocks up to 10 ms apart: the steps and any stall are found, and no innocent host is named alone.
func TestNoInnocentHostIsBlamed(t *testing.T) {
	for seed := range uint64(90) {
		random := rand.New(rand.NewPCG(seed, 11))
		pick := func(values ...float64) float64 { return values[random.IntN(len(values))] }
		m := model{
			seed: seed, hosts: 3 + random.IntN(14), steps: 30, protocol: protocol(random.IntN(3)), bursts: [][]burst{nil, nil, sharded, buckets}[random.IntN(4)],
			computeMs: 120 + 150*random.Float64(), jitter: pick(0.005, 0.02, 0.04), binMs: pick(1, 1, 1, 5), headStart: pick(1e5, 4e6, 3e7),
		}
		skews, spread := make([]float64, m.hosts), pick(0, 4, 10)
		for host := range skews {
			skews[host] = spread * random.Float64()
		}
		m.skewMs = func(host int) float64 { return skews[host] }
		culprit, fault := random.IntN(m.hosts), []Kind{LateHost, Stall, Clock}[seed%3]
		m.extraMs = map[Kind]func(int, int, int) float64{LateHost: lateBy(culprit, 20+60*random.Float64()), Stall: lateBy(culprit, 1000, 5+random.IntN(20))}[fault]

		r := m.run().find()
		stalled := slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Kind == Stall })
		wrong := slices.ContainsFunc(r.Findings, func(f Finding) bool {
			if f.Kind == Clock {
				return f.Job.Amount.Abs() > time.Duration(spread*1e6)+r.Resolution
			}
			// With 4% of jitter, the last of many hosts is late enough for that.
			uneven := f.Kind == Uneven && m.jitter > 0.03 && m.hosts > 8
			return f.Kind != fault && !uneven
		})
		if math.Abs(float64(len(r.Steps)-30)) > 1 || stalled != (fault == Stall) || wrong || namesOnlyOthers(r, culprit) {
			t.Errorf("seed %d: %s of node%d gave %d steps and %v\n%+v", seed, fault, culprit, len(r.Steps), verdict(r), []any{m.hosts, m.protocol, len(m.bursts), m.binMs, m.jitter, m.headStart, spread})
		}
	}
}

// These hosts talk to others that were not recorded. One's sending could be shifted onto another's receiving.
func TestTrafficThatNeverBalancesShowsNoClock(t *testing.T) {
	for _, receiveMs := range []float64{3, 8} {
		m := &model{binMs: 1}
		for host := range 4 {
			port := m.addPort(host, "mlx5_0/1")
			for ms := 100.0; ms < 5000; ms += 100 {
				m.move(port, 0, ms, 8, 8*fullRate)
				m.move(port, 1, ms+30, receiveMs, receiveMs*fullRate)
			}
		}
		checkVerdict(t, m.find())
	}
}
