package sampler

import (
	"cmp"
	"slices"
	"time"
)

// All of a thread's streams fall due at once now and then. Streams are put
// together while their reads add up to fillTo of the shortest interval among
// them, and parted again above partAt. The gap keeps them from moving to and fro.
const (
	fillTo = 0.25
	partAt = 0.5
)

// A load is a sampler as it stood when the arrangement began.
type load struct {
	*Sampler
	readTime, interval time.Duration
}

// A group holds streams that may share a thread with each other, and with no others.
type group struct {
	// Streams that hold the kernel's lock get stuck together.
	holdsLock bool
	// Streams that only compute gain nothing from more threads than CPUs, and would crowd out the writer.
	computes bool
	// apart is the NIC, if it has been stuck lately.
	apart *nic
}

// A share is one thread's streams.
type share struct {
	// worker is nil if the thread is yet to be started.
	worker *worker
	group  group
	stuck  bool
	loads  []load
	// readTime is the sum of the loads', and interval the shortest.
	readTime, interval time.Duration
}

// fill returns the share of its shortest interval that a round of reads would take with more.
func (s *share) fill(readTime, interval time.Duration) float64 {
	return float64(s.readTime+readTime) / float64(min(cmp.Or(s.interval, interval), interval))
}

func (s *share) add(l load) {
	s.loads = append(s.loads, l)
	s.readTime, s.interval = s.readTime+l.readTime, min(cmp.Or(s.interval, l.interval), l.interval)
}

// fits reports whether the streams may join. One thread serves all that hold
// the lock, as they cannot read at once anyway.
func (s *share) fits(g group, readTime, interval time.Duration, limit float64) bool {
	return s.group == g && (g.holdsLock || len(s.loads) == 0 || s.fill(readTime, interval) <= limit)
}

func (s *share) samplers() []*Sampler {
	slices.SortStableFunc(s.loads, fastestFirst)
	samplers := make([]*Sampler, len(s.loads))
	for i, l := range s.loads {
		samplers[i] = l.Sampler
	}
	return samplers
}

func fastestFirst(a, b load) int { return cmp.Compare(a.interval, b.interval) }

// An arrangement moves as few streams between threads as it can.
type arrangement struct {
	now      int64
	cpus     int
	shares   []*share
	unplaced []load
}

func loadOf(s *Sampler) load {
	readTime, _ := s.ReadTime()
	return load{s, readTime, s.Interval()}
}

func (a *arrangement) groupOf(l load) group {
	switch {
	case l.config.HoldsLock:
		return group{holdsLock: true}
	case a.now < l.nic.apartUntil:
		return group{apart: l.nic}
	}
	// Cold caches explain a read of several times its least CPU time, but no more.
	return group{computes: !l.config.Waits && l.readTime < 10*l.config.CPUTime+100*time.Microsecond}
}

// take leaves with each worker the streams that it can still read on time.
func (a *arrangement) take(workers []*worker, added []*Sampler) {
	stuckIn := make([]*Sampler, len(workers))
	for i, w := range workers {
		var took time.Duration
		if stuckIn[i], took = w.stuck(a.now); stuckIn[i] != nil && !stuckIn[i].config.HoldsLock {
			stuckIn[i].nic.apartUntil = a.now + int64(min(apartFactor*took, mostApart))
		}
	}
	for i, w := range workers {
		s := &share{worker: w, stuck: stuckIn[i] != nil}
		for _, sampler := range *w.samplers.Load() {
			if sampler.Exited() {
				continue
			}
			l := loadOf(sampler)
			g := a.groupOf(l)
			if s.stuck && sampler != stuckIn[i] && (!g.holdsLock || !stuckIn[i].config.HoldsLock) {
				a.unplaced = append(a.unplaced, l)
				continue
			}
			if len(s.loads) == 0 {
				s.group = g
			}
			if s.fits(g, l.readTime, l.interval, partAt) {
				s.add(l)
			} else {
				a.unplaced = append(a.unplaced, l)
			}
		}
		a.shares = append(a.shares, s)
	}
	for _, s := range added {
		a.unplaced = append(a.unplaced, loadOf(s))
	}
}

func (a *arrangement) place() {
	slices.SortStableFunc(a.unplaced, fastestFirst)
	for _, l := range a.unplaced {
		a.shareFor(l).add(l)
	}
}

func (a *arrangement) shareFor(l load) *share {
	g := a.groupOf(l)
	var emptiest *share
	working, alike := 0, 0
	for _, s := range a.shares {
		if (!s.stuck || g.holdsLock) && s.fits(g, l.readTime, l.interval, fillTo) {
			return s
		}
		if s.stuck {
			continue
		}
		if working++; s.group != g {
			continue
		}
		if alike++; emptiest == nil || s.fill(l.readTime, l.interval) < emptiest.fill(l.readTime, l.interval) {
			emptiest = s
		}
	}
	// The last threads are kept for the devices that have not been stuck.
	room := len(a.shares) < mostThreads-1 || len(a.shares) < mostThreads && g.apart == nil
	switch {
	case room && (alike == 0 || working < MostWorkers && (!g.computes || alike < a.cpus)):
		a.shares = append(a.shares, &share{group: g})
		return a.shares[len(a.shares)-1]
	case emptiest != nil:
		return emptiest
	}
	return slices.MinFunc(a.shares, func(x, y *share) int { return cmp.Compare(x.harmTo(g), y.harmTo(g)) })
}

// harmTo ranks the threads for a stream that can have none of its own group.
func (s *share) harmTo(g group) int {
	switch {
	case g.apart != nil && s.group.apart == g.apart:
		return 0
	case !s.stuck && s.group.apart != nil:
		return 1
	case s.stuck == (g.apart != nil):
		return 2
	}
	return 3
}

// merge empties the threads whose streams all fit on an earlier one.
func (a *arrangement) merge() {
	for i, from := range a.shares {
		if from.stuck || len(from.loads) == 0 {
			continue
		}
		to := slices.IndexFunc(a.shares[:i], func(s *share) bool {
			return !s.stuck && len(s.loads) > 0 && s.fits(from.group, from.readTime, from.interval, fillTo)
		})
		if to >= 0 {
			for _, l := range from.loads {
				a.shares[to].add(l)
			}
			from.loads = nil
		}
	}
}
