package timeline

import (
	"math"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A tally adds up the rounds of a job's steps.
type tally struct {
	*Job
	step int
	// longest is the usual computing time of the step's longest round so far, and waits holds the waits for each host.
	longest float64
	waits   []Wait
	// together is when the members last fell silent together, and drifted is set if some have not since.
	together float64
	drifted  bool
}

// measureRounds adds up, for each step, how long each member computed in its rounds.
func (j *Job) measureRounds() {
	t := &tally{Job: j, waits: make([]Wait, len(j.Hosts)), together: j.Start}
	j.findRounds(func(r round, arrivals []arrival) {
		at := min(r.lull.middle(), r.lull.Start+j.Period/2)
		for ; t.step < len(j.Steps) && at >= j.Steps[t.step].End; t.step++ {
			clear(t.waits)
			t.longest = 0
		}
		if t.step < len(j.Steps) && at > j.Steps[t.step].Start {
			t.add(arrivals)
		}
	})
}

// hasDrifted reports whether the members of one role are at different places in the step,
// as groups are that exchange among themselves until all meet again.
func (t *tally) hasDrifted(sample []arrival, from, usual float64) bool {
	if t.Roles > 1 || t.Varies {
		return false
	}
	apart := stat.Share(sample, func(a arrival) bool { return math.Abs(a.from-from) > usual/3+t.Bin }) >= 0.25
	if !apart {
		// One that is a whole round behind falls silent with the others again.
		tolerance := 0.3
		if t.drifted {
			tolerance = limit.exactBytes
		}
		sent := lists.Map(sample, func(a arrival) float64 { return a.Tx.In(Span{t.together, a.from}).Bytes() })
		apart = !stat.Near(stat.Quantile(sent, 0.1), stat.Quantile(sent, 0.9), tolerance)
	}
	if t.drifted = apart; !apart {
		t.together = stat.Quantile(lists.Map(sample, func(a arrival) float64 { return a.from }), 1)
	}
	return apart
}

// allowForBuffers serves a port whose last act was to pass data on, as a tree's node does. Its send may have left from a
// buffer while it was computing already. It is given as early a start as it takes to have computed as long as any other.
func allowForBuffers(arrivals []arrival) {
	longest := 0.0
	for i := range arrivals {
		if arrivals[i].counts() {
			longest = max(longest, arrivals[i].own())
		}
	}
	for i := range arrivals {
		a := &arrivals[i]
		a.from = min(a.from, max(a.Rx.lastBefore(a.from), a.ready-longest))
	}
}

func (t *tally) add(arrivals []arrival) {
	if t.Roles > 1 {
		allowForBuffers(arrivals)
	}
	sample := stat.Sample(arrivals, sampleSize)
	active := lists.Filter(sample, func(a arrival) bool { return a.counts() })
	from, usual := stat.MedianOf(active, func(a arrival) float64 { return a.from }), stat.MedianOf(active, func(a arrival) float64 { return a.own() })
	if len(active) == 0 || t.hasDrifted(active, from, usual) {
		return
	}
	var last, second *arrival
	for i := range arrivals {
		a, turn := &arrivals[i], &t.Turns[t.step][i]
		own := a.own()
		switch {
		case !a.Knows(Span{a.from, a.ready - t.Bin}) || a.ready >= t.Until:
			own = math.NaN()
		case a.passive && !a.awaited: // nobody waited for it
			own = usual
		case math.Abs(a.from-from) > usual/2+t.Bin: // it is at another place in the step
			own = usual
			turn.Missed += float32(usual)
		case last == nil || a.ready > last.ready:
			if last != nil && last.HostIndex != a.HostIndex {
				second = last
			}
			last = a
		case a.HostIndex != last.HostIndex && (second == nil || a.ready > second.ready):
			second = a
		}
		turn.Own += float32(own)
		if usual > t.longest {
			turn.Longest, turn.Ready, turn.Heard = float32(own), float32(a.ready-t.Steps[t.step].Start), a.resumed < a.sent-t.Bin
		}
	}
	t.longest = max(t.longest, usual)
	if last == nil || second == nil {
		return
	}
	// The wait must show on the host's own clock too.
	if seconds := min(last.ready-second.ready, last.own()-min(usual, second.own())); seconds > t.Bin {
		w := &t.waits[last.HostIndex]
		if seconds > w.Seconds {
			w.Last, w.Joined = last.Member, last.ready
		}
		w.Seconds += seconds
		if w.Seconds > t.Waits[t.step].Seconds {
			t.Waits[t.step] = *w
		}
	}
}
