package source

import "unsafe"

// A Sample is the room for one read, which lies in a ring slot. Its slices have
// an element for each counter, and hold leftovers from an earlier read.
type Sample struct {
	Values []uint64
	// Times is empty with [PerRead]. With [ByDriver], 0 marks a value as absent.
	Times []int64
	// Took is how long each value's read took. It is empty unless [PerValue].
	Took   []int64
	absent []uint64
}

// NewSample makes a sample of n counters that lies in no ring.
func NewSample(n int, timing Timing) *Sample {
	layout := NewLayout(n, timing, 0)
	sample := new(Sample)
	layout.Place(sample, make([]uint64, layout.End))
	return sample
}

// SetTimed stores value i, read between two times of [Options.Clock].
func (s *Sample) SetTimed(i int, value uint64, start, end int64) {
	s.Values[i], s.Times[i], s.Took[i] = value, start+(end-start)/2, end-start
}

// SetAbsent says that this read has no value i.
func (s *Sample) SetAbsent(i int) { s.absent[i/64] |= 1 << (i % 64) }

// Has reports whether the read gave a value i.
func (s *Sample) Has(i int) bool {
	return s.absent[i/64]&(1<<(i%64)) == 0 && (len(s.Times) == 0 || s.Times[i] != 0)
}

// Reset readies the sample for another read.
func (s *Sample) Reset() { clear(s.absent) }

// A Layout says at which word of a slot each part of a [Sample] starts.
// Absent has a bit for each counter.
type Layout struct {
	Absent, Values, Times, Took, End int
}

// NewLayout lays out a sample of n counters, from word start on.
func NewLayout(n int, timing Timing, start int) Layout {
	l := Layout{Absent: start, Values: start + (n+63)/64}
	l.Times = l.Values + n
	l.Took = l.Times
	if timing != PerRead {
		l.Took += n
	}
	l.End = l.Took
	if timing == PerValue {
		l.End += n
	}
	return l
}

// Place points the sample at a slot, and readies it for a read.
func (l Layout) Place(s *Sample, slot []uint64) {
	s.absent, s.Values = slot[l.Absent:l.Values], slot[l.Values:l.Times]
	s.Times, s.Took = signed(slot[l.Times:l.Took]), signed(slot[l.Took:l.End])
	s.Reset()
}

func signed(words []uint64) []int64 {
	return unsafe.Slice((*int64)(unsafe.Pointer(unsafe.SliceData(words))), len(words))
}
