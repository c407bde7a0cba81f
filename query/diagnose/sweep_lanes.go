package diagnose

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
)

const (
	// fewestSamples is how many a rate needs. The two at the ends of the traffic hold only part of it.
	fewestSamples = 10
	// slowShare is the share of its peers' rate under which a link counts as slow.
	slowShare = 0.8
)

// A lane is one direction of a port, during one row.
type lane struct {
	*query.Series
	bytes, knownSeconds float64
	// rate is taken while it was busy, which it was for so many seconds and samples.
	rate, busySeconds float64
	busySamples       int
}

func (l lane) port() Port  { return Port{l.Host, l.Device} }
func (l lane) sends() bool { return l.Direction() == "tx" }

// A meter sorts one lane's intervals by their rates, in powers of two.
type meter struct {
	all [64]tally
	// inner has each interval under the lowest rate of it and its two neighbours.
	inner [64]tally
	// squares adds up each byte's rate.
	squares         float64
	last            tally
	lastTwo, lastAt int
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
	m.inner[min(m.lastTwo, at)].add(m.last)
	m.squares += rate * interval.bytes
	m.last, m.lastTwo, m.lastAt = interval, min(m.lastAt, at), at
}

// lane counts as busy the time above about an eighth of the rate at which the average byte
// flowed. That leaves out acknowledgements and the chatter between messages.
func (m *meter) lane(s *query.Series) lane {
	all := new(tally).add(m.all[:]...)
	l := lane{Series: s, bytes: all.bytes, knownSeconds: all.seconds}
	if l.bytes == 0 {
		return l
	}
	floor := max(octave(m.squares/l.bytes/6), 1)
	busy, inner := new(tally).add(m.all[floor:]...), new(tally).add(m.inner[floor:]...)
	l.rate, l.busySeconds, l.busySamples = busy.bytes/busy.seconds, busy.seconds, busy.samples
	if inner.samples >= fewestSamples/2 { // a burst fills only part of its first and last interval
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
	return lists.Filter(lanes, func(l lane) bool { return l.bytes > most/10 })
}

// measure fills in the row's traffic.
func (r *SweepRow) measure(lanes []lane) {
	r.Bytes, r.WireRate, r.SlowestRate = math.NaN(), math.NaN(), math.NaN()
	slices.SortFunc(lanes, func(a, b lane) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Device, b.Device), cmp.Compare(a.Counter, b.Counter))
	})
	if len(lanes) == 0 || slices.ContainsFunc(lanes, func(l lane) bool { return l.knownSeconds < 0.99*r.seconds()-l.Resolution.Seconds() }) {
		r.Notes = append(r.Notes, query.NoteGaps)
	}
	if len(lanes) == 0 {
		return
	}
	measured := lists.Filter(lanes, lane.sends)
	if len(measured) > 0 {
		r.Bytes, r.Packets = math.Round(bytesOf(measured)), math.Round(r.Packets)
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
		r.WireRate = typical.rate
		r.blame(busyAmong(lanes))
	}
}

// blame looks for the link that held the row back.
func (r *SweepRow) blame(busy []lane) {
	slow := atLowLinkSpeed(busy)
	if len(slow) == 0 {
		slow = r.slowerThanPeers(busy)
	}
	ports := lists.GroupBy(slow, lane.port)
	// The other end of a slow link's traffic is as slow, but in one direction only.
	if both := lists.Filter(ports, func(lanes []lane) bool { return len(lanes) == 2 }); len(both) > 0 {
		ports = both
	}
	// An interface is not paused by a slow receiver, as an RDMA port is, so a slow sender is itself the cause.
	if senders := lists.Filter(ports, func(lanes []lane) bool {
		return slices.ContainsFunc(lanes, lane.sends) && strings.HasPrefix(lanes[0].Counter, "net.")
	}); len(senders) > 0 {
		ports = senders
	}
	links := lists.Map(ports, func(lanes []lane) Link {
		return Link{Port: lanes[0].port(), Tx: lanes[len(lanes)-1].sends(), Rx: !lanes[0].sends()}
	})
	if len(links) == 1 {
		r.Slowest, r.SlowestRate = &links[0], ports[0][len(ports[0])-1].rate
	} else {
		r.Suspects = links
	}
}

// atLowLinkSpeed returns the lanes that fill a link which is slower than most. Back-pressure may make all others as slow.
func atLowLinkSpeed(busy []lane) []lane {
	usual := medianBy(busy, func(l lane) float64 { return l.Full() }).Full()
	return lists.Filter(busy, func(l lane) bool {
		return l.Full() < slowShare*usual && l.rate > slowShare*l.Full() && l.rate < 1.1*l.Full()
	})
}

// slowerThanPeers returns the lanes that were busy for most of the row, with bytes that their peers moved much faster.
func (r *SweepRow) slowerThanPeers(busy []lane) []lane {
	usual := medianBy(busy, func(l lane) float64 { return l.bytes }).bytes
	peers := lists.Filter(busy, func(l lane) bool { return l.bytes > slowShare*usual && slowShare*l.bytes < usual })
	interval := func(l lane) float64 { return l.busySeconds / float64(l.busySamples) }
	fast, usualInterval := medianBy(peers, func(l lane) float64 { return l.rate }), interval(medianBy(peers, interval))
	return lists.Filter(peers, func(l lane) bool {
		// A port that is read less often shows the same bursts lower and longer.
		return l.rate < slowShare*fast.rate && l.busySamples >= 2*fewestSamples && l.busySeconds > r.seconds()/2 &&
			interval(l) < 1.25*min(usualInterval, interval(fast))
	})
}
