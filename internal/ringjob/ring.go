// Package ringjob has models of jobs that compute and then run a ring all-reduce, as NCCL does, with or
// without a pipeline before it. Their bytes follow from the time alone, so separate recorders agree.
// docs/sim.md describes them.
package ringjob

import (
	"cmp"
	"sort"
	"time"
)

// None stands for no host, GPU or stage.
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

// A Job says how many hosts take part, and which is late, has links of half the speed, or stalls.
type Job struct {
	Hosts, Late, Slow, Stall int
	// With several GPUs, a host has a port for each, and LateGPU is the late host's only late one, or None.
	GPUs, LateGPU int
	// Stages is the length of a [Pipeline], in which the stage Heavy, or None, has more to compute.
	Stages, Heavy int
}

// A Port tells the bytes that have left and reached it by a time, in nanoseconds since 1970.
type Port func(timeNs int64) (sent, received uint64)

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
	if job.GPUs <= 1 {
		r.GPUs, r.LateGPU = 1, None
	}
	if job.Slow != None {
		r.rate = LinkRate
	}
	for k := range cycleSteps {
		var lastReady int64
		for host := range job.Hosts {
			for gpu := range r.GPUs {
				lastReady = max(lastReady, r.computeNs(host, gpu, k))
			}
		}
		r.starts[k+1] = r.starts[k] + lastReady + r.networkNs()
	}
	return r
}

// rate is in bytes for every 2 ns, so that half the speed is a whole number too.
func (r *Ring) networkNs() int64 { return 2 * StepBytes / r.rate }

func (r *Ring) computeNs(host, gpu, step int) int64 {
	ns := jitter(Compute, (host*r.GPUs+gpu)*cycleSteps+step)
	if host == r.Late && (r.LateGPU == None || r.LateGPU == gpu) {
		ns += int64(Lateness)
	}
	return ns
}

// jitter returns a time in nanoseconds, give or take 2%, by a seed.
func jitter(d time.Duration, seed int) int64 {
	n := (uint64(seed) + 1) * 0x9E3779B97F4A7C15
	n = (n ^ n>>32) * 0x9E3779B97F4A7C15 >> 40
	return int64(d) * (9800 + int64(n%401)) / 10000
}

// stalledStep moves about from one cycle to the next, or the stall would pass for a checkpoint.
func stalledStep(cycle int64) int { return int(10 + cycle*cycle%19) }

// A moment is a time in the job.
type moment struct {
	// done counts the steps since 1970, and step those since the cycle began.
	done uint64
	step int
	// ns is the time since the step began, which is stallNs longer than usual.
	ns, stallNs int64
}

func (r *Ring) locate(timeNs int64) moment {
	var stallNs int64
	if r.Stall != None {
		stallNs = int64(stallTime)
	}
	cycleNs := r.starts[cycleSteps] + stallNs
	cycle, ns := timeNs/cycleNs, timeNs%cycleNs
	k := stalledStep(cycle)
	if ns >= r.starts[k+1]+stallNs {
		ns -= stallNs
	} else if ns >= r.starts[k] {
		return moment{uint64(cycle*cycleSteps + int64(k)), k, ns - r.starts[k], stallNs}
	}
	k = sort.Search(cycleSteps, func(k int) bool { return r.starts[k+1] > ns })
	return moment{uint64(cycle*cycleSteps + int64(k)), k, ns - r.starts[k], 0}
}

func (r *Ring) allReadyNs(at moment) int64 {
	return r.starts[at.step+1] - r.starts[at.step] - r.networkNs() + at.stallNs
}

// sinceReady returns the bytes that a link could carry since a GPU was ready, and until all were.
func (r *Ring) sinceReady(host, gpu int, at moment) int64 {
	if host == r.Stall && at.stallNs > 0 {
		return 0
	}
	return max(min(at.ns, r.allReadyNs(at))-r.computeNs(host, gpu, at.step), 0) * r.rate / 2
}

// sent returns what a port has sent of the all-reduces. All ports finish together, however far ahead each was.
func (r *Ring) sent(host, port int, at moment) uint64 {
	ahead := min(r.sinceReady(host, 0, at), headStart)
	if r.GPUs > 1 {
		ahead = r.aheadOnRail(host, port, at)
	}
	return at.done*StepBytes + uint64(ahead+(StepBytes-ahead)*max(at.ns-r.allReadyNs(at), 0)/r.networkNs())
}

// Sent returns the bytes that a host with one GPU has sent by a time, in nanoseconds since 1970.
func (r *Ring) Sent(host int, timeNs int64) uint64 { return r.sent(host, 0, r.locate(timeNs)) }

// Received returns the bytes that a host with one GPU has received by a time: those that the host before it has sent.
func (r *Ring) Received(host int, timeNs int64) uint64 { return r.Sent(r.before(host), timeNs) }

func (r *Ring) before(host int) int { return cmp.Or(host, r.Hosts) - 1 }

// Port returns the port of one of a host's GPUs.
func (r *Ring) Port(host, gpu int) Port {
	return func(timeNs int64) (sent, received uint64) {
		at := r.locate(timeNs)
		small := r.clearToSends(at)
		return r.sent(host, gpu, at) + small, r.sent(r.before(host), gpu, at) + small
	}
}
