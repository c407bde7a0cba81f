package series

import (
	"math/big"
	"math/bits"
)

// A Total is an exact sum of increases, which may pass 2^64.
type Total struct{ high, low uint64 }

// Add adds the intervals' increases.
func (t *Total) Add(intervals ...Interval) {
	high, low := t.high, t.low
	for i := range intervals {
		var carry uint64
		low, carry = bits.Add64(low, intervals[i].Increase, 0)
		high += carry
	}
	t.high, t.low = high, low
}

// Merge adds another sum.
func (t *Total) Merge(other Total) {
	t.Add(Interval{Increase: other.low})
	t.high += other.high
}

// Float returns the sum, rounded.
func (t Total) Float() float64 { return float64(t.high)*(1<<64) + float64(t.low) }

// IsZero reports whether nothing was added.
func (t Total) IsZero() bool { return t == Total{} }

// Int returns the sum.
func (t Total) Int() *big.Int {
	sum := new(big.Int).SetUint64(t.high)
	return sum.Add(sum.Lsh(sum, 64), new(big.Int).SetUint64(t.low))
}
