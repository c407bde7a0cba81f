package budget

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const ms = time.Millisecond

// A host is some mlx5 ports at the default, each with the commands that its reads cost.
type host struct {
	Budget
	streams  []*Stream
	commands []time.Duration
	now      time.Time
}

func newHost(ports int) *host {
	h := &host{Budget: Budget{Threads: 24, CPUs: 64}, now: time.Unix(1, 0)}
	for i := range ports {
		for _, s := range []struct {
			class            string
			wanted, commands time.Duration
		}{{"bytes", ms, 2}, {"wait", ms, 1}, {"packets", 10 * ms, 2}, {"netlink", 10 * ms, 3}, {"ethtool", 100 * ms, 42}} {
			h.streams = append(h.streams, &Stream{
				NIC: fmt.Sprint(i), Class: s.class, Wanted: s.wanted, Bytes: s.class == "bytes", HoldsLock: s.class == "ethtool", Values: 4, Weight: s.commands,
			})
			h.commands = append(h.commands, s.commands)
		}
	}
	return h
}

// pace lets half a second pass, with that latency for each command, and reports whether an interval changed.
func (h *host) pace(latency time.Duration) (changed bool) {
	before := h.intervals()
	for i, s := range h.streams {
		s.ReadTime, s.NICTime = h.commands[i]*latency, h.commands[i]*latency
	}
	h.now = h.now.Add(500 * ms)
	h.Pace(h.streams, h.now)
	return !slices.Equal(before, h.intervals())
}

func (h *host) intervals() (all []time.Duration) {
	for _, s := range h.streams {
		all = append(all, s.Interval())
	}
	return all
}

func (h *host) busy(counts func(*Stream) bool) (share float64) {
	for _, s := range h.streams {
		if counts(s) {
			share += float64(s.ReadTime) / float64(s.Interval())
		}
	}
	return share
}

func TestEveryBudgetIsKept(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		h := newHost(1 + rng.IntN(40))
		h.CPUs, h.CPUPerWeight, h.WriteNs = 1+rng.IntN(4), rng.Float64()*20_000, rng.Float64()*2000
		for range 12 {
			latency := time.Duration(1+rng.IntN(2000)) * time.Microsecond
			h.pace(latency)
			var cpu, writer float64
			for _, s := range h.streams {
				cpu += h.CPUPerWeight * float64(s.Weight) / float64(s.Interval())
				writer += h.WriteNs * float64(s.Values) / float64(s.Interval())
			}
			nic, lock := h.busy(func(s *Stream) bool { return s.NIC == "0" }), h.busy(func(s *Stream) bool { return s.HoldsLock })
			threads := h.busy(func(*Stream) bool { return true })
			if nic > 0.5001 || lock > 0.1001 || threads > 12.001 || cpu > 0.5001*float64(h.CPUs) || writer > 0.4001 {
				t.Fatalf("at %v, a NIC is busy for %.2f, the lock %.2f, threads %.1f, CPUs %.2f and the writer %.2f", latency, nic, lock, threads, cpu, writer)
			}
			if all := h.intervals(); !slices.Equal(all[:5], all[len(all)-5:]) {
				t.Fatalf("alike ports are read at %v and %v", all[:5], all[len(all)-5:])
			}
		}
	}
}

func TestStreamsSlowDownAndRecover(t *testing.T) {
	h := newHost(2)
	wanted := h.intervals()
	if h.pace(50 * time.Microsecond) {
		t.Errorf("with room to spare, the intervals are %v", h.intervals())
	}
	if h.pace(ms); h.streams[0].Interval() > 20*ms || h.streams[0].SlowedBy != NIC {
		t.Errorf("with slow commands, the intervals are %v", h.intervals())
	}
	if h.pace(50 * time.Microsecond) {
		t.Error("the streams were sped up at once")
	}
	for range firstHold / (500 * ms) {
		h.pace(50 * time.Microsecond)
	}
	if got := h.intervals(); !slices.Equal(got, wanted) {
		t.Errorf("the intervals are back at %v, want %v", got, wanted)
	}
}

func TestPaceDoesNotFlap(t *testing.T) {
	for name, c := range map[string]struct {
		latency func(h *host, step int) time.Duration
		most    int
	}{
		// At 127 µs, a NIC is busy for half the time.
		"noise at the limit": {func(_ *host, step int) time.Duration { return time.Duration(122+10*(step%2)) * time.Microsecond }, 1},
		"slow only when read fast": {func(h *host, _ int) time.Duration {
			if h.streams[0].IsSlowed() {
				return 20 * time.Microsecond
			}
			return ms
		}, 40},
	} {
		h, changes := newHost(1), 0
		for step := range 2 * 3600 {
			if h.pace(c.latency(h, step)) {
				changes++
			}
		}
		if changes == 0 || changes > c.most {
			t.Errorf("%s: %d changes in an hour, want 1 to %d", name, changes, c.most)
		}
	}
}

func TestAFixedStreamIsNotSlowedAndLeavesOthersSomething(t *testing.T) {
	h := newHost(1)
	h.streams[3].Fixed, h.streams[3].Wanted = true, 100*time.Microsecond
	h.pace(50 * time.Microsecond)
	if others := h.busy(func(s *Stream) bool { return !s.Fixed }); h.streams[3].IsSlowed() || others > 0.1 || others < 0.04 {
		t.Errorf("the intervals are %v, and the others take %.2f", h.intervals(), others)
	}
}

func TestAQuotaBoundsReadingAndWriting(t *testing.T) {
	h := newHost(8)
	// A command takes 2 µs of CPU, and a read's four values 0.8 µs.
	h.CPUPerWeight, h.WriteNs, h.QuotaCPUs = 2000, 100, 0.0075
	h.pace(0)
	var cpus float64
	for i, s := range h.streams {
		cpus += float64(h.commands[i]*2000+800) / float64(s.Interval())
	}
	if cpus > h.QuotaCPUs || cpus < h.QuotaCPUs/2.5 || h.streams[0].SlowedBy != Quota {
		t.Errorf("the streams take %v CPUs at %v", cpus, h.intervals()[:5])
	}
	h.QuotaCPUs = 0
	for range 8 {
		h.pace(0)
	}
	if slices.ContainsFunc(h.streams, (*Stream).IsSlowed) {
		t.Errorf("without the quota, the intervals stay %v", h.intervals()[:5])
	}
}
