package cause

import (
	"maps"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
)

// counters has the signals that tell for how long each cause held. The first
// that the suspect has is used: the whole host's stand in if no command was wrapped.
var counters = map[Kind][]string{
	Stopped:  {hostsignal.Stopped},
	CPUQuota: {hostsignal.CPUThrottled},
	Memory:   {hostsignal.CgroupMemoryPressure, hostsignal.MemoryPressure},
	IOWait:   {hostsignal.IOWait, hostsignal.IOPressure},
	CPUWait:  {hostsignal.CPUWait, hostsignal.CPUPressure},
}

// A field holds a figure of each host that has one.
type field struct {
	byHost map[string]float64
	sorted []float64
}

func (e *evidence) field(figure func(*host) (float64, bool)) field {
	f := field{byHost: map[string]float64{}}
	for name, h := range e.hosts {
		if value, has := figure(h); has {
			f.byHost[name] = value
		}
	}
	f.sorted = slices.Sorted(maps.Values(f.byHost))
	return f
}

func (e *evidence) fieldOf(counter string) field {
	return e.field(func(h *host) (float64, bool) { return e.meanDuring(h, hostsignal.Device, counter) })
}

// A standing is a host's figure beside the others'. Their highest leaves out a tenth of them.
type standing struct{ own, median, highest float64 }

func (s standing) excess() float64 { return s.own - s.median }

// of returns false if the host has no figure, or nobody to be compared with.
func (f field) of(name string) (standing, bool) {
	own, has := f.byHost[name]
	others := len(f.sorted) - 1
	if !has || others == 0 {
		return standing{}, false
	}
	at, _ := slices.BinarySearch(f.sorted, own)
	other := func(i int) float64 {
		if i >= at {
			i++
		}
		return f.sorted[i]
	}
	return standing{own, (other((others-1)/2) + other(others/2)) / 2, other(others - 1 - others/10)}, true
}

// lasted turns a share of the time in which the delay held into time.
func (e *evidence) lasted(share float64) time.Duration { return time.Duration(share * float64(e.over)) }

func (e *evidence) standsOut(s standing) bool {
	return s.own > limits.apart*s.highest && e.lasted(s.excess()) > limits.noise
}

func (e *evidence) explains(share float64) bool {
	return e.Delay > 0 && e.lasted(share).Seconds() >= limits.explained*e.Delay.Seconds()
}

// tryTime tries a cause whose signal is the time for which it held.
func (e *evidence) tryTime(kind Kind) (v verdict) {
	fields, work := map[string]field{}, e.fieldOf(hostsignal.CPUTime)
	for _, counter := range counters[kind] {
		fields[counter] = e.fieldOf(counter)
	}
	for _, name := range e.Suspects {
		i := slices.IndexFunc(counters[kind], func(counter string) bool { _, has := fields[counter].byHost[name]; return has })
		if i < 0 {
			continue
		}
		counter := counters[kind][i]
		s, compared := fields[counter].of(name)
		isChance := func(share float64) bool { return counter == hostsignal.IOWait && e.lasted(share) < limits.sampledNoise }
		if v.looked = v.looked || compared; !compared || !e.standsOut(s) || isChance(s.excess()) {
			continue
		}
		v.stoodOut = true
		excess := min(s.excess(), s.own-usualShare(e.hosts[name].signals[hostsignal.Device][counter]))
		if !e.explains(excess) || isChance(excess) {
			continue
		}
		// A host that is short of CPUs gets slower, but goes on.
		if done, _ := work.of(name); (kind == CPUWait || kind == CPUQuota) && (e.Hang || done.excess() > limits.extraWork*excess) {
			continue
		}
		v.found = append(v.found, Answer{
			Kind: kind, Host: name, Device: hostsignal.Device, Counter: counter, Own: e.lasted(s.own), Peers: e.lasted(s.median), Over: e.over,
		})
	}
	return v
}

// usualShare is 0 if it is not known.
func usualShare(s *signal) float64 {
	if s.usual.seconds < limits.leastUsual.Seconds() {
		return 0
	}
	return s.usual.value()
}
