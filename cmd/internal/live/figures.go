package live

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/schema"
)

// Sum adds up the series that are fresh, of one direction of several ports. Its peak is the highest of
// any one of them, and its link their links together. It returns nil if there are none.
func Sum(all []*Series, now time.Time) *Series {
	var sum *Series
	for _, s := range all {
		switch {
		case s == nil || s.Stale(now):
		case sum == nil:
			sum = &Series{Series: s.Series, Freshness: s.Freshness, Window: s.Window, History: slices.Clone(s.History)}
		default:
			sum.Window.Mean, sum.Window.Peak = sum.Window.Mean+s.Window.Mean, math.Max(sum.Window.Peak, s.Window.Peak)
			if sum.LinkBitsPerSecond > 0 && s.LinkBitsPerSecond > 0 {
				sum.LinkBitsPerSecond += s.LinkBitsPerSecond
			} else {
				sum.LinkBitsPerSecond = 0
			}
			for i, rate := range s.History {
				sum.History[i] += rate
			}
		}
	}
	return sum
}

// Trouble returns the fresh counter of each sort that rose most on some ports, or nil
// if they have none. It does not add them up, as several counters may count one event.
func Trouble(ports []*Port, now time.Time) (pause, congestion, errors *Series) {
	raise := func(top **Series, s *Series, size func(*Series) float64) {
		if *top == nil || cmp.Less(size(*top), size(s)) {
			*top = s
		}
	}
	for _, p := range ports {
		for _, s := range p.Series {
			switch {
			case s.Stale(now) || !s.IsTrouble():
			case s.Group == schema.Errors:
				raise(&errors, s, MinuteCount)
			case s.IsPause():
				raise(&pause, s, Share)
			default:
				raise(&congestion, s, Mean)
			}
		}
	}
	return pause, congestion, errors
}

// Mean returns a series' mean rate in the window, or NaN if the series is nil.
func Mean(s *Series) float64 {
	if s == nil {
		return math.NaN()
	}
	return s.Window.Mean
}

// Peak is like [Mean], for the highest rate.
func Peak(s *Series) float64 {
	if s == nil {
		return math.NaN()
	}
	return s.Window.Peak
}

// Share returns the mean as a share of the link or of the time, or NaN if it has none.
func Share(s *Series) float64 {
	if s == nil || s.Full() == 0 {
		return math.NaN()
	}
	return s.Window.Mean / s.Full()
}

// MinuteCount returns the increase in the last [Minute], or NaN if it is unknown.
func MinuteCount(s *Series) float64 {
	if s == nil || s.Minute.Increase == 0 && s.Minute.Seconds == 0 {
		return math.NaN()
	}
	return s.Minute.Increase
}
