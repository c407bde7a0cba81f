package drain

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// Counter 0 is a series of its own, and 1 and 2 make a sum.
var stillOutputs = []plan.Output{{Inputs: []int{0}}, {Inputs: []int{1, 2}}}

// jitteryReads come late, stall past the next tick, are missed, and lack a value now and then.
func jitteryReads(random *rand.Rand, layout source.Layout, timing source.Timing) (slots [][]uint64) {
	values, endNs := []uint64{7, 7, 7}, int64(0)
	for tickNs := epoch; len(slots) < 300; tickNs = max(tickNs+ms, endNs/ms*ms) {
		slot, sample := make([]uint64, layout.End), new(source.Sample)
		layout.Place(sample, slot)
		startNs := max(tickNs, endNs) + 1000 + random.Int64N(ms/4)
		endNs = startNs
		for i := range values {
			tookNs := 1000 + random.Int64N(9000)
			if random.IntN(100) == 0 {
				tookNs = random.Int64N(4 * ms)
			}
			if random.IntN(20) == 0 {
				values[i]++
			}
			switch sample.Values[i] = values[i]; {
			case random.IntN(100) == 0:
				sample.SetAbsent(i)
			case timing == source.PerValue:
				sample.SetTimed(i, values[i], endNs, endNs+tookNs)
			}
			endNs += tookNs
		}
		slot[sampler.TickWord], slot[sampler.StartWord], slot[sampler.EndWord] = uint64(tickNs), uint64(startNs), uint64(endNs)
		slots = append(slots, slot)
	}
	return slots
}

type storedRow struct{ tickNs, timeNs, readNs, value, delta int64 }

// drainOutput drains the slots in blocks of random lengths, into one output's rows.
func drainOutput(random *rand.Rand, slots [][]uint64, layout source.Layout, timing source.Timing, output plan.Output, exact bool) (stored []storedRow) {
	c := column{seriesState: &seriesState{facts: schema.Series{Kind: schema.Counter}}}
	for _, i := range output.Inputs {
		c.inputs = append(c.inputs, newInput(layout, timing, i))
	}
	if len(output.Inputs) > 1 {
		c.sum, c.values = &sum{scale: 1, parts: []part{{facts: &c.facts}, {facts: &c.facts}}}, make([]uint64, 2)
	}
	still := newStillness(&plan.Stream{Timing: timing, Counters: make([]source.Counter, 3), Outputs: stillOutputs}, layout)
	out, b := new(rows), new(block)
	for len(slots) > 0 {
		n := min(1+random.IntN(40), len(slots))
		b.clear()
		for _, slot := range slots[:n] {
			b.add(unpack(slices.Clone(slot), layout))
		}
		var following []uint64
		if slots = slots[n:]; len(slots) > 0 && random.IntN(2) == 0 {
			following = slots[0]
		}
		if !exact {
			still.apply(b.reads, following)
		}
		c.appendTo(out, b)
	}
	for i := range out.count {
		stored = append(stored, storedRow{out.tickNs[i], out.timeNs[i], out.readNs[i], out.value[i], out.delta[i]})
	}
	return stored
}

func TestOnlyTheTimesOfWhatStoodStillChangeAndTheyStayTrue(t *testing.T) {
	for seed := range uint64(40) {
		random, timing := rand.New(rand.NewPCG(seed, 1)), []source.Timing{source.PerRead, source.PerValue}[seed%2]
		layout := source.NewLayout(3, timing, sampler.IntervalWord+1)
		slots := jitteryReads(random, layout, timing)
		for _, output := range stillOutputs {
			exact, got := drainOutput(random, slots, layout, timing, output, true), drainOutput(random, slots, layout, timing, output, false)
			if len(got) != len(exact) {
				t.Fatalf("seed %d: %d rows have become %d", seed, len(exact), len(got))
			}
			changed := 0
			for i, was := range exact {
				if got[i] == was {
					continue
				}
				changed++
				if i == 0 || i+1 == len(exact) || exact[i-1].value != was.value || exact[i+1].value != was.value {
					t.Fatalf("seed %d: row %d is at an end or beside a change, and lost its time", seed, i)
				}
				before := slices.IndexFunc(slots, func(slot []uint64) bool { return int64(slot[sampler.TickWord]) == exact[i-1].tickNs })
				sureNs := int64(slots[before][sampler.EndWord])
				if want := (storedRow{was.tickNs, was.tickNs, 0, was.value, was.delta}); got[i] != want || got[i].timeNs <= sureNs {
					t.Fatalf("seed %d: row %d is %+v, want %+v and after %d", seed, i, got[i], want, sureNs)
				}
			}
			if changed < len(exact)/2 {
				t.Errorf("seed %d: only %d of %d rows are on their tick", seed, changed, len(exact))
			}
		}
	}
}
