package drain

import (
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/schema"
)

// A seriesState is what must be remembered of one counter from batch to batch. It
// outlasts the streams that read it.
type seriesState struct {
	// facts is never changed, as the writer keeps the pointer.
	facts schema.Series
	// timeNs and value are those of the last row. timeNs is 0 before the first.
	timeNs int64
	value  uint64
	// broken is set if the next value does not follow from the last.
	broken bool
	// increase is the sum of the deltas.
	increase uint64
	// counter keeps false readings out of the deltas.
	counter series.Counter
	// stamps is used only if the driver gives the times.
	stamps stamps
	// meter is set for the bytes that a port or interface sent or received.
	meter *meter
}

// deltaTo returns the delta of a row that follows the last.
func (s *seriesState) deltaTo(timeNs int64, value uint64) uint64 {
	delta, _ := s.counter.Next(&s.facts, series.Reading{Ns: s.timeNs, Value: s.value}, series.Reading{Ns: timeNs, Value: value})
	return delta
}

// follows reports whether the next value follows from the last row's.
func (s *seriesState) follows() bool { return s.timeNs != 0 && !s.broken }

// A part is one input of a portable counter.
type part struct {
	facts *schema.Series
	value uint64
}

// A sum makes a portable counter's values from those of its parts.
type sum struct {
	parts []part
	scale uint64
}

// next returns the portable counter's value, given its parts' at timeNs.
func (m *sum) next(s *seriesState, values []uint64, timeNs int64) uint64 {
	var total, increase, lost uint64
	for i := range m.parts {
		p := &m.parts[i]
		rise, change := p.facts.Increase(p.value, values[i], timeNs-s.timeNs)
		if change == schema.Reset {
			lost += p.value - values[i]
		}
		total, increase, p.value = total+values[i], increase+rise, values[i]
	}
	if !s.follows() {
		return total * m.scale
	}
	value := s.value + increase*m.scale
	if lost == 0 {
		return value
	}
	// The sum falls by just what the part lost, so that it is back in line if that
	// was a false reading. Readers know a reset by a fall, which the other parts' rise must not hide.
	return min(value-min(value, lost*m.scale), max(s.value, 1)-1)
}
