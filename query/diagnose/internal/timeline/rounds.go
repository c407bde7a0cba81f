package timeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A round starts with a lull, in which most ports compute, and ends when the last of them is ready to send.
type round struct {
	lull Span
	end  float64
}

// An arrival is what one member did in a round.
type arrival struct {
	*Member
	// It had been silent since from. It next moved data at resumed, and next sent data at sent.
	from, resumed, sent float64
	// called is its last call before that, and sign when it was last seen to take part without sending data.
	called, sign float64
	// ready is when it had finished computing, at the latest.
	ready float64
	// awaited is set if another was seen to wait for it, and passive if it had to receive before it could send.
	awaited, passive bool
	// unknown is set if it was not recorded all the while.
	unknown bool
}

func (a *arrival) own() float64 { return a.ready - a.from }

// counts reports whether the round may have had to wait for it.
func (a *arrival) counts() bool { return !a.unknown && (!a.passive || a.awaited) }

// lulls returns the times in which at least three quarters of the ports are silent.
func (j *Job) lulls() (lulls []Span) {
	type change struct {
		at   float64
		busy int
	}
	traces := j.traces()
	var changes []change
	for _, t := range traces {
		for _, b := range burstsOf(j.Bin, t) {
			changes = append(changes, change{b.Start, 1}, change{b.End, -1})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	busy, since, most := 0, j.Start, len(traces)/4
	for _, c := range changes {
		busy += c.busy
		if c.busy > 0 && busy == most+1 && c.at-since >= 2*j.Bin {
			lulls = append(lulls, Span{since, c.at})
		} else if c.busy < 0 && busy == most {
			since = c.at
		}
	}
	return append(lulls, Span{since, j.Until})
}

// arrivals tells when each member was ready in a round. A step's computing takes at most longest.
func (j *Job) arrivals(lull Span, longest float64, into []arrival) []arrival {
	lull.End = min(lull.End, lull.Start+longest)
	middle, arrivals := lull.middle(), into[:0]
	for _, m := range j.Members {
		a := arrival{Member: m, from: max(m.lastBefore(middle), j.Start)}
		after := max(middle, a.from)
		a.sent, a.resumed = min(m.Tx.firstFrom(after), j.Until), min(m.firstFrom(after), j.Until)
		a.ready, a.sign = a.sent, math.Inf(-1)
		// Calls long after the computing are keep-alives, and those right after a collective belong to it.
		a.called = m.lastCall(Span{a.from, min(a.resumed-j.Bin, a.from+2*longest)})
		if a.resumed < a.sent-j.Bin {
			a.sign = a.resumed
		} else if a.called > a.from+0.3*lull.Length() {
			a.sign = a.called
		}
		if a.resumed < a.sent-j.Bin {
			_, heard := m.Rx.During(Span{after, a.sent})
			next := m.Tx.In(Span{a.sent, a.sent + max(j.Period/2, a.sent-a.resumed)}).Bytes()
			if a.sent == j.Until { // it never sent again
				next = m.Tx.In(Span{a.from - max(j.Period, longest), a.from}).Bytes()
			}
			if a.passive = heard > next/2; a.passive {
				a.ready = a.resumed
			}
		}
		a.unknown = !m.Knows(Span{a.from, min(a.ready-j.Bin, a.from+2*longest)})
		arrivals = append(arrivals, a)
	}
	clearWaiters(arrivals, j.Bin, 0.15*lull.Length())
	clearCallers(arrivals, 0.3*lull.Length())
	return arrivals
}

// clearWaiters takes a sign for readiness if it was followed by a wait for a host that had shown none. Without such
// a host, signs say nothing: a NIC receives before its GPU is ready, and NCCL's clear-to-sends come from all alike.
func clearWaiters(arrivals []arrival, bin, margin float64) {
	const mostAsked = 64
	margin = max(margin, bin)
	order := make([]*arrival, len(arrivals))
	for i := range arrivals {
		order[i] = &arrivals[i]
	}
	slices.SortFunc(order, func(a, b *arrival) int { return cmp.Compare(a.resumed, b.resumed) })
	for _, a := range order {
		if a.sign < a.from || a.sign >= a.ready {
			continue
		}
		end, _ := slices.BinarySearchFunc(order, a.ready+1.5*bin, func(b *arrival, t float64) int { return cmp.Compare(b.resumed, t) })
		for i := end - 1; i >= max(end-mostAsked, 0) && order[i].resumed > min(a.ready-(a.ready-a.sign)/4, a.ready-1.5*bin); i-- {
			b := order[i]
			if b.HostIndex != a.HostIndex && !b.unknown && b.resumed > a.sign+bin && (a.sign == a.resumed || b.called < a.sign-margin) {
				b.awaited = b.awaited || b.resumed > a.ready-1.5*bin
				a.ready = a.sign
				break
			}
		}
	}
}

// clearCallers takes a call for readiness if it came after about as long as another host took to send with none. The
// caller's data then had to wait its turn, as behind the other children of a tree's node. Calls come early only from all alike.
func clearCallers(arrivals []arrival, early float64) {
	quickest := math.Inf(1)
	for i := range arrivals {
		if a := &arrivals[i]; a.counts() && a.called < a.from+early && a.resumed == a.sent {
			quickest = min(quickest, a.own())
		}
	}
	for i := range arrivals {
		if a := &arrivals[i]; a.sign == a.called && a.sign < a.ready && a.sign-a.from > 0.85*quickest {
			a.ready = a.sign
		}
	}
}

// UsualQuiet returns the longest common silence of a usual step.
func (j *Job) UsualQuiet() float64 {
	if len(j.Steps) == 0 {
		// The longest few may be stalls.
		lengths := lists.Map(j.Quiets(), Span.Length)
		slices.Sort(lengths)
		return stat.Quantile(lengths[:max(len(lengths)-3, 0)], 0.95)
	}
	return stat.MedianOf(stat.Sample(j.Steps, 64), func(s Span) float64 { return j.Quiet(s).Length() })
}

// findRounds returns the rounds one after another, each with its arrivals, which the next one reuses.
func (j *Job) findRounds(yield func(round, []arrival)) {
	longest := max(j.UsualQuiet(), j.Period)
	var arrivals []arrival
	for _, lull := range j.lulls() {
		if n := len(j.rounds); n > 0 && lull.middle() < j.rounds[n-1].end {
			continue
		}
		arrivals = j.arrivals(lull, longest, arrivals)
		r := round{lull, lull.End}
		for i := range arrivals {
			if a := &arrivals[i]; a.counts() {
				r.end = max(r.end, min(a.ready, a.knownUntil(a.from)))
			}
		}
		j.rounds = append(j.rounds, r)
		yield(r, arrivals)
	}
}
