package series_test

import (
	"math/rand/v2"
	"testing"

	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/schema"
)

// A flow of up to 400 Gb/s has false readings, alone or for up to 2 s. Both ways to count must give the true bytes.
func TestFalseReadingsAddNothing(t *testing.T) {
	const ms, mostPerMs = 1_000_000, 50_000_000
	facts := &schema.Series{Unit: schema.Bytes}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 3))
		first := 1e12 + random.Uint64N(1e15)
		var times, values []int64
		truth, lie, lies := first, uint64(0), 0
		for i := int64(1); i <= 10_000 || lies >= 0; i++ {
			if i > 1 {
				truth += random.Uint64N(mostPerMs) * random.Uint64N(2)
			}
			if lies--; i > 1 && lies < -1 && random.IntN(500) == 0 {
				lie, lies = []uint64{0, truth / 2, 4 * truth, 1<<64 - 1}[random.IntN(4)], random.IntN(2000)*random.IntN(2)
			}
			times, values = append(times, i*ms), append(values, int64(truth))
			if lies >= 0 {
				values[i-1] = int64(lie)
			}
		}

		var counter series.Counter
		var counted uint64
		for i := 1; i < len(times); i++ {
			increase, _ := counter.Next(facts, series.Reading{Ns: times[i-1], Value: uint64(values[i-1])}, series.Reading{Ns: times[i], Value: uint64(values[i])})
			counted += increase
		}
		builder, batch := series.NewBuilder(facts), new(series.Batch)
		for len(times) > 0 {
			n := min(1+random.IntN(1500), len(times))
			builder.Add(&series.Run{TimeNs: times[:n], ReadNs: make([]int64, n), Value: values[:n], Pace: series.Pace{IntervalNs: ms}}, batch)
			times, values = times[n:], values[n:]
		}
		builder.Finish(batch)
		var total series.Total
		var rates series.Rates
		total.Add(batch.Intervals...)
		rates.Add(batch.Intervals, true)
		if want := truth - first; counted != want || total.Int().Uint64() != want || rates.Max() > mostPerMs*1000 {
			t.Errorf("seed %d: counted %d, built %v at up to %g a second; want %d", seed, counted, total.Int(), rates.Max(), want)
		}
	}
}
