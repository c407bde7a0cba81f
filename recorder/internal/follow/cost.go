package follow

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rdmarec/rdmarec/schema"
)

// paceEvery is how often costs are measured, and the streams paced again.
const paceEvery = 500 * time.Millisecond

// costs measures what the samplers and the writer take, for each unit of their work.
type costs struct {
	at              time.Time
	cpu             time.Duration
	cpuPerWeight    recent
	writeNsPerValue recent
	// writeNs and written count since the last measurement.
	writeNs, written atomic.Int64
}

// recent holds the last few measurements.
type recent []float64

// add takes a measurement. From the second on, it stores their median in result.
func (r *recent) add(value float64, result *float64) {
	const most = 5
	*r = append(*r, value)
	if len(*r) > most {
		*r = (*r)[1:]
	}
	if len(*r) > 1 {
		*result = slices.Sorted(slices.Values(*r))[(len(*r)-1)/2]
	}
}

func (f *Follower) measure() {
	c, now, cpu := &f.costs, time.Now(), f.pool.CPUTime()
	var weight, valuesDue float64
	for _, s := range runningStreams(f.ports) {
		counts, _ := s.Counts()
		reads := counts.Reads + counts.Dropped
		weight += float64(reads-s.reads) * float64(s.pace.Weight)
		valuesDue += float64(s.pace.Values) * float64(now.Sub(c.at)) / float64(s.pace.Interval())
		s.reads = reads
	}
	// A spinning thread takes a whole CPU however rarely it reads.
	if weight > 0 && !f.Pacing.Spin {
		c.cpuPerWeight.add(float64(cpu-c.cpu)/weight, &f.budget.CPUPerWeight)
	}
	// A batch of a few values says nothing about the cost of many.
	if written := c.written.Swap(0); written > 0 {
		c.writeNsPerValue.add(float64(c.writeNs.Swap(0))/max(float64(written), valuesDue/10), &f.budget.WriteNs)
	}
	f.budget.QuotaCPUs = f.quota.CPUs(now)
	c.at, c.cpu = now, cpu
}

// Timed returns the writer in a form that tells the follower how long it takes.
func (f *Follower) Timed(w schema.Writer) schema.Writer { return timedWriter{w, &f.costs} }

type timedWriter struct {
	writer schema.Writer
	costs  *costs
}

func (t timedWriter) Write(batch *schema.Batch) error {
	values, start := len(batch.Columns().Value), time.Now()
	err := t.writer.Write(batch)
	t.costs.writeNs.Add(int64(time.Since(start)))
	t.costs.written.Add(int64(values))
	return err
}

// Commit is not timed: slower reads would not make a disk answer sooner.
func (t timedWriter) Commit(ctx context.Context, progress schema.Progress) error {
	return t.writer.Commit(ctx, progress)
}
