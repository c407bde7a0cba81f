package drain

import (
	"github.com/rdmarec/rdmarec/schema"
)

// A series is what must be remembered of one counter from batch to batch. It
// outlasts the streams that read it.
type series struct {
	// facts is never changed, as the writer keeps the pointer.
	facts schema.Series
	// timeNs and value are those of the last row. timeNs is 0 before the first.
	timeNs int64
	value  uint64
	// broken is set if the next value does not follow from the last.
	broken bool
	// increase is the sum of the deltas.
	increase uint64
}

// follows reports whether the next value follows from the last row's.
func (s *series) follows() bool { return s.timeNs != 0 && !s.broken }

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
func (m *sum) next(s *series, values []uint64, timeNs int64) uint64 {
	var total, increase uint64
	reset := false
	for i := range m.parts {
		p := &m.parts[i]
		rise, change := p.facts.Increase(p.value, values[i], timeNs-s.timeNs)
		total, increase, reset = total+values[i], increase+rise, reset || change == schema.Reset
		p.value = values[i]
	}
	switch {
	case !s.follows():
		return total * m.scale
	case reset:
		// Readers know a reset by a fall, which the other parts' rise must not hide.
		return min(total*m.scale, max(s.value, 1)-1)
	}
	return s.value + increase*m.scale
}
