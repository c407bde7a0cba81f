package timeline

import (
	"math"
	"slices"
	"sort"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// A Span is a stretch of time.
type Span struct{ Start, End float64 }

// Length returns how long the span lasts.
func (s Span) Length() float64 { return s.End - s.Start }

// Overlap returns the time that two spans share.
func (s Span) Overlap(o Span) float64 { return max(min(s.End, o.End)-max(s.Start, o.Start), 0) }

func (s Span) middle() float64 { return (s.Start + s.End) / 2 }

func (s Span) shifted(by float64) Span { return Span{s.Start + by, s.End + by} }

var always = Span{math.Inf(-1), math.Inf(1)}

// A Transfer is a stretch in which data flowed in one direction. A long one comes in pieces that touch.
type Transfer struct {
	Span
	// Top is the highest rate that it kept up for a few bins, in bytes a second.
	Bytes, Top float32
	// before counts all that the lane had carried by its start, small messages too.
	before float64
}

// A Lane holds the transfers of one direction of a port, in time order.
type Lane []Transfer

// next returns the place of the first transfer that starts at or after a time.
func (l Lane) next(t float64) int {
	return sort.Search(len(l), func(i int) bool { return l[i].Start >= t })
}

// In returns the transfers that start in a span.
func (l Lane) In(s Span) Lane {
	from := l.next(s.Start)
	return l[from:max(from, l.next(s.End))]
}

// Bytes adds up the transfers.
func (l Lane) Bytes() (sum float64) {
	for i := range l {
		sum += float64(l[i].Bytes)
	}
	return sum
}

// During returns for how long data flowed in a span, and about how much.
func (l Lane) During(s Span) (seconds, bytes float64) {
	for i := max(l.next(s.Start)-1, 0); i < len(l) && l[i].Start < s.End; i++ {
		shared := l[i].Overlap(s)
		seconds, bytes = seconds+shared, bytes+float64(l[i].Bytes)*shared/l[i].Length()
	}
	return seconds, bytes
}

// Carried returns all that the lane carried in a span, with what flowed between the transfers.
func (l Lane) Carried(s Span) float64 { return l.carriedBy(s.End) - l.carriedBy(s.Start) }

func (l Lane) carriedBy(t float64) float64 {
	if len(l) == 0 {
		return 0
	}
	i := max(l.next(t)-1, 0)
	at := l[i]
	sum := at.before + float64(at.Bytes)*min(max((t-at.Start)/at.Length(), 0), 1)
	if t > at.End && i+1 < len(l) {
		sum += (l[i+1].before - sum) * (t - at.End) / (l[i+1].Start - at.End)
	}
	return sum
}

// firstFrom returns when the first transfer at or after a time starts, or infinity.
func (l Lane) firstFrom(t float64) float64 {
	if i := l.next(t); i < len(l) {
		return l[i].Start
	}
	return math.Inf(1)
}

// lastBefore returns when the last transfer that starts before a time ends, or minus infinity.
func (l Lane) lastBefore(t float64) float64 {
	if i := l.next(t); i > 0 {
		return l[i-1].End
	}
	return math.Inf(-1)
}

// Passes returns when the transfers have moved so many bytes, or infinity.
func (l Lane) Passes(bytes float64) float64 {
	for _, t := range l {
		if bytes < float64(t.Bytes) {
			return t.Start + t.Length()*max(bytes, 0)/float64(t.Bytes)
		}
		bytes -= float64(t.Bytes)
	}
	return math.Inf(1)
}

// A Port is one device of one host.
type Port struct {
	Host, Device string
	// LinkRate is the speed that it claims, in bytes a second, or 0.
	LinkRate float64
	// Lossy is set for an interface. Its network queues or drops what a receiver
	// cannot take, where an RDMA fabric would hold the sender back.
	Lossy bool
	// Launches tell when it was recorded for a command or a named job.
	Launches []Launch
}

// A Launch is a recording that was made for one job. A job never goes on in the next, nor takes in ports of another name.
type Launch struct {
	Span
	Recording, Name string
}

// LaunchAt returns the launch that ran at a time, or an empty one.
func (p *Port) LaunchAt(t float64) Launch {
	for _, l := range p.Launches {
		if l.Start <= t && t < l.End {
			return l
		}
	}
	return Launch{}
}

// A Trace is what one port did.
type Trace struct {
	*Port
	Tx, Rx Lane
	// Steady is set if a flow that never stops was left out of the transfers.
	Steady bool
	// calls are the moments at which it sent a small message that was no acknowledgement.
	calls []float64
	// unknown holds the times in which it was not recorded.
	unknown []Span
}

// Knows reports whether the port was recorded all through a span.
func (t *Trace) Knows(s Span) bool {
	i := sort.Search(len(t.unknown), func(i int) bool { return t.unknown[i].End > s.Start })
	return i == len(t.unknown) || t.unknown[i].Start >= s.End
}

// knownUntil returns when the recording that runs at a time ends.
func (t *Trace) knownUntil(from float64) float64 {
	for _, u := range t.unknown {
		if u.End > from && (math.IsInf(u.End, 1) || u.Length() > limit.jobGap) {
			return max(u.Start, from)
		}
	}
	return math.Inf(1)
}

// Bytes returns the data that it sent and received in a span.
func (t *Trace) Bytes(s Span) float64 { return t.Tx.In(s).Bytes() + t.Rx.In(s).Bytes() }

func (t *Trace) firstFrom(at float64) float64 { return min(t.Tx.firstFrom(at), t.Rx.firstFrom(at)) }

func (t *Trace) lastBefore(at float64) float64 { return max(t.Tx.lastBefore(at), t.Rx.lastBefore(at)) }

// lastCall returns the time of the last call in a span, or minus infinity.
func (t *Trace) lastCall(s Span) float64 {
	if i, _ := slices.BinarySearch(t.calls, s.End); i > 0 && t.calls[i-1] > s.Start {
		return t.calls[i-1]
	}
	return math.Inf(-1)
}

// within returns the transfers that start in a span, and the calls from its start on.
func (t Trace) within(s Span) Trace {
	first, _ := slices.BinarySearch(t.calls, s.Start)
	t.Tx, t.Rx, t.calls = t.Tx.In(s), t.Rx.In(s), t.calls[first:]
	return t
}

func (t Trace) shifted(by float64) Trace {
	if by == 0 {
		return t
	}
	shift := func(x Transfer) Transfer {
		x.Span = x.shifted(by)
		return x
	}
	t.Tx, t.Rx = lists.Map(t.Tx, shift), lists.Map(t.Rx, shift)
	t.calls = lists.Map(t.calls, func(at float64) float64 { return at + by })
	t.unknown = lists.Map(t.unknown, func(s Span) Span { return s.shifted(by) })
	return t
}
