package drain

import (
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/internal/series"
)

// Traffic sums up the byte counters of all devices, as of the last commit.
type Traffic struct {
	// Known is set if any device counts bytes, and HasRates if any has a rate.
	Known, HasRates                    bool
	TxBytes, RxBytes                   uint64
	TxBytesPerSecond, RxBytesPerSecond float64
}

// meters keeps interfaces apart from ports, whose bytes they may count again.
type meters struct{ ports, interfaces []*meter }

// A meter follows the rate of a byte counter.
type meter struct {
	state   *seriesState
	sends   bool
	pace    series.Pace
	builder *series.Builder
	batch   series.Batch
	// rates holds the intervals after fromNs. Those before are in an earlier reading.
	rates  series.Rates
	fromNs int64
	// perSecond is the last rate that was known, as it was at ratedNs.
	perSecond float64
	ratedNs   int64
}

func (m *meters) watch(s *seriesState) {
	direction := s.facts.Direction()
	if direction == "" {
		return
	}
	s.meter = &meter{state: s, sends: direction == "tx", builder: series.NewBuilder(&s.facts)}
	if strings.HasPrefix(s.facts.Counter, catalog.NetdevPrefix) {
		m.interfaces = append(m.interfaces, s.meter)
	} else {
		m.ports = append(m.ports, s.meter)
	}
}

// read gives each counter's rate since the last call, or else its last one.
func (m *meters) read(now int64) Traffic {
	all := m.ports
	if len(all) == 0 {
		all = m.interfaces
	}
	traffic := Traffic{Known: len(all) > 0}
	for _, one := range all {
		bytes, perSecond := &traffic.RxBytes, &traffic.RxBytesPerSecond
		if one.sends {
			bytes, perSecond = &traffic.TxBytes, &traffic.TxBytesPerSecond
		}
		*bytes += one.state.increase
		if rate, known := one.rate(now); known {
			*perSecond, traffic.HasRates = *perSecond+rate, true
		}
	}
	return traffic
}

func (m *meter) add(restart bool, timeNs, readNs, value []int64) {
	m.builder.Add(&series.Run{Break: restart, TimeNs: timeNs, ReadNs: readNs, Value: value, Pace: m.pace}, &m.batch)
	m.takeIntervals()
}

func (m *meter) takeIntervals() {
	intervals := m.batch.Intervals
	for len(intervals) > 0 && intervals[0].EndNs <= m.fromNs {
		intervals = intervals[1:]
	}
	if len(intervals) > 0 {
		intervals[0] = intervals[0].Cut(m.fromNs, intervals[0].EndNs)
		m.rates.Add(intervals, true)
	}
	for _, interval := range intervals {
		if interval.HasRate() {
			m.fromNs = interval.EndNs
		}
	}
	m.batch.Clear()
}

// rate is unknown before the second read, and once the counter is no longer read.
func (m *meter) rate(now int64) (perSecond float64, known bool) {
	if !m.state.counter.Holding() {
		// A builder holds back its last interval, which at a slow pace is all that is new.
		ahead := *m.builder
		ahead.Finish(&m.batch)
		m.takeIntervals()
	}
	if m.rates.Ns > 0 {
		m.perSecond, m.ratedNs, m.rates = m.rates.Mean(), now, series.Rates{}
	}
	const grace = int64(2 * time.Second)
	return m.perSecond, m.ratedNs != 0 && now-m.ratedNs <= grace+2*max(m.pace.IntervalNs, m.state.facts.RefreshNs)
}
