package lists

import (
	"math"
	"testing"
)

func TestSpreadLeavesOutWhatIsUnknown(t *testing.T) {
	self := func(x float64) float64 { return x }
	if got := SpreadOf([]float64{4, math.NaN(), 1, 3, 2}, self); got != (Spread[float64]{1, 2, 4}) {
		t.Errorf("got %v", got)
	}
	if got := SpreadOf([]float64{math.NaN()}, self); !math.IsNaN(got.Median) {
		t.Errorf("got %v of nothing", got)
	}
}
