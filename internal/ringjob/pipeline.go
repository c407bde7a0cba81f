package ringjob

import (
	"slices"
	"sort"
	"time"
)

const (
	// Forward is how long a stage computes for a microbatch, give or take 2%. The backward pass takes twice as long.
	Forward = 10 * time.Millisecond
	// MicrobatchBytes is what a pass hands to the neighbouring stage, which takes 2 ms.
	MicrobatchBytes = 50_000_000

	latePercent, heavyPercent = 130, 150
	// A pipeline repeats itself after three cycles, so that its stalls come unevenly.
	pipelineSteps = 3 * cycleSteps
)

// A Pipeline runs the 1F1B schedule with two microbatches for each stage. Then the copies of each
// stage all-reduce [StepBytes]. Hosts are numbered stage by stage, and there are as many in each.
type Pipeline struct {
	Job
	copies int
	// schedules holds what each stage does in a step.
	schedules [][]action
	// starts holds when each step starts, and when the last ends.
	starts [pipelineSteps + 1]int64
	// reductions holds when each stage starts its all-reduce in each step.
	reductions [pipelineSteps][]int64
}

// An action is a pass, or an exchange with a neighbouring stage.
type action struct {
	compute time.Duration
	// toward is 1 for the next stage, and -1 for the one before.
	toward          int
	sends, receives bool
}

// schedule returns a stage's actions. A send and a receive with the same neighbour go together, or the two would wait for each other.
func schedule(stage, stages int) []action {
	forward, backward := action{compute: Forward}, action{compute: 2 * Forward}
	warmUp, microbatches := stages-1-stage, 2*stages
	actions := slices.Repeat([]action{{toward: -1, receives: true}, forward, {toward: 1, sends: true}}, warmUp)
	actions = append(actions, action{toward: -1, receives: true})
	for i := warmUp; i < microbatches; i++ {
		actions = append(actions, forward, action{toward: 1, sends: true, receives: true},
			backward, action{toward: -1, sends: true, receives: i+1 < microbatches})
	}
	actions = append(actions, slices.Repeat([]action{{toward: 1, receives: true}, backward, {toward: -1, sends: true}}, warmUp)...)
	return slices.DeleteFunc(actions, func(a action) bool { return stage+a.toward < 0 || stage+a.toward >= stages })
}

// NewPipeline works out the timetable.
func NewPipeline(job Job) *Pipeline {
	p := &Pipeline{Job: job, copies: job.Hosts / job.Stages}
	for stage := range job.Stages {
		p.schedules = append(p.schedules, schedule(stage, job.Stages))
	}
	for step := range pipelineSteps {
		p.reductions[step] = make([]int64, job.Stages)
		for replica := range p.copies {
			for stage, doneNs := range p.play(step, replica, func(int, action, int64, int64) {}) {
				p.reductions[step][stage] = max(p.reductions[step][stage], doneNs)
				p.starts[step+1] = max(p.starts[step+1], doneNs+p.reductionNs(stage))
			}
		}
	}
	return p
}

func (p *Pipeline) reductionNs(stage int) int64 {
	if p.copies == 1 {
		return 0
	}
	return transferNs(StepBytes, p.Slow != None && p.Slow/p.copies == stage)
}

func transferNs(bytes int64, slow bool) int64 {
	if slow {
		return 2 * bytes / LinkRate
	}
	return bytes / LinkRate
}

// play runs one copy of the pipeline through a step, and returns when each stage is done.
// It calls exchanged for both ends of each exchange.
func (p *Pipeline) play(step, replica int, exchanged func(host int, a action, startNs, endNs int64)) []int64 {
	now, left := slices.Repeat([]int64{p.starts[step]}, p.Stages), slices.Clone(p.schedules)
	if p.Stall != None && p.Stall%p.copies == replica && step%cycleSteps == stalledStep(int64(step/cycleSteps)) {
		left[p.Stall/p.copies] = slices.Insert(slices.Clone(left[p.Stall/p.copies]), 1, action{compute: stallTime})
	}
	// The first stage is the last to finish.
	for len(left[0]) > 0 {
		for stage := range left {
			if len(left[stage]) == 0 {
				continue
			}
			host, next := stage*p.copies+replica, left[stage][0]
			if next.compute > 0 {
				now[stage] += p.computeNs(host, next.compute, (host*pipelineSteps+step)<<8+len(left[stage]))
				left[stage] = left[stage][1:]
			} else if next.toward == 1 && left[stage+1][0].toward == -1 {
				start := max(now[stage], now[stage+1])
				end := start + transferNs(MicrobatchBytes, p.Slow == host || p.Slow == host+p.copies)
				exchanged(host, next, start, end)
				exchanged(host+p.copies, left[stage+1][0], start, end)
				now[stage], now[stage+1] = end, end
				left[stage], left[stage+1] = left[stage][1:], left[stage+1][1:]
			}
		}
	}
	return now
}

func (p *Pipeline) computeNs(host int, usual time.Duration, seed int) int64 {
	if usual == stallTime {
		return int64(stallTime)
	}
	ns := jitter(usual, seed)
	if host == p.Late {
		ns = ns * latePercent / 100
	}
	if host/p.copies == p.Heavy {
		ns = ns * heavyPercent / 100
	}
	return ns
}

// Port returns a host's port. Its GPUs work as one, so with several, each of its ports carries this.
func (p *Pipeline) Port(host int) Port {
	var sends, receipts transfers
	stage := host / p.copies
	for step := range pipelineSteps {
		p.play(step, host%p.copies, func(at int, a action, startNs, endNs int64) {
			if at == host && a.sends {
				sends.add(startNs, endNs, MicrobatchBytes)
			}
			if at == host && a.receives {
				receipts.add(startNs, endNs, MicrobatchBytes)
			}
		})
		if start := p.reductions[step][stage]; p.copies > 1 {
			sends.add(start, start+p.reductionNs(stage), StepBytes)
			receipts.add(start, start+p.reductionNs(stage), StepBytes)
		}
	}
	return func(timeNs int64) (sent, received uint64) {
		repeats, ns := uint64(timeNs/p.starts[pipelineSteps]), timeNs%p.starts[pipelineSteps]
		return repeats*sends.total + sends.by(ns), repeats*receipts.total + receipts.by(ns)
	}
}

// transfers follow each other, each at an even rate.
type transfers struct {
	list  []transfer
	total uint64
}

type transfer struct {
	startNs, endNs, bytes int64
	before                uint64
}

func (t *transfers) add(startNs, endNs, bytes int64) {
	t.list = append(t.list, transfer{startNs, endNs, bytes, t.total})
	t.total += uint64(bytes)
}

// by returns the bytes that have moved by a time.
func (t *transfers) by(ns int64) uint64 {
	i := sort.Search(len(t.list), func(i int) bool { return t.list[i].endNs > ns })
	if i == len(t.list) {
		return t.total
	}
	next := t.list[i]
	return next.before + uint64(next.bytes*max(ns-next.startNs, 0)/(next.endNs-next.startNs))
}
