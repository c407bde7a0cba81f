package drain

import (
	"slices"

	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A stillness gives a value that equals those before and after it the time of its tick, and a read of no
// length. It stood still, so that is as true as the time that was taken, whose jitter would fill most of a file.
type stillness struct {
	layout source.Layout
	timing source.Timing
	// Counters that are joint share their times, so they stand still only together: all those
	// of a read that has one time, or else the parts of sums. The others are lone.
	joint, lone []int
	// before is a copy of the last read's slot, up to its times, or empty. That read ended at endNs.
	before []uint64
	endNs  int64
}

func newStillness(planned *plan.Stream, layout source.Layout) *stillness {
	s := &stillness{layout: layout, timing: planned.Timing}
	for i := range planned.Counters {
		isPart := func(o plan.Output) bool { return len(o.Inputs) > 1 && slices.Contains(o.Inputs, i) }
		if s.timing == source.PerRead || slices.ContainsFunc(planned.Outputs, isPart) {
			s.joint = append(s.joint, i)
		} else {
			s.lone = append(s.lone, i)
		}
	}
	return s
}

// apply takes a feed's next reads. following is the slot of the read after them, or nil if there is none yet.
func (s *stillness) apply(reads []read, following []uint64) {
	if s.timing == source.ByDriver {
		return
	}
	before := s.before
	for i := range reads {
		r, after := &reads[i], following
		if i+1 < len(reads) {
			after = reads[i+1].slot
		}
		// A tick during the read before may lie before the value was reached.
		tickIsSure := r.tickNs > s.endNs
		s.endNs = r.timeNs + (r.readNs+1)/2
		if len(before) > 0 && after != nil && tickIsSure {
			s.settle(before, r, after)
		}
		before = r.slot
	}
	s.before = append(s.before[:0], before[:s.layout.Times]...)
}

func (s *stillness) settle(before []uint64, r *read, after []uint64) {
	l, slot := s.layout, r.slot
	if absent := slot[l.Absent:l.Values]; !slices.Equal(absent, before[l.Absent:l.Values]) || !slices.Equal(absent, after[l.Absent:l.Values]) {
		return
	}
	moves := func(i int) bool {
		value := slot[l.Values+i]
		return (value != before[l.Values+i] || value != after[l.Values+i]) && slot[l.Absent+i/64]&(1<<(i%64)) == 0
	}
	jointMoves := slices.ContainsFunc(s.joint, moves)
	if s.timing == source.PerRead {
		if !jointMoves {
			r.timeNs, r.readNs = r.tickNs, 0
		}
		return
	}
	for _, i := range s.lone {
		if !moves(i) {
			slot[l.Times+i], slot[l.Took+i] = uint64(r.tickNs), 0
		}
	}
	if !jointMoves {
		for _, i := range s.joint {
			slot[l.Times+i], slot[l.Took+i] = uint64(r.tickNs), 0
		}
	}
}
