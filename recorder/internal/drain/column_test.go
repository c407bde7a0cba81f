package drain

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

const hour = 3600e9

// A reading is one read of one counter. Its value is absent if it is negative.
type reading struct{ at, driverTime, step, value int64 }

// rowsOf gives time:value+delta for each row, and a bar for a restart.
func rowsOf(timing source.Timing, optional bool, readings ...reading) (text string) {
	layout := source.NewLayout(1, timing, sampler.IntervalWord+1)
	var b block
	b.clear()
	for _, r := range readings {
		slot, sample := make([]uint64, layout.End), new(source.Sample)
		slot[sampler.StartWord], slot[sampler.EndWord], slot[sampler.StepWord] = uint64(r.at-1), uint64(r.at+1), uint64(r.step)
		layout.Place(sample, slot)
		copy(sample.Times, []int64{r.driverTime})
		if sample.Values[0] = uint64(r.value); r.value < 0 {
			sample.SetAbsent(0)
		}
		b.add(unpack(slot, layout))
	}
	c := column{
		seriesState: &seriesState{facts: schema.Series{Kind: schema.Counter}}, inputs: []input{newInput(layout, timing, 0)},
		optional: optional, onSwitch: func(*column, int64) {},
	}
	out, i := new(rows), 0
	c.appendTo(out, &b)
	for _, run := range out.runs {
		if run.Restart {
			text += "| "
		}
		for range run.Rows {
			text += fmt.Sprintf("%d:%d+%d ", out.timeNs[i], out.value[i], out.delta[i])
			i++
		}
	}
	return text
}

func TestRows(t *testing.T) {
	absence := []reading{{at: 10, value: 1}, {at: 20, value: -1}, {at: 30, value: 5}, {at: 40, value: 6}}
	for name, c := range map[string]struct{ got, want string }{
		"an absent value is no row":       {rowsOf(source.PerRead, false, absence...), "10:1+0 30:5+4 40:6+1 "},
		"an optional counter starts anew": {rowsOf(source.PerRead, true, absence...), "10:1+0 | 30:5+0 40:6+1 "},
		"a driver's time of 0 is no row":  {rowsOf(source.ByDriver, false, reading{10, 0, 0, 1}, reading{20, 17, 0, 2}), "17:2+0 "},
		"a time cached before a step forward": {
			rowsOf(source.ByDriver, false, reading{10, 9, 0, 1}, reading{20, 12, hour, 2}, reading{30, hour + 29, hour, 3}), "9:1+0 9:1+0 29:3+2 ",
		},
		"a time cached before a step back": {
			rowsOf(source.ByDriver, false, reading{10, hour + 9, hour, 1}, reading{20, hour + 12, 5, 2}, reading{30, 34, 5, 3}), "9:1+0 9:1+0 29:3+2 ",
		},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", name, c.got, c.want)
		}
	}
}

func TestTheFastPathGivesTheSameRows(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, timing := range []source.Timing{source.PerRead, source.PerValue, source.ByDriver} {
		layout := source.NewLayout(1, timing, sampler.IntervalWord+1)
		in := newInput(layout, timing, 0)
		facts := schema.Series{Kind: schema.Counter, Bits: 8, Overflow: schema.Wraps}
		fast, slow := column{seriesState: &seriesState{facts: facts}, inputs: []input{in}, onWrongTime: func(*column, int64, string, int64) {}}, column{seriesState: &seriesState{facts: facts}, inputs: []input{in}, onWrongTime: func(*column, int64, string, int64) {}}
		fastRows, slowRows := new(rows), new(rows)
		var b block
		var now, value uint64
		taken := 0
		for range 500 {
			b.clear()
			b.grain = 1 << rng.IntN(4)
			for range 1 + rng.IntN(8) {
				now, value = now+100, (value+rng.Uint64N(2)*rng.Uint64N(200))%256
				slot := make([]uint64, layout.End+2)
				slot[in.took], slot[in.time] = rng.Uint64N(9), now+2-rng.Uint64N(104)
				slot[sampler.TickWord], slot[sampler.StartWord], slot[sampler.EndWord], slot[in.value] = now, now, now+rng.Uint64N(9), value
				if rng.IntN(50) == 0 {
					slot[in.absent] = in.absentBit
				}
				b.add(unpack(slot, layout))
			}
			fastRows.begin(fast.seriesState)
			slowRows.begin(slow.seriesState)
			if slow.appendValues(slowRows, &b); fast.appendPlain(fastRows, &b) {
				taken++
			} else {
				fast.appendValues(fastRows, &b)
			}
		}
		if taken < 250 || !reflect.DeepEqual(fastRows, slowRows) {
			t.Errorf("timing %d: the rows differ, or the fast path took only %d blocks", timing, taken)
		}
	}
}
