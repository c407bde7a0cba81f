package query

import (
	"context"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/schema"
)

// A Threshold says what counts as a burst. The zero value means above half the
// link's speed, or half the series' own peak where it has no link speed.
type Threshold struct {
	Kind  ThresholdKind
	Value float64
	// Below finds stalls: the runs of time under the threshold.
	Below bool
}

// ThresholdKind says what a threshold's value means.
type ThresholdKind int

// The kinds of threshold.
const (
	// DefaultThreshold has no value.
	DefaultThreshold ThresholdKind = iota
	// UnitsPerSecond is a rate of whatever a series counts, or a gauge's value.
	UnitsPerSecond
	// BitsPerSecond applies to counters of bytes, and to those of unknown unit.
	BitsPerSecond
	// ShareOfFull is a share of [Series.Full]: 0.8 is 80% of the link's speed.
	ShareOfFull
)

// shareOfLink returns the share of a track's link speed that the threshold stands for, or 0.
func (threshold Threshold) shareOfLink(t *track) float64 {
	switch {
	case t.Unit != schema.Bytes || t.Full() == 0:
	case threshold.Kind == DefaultThreshold:
		return 0.5
	case threshold.Kind == ShareOfFull:
		return threshold.Value
	}
	return 0
}

// burstTracks returns the tracks to look at: those named, else bytes of traffic, else all counters.
func (p *plan) burstTracks() []*track {
	var named, traffic, counters []*track
	for _, t := range p.sortedTracks() {
		switch {
		case t.Named:
			named = append(named, t)
		case t.Part || t.Kind == schema.Gauge || !t.selected:
		case t.IsThroughput():
			traffic = append(traffic, t)
		default:
			counters = append(counters, t)
		}
	}
	switch {
	case len(named) > 0:
		return named
	case len(traffic) > 0:
		return traffic
	}
	return counters
}

// thresholds returns each track's threshold in its own units, or NaN where none applies.
func (p *plan) thresholds(ctx context.Context, tracks []*track, threshold Threshold) ([]float64, error) {
	rates := make([]float64, len(tracks))
	var linkless []*track
	for i, t := range tracks {
		rates[i] = math.NaN()
		switch kind := threshold.Kind; {
		case kind == UnitsPerSecond:
			rates[i] = threshold.Value
		case kind == BitsPerSecond && t.Kind != schema.Gauge && (t.Unit == schema.Bytes || t.Unit == ""):
			rates[i] = threshold.Value / 8
		case threshold.shareOfLink(t) > 0:
			rates[i] = threshold.shareOfLink(t) * t.Full()
		case kind == ShareOfFull && t.Full() > 0:
			rates[i] = threshold.Value * t.Full()
		case kind == DefaultThreshold:
			linkless = append(linkless, t)
		}
	}
	peaks, err := p.peaks(ctx, linkless)
	for i, t := range tracks {
		if peak, ok := peaks[t]; ok {
			rates[i] = peak / 2
		}
	}
	switch {
	case err != nil || slices.ContainsFunc(rates, func(rate float64) bool { return !math.IsNaN(rate) }):
		return rates, err
	case len(tracks) == 0:
		return nil, usage.Errorf("%w", ErrNoCounter)
	case threshold.Kind == ShareOfFull:
		return nil, usage.Errorf("%w: give a rate, such as 100Gb/s", ErrNoLinkSpeed)
	case threshold.Kind == BitsPerSecond:
		return nil, usage.Errorf("no selected series counts bytes: give a plain rate, such as 1M")
	}
	return rates, nil
}

// peaks returns the highest rate of each track, or 0 if it has none.
func (p *plan) peaks(ctx context.Context, tracks []*track) (map[*track]float64, error) {
	rates := make([]series.Rates, len(p.tracks))
	err := p.run(ctx, tracks, consumer{
		rates: func(t *track, intervals []series.Interval) {
			p.time.Share(intervals, func(_ int, part []series.Interval, whole bool) { rates[t.index].Add(part, whole) })
		},
		done: func(*track) {},
	})
	peaks := map[*track]float64{}
	for _, t := range tracks {
		if peaks[t] = 0; rates[t.index].Ns > 0 {
			peaks[t] = rates[t.index].Max()
		}
	}
	return peaks, err
}
