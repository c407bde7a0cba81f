package follow

import (
	"cmp"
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

// add returns their median, which is 0 while a single one might be a fluke.
func (r *recent) add(value float64) float64 {
	const most = 5
	*r = append(*r, value)[max(0, len(*r)+1-most):]
	if len(*r) == 1 {
		return 0
	}
	return slices.Sorted(slices.Values(*r))[(len(*r)-1)/2]
}

func (f *Follower) measure() {
	c, now, cpu := &f.costs, time.Now(), f.pool.CPUTime()
	var weight, valuesDue float64
	streams := runningStreams(f.ports)
	reweigh(streams)
	for _, s := range streams {
		counts, _ := s.Counts()
		reads := counts.Reads + counts.Dropped
		weight += float64(reads-s.reads) * float64(s.pace.Weight)
		valuesDue += float64(s.pace.Values) * float64(now.Sub(c.at)) / float64(s.pace.Interval())
		s.reads = reads
	}
	// A spinning thread takes a whole CPU however rarely it reads.
	if weight > 0 && !f.Pacing.Spin {
		f.budget.CPUPerWeight = c.cpuPerWeight.add(float64(cpu-c.cpu) / weight)
	}
	// A batch of a few values says nothing about the cost of many.
	if written := c.written.Swap(0); written > 0 {
		f.budget.WriteNs = c.writeNsPerValue.add(float64(c.writeNs.Swap(0)) / max(float64(written), valuesDue/10))
	}
	c.at, c.cpu = now, cpu
}

// reweigh gives each stream the weight of the quickest reads that its class has
// had. A longer time may have been spent waiting, which takes no CPU.
func reweigh(streams []*stream) {
	least := map[string]time.Duration{}
	for _, s := range streams {
		weight := min(s.pace.Weight, max(s.pace.NICTime, 1))
		least[s.pace.Class] = min(cmp.Or(least[s.pace.Class], weight), weight)
	}
	for _, s := range streams {
		s.pace.Weight = least[s.pace.Class]
	}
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
