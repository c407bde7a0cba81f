package ringjob

import (
	"math"
	"slices"
	"testing"
	"time"
)

const ms, someDay = int64(time.Millisecond), int64(1_800_000_000 * time.Second)

func job(change func(*Job)) Job {
	j := Job{Hosts: 8, Late: None, Slow: None, Stall: None, LateGPU: None, Heavy: None}
	change(&j)
	return j
}

func TestRingStopsUnevenlyForALateGPU(t *testing.T) {
	ring := New(job(func(j *Job) { j.GPUs, j.Late, j.LateGPU = 8, 2, 0 }))
	// These MiB come from a simulation of NCCL's ring, chunk by chunk.
	for host, want := range map[int][]uint64{
		1: {8, 36, 32, 28, 24, 20, 16, 12},
		2: {28, 0, 4, 8, 12, 16, 20, 24},
		3: {60, 32, 36, 40, 44, 48, 52, 56},
	} {
		for gpu := range want {
			if sent, _ := ring.Port(host, gpu)(100 * ms); sent != want[gpu]<<20+880 {
				t.Errorf("port %d of host %d has sent %d bytes, want %d MiB and a clear-to-send", gpu, host, sent, want[gpu])
			}
		}
	}
}

func TestPipelineTakesAsLongAsItsSchedule(t *testing.T) {
	// 1F1B takes M + S - 1 rounds of 30 ms. A slower last stage does its M rounds without a pause.
	// Each round has up to two exchanges of 2 ms, and the all-reduce takes 20 ms.
	const even, exchanges = 11 * 30, 11 * 2 * 2
	for name, c := range map[string]struct {
		change func(*Job)
		least  float64
	}{
		"even":     {func(*Job) {}, even + 20},
		"one copy": {func(j *Job) { j.Hosts = 4 }, even},
		"heavy":    {func(j *Job) { j.Heavy = 3 }, 3*30 + 8*45 + 20},
		"late":     {func(j *Job) { j.Late = 7 }, 3*30 + 8*39 + 20},
		"slow":     {func(j *Job) { j.Slow = 0 }, even + 40},
		"stall":    {func(j *Job) { j.Stall = 0 }, even + 20 + 1000/40},
	} {
		j := job(func(j *Job) { j.Stages = 4; c.change(j) })
		port, stepBytes := NewPipeline(j).Port(0), 8*50e6+500e6*float64(j.Hosts/4-1)
		first, _ := port(someDay)
		last, _ := port(someDay + 1_000_000*ms)
		// The exchanges that fill and drain the pipeline, and those of the last stage, hide behind nothing.
		// The jitter does not quite average out.
		least, most := 0.998*(c.least+(2*3+7)*2), c.least+exchanges*1.5
		if step := 1e6 / (float64(last-first) / stepBytes); step < least || step > most {
			t.Errorf("%s: a step takes %.1f ms, want %v to %v", name, step, least, most)
		}
	}
}

func TestPipelineAlternatesAfterItsWarmUp(t *testing.T) {
	p := NewPipeline(job(func(j *Job) { j.Hosts, j.Stages = 4, 4 }))
	// The first stage has a microbatch out for each stage before one comes back, and never more.
	first, last := p.Port(0), p.Port(3)
	var out, held float64
	for ns := range 4000 {
		sent, received := first(int64(ns) * ms / 10)
		out = max(out, (float64(sent)-float64(received))/MicrobatchBytes)
		sent, received = last(int64(ns) * ms / 10)
		held = max(held, (float64(received)-float64(sent))/MicrobatchBytes)
	}
	// The fourth leaves while the first comes back.
	if math.Abs(out-3) > 1e-6 || math.Abs(held-1) > 1e-6 {
		t.Errorf("the first stage is up to %v microbatches ahead, and the last holds %v; want 3 and 1", out, held)
	}
}

func TestAllThatIsSentArrivesWithinTheLinksSpeed(t *testing.T) {
	faults := func(j *Job) { j.Hosts, j.Late, j.Slow, j.Stall = 6, 1, 2, 3 }
	ring := New(job(func(j *Job) { faults(j); j.GPUs, j.LateGPU = 4, 2 }))
	healthy := New(job(func(j *Job) { j.Hosts, j.GPUs = 6, 2 }))
	pipeline := NewPipeline(job(func(j *Job) { faults(j); j.Stages, j.Heavy = 3, 0 }))
	for name, c := range map[string]struct {
		port func(host int) Port
		slow int
	}{
		"rails":    {func(host int) Port { return ring.Port(host, 3) }, 2},
		"healthy":  {func(host int) Port { return healthy.Port(host, 1) }, None},
		"pipeline": {pipeline.Port, 2},
	} {
		const tick = 731_000
		var ports []Port
		for host := range 6 {
			ports = append(ports, c.port(host))
		}
		for ns := someDay; ns < someDay+25_000*ms; ns += tick {
			var inFlight uint64
			for host, port := range ports {
				most := uint64(tick*LinkRate + 1)
				if host == c.slow {
					most = most/2 + 1
				}
				sent, received := port(ns)
				laterSent, laterReceived := port(ns + tick)
				if moved := []uint64{laterSent - sent, laterReceived - received}; slices.Max(moved) > most {
					t.Fatalf("%s: host %d moves %v bytes in %d ns at %d", name, host, moved, tick, ns)
				}
				inFlight += sent - received
			}
			if inFlight != 0 {
				t.Fatalf("%s: %d bytes are unaccounted for at %d", name, int64(inFlight), ns)
			}
		}
	}
}
