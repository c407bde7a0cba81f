// Package budget chooses the streams' intervals so that sampling does no harm:
// to a NIC's firmware, to the kernel's lock on all interfaces, to a job's CPU quota, or to the writer.
//
// It slows a stream to 2, 5, 10, 20... times the interval that it wants. With
// so few choices, hosts that are alike keep a common grid. It reads no clock
// and no device: the caller brings the measurements.
package budget

import (
	"slices"
	"time"
)

// A Resource is something that reads use up.
type Resource int

// The resources. Each but NIC is shared by all streams.
const (
	None Resource = iota
	NIC
	Lock
	Threads
	CPU
	Quota
	Writer
)

const (
	// The shares of the time for which a resource may be busy. That of the writer
	// is for encoding alone, which is about half of its work.
	nicShare     = 0.5
	lockShare    = 0.1
	threadsShare = 0.5
	cpuShare     = 0.5
	writerShare  = 0.4
	// leftOver is the part of a budget that streams of a fixed pace cannot take from the others.
	leftOver = 0.2
	// Other streams are slowed before those of bytes, unless these cost bytesPriority times more.
	bytesPriority = 4

	// A stream is sped up only if that leaves each resource under this part of its budget,
	headroom = 0.8
	// and only after firstHold. The hold doubles whenever a speed-up had to be
	// taken back within settled.
	firstHold   = 3 * time.Second
	longestHold = 5 * time.Minute
	settled     = time.Minute

	longestInterval = time.Minute
)

// A Stream is a stream as the budget sees it.
type Stream struct {
	// NIC names the device that answers its reads. Streams of one Class are alike, and slowed alike.
	NIC, Class string
	// Fixed is set if it is never slowed, and Bytes if it is slowed last.
	Fixed, Bytes, HoldsLock bool
	// Values is how many a read stores. Weight is in proportion to a read's CPU time.
	Values int
	Weight time.Duration

	// Wanted is its interval if nothing slows it.
	Wanted time.Duration
	// ReadTime is what a read takes, and NICTime its own part of that.
	ReadTime, NICTime time.Duration

	// SlowedBy is the resource for which the stream was last slowed.
	SlowedBy Resource

	// steps counts the slowings. They hold for the interval stepsFrom.
	steps             int
	stepsFrom         time.Duration
	hold              time.Duration
	heldUntil, spedAt time.Time
}

// Interval returns the time between reads that [Budget.Pace] has chosen.
func (s *Stream) Interval() time.Duration {
	interval := s.Wanted * [...]time.Duration{1, 2, 5}[s.steps%3]
	for range s.steps / 3 {
		interval *= 10
	}
	return interval
}

// IsSlowed reports whether the interval is longer than the stream wants.
func (s *Stream) IsSlowed() bool { return s.steps > 0 }

// A Budget holds the facts that all streams share.
type Budget struct {
	// Threads and CPUs are how many the samplers have.
	Threads, CPUs int
	// QuotaCPUs, if set, is how many CPUs' time reading and writing may take from a cgroup.
	QuotaCPUs float64
	// CPUPerWeight turns a stream's Weight into CPU time. WriteNs is the writer's
	// time for a value.
	CPUPerWeight, WriteNs float64
}

// An account is one resource with the streams that use it.
type account struct {
	resource Resource
	limit    float64
	streams  []*Stream
	// cost is the nanoseconds of the resource that one read takes.
	cost func(*Stream) float64
}

func (a *account) load(s *Stream) float64 { return a.cost(s) / float64(s.Interval()) }

// fits reports whether the streams keep to that part of the limit.
func (a *account) fits(part float64) bool {
	var fixed, flexible float64
	for _, s := range a.streams {
		if s.Fixed {
			fixed += a.load(s)
		} else {
			flexible += a.load(s)
		}
	}
	return flexible <= part*max(a.limit-fixed, leftOver*a.limit)
}

func (b *Budget) accounts(streams []*Stream) (byNIC map[string]*account, shared []*account) {
	byNIC = map[string]*account{}
	readTime := func(s *Stream) float64 { return float64(s.ReadTime) }
	lock := &account{Lock, lockShare, nil, readTime}
	for _, s := range streams {
		if byNIC[s.NIC] == nil {
			byNIC[s.NIC] = &account{NIC, nicShare, nil, func(s *Stream) float64 { return float64(s.NICTime) }}
		}
		byNIC[s.NIC].streams = append(byNIC[s.NIC].streams, s)
		if s.HoldsLock {
			lock.streams = append(lock.streams, s)
		}
	}
	cpuTime := func(s *Stream) float64 { return b.CPUPerWeight * float64(s.Weight) }
	encodeTime := func(s *Stream) float64 { return b.WriteNs * float64(s.Values) }
	shared = []*account{
		lock,
		{Threads, threadsShare * float64(b.Threads), streams, readTime},
		{CPU, cpuShare * float64(b.CPUs), streams, cpuTime},
		{Writer, writerShare, streams, encodeTime},
	}
	if b.QuotaCPUs > 0 {
		shared = append(shared, &account{Quota, b.QuotaCPUs, streams, func(s *Stream) float64 { return cpuTime(s) + 2*encodeTime(s) }})
	}
	return byNIC, shared
}

// Pace slows the streams until every budget is kept, and speeds up those for
// which there has been room for a while.
func (b *Budget) Pace(streams []*Stream, now time.Time) {
	before := make([]int, len(streams))
	for i, s := range streams {
		if s.Wanted != s.stepsFrom {
			s.steps, s.stepsFrom = 0, s.Wanted
		}
		before[i] = s.steps
	}
	byNIC, shared := b.accounts(streams)
	for _, a := range byNIC {
		a.slow()
	}
	for _, a := range shared {
		a.slow()
	}
	for i, s := range streams {
		if s.steps > before[i] {
			s.holdBack(now)
		}
	}
	ready := slices.DeleteFunc(slices.Clone(streams), func(s *Stream) bool { return !s.IsSlowed() || now.Before(s.heldUntil) })
	for sped := true; sped; {
		sped = false
		for _, class := range classes(ready) {
			sped = speedUp(class, byNIC, shared, now) || sped
		}
	}
}

func (s *Stream) holdBack(now time.Time) {
	switch {
	case !s.spedAt.IsZero() && now.Sub(s.spedAt) < settled:
		s.hold = min(2*s.hold, longestHold)
	case s.hold == 0 || !s.spedAt.IsZero():
		s.hold = firstHold
	}
	s.heldUntil, s.spedAt = now.Add(s.hold), time.Time{}
}

// slow slows the costliest class by a step at a time, until the streams fit.
func (a *account) slow() {
	for !a.fits(1) {
		var costliest []*Stream
		var most float64
		for _, class := range classes(a.streams) {
			var load float64
			for _, s := range class {
				load += a.load(s)
			}
			if class[0].Bytes {
				load /= bytesPriority
			}
			if load > most && class[0].Interval() < longestInterval {
				costliest, most = class, load
			}
		}
		if costliest == nil {
			return
		}
		for _, s := range costliest {
			s.steps, s.SlowedBy = s.steps+1, a.resource
		}
	}
}

// speedUp takes a step back for those of a class whose NICs have room, if the
// shared resources have room for all of them. It reports whether it did.
func speedUp(class []*Stream, byNIC map[string]*account, shared []*account, now time.Time) bool {
	if !class[0].IsSlowed() {
		return false
	}
	for _, s := range class {
		s.steps--
	}
	var sped, kept []*Stream
	roomOn := map[string]bool{}
	for _, s := range class {
		if _, known := roomOn[s.NIC]; !known {
			roomOn[s.NIC] = byNIC[s.NIC].fits(headroom)
		}
		if roomOn[s.NIC] {
			sped = append(sped, s)
		} else {
			kept = append(kept, s)
		}
	}
	for _, s := range kept {
		s.steps++
	}
	full := slices.ContainsFunc(shared, func(a *account) bool { return (a.resource != Lock || class[0].HoldsLock) && !a.fits(headroom) })
	for _, s := range sped {
		if full {
			s.steps++
		} else {
			s.spedAt = now
		}
	}
	return !full && len(sped) > 0
}

// classes groups the streams that may be slowed by their class and interval,
// those of bytes first.
func classes(streams []*Stream) (groups [][]*Stream) {
	type key struct {
		class    string
		interval time.Duration
		steps    int
	}
	places := map[key]int{}
	for _, bytes := range []bool{true, false} {
		for _, s := range streams {
			if s.Fixed || s.Bytes != bytes {
				continue
			}
			k := key{s.Class, s.Wanted, s.steps}
			if _, known := places[k]; !known {
				places[k], groups = len(groups), append(groups, nil)
			}
			groups[places[k]] = append(groups[places[k]], s)
		}
	}
	return groups
}
