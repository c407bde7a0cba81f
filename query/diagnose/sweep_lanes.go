package diagnose

import (
	"cmp"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/query"
)

const (
	// fewestSamples is how many a rate needs. The two at the ends of the traffic hold only part of it.
	fewestSamples = 10
	// smoothedSamples is over how many a top rate is taken, to even out counters that move in lumps.
	smoothedSamples = 3
)

// A lane is one direction of a port, during one row.
type lane struct {
	*query.Series
	bytes, knownSeconds float64
	// rate is taken while it was busy, which it was for so many seconds and samples.
	rate, busySeconds float64
	busySamples       int
	// innerSamples counts those of them whose two neighbours were busy too.
	innerSamples int
	// top is the rate that only a tenth of its bytes flowed faster than.
	top float64
	// smeared counts the bytes that went by while reads were missed, so that their rate may have been far higher.
	smeared float64
}

func (l lane) port() Port  { return Port{l.Host, l.Device} }
func (l lane) sends() bool { return l.Direction() == "tx" }

// A meter sorts one lane's intervals by their rates, in powers of two.
type meter struct {
	all [64]tally
	// inner has each interval under the lowest rate of it and its two neighbours.
	inner [64]tally
	// smoothed weighs the rates by their bytes, in place of their time.
	smoothed series.Distribution
	// recent has the latest interval first.
	recent          [smoothedSamples]tally
	lastTwo, lastAt int
	smeared         float64
}

type tally struct {
	bytes, seconds float64
	samples        int
}

func (t *tally) add(others ...tally) *tally {
	for _, o := range others {
		t.bytes, t.seconds, t.samples = t.bytes+o.bytes, t.seconds+o.seconds, t.samples+o.samples
	}
	return t
}

func octave(rate float64) int { return min(max(math.Ilogb(rate), -1), 62) + 1 }

func (m *meter) add(rate, seconds float64) {
	at, interval := octave(rate), tally{rate * seconds, seconds, 1}
	m.all[at].add(interval)
	m.inner[min(m.lastTwo, at)].add(m.recent[0])
	m.lastTwo, m.lastAt = min(m.lastAt, at), at
	copy(m.recent[1:], m.recent[:])
	m.recent[0] = interval
	if sum := new(tally).add(m.recent[:]...); sum.bytes >= 1 {
		m.smoothed.Add([]series.Interval{{EndNs: int64(min(sum.bytes, 1e12)), Rate: sum.bytes / sum.seconds}}, false)
	}
}

// lane counts as busy the time above an eighth to a quarter of the top rate.
// That leaves out acknowledgements and the chatter between messages.
func (m *meter) lane(s *query.Series) lane {
	all := new(tally).add(m.all[:]...)
	l := lane{Series: s, bytes: all.bytes, knownSeconds: all.seconds, smeared: m.smeared}
	if m.smoothed.Ns == 0 {
		return l
	}
	l.top = m.smoothed.Percentiles([]float64{90})[0]
	floor := octave(l.top / 4)
	busy, inner := new(tally).add(m.all[floor:]...), new(tally).add(m.inner[floor:]...)
	l.rate, l.busySeconds, l.busySamples = busy.bytes/busy.seconds, busy.seconds, busy.samples
	if l.innerSamples = inner.samples; inner.samples >= fewestSamples/2 { // a burst fills only part of its first and last interval
		l.rate = max(l.rate, inner.bytes/inner.seconds)
	}
	return l
}

func bytesOf(lanes []lane) (bytes float64) {
	for _, l := range lanes {
		bytes += l.bytes
	}
	return bytes
}

// medianBy returns the higher of the middle two, if there is no one.
func medianBy(lanes []lane, value func(lane) float64) lane {
	return slices.SortedStableFunc(slices.Values(lanes), func(a, b lane) int { return cmp.Compare(value(a), value(b)) })[len(lanes)/2]
}

// busyAmong returns the lanes that carried over a tenth of what the busiest did.
func busyAmong(lanes []lane) []lane {
	most := 0.0
	for _, l := range lanes {
		most = max(most, l.bytes)
	}
	return lists.Filter(lanes, func(l lane) bool { return l.bytes > most/10 && l.busySamples > 0 })
}

// measure fills in the row's traffic.
func (r *SweepRow) measure(lanes []lane) {
	r.Bytes, r.WireRate, r.SlowestRate = math.NaN(), math.NaN(), math.NaN()
	r.HostRate, r.BothWaysRate = math.NaN(), math.NaN()
	slices.SortFunc(lanes, func(a, b lane) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Device, b.Device), cmp.Compare(a.Counter, b.Counter))
	})
	if r.Packets = math.Round(r.Packets); len(lanes) == 0 {
		if r.Notes = append(r.Notes, NoteNoBytes); r.seconds() < 2*r.Resolution.Seconds() {
			r.Packets, r.Notes = math.NaN(), append(r.Notes, NoteTooShort)
		}
		return
	}
	if slices.ContainsFunc(lanes, func(l lane) bool { return l.knownSeconds < 0.99*r.seconds()-l.Resolution.Seconds() }) {
		r.Notes = append(r.Notes, query.NoteGaps)
	} else if bytesOf(lanes) < float64(r.Size)/2 && r.seconds() >= fewestSamples*lanes[0].Resolution.Seconds() {
		r.Notes = append(r.Notes, NoteNoTraffic)
	}
	measured := lists.Filter(lanes, lane.sends)
	if len(measured) > 0 {
		r.Bytes = math.Round(bytesOf(measured))
	}
	if received := lists.Filter(lanes, func(l lane) bool { return !l.sends() }); bytesOf(received) > 4*bytesOf(measured) {
		measured, r.Notes = received, append(r.Notes, NoteReceived)
	}
	busy := busyAmong(measured)
	typical := slices.MinFunc(lanes, func(a, b lane) int { return cmp.Compare(a.Resolution, b.Resolution) })
	if len(busy) > 0 {
		typical = medianBy(busy, func(l lane) float64 { return l.rate })
	}
	r.Resolution = typical.Resolution
	samples := r.seconds() / r.Resolution.Seconds()
	if samples < 2 { // its bytes would be mostly those of its neighbours
		r.Bytes, r.Packets = math.NaN(), math.NaN()
	}
	switch {
	case samples < fewestSamples || len(busy) > 0 && typical.busySamples < fewestSamples/2:
		r.Notes = append(r.Notes, NoteTooShort)
	case len(busy) > 0:
		r.WireRate = math.Round(typical.rate)
	}
}
