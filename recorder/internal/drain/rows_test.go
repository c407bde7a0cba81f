package drain

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	epoch  = int64(1_798_000_000e9)
	ms     = int64(1e6)
	second = int64(1e9)
)

// A rig drives one column of bytes, as a feed would.
type rig struct {
	column
	layout     source.Layout
	intervalNs int64
	block      block
	out        *rows
	faults     []string
}

// newRig makes a portable counter if it is given parts.
func newRig(timing source.Timing, intervalNs int64, parts ...schema.Series) *rig {
	n := max(1, len(parts))
	b := &rig{layout: source.NewLayout(n, timing, sampler.IntervalWord+1), intervalNs: intervalNs, out: new(rows)}
	b.seriesState = &seriesState{facts: schema.Series{Counter: "tx_bytes", Kind: schema.Counter, Unit: schema.Bytes, DriverTime: timing == source.ByDriver}}
	b.onWrongTime = func(_ *column, _ int64, fault string, _ int64) { b.faults = append(b.faults, fault) }
	for i := range n {
		b.inputs = append(b.inputs, newInput(b.layout, timing, i))
	}
	if len(parts) > 0 {
		b.sum, b.values = &sum{scale: 4}, make([]uint64, n)
		for i := range parts {
			b.sum.parts = append(b.sum.parts, part{facts: &parts[i]})
		}
	}
	b.block.clear()
	return b
}

func (b *rig) read(atNs, stamp int64, values ...uint64) {
	slot, sample := make([]uint64, b.layout.End), new(source.Sample)
	slot[sampler.TickWord], slot[sampler.IntervalWord] = uint64(atNs), uint64(b.intervalNs)
	slot[sampler.StartWord], slot[sampler.EndWord] = uint64(atNs), uint64(atNs+2000)
	b.layout.Place(sample, slot)
	copy(sample.Values, values)
	for i := range sample.Times {
		sample.Times[i] = stamp
	}
	b.block.add(unpack(slot, b.layout))
}

func (b *rig) drain(last bool) {
	b.block.last = last
	b.appendTo(b.out, &b.block)
	b.block.clear()
}

func (b *rig) deltas() (sum, most int64) {
	for _, delta := range b.out.delta[:b.out.count] {
		sum, most = sum+delta, max(most, delta)
	}
	return sum, most
}

func TestDeltasLeaveOutFalseReadingsWhereverABatchEnds(t *testing.T) {
	const base = 1e12
	words := schema.Series{Kind: schema.Counter, Bits: 64}
	for name, c := range map[string]struct {
		values    []uint64
		sum, most int64
	}{
		"a false zero":       {[]uint64{base, base, 0, 0, base + 250, base + 260}, 260, 250},
		"a false top":        {[]uint64{base, base + 10, 1 << 60, 1 << 60, base + 250}, 250, 240},
		"a real reset":       {[]uint64{base, base + 10, 0, 30, 50}, 60, 30},
		"a jump that lasts":  {[]uint64{5, base + 5, base + 5, base + 6}, base + 1, base + 1},
		"a jump at the end":  {[]uint64{5, 5, base + 5, base + 5}, base, base},
		"a false zero, last": {[]uint64{base, base + 7, 0}, 7, 7},
	} {
		for scale, parts := range map[int64][]schema.Series{1: nil, 4: {words, words}} {
			for cut := range len(c.values) + 1 {
				b := newRig(source.PerRead, ms, parts...)
				for i, value := range c.values {
					if b.read(epoch+int64(i)*ms, 0, value, 77); i+1 == cut {
						b.drain(false)
					}
				}
				b.drain(true)
				if sum, most := b.deltas(); sum != scale*c.sum || most != scale*c.most || b.increase != uint64(sum) {
					t.Errorf("%s, %d parts, cut at %d: the deltas are %v", name, len(parts), cut, b.out.delta[:b.out.count])
				}
			}
		}
	}
}

func TestAPortableCounterWhosePartHasWrappedSurvivesAFalseReading(t *testing.T) {
	const top = 1 << 40
	b := newRig(source.PerRead, ms, schema.Series{Kind: schema.Counter, Bits: 40, Overflow: schema.Wraps}, schema.Series{Kind: schema.Counter})
	for i, values := range [][]uint64{{top - 10, 1e12}, {10, 1e12}, {20, 0}, {30, 1e12 + 5}, {40, 1e12 + 5}} {
		b.read(epoch+int64(i)*ms, 0, values...)
	}
	b.drain(true)
	if sum, _ := b.deltas(); sum != 4*(50+5) {
		t.Errorf("the deltas are %v", b.out.delta[:b.out.count])
	}
}

// The driver fetches a value every 4 ms, and 1,000 bytes flow in each millisecond.
func TestADriversTimeThatCannotBeTrueLosesNoBytesAndMakesNoFalseRate(t *testing.T) {
	const reads = 3000
	for name, c := range map[string]struct {
		from, to int64
		stamp    func(trueNs int64) int64
	}{
		"an hour ahead":        {1000, 1200, func(ns int64) int64 { return ns + hour }},
		"a little ahead":       {1000, 1200, func(ns int64) int64 { return ns + 50*ms }},
		"ahead from the start": {0, 200, func(ns int64) int64 { return ns + hour }},
		"ahead to the end":     {1000, reads, func(ns int64) int64 { return ns + hour }},
		"an hour behind":       {1000, reads, func(ns int64) int64 { return ns - hour }},
		"negative":             {0, 200, func(int64) int64 { return -5 }},
		"the largest":          {1000, 1200, func(int64) int64 { return math.MaxInt64 }},
		"frozen":               {1000, reads, func(int64) int64 { return epoch + 1000*ms }},
	} {
		for scale, parts := range map[int64][]schema.Series{1: nil, 4: {{Kind: schema.Counter}}} {
			b := newRig(source.ByDriver, ms, parts...)
			for i := range int64(reads) {
				fetched := i - i%4
				stamp := epoch + fetched*ms
				if c.from <= i && i < c.to {
					stamp = c.stamp(stamp)
				}
				if b.read(epoch+i*ms+ms/2, stamp, uint64(1000*fetched)); i%128 == 0 {
					b.drain(false)
				}
			}
			b.drain(true)
			n := b.out.count
			var batch series.Batch
			builder := series.NewBuilder(&b.facts)
			builder.Add(&series.Run{TimeNs: b.out.timeNs[:n], ReadNs: b.out.readNs[:n], Value: b.out.value[:n], Pace: series.Pace{IntervalNs: ms, UsualReadNs: 2000}}, &batch)
			builder.Finish(&batch)
			var rates series.Rates
			rates.Add(batch.Intervals, true)
			want := float64(scale) * 1e6
			if sum, _ := b.deltas(); sum != scale*1000*(reads-4) || n != reads || len(b.faults) == 0 || !slices.IsSorted(b.out.timeNs[:n]) ||
				b.out.timeNs[n-1] > epoch+reads*ms || rates.Max() > 1.12*want || rates.Min() < 0.88*want {
				t.Errorf("%s, %d parts: %d bytes in %d rows, %d faults, rates from %g to %g", name, len(parts), sum, n, len(b.faults), rates.Min(), rates.Max())
			}
		}
	}
}

func TestARoundedTimeLiesWithinItsReadAndMovesNoRate(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	upTo := func(bits int) int64 { return rng.Int64N(2 << rng.IntN(bits)) }
	for range 100_000 {
		usualNs, intervalNs, timeNs, readNs := upTo(24), 1000+upTo(32), epoch+upTo(40), upTo(24)
		rounded, took := grainOf(usualNs, intervalNs).round(timeNs, readNs)
		if off := max(rounded-timeNs, timeNs-rounded); 2*off > readNs || 2*off*400 > intervalNs || took < readNs || took > 2*readNs {
			t.Fatalf("%d, of %d ns, becomes %d, of %d ns, at an interval of %d", timeNs, readNs, rounded, took, intervalNs)
		}
	}
	if timeNs, readNs := grainOf(50_000, ms).round(100*2048+1100, 50_000); timeNs != 101*2048 || readNs != 25*2048 {
		t.Errorf("a read of 50 µs at 1 kHz is stored as %d and %d", timeNs, readNs)
	}
}

func TestTheLiveRateHoldsBetweenSlowReads(t *testing.T) {
	b, all := newRig(source.PerRead, 3*second), new(meters)
	all.watch(b.seriesState)
	b.meter.pace = series.Pace{IntervalNs: 3 * second, UsualReadNs: 2000}
	// The counter is read every 3 s, once falsely, and then no longer.
	values := []uint64{1e15, 1e15 + 30, 1e15 + 90, 0, 1e15 + 150, 1e15 + 150}
	const unknown = -1
	want := []float64{unknown, 10, 20, 20, 10, 0, 0, 0, unknown}
	for at := range int64(3 * len(want)) {
		if i := int(at / 3); at%3 == 0 && i < len(values) {
			b.read(epoch+at*second, 0, values[i])
			b.drain(false)
		}
		traffic := all.read(epoch + at*second + second/2)
		if !traffic.HasRates {
			traffic.TxBytesPerSecond = unknown
		}
		if math.Abs(traffic.TxBytesPerSecond-want[at/3]) > 1e-6 {
			t.Errorf("after %d s: got %v, want %v", at, traffic.TxBytesPerSecond, want[at/3])
		}
	}
}

func TestEachCommitHasThePaceOfItsOwnReads(t *testing.T) {
	f := &feed{plan: &plan.Stream{Timing: source.PerRead}, sampler: &sampler.Sampler{}}
	fast, slow := read{intervalNs: ms, readNs: 1 << 15}, read{intervalNs: 10 * ms, readNs: 1 << 20}
	for i, c := range []struct {
		fast, slow int
		want       series.Pace
	}{
		{1024, 0, series.Pace{IntervalNs: ms, UsualReadNs: 1 << 15}},
		{900, 10, series.Pace{IntervalNs: 10 * ms, UsualReadNs: 1 << 15}},
		{0, 102, series.Pace{IntervalNs: 10 * ms, UsualReadNs: 1 << 20}},
		{1024, 0, series.Pace{IntervalNs: ms, UsualReadNs: 1 << 15}},
	} {
		f.notePace(append(slices.Repeat([]read{fast}, c.fast), slices.Repeat([]read{slow}, c.slow)...))
		if got, _ := f.pace.commit(); got != c.want {
			t.Errorf("commit %d: got %+v, want %+v", i, got, c.want)
		}
	}
	if _, wasRead := f.pace.commit(); wasRead {
		t.Error("a commit without reads has a pace")
	}
}

func TestASlowStreamsLastStoredReadIsNeverTwoSecondsOld(t *testing.T) {
	for _, intervalNs := range []int64{100 * ms, 500 * ms, second} {
		f, commits := &feed{}, int64(0)
		f.pace.latest.IntervalNs = intervalNs
		for now := epoch + 990*ms; now < epoch+100*second; commits++ {
			f.lastTickNs = now - now%intervalNs
			if slot := [...]uint64{sampler.TickWord: uint64(f.lastTickNs), sampler.IntervalWord: uint64(intervalNs)}; !f.isAtRisk(slot[:], now) {
				f.lastTickNs -= intervalNs
			}
			if now = hastenCommit(now+commitEvery, now, []*feed{f}); now-f.lastTickNs > 1600*ms {
				t.Fatalf("every %d ms: the last stored read gets %d ms old", intervalNs/ms, (now-f.lastTickNs)/ms)
			}
		}
		if commits > 101 {
			t.Errorf("every %d ms: %d commits in 100 s", intervalNs/ms, commits)
		}
	}
}
