package lab

import (
	"fmt"
	"math"
)

const chunkBytes, chunkSeconds, nvlinkSeconds = 4 << 20, 4 << 20 / (0.93 * bytesPerSecond), 5e-6

// A ringJob computes, and then runs an all-reduce on one ring for each rail.
type ringJob struct {
	*cluster
	gpus, ranks, chunks int
}

// Ring models a job on NCCL's ring with a fault: none, late-gpu, late-host, stall or hang. The
// seed chooses the cluster, the culprit and the clocks. Its capture is written under a folder.
func Ring(folder, fault string, seed int64, steps int) (*Case, error) {
	c := newCluster(seed, 1000)
	hosts, gpus := 4+c.random.Intn(9), []int{4, 8, 8}[c.random.Intn(3)]
	c.build(hosts, gpus)
	j := ringJob{c, gpus, hosts * gpus, 2 * (hosts*gpus - 1) * (1 + 150/(hosts*gpus))}
	compute, extra := .1+.15*c.random.Float64(), .15+.35*c.random.Float64()
	culprit, queuedAt, keepAlives := c.random.Intn(j.ranks), .2+.7*c.random.Float64(), c.random.Intn(2) == 0

	now := .5
	for step := 0; step < steps && !math.IsInf(now, 0); step++ {
		ready := make([]float64, j.ranks)
		for rank := range ready {
			ready[rank] = now + compute*(1+.01*c.random.NormFloat64())
			if fault == "late-host" && rank/gpus == culprit/gpus {
				ready[rank] += compute * extra
			}
			// The CPU runs ahead of the GPU. When it queues the collective, it tells the sender that it is clear to send.
			c.send(rank, (rank+j.ranks-gpus)%j.ranks, now+compute*queuedAt*(1+.03*c.random.NormFloat64()), 1e-5, 880)
		}
		switch {
		case fault == "late-gpu":
			ready[culprit] += compute * extra
		case fault == "stall" && step == steps/2:
			ready[culprit] += 1.5
		case fault == "hang" && step == steps-1:
			ready[culprit] = math.Inf(1)
		}
		for rail := range gpus {
			now = max(now, j.allReduce(rail, ready))
		}
		if !math.IsInf(now, 0) {
			c.endStep(now)
		}
	}
	if fault == "hang" {
		c.end += 8
	}
	for host := 0; host < hosts && keepAlives; host++ { // NCCL's own, once a second, over IPoIB
		for _, peer := range []int{host + 1, host + hosts - 1} {
			for at := .1 + c.random.Float64(); at < c.end; at++ {
				c.send(host*gpus, peer%hosts*gpus, at, 1e-5, 150)
			}
		}
	}
	truth := &Case{Name: fmt.Sprint("ring-", fault, "-", seed), Job: "ring", Fault: fault}
	if fault != "none" {
		truth.Culprits = []string{c.hostName(culprit)}
	}
	return c.finish(truth, folder)
}

// allReduce returns when a rail's ring ends. It enters each host at that rail's GPU, passes the others over NVLink,
// and leaves through that rail's port. A GPU sends its own chunk first, and then one for each that it receives.
// Each connection buffers two chunks.
func (j ringJob) allReduce(rail int, ready []float64) (end float64) {
	written, arrived, consumed := j.table(), j.table(), j.table()
	for k := 2; k < j.chunks+2; k++ {
		for p := range j.ranks {
			before := (p + j.ranks - 1) % j.ranks
			t, free := max(ready[p/j.gpus*j.gpus+(rail+p)%j.gpus], written[p][k-1], arrived[before][k-1]), consumed[p][k-2]
			if p%j.gpus == j.gpus-1 {
				free = arrived[p][k-2]
			}
			if written[p][k] = max(t, free); k > 2 {
				consumed[before][k-1] = written[p][k]
				if (k-2)%(2*(j.ranks-1)) == 0 { // the last chunk of a round is not passed on
					consumed[before][k-1] = t
				}
			}
		}
		for p := range j.ranks {
			arrived[p][k] = written[p][k] + nvlinkSeconds
			if p%j.gpus == j.gpus-1 {
				start := max(written[p][k], arrived[p][k-1], consumed[p][k-2])
				if arrived[p][k] = start + chunkSeconds; !math.IsInf(start, 0) {
					from := p/j.gpus*j.gpus + rail
					j.send(from, (from+j.gpus)%j.ranks, start, chunkSeconds, chunkBytes)
					j.end = max(j.end, start+.3)
				}
			}
			end = max(end, arrived[p][k])
		}
	}
	return end
}

// table holds a time for each place in the ring and each chunk, after two of 0.
func (j ringJob) table() [][]float64 {
	rows := make([][]float64, j.ranks)
	for p := range rows {
		rows[p] = make([]float64, j.chunks+2)
	}
	return rows
}
