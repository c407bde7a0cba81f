package series

import "slices"

const (
	// A series has a lapse where it missed this many reads in a row, and a gap if that lasts gapNs.
	lapseReads = 3
	gapNs      = 100e6
	// A pace is known for each commit of about a second, not for each read.
	// After a change, reads at the old pace may go on for this long.
	changeoverNs = 2e9
)

// A Pace says how some samples were read. The zero value stands for an unknown pace.
type Pace struct {
	// IntervalNs is the time between reads that the recorder aimed for.
	IntervalNs int64
	// UsualReadNs is how long a read usually took.
	UsualReadNs int64
	// Guessed is set if the interval is only the usual step. Short pieces are joined by it, but no read counts as missed.
	Guessed bool
}

// GuessPace returns the pace of samples that came with none, or the zero value if they are too few to tell.
func GuessPace(timeNs []int64) Pace {
	const leastSamples = 32
	if len(timeNs) < leastSamples {
		return Pace{}
	}
	steps := make([]int64, len(timeNs)-1)
	for i := range steps {
		steps[i] = timeNs[i+1] - timeNs[i]
	}
	slices.Sort(steps)
	return Pace{IntervalNs: steps[len(steps)/2], Guessed: true}
}

// A pacer follows the pace of one series. While the pace changes, reads may come at either one.
type pacer struct {
	Pace
	fastNs, slowNs int64
	changedNs      int64
}

// set takes the pace of the samples from ns on.
func (p *pacer) set(pace Pace, ns int64) {
	const longestNs = 1 << 55 // over a year, and safe to multiply
	intervalNs := min(max(pace.IntervalNs, 0), longestNs)
	switch {
	case p.IntervalNs == 0:
		p.fastNs, p.slowNs = intervalNs, intervalNs
	case intervalNs != p.IntervalNs:
		p.fastNs, p.slowNs, p.changedNs = min(p.fastNs, intervalNs), max(p.slowNs, intervalNs), ns
	}
	p.Pace = Pace{intervalNs, min(max(pace.UsualReadNs, 0), longestNs), pace.Guessed}
}

func (p *pacer) isChanging() bool { return p.fastNs != p.slowNs }

// settle ends a change of pace at the first step that shows the new one.
func (p *pacer) settle(fromNs, toNs int64) {
	stepNs, intervalNs := toNs-fromNs, p.IntervalNs
	if p.isChanging() && (10*stepNs >= 9*intervalNs && 10*stepNs <= 11*intervalNs || toNs-p.changedNs > changeoverNs+p.slowNs) {
		p.fastNs, p.slowNs = intervalNs, intervalNs
	}
}

// missed says whether a step between two samples has missed a read, and if that is a [Lapse] or a [Gap].
func missed(stepNs, intervalNs int64) (bool, Flags) {
	switch {
	case intervalNs == 0 || stepNs <= intervalNs+intervalNs/2:
		return false, 0
	case stepNs <= lapseReads*intervalNs+intervalNs/2:
		return true, 0
	case stepNs < gapNs:
		return true, Lapse
	}
	return true, Gap
}
