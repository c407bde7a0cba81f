package query

import (
	"context"
	"maps"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/query/internal/axis"
	"github.com/rdmarec/rdmarec/schema"
)

// A Row sums up one series. For a gauge, the statistics are of its values.
type Row struct {
	Series
	// Phase is set if the shape is by phase.
	Phase   string
	Samples int64
	// Seconds is the time that has a rate. All below but Delta cover only that.
	Seconds float64
	// Delta is the exact increase, or nil for a gauge.
	Delta *big.Int
	// Mean, Max and Percentiles are NaN, too, where the row has [NoteUnknownRate].
	Min, Mean, Max float64
	// Percentiles has a rate, right to 0.5%, for each percentile asked for.
	// If over 16 are asked for, the rows whose rate stayed at 0 share one slice.
	Percentiles []float64
	// ActiveSeconds and ActiveMean cover the intervals in which a counter moved.
	ActiveSeconds, ActiveMean float64
	Notes                     []Note
}

// Idle reports whether a counter is known to have stood still, or a gauge stayed at 0.
func (r *Row) Idle() bool {
	if r.Kind == schema.Gauge {
		return r.Min == 0 && r.Max == 0
	}
	watched := r.Samples > 1 || r.Seconds > 0
	return watched && r.Delta.Sign() == 0 && !slices.Contains(r.Notes, NoteSaturated) && !slices.Contains(r.Notes, NoteReset)
}

// Minor reports whether the row tells little: it is idle, or a part of another counter, and the selection did not name it.
func (r *Row) Minor() bool { return !r.Named && (r.Part || r.Idle()) }

// A tally gathers one row.
type tally struct {
	samples int64
	delta   series.Total
	flags   series.Flags
	rates   series.Distribution
	windows *axis.Joiner
	// Each member's time counts in recordedNs, and that of its lapses in lapsedNs.
	recordedNs, lapsedNs float64
	aboveLink            bool
}

// Lapses are gaps once they take this share of the time.
const mostLapsed = 0.05

func (t *tally) addRates(intervals []series.Interval, whole, withPercentiles bool) {
	if withPercentiles {
		t.rates.Add(intervals, whole)
	} else {
		t.rates.Rates.Add(intervals, whole)
	}
}

func (t *tally) addWindows(windows []series.Interval, step time.Duration, withPercentiles bool) {
	if t.windows == nil {
		t.windows = &axis.Joiner{StepNs: int64(step), Take: func(joined []series.Interval) { t.addRates(joined, false, withPercentiles) }}
	}
	t.windows.Add(windows)
}

// tallies are those of one track.
type tallies struct {
	bySlot map[int]*tally
	// last spares most calls the map.
	last     *tally
	lastSlot int
}

func (ts *tallies) of(slot int) *tally {
	if ts.last != nil && ts.lastSlot == slot {
		return ts.last
	}
	if ts.bySlot == nil {
		ts.bySlot = map[int]*tally{}
	}
	if ts.bySlot[slot] == nil {
		ts.bySlot[slot] = new(tally)
	}
	ts.last, ts.lastSlot = ts.bySlot[slot], slot
	return ts.last
}

// summarize returns the rows of each of some tracks.
func (p *plan) summarize(ctx context.Context, tracks []*track, percentiles []float64) ([][]Row, error) {
	all, rows := make([]tallies, len(p.tracks)), make([][]Row, len(p.tracks))
	err := p.read(ctx, tracks, consumer{
		batch: func(t *track, b *series.Batch) { p.count(&all[t.index], b, t.Step > 0) },
		rates: func(t *track, intervals []series.Interval) {
			p.time.Share(intervals, func(slot int, part []series.Interval, whole bool) {
				tally := all[t.index].of(slot)
				tally.aboveLink = tally.aboveLink || len(t.link) > 1 && t.Unit == schema.Bytes && t.link.Exceeded(part)
				switch {
				case t.Step > 0:
					tally.addWindows(part, t.Step, len(percentiles) > 0)
				case whole && t.Kind != schema.Gauge && len(percentiles) > 0:
					tally.rates.AddWhole(part, &tally.delta)
				default:
					tally.delta.Add(part...)
					tally.addRates(part, whole && t.Kind != schema.Gauge, len(percentiles) > 0)
				}
			})
		},
		done: func(t *track) { rows[t.index], all[t.index] = p.rows(t, all[t.index].bySlot, percentiles), tallies{} },
	})
	return rows, err
}

// count tallies what does not pass through windows.
func (p *plan) count(ts *tallies, b *series.Batch, increases bool) {
	p.time.Count(b.SampleNs, func(slot, count int) { ts.of(slot).samples += int64(count) })
	for _, event := range b.Events {
		for s := range p.time.Within(event.StartNs, event.EndNs) {
			tally := ts.of(s.Slot)
			if tally.flags |= event.Flags; event.Flags == series.Lapse {
				tally.lapsedNs += float64(s.EndNs - s.StartNs)
			}
		}
	}
	if n := len(b.Intervals); n > 0 {
		for s := range p.time.Within(b.Intervals[0].StartNs, b.Intervals[n-1].EndNs) {
			ts.of(s.Slot).recordedNs += float64(s.EndNs - s.StartNs)
		}
	}
	if increases {
		p.time.Share(b.Intervals, func(slot int, part []series.Interval, _ bool) { ts.of(slot).delta.Add(part...) })
	}
}

func (p *plan) rows(t *track, ts map[int]*tally, percentiles []float64) []Row {
	for _, port := range t.ports {
		for _, pause := range port.pauses {
			for s := range p.time.Within(pause.StartNs, pause.EndNs) {
				if ts[s.Slot] != nil {
					ts[s.Slot].flags |= series.Gap
				}
			}
		}
	}
	partial := t.partialSlots(p.time)
	rows := make([]Row, 0, len(ts))
	for _, slot := range slices.Sorted(maps.Keys(ts)) {
		tally := ts[slot]
		if tally.windows != nil {
			tally.windows.Finish()
		}
		if tally.lapsedNs > mostLapsed*tally.recordedNs {
			tally.flags |= series.Gap
		}
		rates := &tally.rates
		row := Row{
			Series: t.Series, Samples: tally.samples, Seconds: float64(rates.Ns) / 1e9,
			Min: rates.Min(), ActiveSeconds: math.NaN(), ActiveMean: math.NaN(),
		}
		row.Mean, row.Max = tally.meanAndMax()
		if row.Percentiles = p.zeros; p.zeros == nil || row.Min != 0 || row.Max != 0 {
			row.Percentiles = rates.Percentiles(percentiles)
		}
		if p.shape.ByPhase {
			row.Phase = p.phases.names[slot]
		}
		if t.Kind != schema.Gauge {
			row.Delta, row.ActiveSeconds, row.ActiveMean = tally.delta.Int(), float64(rates.ActiveNs)/1e9, rates.ActiveMean()
		}
		if speed := t.speedBySlot[slot]; speed != nil {
			row.LinkBitsPerSecond = speed.BitsPerSecond()
		} else {
			tally.aboveLink = series.Exceeds(rates.Max(), row.LinkBitsPerSecond)
		}
		if tally.missesTheIncrease() {
			row.Percentiles = slices.Repeat([]float64{math.NaN()}, len(percentiles))
		}
		row.Notes = t.notes(tally, partial[slot])
		rows = append(rows, row)
	}
	return rows
}

// missesTheIncrease reports whether the counter rose mostly in time that has no rate.
func (t *tally) missesTheIncrease() bool {
	return t.flags&series.Unrated != 0 && t.rates.Miss(t.delta.Float(), t.recordedNs)
}

func (t *tally) meanAndMax() (mean, highest float64) {
	if t.missesTheIncrease() {
		return math.NaN(), math.NaN()
	}
	return t.rates.Mean(), t.rates.Max()
}

func (t *track) notes(tally *tally, partial bool) []Note {
	flags := tally.flags
	var notes []Note
	add := func(note Note, applies bool) {
		if applies {
			notes = append(notes, note)
		}
	}
	add(NoteWrapped, flags&series.Wrapped != 0)
	add(NoteReset, flags&series.Reset != 0)
	add(NoteFalseReading, flags&series.FalseReading != 0)
	add(NoteUnknownRate, tally.missesTheIncrease())
	add(NoteSaturated, flags&series.Saturated != 0)
	add(NoteGaps, flags&series.Gap != 0)
	add(NotePartial, partial)
	add(NoteOverlap, t.overlap)
	add(NoteSlowRefresh, t.slowRefresh)
	add(NoteAboveLinkSpeed, t.Unit == schema.Bytes && t.Full() > 0 && tally.aboveLink)
	add(NoteAssumedKind, t.assumed)
	add(NoteSimulated, t.Simulated)
	return notes
}
