// Package cause says why a host held a job back, from the signals of the source "host".
//
// A signal is a cause only if it sets one host apart from its peers, does so when the delay
// held and not otherwise, and is large enough to explain the delay. It finds no delay itself.
package cause

import (
	"context"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/query"
)

// A Kind is a cause.
type Kind string

// The kinds.
const (
	Exited       Kind = "exited"
	Stopped      Kind = "stopped"
	CPUQuota     Kind = "cpu-quota"
	Memory       Kind = "memory"
	IOWait       Kind = "io-wait"
	CPUWait      Kind = "cpu-wait"
	GPUThrottled Kind = "gpu-throttled"
)

// A Span is a stretch of time.
type Span struct{ Start, End time.Time }

// A Question is a delay that wants a cause.
type Question struct {
	// The answer is one of the Suspects. Each is compared with the others, and with the Peers.
	Suspects, Peers []string
	// During are the times in which the delay held, in order, and Delay is how much was lost in them in all.
	During []Span
	Delay  time.Duration
	// Usual are times in which the same job ran without it, in order, if there are any.
	Usual []Span
	// Hang is set if the job never went on.
	Hang bool
	// Step is how long the job's step takes, if it has one.
	Step time.Duration
	// Ahead has how far some hosts' clocks are ahead of that of these times.
	Ahead map[string]time.Duration
}

// An Answer is a cause with its evidence, or else what was looked at.
type Answer struct {
	// Kind is empty if no cause was seen. Then only Alike and TooSmall are set.
	Kind Kind
	Host string
	// Device and Counter name the series that shows it.
	Device, Counter string
	// Own is the time for which it held the host back within Over, and Peers the median of the others'.
	Own, Peers, Over time.Duration
	// GPU is set for [GPUThrottled], and Exit for [Exited].
	GPU  *GPU
	Exit *Exit

	// Alike are the kinds in which no suspect stood out. In TooSmall one did,
	// but by too little, at the wrong time or not alone. Other kinds were not recorded.
	Alike, TooSmall []Kind
}

// A GPU is one that was throttled.
type GPU struct {
	// MHz is its mean clock, and PeersMHz the median of all the job's GPUs.
	MHz, PeersMHz float64
	NearestPorts  []string
}

// An Exit is the end of a command, or of one of its processes.
type Exit struct {
	Time time.Time
	// Status is 128 + N after signal N, and -1 if the kernel did not tell.
	Status int
	// Lead is how much later a process ended on another host. It is 0 if none did.
	Lead time.Duration
}

// limits are all the thresholds.
var limits = struct {
	// apart is how many times the highest of its peers' a signal must be.
	apart float64
	// explained is the least share of the delay that its excess must be.
	explained float64
	// extraWork is the most that a host may compute beyond its peers, as a share of its
	// extra wait for a CPU. Whoever has more to do also waits more.
	extraWork float64
	// Below noise, any host may differ. A signal that is sampled takes a few samples, so sampledNoise.
	noise, sampledNoise time.Duration
	// covered is the share of the time for which a signal must have been recorded.
	covered float64
	// blur is the time between two reads, by which a signal may seem early or late.
	blur time.Duration
	// leastUsual is the least time that tells what is usual, and leastGPU that which has two reads of a GPU.
	leastUsual, leastGPU time.Duration
	// dying is how long a process may take to end after it has stopped sending, beyond a step.
	dying time.Duration
}{
	apart: 1.5, explained: 0.5, extraWork: 0.5, noise: 50 * time.Millisecond, sampledNoise: 400 * time.Millisecond,
	covered: 0.5, blur: 100 * time.Millisecond, leastUsual: time.Second, leastGPU: 10 * time.Second, dying: 2 * time.Second,
}

// Find answers a question from those of a capture's recordings that have the selection's hosts and labels.
func Find(ctx context.Context, c *query.Capture, recordings []query.Recording, selection query.Selection, q Question) (Answer, error) {
	if len(q.During) == 0 || len(q.Suspects) == 0 {
		return Answer{}, nil
	}
	e, err := gather(ctx, c, recordings, selection, q)
	if err != nil {
		return Answer{}, err
	}
	return e.judge(), nil
}

// A verdict is what one kind of cause comes to.
type verdict struct {
	// looked is set if a suspect could be compared, and stoodOut if one was unlike its peers.
	looked, stoodOut bool
	// found has an answer for each suspect whose delay it explains.
	found []Answer
}

// judge takes the kinds in an order in which none follows from a later one: a quota
// also makes threads wait for a CPU, and a lack of memory makes them wait for storage.
func (e *evidence) judge() Answer {
	var none Answer
	var found []Answer
	for _, kind := range []Kind{Exited, Stopped, CPUQuota, Memory, IOWait, CPUWait, GPUThrottled} {
		v := e.try(kind)
		// While a process is stopped or gone, what the others do meanwhile is beside the point.
		if (kind == Exited || kind == Stopped) && len(v.found) == 1 {
			return v.found[0]
		}
		found = append(found, v.found...)
		if v.stoodOut {
			none.TooSmall = append(none.TooSmall, kind)
		} else if v.looked {
			none.Alike = append(none.Alike, kind)
		}
	}
	if len(found) == 0 || slices.ContainsFunc(found, func(a Answer) bool { return a.Host != found[0].Host }) {
		return none
	}
	return found[0]
}

func (e *evidence) try(kind Kind) verdict {
	switch kind {
	case Exited:
		return e.tryExit()
	case GPUThrottled:
		return e.tryGPUs()
	}
	return e.tryTime(kind)
}
