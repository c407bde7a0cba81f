package sampler

import (
	"slices"
	"sync/atomic"
	"time"
)

// A read's time is taken from the last few windows. So a new latency shows in
// about a second, and a single stall never does.
const (
	meterWindow  = int64(250 * time.Millisecond)
	meterWindows = 5
)

// A meter measures how long a stream's reads take.
type meter struct {
	whole, own history

	// The rest is about the present window. lastOwn holds its last reads' own times.
	reads, sum, longest, endNs int64
	lastOwn                    [16]int64
}

// A history holds a figure for each of the last windows, and one for them all.
type history struct {
	windows [meterWindows]int64
	result  atomic.Int64
}

// add makes the result the figure of that rank among the windows, counted from 0.
func (h *history) add(figure int64, rank int) {
	copy(h.windows[1:], h.windows[:])
	h.windows[0] = figure
	sorted := h.windows
	slices.Sort(sorted[:])
	h.result.Store(sorted[rank])
}

func (m *meter) expect(readTime time.Duration) {
	for range meterWindows {
		m.whole.add(int64(readTime), 0)
		m.own.add(int64(readTime), 0)
	}
}

func (m *meter) isUnusual(took int64) bool {
	const jitter = int64(100 * time.Microsecond)
	return took > 2*m.whole.result.Load()+jitter
}

// add counts a read that ended now, and during which the NIC had so many to answer.
func (m *meter) add(took int64, atOnce int32, now int64) {
	own := took
	if atOnce > 1 {
		own /= int64(atOnce)
	}
	m.lastOwn[uint64(m.reads)%uint64(len(m.lastOwn))] = own
	m.reads, m.sum, m.longest = m.reads+1, m.sum+took, max(m.longest, took)
	if now >= m.endNs {
		m.endWindow()
		m.reads, m.sum, m.longest, m.endNs = 0, 0, 0, now+meterWindow
	}
}

func (m *meter) endWindow() {
	mean := m.sum
	if m.reads > 1 { // a single stall is not the pace of the device
		mean = (m.sum - m.longest) / (m.reads - 1)
	}
	m.whole.add(mean, meterWindows/2)

	// The quicker reads are nearest to the NIC's own time. The others also
	// waited for the job's commands, or for a CPU once the NIC had answered.
	own := m.lastOwn[:min(m.reads, int64(len(m.lastOwn)))]
	slices.Sort(own)
	m.own.add(own[len(own)/4], meterWindows/4)
}

// ReadTime returns what a read has lately taken, and for how much of that it kept
// the NIC busy. Reads of one NIC that overlap wait for each other, so they share the time.
func (s *Sampler) ReadTime() (whole, own time.Duration) {
	return time.Duration(s.meter.whole.result.Load()), time.Duration(s.meter.own.result.Load())
}
