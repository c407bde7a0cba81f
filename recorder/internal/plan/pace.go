package plan

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

const (
	// readsPerRefresh is enough to tell when a slowly refreshed value changed.
	readsPerRefresh = 10
	// A read may take at most 1/idleFactor of its interval.
	idleFactor = 2

	// A read is timed trialReads times, or for trialSpan if that is sooner.
	// Fewer reads do for a stream that is meant to be read rarely.
	trialReads     = 9
	slowTrialReads = 3
	trialSpan      = 100 * time.Millisecond
)

// try times a stream, if it is open. It returns the counters that it delivers.
func (p *Planner) try(s *Stream) (delivered map[string]bool, err error) {
	if s.Reader == nil {
		return nil, nil
	}
	if s.from.HoldsLock { // or else the time would include the other ports' reads
		trials.Lock()
		defer trials.Unlock()
	}
	runtime.LockOSThread() // for its CPU clock
	defer runtime.UnlockOSThread()
	delivered = map[string]bool{}
	var times []time.Duration
	for began, tries := time.Now(), 0; tries < trialReads; tries++ {
		// The first read may be slow for being the first, so it gets more time.
		if spent := time.Since(began); spent > 10*trialSpan || spent > trialSpan && tries > 1 {
			break
		}
		sample := source.NewSample(len(s.Counters), s.Timing)
		cpuStart, start := sampler.ThreadCPU(), time.Now()
		if err = s.Reader.Read(sample); err != nil {
			continue
		}
		times, s.Sample = append(times, time.Since(start)), sample
		cpu := max(1, time.Duration(sampler.ThreadCPU()-cpuStart))
		s.CPUTime = min(cmp.Or(s.CPUTime, cpu), cpu)
		for i, c := range s.Counters {
			if c.Optional || sample.Has(i) {
				delivered[c.Counter] = true
			}
		}
		if len(times) == slowTrialReads && s.Nominal >= trialSpan && len(delivered) == len(s.Counters) {
			break
		}
	}
	if len(times) == 0 {
		return nil, err
	}
	slices.Sort(times)
	s.ReadTime, s.Waits = times[(len(times)-1)/2], times[0] > s.CPUTime*5/4
	return delivered, nil
}

// asked returns the interval that the user wants of a source.
func (p *Planner) asked(o *offer) time.Duration {
	return cmp.Or(o.source.Interval, atLeast(p.Interval, o.Interval))
}

// nominal returns the interval of the stream that a counter belongs in.
func (p *Planner) nominal(c *choice, named bool) time.Duration {
	interval := p.asked(c.from)
	if c.costly {
		interval = atLeast(interval, costlyInterval)
	}
	if !named && c.Interval > interval {
		return atLeast(interval, c.Interval)
	}
	// Where each value is a read of its own, the slow ones can be left out.
	if c.from.Timing == source.PerValue && c.from.source.Interval == 0 {
		return forRefresh(interval, time.Duration(c.RefreshNs))
	}
	return interval
}

// pace slows a stream that would read the same values over and over.
func (p *Planner) pace(s *Stream) {
	s.fresh, s.gentle = s.Nominal, p.Gentle && !s.IsFixed()
	s.asked = p.asked(s.from)
	if slowed := forRefresh(s.asked, s.refresh()); !s.IsFixed() && slowed > s.asked && slowed >= s.Nominal {
		s.fresh = slowed
		s.Slowed = fmt.Sprintf("its %s values refresh every %v, so %s read at %s: %s",
			s.Source, s.refresh(), counted(len(s.Counters)), Rate(slowed), s.Override())
	}
	s.Interval = s.fresh
}

// Override says how to have the stream's source read as often as was asked, whatever that costs.
func (s *Stream) Override() string {
	return fmt.Sprintf("--rate %s=%s overrides that", s.Source, Rate(s.asked))
}

// IsFixed reports whether the user has given this very source a rate, which is never slowed.
func (s *Stream) IsFixed() bool { return s.from.source.Interval != 0 }

// HoldsLock reports whether a read holds a kernel lock that all devices share.
func (s *Stream) HoldsLock() bool { return s.from.HoldsLock }

// refresh returns the refresh time of the stream's freshest counter.
func (s *Stream) refresh() time.Duration {
	freshest := slices.MinFunc(s.Counters, func(a, b source.Counter) int { return cmp.Compare(a.RefreshNs, b.RefreshNs) })
	return time.Duration(freshest.RefreshNs)
}

// UsefulInterval returns the shortest interval at which the stream is not slowed.
func (s *Stream) UsefulInterval() time.Duration {
	return max(s.ReadTime*idleFactor, s.refresh()/readsPerRefresh)
}

// atLeast returns the first multiple of interval that is not under least.
func atLeast(interval, least time.Duration) time.Duration {
	return max(1, (least+interval-1)/interval) * interval
}

// forRefresh returns the longest of 1, 2, 5, 10, 20... times the interval that still
// gives readsPerRefresh. With so few choices, hosts that are alike keep a common grid.
func forRefresh(interval, refresh time.Duration) time.Duration {
	longest := interval
	for ; ; interval *= 10 {
		for _, factor := range []time.Duration{2, 5, 10} {
			if interval*factor > refresh/readsPerRefresh {
				return longest
			}
			longest = interval * factor
		}
	}
}

// Rate spells an interval as a rate, such as 1kHz.
func Rate(interval time.Duration) string {
	hertz, unit := 1e9/float64(interval), "Hz"
	if hertz >= 1000 {
		hertz, unit = hertz/1000, "kHz"
	}
	return strconv.FormatFloat(hertz, 'g', 4, 64) + unit
}

func counted(counters int) string {
	if counters == 1 {
		return "1 counter is"
	}
	return strconv.Itoa(counters) + " counters are"
}
