package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

const (
	// readsPerRefresh is enough to tell when a slowly refreshed value changed.
	readsPerRefresh = 10
	// A read may take at most 1/idleFactor of its interval.
	idleFactor = 2

	// A read is timed trialReads times, or for trialSpan if that is sooner.
	trialReads = 9
	trialSpan  = 100 * time.Millisecond
)

// try opens the stream and times it. It returns the counters that it lacks.
func (p *Planner) try(s *Stream) (lacking map[string]bool, err error) {
	lacking = map[string]bool{}
	for _, c := range s.Counters {
		lacking[c.Counter] = true
	}
	reader, err := s.from.Open(s.Counters)
	if err != nil {
		return lacking, err
	}
	s.Reader = reader

	var times []time.Duration
	for began, tries := time.Now(), 0; tries < trialReads && time.Since(began) < trialSpan; tries++ {
		sample := source.NewSample(len(s.Counters), s.Timing)
		start := time.Now()
		if err = reader.Read(sample); err != nil {
			continue
		}
		times, s.Sample = append(times, time.Since(start)), sample
		for i, c := range s.Counters {
			if c.Optional || sample.Has(i) {
				delete(lacking, c.Counter)
			}
		}
	}
	if len(times) == 0 {
		return lacking, err
	}
	slices.Sort(times)
	s.ReadTime = times[(len(times)-1)/2]
	return lacking, nil
}

// asked returns the interval that the user wants of a source.
func (p *Planner) asked(o *offer) time.Duration {
	return cmp.Or(o.source.Interval, atLeast(p.Interval, o.Interval))
}

// nominal returns the interval of the stream that a counter belongs in.
func (p *Planner) nominal(c *choice, named bool) time.Duration {
	interval := p.asked(c.from)
	if !named && c.Interval > interval {
		return atLeast(interval, c.Interval)
	}
	// Where each value is a read of its own, the slow ones can be left out.
	if c.from.Timing == source.PerValue && c.from.source.Interval == 0 {
		return forRefresh(interval, time.Duration(c.RefreshNs))
	}
	return interval
}

// pace slows a stream that would do harm, or read the same values over and over.
func (p *Planner) pace(s *Stream) {
	s.Interval = s.Nominal
	if s.from.source.Interval != 0 {
		return
	}
	asked, reason := p.asked(s.from), ""
	if slowed := forRefresh(asked, s.refresh()); slowed > asked && slowed >= s.Interval {
		s.Interval, reason = slowed, fmt.Sprintf("its %s values refresh every %v", s.Source, s.refresh())
	}
	if s.ReadTime*idleFactor > s.Interval {
		s.Interval = roundMultiple(s.Interval, func(_, this time.Duration) bool { return this >= s.ReadTime*idleFactor })
		reason = fmt.Sprintf("a read through %s takes %v", s.Source, twoDigits(s.ReadTime))
	}
	if reason != "" {
		s.Slowed = fmt.Sprintf("%s, so %s read at %s: --rate %s=%s overrides that",
			reason, counted(len(s.Counters)), rate(s.Interval), s.Source, rate(asked))
	}
}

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

func forRefresh(interval, refresh time.Duration) time.Duration {
	return roundMultiple(interval, func(next, _ time.Duration) bool { return next > refresh/readsPerRefresh })
}

// roundMultiple returns the first of 1, 2, 5, 10, 20... times the interval that
// is enough. With so few choices, hosts that are alike keep a common grid.
func roundMultiple(interval time.Duration, enough func(next, this time.Duration) bool) time.Duration {
	for ; ; interval *= 10 {
		for _, factors := range [][2]time.Duration{{1, 2}, {2, 5}, {5, 10}} {
			if enough(interval*factors[1], interval*factors[0]) {
				return interval * factors[0]
			}
		}
	}
}

func twoDigits(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 100 {
		unit *= 10
	}
	return d.Round(unit)
}

func rate(interval time.Duration) string {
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
