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

func TestASmallCounterThatComesBackAddsNothing(t *testing.T) {
	const second = 1_000_000_000
	for _, test := range []struct {
		group      schema.Group
		intervalNs int64
		values     []int64
		want       uint64
	}{
		{schema.Errors, second, []int64{500, 0, 500}, 0},
		{schema.Errors, 30 * second, []int64{500, 0, 500, 501}, 1},
		{schema.Errors, second / 1000, []int64{500, 0, 0, 0, 503, 503}, 3},
		{schema.Errors, second, []int64{1, 0, 1, 0, 1}, 0},
		{schema.Congestion, second, []int64{900, 7, 7, 950}, 50},
		{"", second, []int64{500, 0, 500}, 0},
		// These were cleared, and counted anew.
		{schema.Errors, second, []int64{500, 0, 20, 500}, 500},
		{schema.Errors, second, []int64{500, 0, 2000}, 2000},
		{schema.Errors, second, []int64{1, 0, 0, 0, 0, 0, 0, 1}, 1},
		{schema.Traffic, second, []int64{500, 0, 600}, 600},
	} {
		facts := &schema.Series{Group: test.group, Bits: 16, Overflow: schema.Sticks}
		run := series.Run{Value: test.values, ReadNs: make([]int64, len(test.values)), Pace: series.Pace{IntervalNs: test.intervalNs}}
		var counter series.Counter
		var stored uint64
		for i, value := range test.values {
			run.TimeNs = append(run.TimeNs, int64(i+1)*test.intervalNs)
			if i > 0 && value != test.values[i-1] {
				increase, _ := counter.Next(facts, series.Reading{Ns: run.TimeNs[i-1], Value: run.ValueAt(i - 1)}, series.Reading{Ns: run.TimeNs[i], Value: run.ValueAt(i)})
				stored += increase
			}
		}
		builder, batch := series.NewBuilder(facts), new(series.Batch)
		builder.Add(&run, batch)
		builder.Finish(batch)
		var built series.Total
		built.Add(batch.Intervals...)
		if stored != test.want || built.Int().Uint64() != test.want {
			t.Errorf("%s %v: stored %d and built %v, want %d", test.group, test.values, stored, built.Int(), test.want)
		}
	}
}
