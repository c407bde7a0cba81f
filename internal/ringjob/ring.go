// Package ringjob is a model of a job that computes and then runs a ring all-reduce, as NCCL
// does. Its bytes follow from the time alone, so separate recorders agree. docs/sim.md has the formulas.
package ringjob

import (
	"cmp"
	"sort"
	"time"
)

// None stands for no host.
const None = -1

const (
	// LinkRate is in bytes a nanosecond: 200 Gb/s.
	LinkRate = 25
	// StepBytes is what each host sends in a step, which takes 20 ms.
	StepBytes = 500_000_000
	// Compute is how long a host computes in a step, give or take 2%.
	Compute = 80 * time.Millisecond
	// Lateness is how much longer the late host computes.
	Lateness = 25 * time.Millisecond

	stallTime = time.Second
	// headStart is what a host sends as soon as it is ready. Back-pressure then holds it until all are.
	headStart = 8_000_000
	// The job repeats itself after a cycle of steps, in each of which it stalls once if asked to.
	cycleSteps = 40
)

// A Job says how many hosts form the ring, and which is late, has a link of half the speed, or stalls.
type Job struct{ Hosts, Late, Slow, Stall int }

// A Ring is a job with its timetable.
type Ring struct {
	Job
	// starts holds when each step of a cycle starts if nobody stalls, and when the last ends.
	starts [cycleSteps + 1]int64
	rate   int64
}

// New works out the timetable.
func New(job Job) *Ring {
	r := &Ring{Job: job, rate: 2 * LinkRate}
	if job.Slow != None {
		r.rate = LinkRate
	}
	for k := range cycleSteps {
		var lastReady int64
		for host := range job.Hosts {
			lastReady = max(lastReady, r.computeNs(host, k))
		}
		r.starts[k+1] = r.starts[k] + lastReady + r.networkNs()
	}
	return r
}

// rate is in bytes for every 2 ns, so that half the speed is a whole number too.
func (r *Ring) networkNs() int64 { return 2 * StepBytes / r.rate }

func (r *Ring) computeNs(host, step int) int64 {
	ns := int64(Compute) * (9800 + scatter(uint64(host*cycleSteps+step))%401) / 10000
	if host == r.Late {
		ns += int64(Lateness)
	}
	return ns
}

// scatter maps a number to one that looks random.
func scatter(n uint64) int64 {
	n = (n + 1) * 0x9E3779B97F4A7C15
	return int64((n ^ n>>32) * 0x9E3779B97F4A7C15 >> 40)
}

// Sent returns the bytes that a host has sent by a time, in nanoseconds since 1970.
func (r *Ring) Sent(host int, timeNs int64) uint64 {
	var stallNs int64
	if r.Stall != None {
		stallNs = int64(stallTime)
	}
	cycleNs := r.starts[cycleSteps] + stallNs
	cycle, ns := timeNs/cycleNs, timeNs%cycleNs
	// The stall moves about, or it would pass for a checkpoint.
	stalled := int(10 + cycle*cycle%19)
	if ns >= r.starts[stalled+1]+stallNs {
		ns -= stallNs
	} else if ns >= r.starts[stalled] {
		return uint64(cycle*cycleSteps+int64(stalled))*StepBytes + r.sentInStep(host, stalled, ns-r.starts[stalled], stallNs)
	}
	k := sort.Search(cycleSteps, func(k int) bool { return r.starts[k+1] > ns })
	return uint64(cycle*cycleSteps+int64(k))*StepBytes + r.sentInStep(host, k, ns-r.starts[k], 0)
}

func (r *Ring) sentInStep(host, step int, ns, stallNs int64) uint64 {
	ready, allReady := r.computeNs(host, step), r.starts[step+1]-r.starts[step]-r.networkNs()+stallNs
	if host == r.Stall && stallNs > 0 {
		ready = allReady
	}
	ahead := min(max(min(ns, allReady)-ready, 0)*r.rate/2, headStart)
	return uint64(ahead + (StepBytes-ahead)*max(ns-allReady, 0)/r.networkNs())
}

// Received returns the bytes that a host has received by a time: those that the host before it has sent.
func (r *Ring) Received(host int, timeNs int64) uint64 {
	return r.Sent(cmp.Or(host, r.Hosts)-1, timeNs)
}
