package cause

import (
	"maps"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
)

// A slowGPU is the one of its host's that throttling has cost the most.
type slowGPU struct {
	device, counter string
	mhz             float64
	// throttled is the share of the time for which it was, and lost the share of its speed that this can have cost.
	throttled, lost float64
}

// tryGPUs goes by the clocks as well as by the time throttled. Healthy GPUs under
// load sit at their power cap all the time, and one that waits for work has a low clock too.
func (e *evidence) tryGPUs() (v verdict) {
	var clocks []float64
	for _, h := range e.hosts {
		for device := range h.signals {
			if mhz, has := e.meanDuring(h, device, hostsignal.GPUClock); has {
				clocks = append(clocks, mhz)
			}
		}
	}
	if len(clocks) == 0 || e.over < limits.leastGPU || e.Hang {
		return v
	}
	slices.Sort(clocks)
	usualMHz, slowest := clocks[len(clocks)/2], map[string]slowGPU{}
	lost := e.field(func(h *host) (float64, bool) {
		g, has := e.slowestGPU(h, usualMHz)
		slowest[h.name] = g
		return g.lost, has
	})
	throttled := e.field(func(h *host) (float64, bool) { return slowest[h.name].throttled, slowest[h.name].device != "" })
	for _, name := range e.Suspects {
		s, compared := lost.of(name)
		if v.looked = v.looked || compared; !compared || !e.standsOut(s) {
			continue
		}
		v.stoodOut = true
		h, g := e.hosts[name], slowest[name]
		excess := s.excess()
		if before := h.signals[g.device][hostsignal.GPUClock].usual; before.seconds >= limits.leastGPU.Seconds() {
			excess = min(excess, 1-g.mhz/before.value())
		}
		if shares, _ := throttled.of(name); e.explains(excess) {
			v.found = append(v.found, Answer{
				Kind: GPUThrottled, Host: name, Device: g.device, Counter: g.counter, Own: e.lasted(shares.own), Peers: e.lasted(shares.median), Over: e.over,
				GPU: &GPU{MHz: g.mhz, PeersMHz: usualMHz, NearestPorts: h.nearestPorts[g.device]},
			})
		}
	}
	return v
}

func (e *evidence) slowestGPU(h *host, usualMHz float64) (slowest slowGPU, found bool) {
	for _, device := range slices.Sorted(maps.Keys(h.signals)) {
		mhz, hasClock := e.meanDuring(h, device, hostsignal.GPUClock)
		g := slowGPU{device: device, mhz: mhz}
		for _, counter := range slices.Sorted(maps.Keys(h.signals[device])) {
			// Sync boost holds a GPU to the clock of another, which is the slow one.
			isReason := strings.HasPrefix(counter, hostsignal.GPUThrottledBy) && counter != hostsignal.GPUSyncBoost
			if share, has := e.meanDuring(h, device, counter); isReason && has && (g.counter == "" || share > g.throttled) {
				g.counter, g.throttled = counter, share
			}
		}
		// Older drivers have only this gauge. Some newer ones count an idle GPU's time as capped, which the gauge does not.
		sampled, hasGauge := e.meanDuring(h, device, hostsignal.GPUThrottled)
		if hasGauge && g.counter == "" {
			g.counter, g.throttled = hostsignal.GPUThrottled, sampled
		}
		if !hasClock || g.counter == "" || usualMHz == 0 {
			continue
		}
		if g.lost = max(0, min(g.throttled, 1-mhz/usualMHz)); hasGauge {
			g.lost = min(g.lost, sampled)
		}
		if !found || g.lost > slowest.lost {
			slowest, found = g, true
		}
	}
	return slowest, found
}
