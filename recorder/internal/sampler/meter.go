package sampler

import (
	"slices"
	"sync/atomic"
	"time"
)

// A read's time is the median of its means in the last few windows. So a new
// latency shows within a second, and a single stall never does.
const (
	meterWindow  = int64(250 * time.Millisecond)
	meterWindows = 5
)

// A meter measures how long a stream's reads take.
type meter struct {
	whole, own estimate
	reads      int64
	windowEnd  int64
}

type estimate struct {
	sum, longest int64
	means        [meterWindows]int64
	median       atomic.Int64
}

func (m *meter) expect(readTime time.Duration) {
	for _, e := range []*estimate{&m.whole, &m.own} {
		for i := range e.means {
			e.means[i] = int64(readTime)
		}
		e.median.Store(int64(readTime))
	}
}

func (m *meter) isUnusual(took int64) bool {
	const jitter = int64(100 * time.Microsecond)
	return took > 2*m.whole.median.Load()+jitter
}

// add counts a read that ended now, and during which the NIC had so many to answer.
func (m *meter) add(took int64, atOnce int32, now int64) {
	m.whole.add(took)
	if atOnce > 1 {
		took /= int64(atOnce)
	}
	m.own.add(took)
	if m.reads++; now >= m.windowEnd {
		m.whole.endWindow(m.reads)
		m.own.endWindow(m.reads)
		m.reads, m.windowEnd = 0, now+meterWindow
	}
}

func (e *estimate) add(took int64) { e.sum, e.longest = e.sum+took, max(e.longest, took) }

func (e *estimate) endWindow(reads int64) {
	if reads > 1 { // a single stall is not the pace of the device
		e.sum, reads = e.sum-e.longest, reads-1
	}
	copy(e.means[1:], e.means[:])
	e.means[0], e.sum, e.longest = e.sum/reads, 0, 0
	sorted := e.means
	slices.Sort(sorted[:])
	e.median.Store(sorted[meterWindows/2])
}

// ReadTime returns what a read has lately taken, and its own part of that: reads
// of one NIC that overlap wait for each other, so they share the time.
func (s *Sampler) ReadTime() (whole, own time.Duration) {
	return time.Duration(s.meter.whole.median.Load()), time.Duration(s.meter.own.median.Load())
}
