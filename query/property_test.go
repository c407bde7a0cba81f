package query_test

import (
	"flag"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

var seeds = flag.Uint64("seeds", 3, "how many random captures each property test tries")

const (
	paceNs      = 40 * ms
	usualReadNs = 100_000
	lengthNs    = 40 * second
)

var percentiles = []float64{1, 50, 90, 99, 99.9}

func eachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 7))) })
	}
}

// randomSamples has jitter, stalls, missed reads, long silences, repeats, resets and restarts.
func randomSamples(random *rand.Rand, facts schema.Series) (samples []capturetest.Sample) {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	top := uint64(math.MaxUint64) >> (64 - facts.Bits)
	value, flow := random.Uint64N(top), uint64(0)
	for ns := random.Int64N(3 * second); ns < lengthNs-2*second; ns += paceNs - ms + random.Int64N(2*ms) {
		s := capturetest.Sample{ReadNs: random.Int64N(2 * usualReadNs), Restart: oneIn(700)}
		switch {
		case oneIn(40):
			s.ReadNs = random.Int64N(2 * paceNs)
		case oneIn(60):
			ns += random.Int64N(6) * paceNs
		case oneIn(900) && len(samples) > 0:
			ns += random.Int64N(12 * second)
		case oneIn(200):
			value = 0
		case oneIn(15):
			flow = random.Uint64N(min(top/20, 1<<58)) >> random.IntN(facts.Bits) * random.Uint64N(2)
		}
		switch next := value + flow + random.Uint64N(flow/8+1); {
		case facts.Kind == schema.Gauge:
			value = flow - 3
		case facts.RefreshNs > 0 && !oneIn(2):
		case facts.Overflow == schema.Sticks:
			value = min(next, top)
		default:
			value = next & top
		}
		s.TimeNs, s.Value = epoch+ns, value
		for samples = append(samples, s); oneIn(30); {
			s.Restart = false
			samples = append(samples, s)
		}
	}
	return samples
}

var plainKinds = []schema.Series{
	{Counter: "wide", Bits: 64},
	{Counter: "wraps", Bits: 24, Overflow: schema.Wraps, Group: schema.Congestion},
	{Counter: "sticks", Bits: 10, Overflow: schema.Sticks, Group: schema.Errors},
	{Counter: "gauge", Bits: 20, Kind: schema.Gauge},
}

var allKinds = append([]schema.Series{{Counter: "slow", Bits: 64, RefreshNs: 130 * ms}}, plainKinds...)

func randomRecordings(random *rand.Rand, kinds []schema.Series) (recordings []capturetest.Recording) {
	for _, host := range []string{"a", "b"} {
		r := capturetest.Recording{Recording: schema.Recording{Host: host}, Streams: []schema.Stream{{IntervalNs: paceNs, UsualReadNs: usualReadNs}}}
		for _, device := range []string{"d0", "d1"} {
			for _, facts := range kinds {
				facts.Device = device
				r.Series = append(r.Series, capturetest.Series{Series: facts, Samples: randomSamples(random, facts)})
			}
		}
		recordings = append(recordings, r)
	}
	return recordings
}

func cutAtRandom(random *rand.Rand, recordings []capturetest.Recording) (cut []capturetest.Recording) {
	for _, r := range recordings {
		r.BatchRows = 20 + random.IntN(2000)
		for range random.IntN(50) {
			r.GroupCuts = append(r.GroupCuts, epoch+random.Int64N(lengthNs))
		}
		for range random.IntN(4) {
			r.FileCuts = append(r.FileCuts, epoch+random.Int64N(lengthNs))
		}
		r.Unfinished = random.IntN(2) == 0
		cut = append(cut, r)
	}
	return cut
}

// randomPhases returns marks, and the time of each phase.
func randomPhases(random *rand.Rand) (marks []schema.Mark, spans map[string][]stretch) {
	spans = map[string][]stretch{}
	name, ns := "", epoch
	for _, next := range []string{"x", "y", "y", "x", "z", "y"} {
		markNs := ns + 3*second + random.Int64N(3*second)
		if random.IntN(2) == 0 {
			markNs -= markNs % second
		}
		marks = append(marks, schema.Mark{TimeNs: markNs, Name: next})
		if n := len(spans[name]); n > 0 && spans[name][n-1].to == ns {
			spans[name][n-1].to = markNs
		} else {
			spans[name] = append(spans[name], stretch{from: ns, to: markNs})
		}
		name, ns = next, markNs
	}
	spans[name] = append(spans[name], stretch{from: ns, to: epoch + 2*lengthNs})
	return marks, spans
}

var shapes = []query.Shape{{}, {Step: 7 * time.Millisecond}, {Step: 4 * time.Second}, {SumDevices: true}, {SumDevices: true, SumHosts: true, Step: 250 * time.Millisecond}}

func membersOf(recordings []capturetest.Recording, s query.Series) (series []capturetest.Series, intervals [][]stretch) {
	for _, r := range recordings {
		for _, member := range r.Series {
			if member.Counter == s.Counter && (s.Host == r.Host || s.Host == query.Summed) && (s.Device == member.Device || s.Device == query.Summed) {
				series, intervals = append(series, member), append(intervals, naiveIntervals(member, usualReadNs))
			}
		}
	}
	return series, intervals
}

func holdToReference(t *testing.T, recordings []capturetest.Recording, row query.Row, spans []stretch) {
	t.Helper()
	name := fmt.Sprintf("%s %s %s in %q by %v: ", row.Host, row.Device, row.Counter, row.Phase, row.Step)
	series, members := membersOf(recordings, row.Series)
	delta, samples := new(big.Int), int64(0)
	for i, intervals := range members {
		delta.Add(delta, naiveDelta(intervals, spans))
		for _, s := range distinct(series[i].Samples) {
			for _, span := range spans {
				samples += overlap(stretch{from: s.TimeNs, to: s.TimeNs + 1}, span)
			}
		}
	}
	levels := naiveLevels(members[0], spans)
	if row.Step > 0 {
		levels = naiveWindows(members, spans, int64(row.Step))
	}
	want := naiveStatistics(levels, percentiles)
	if row.Samples != samples || row.Kind != schema.Gauge && row.Delta.Cmp(delta) != 0 {
		t.Errorf("%s%d samples and a delta of %v, want %d and %v", name, row.Samples, row.Delta, samples, delta)
	}
	wantNear(t, name+"seconds", row.Seconds, want.seconds, exactly)
	wantNear(t, name+"min", row.Min, want.min, exactly)
	wantNear(t, name+"mean", row.Mean, want.mean, exactly)
	wantNear(t, name+"max", row.Max, want.max, exactly)
	if row.Kind != schema.Gauge {
		wantNear(t, name+"active seconds", row.ActiveSeconds, want.activeSeconds, exactly)
	}
	for i, p := range percentiles {
		wantNear(t, fmt.Sprint(name, "p", p), row.Percentiles[i], want.percentiles[i], 0.005)
	}
}

func TestSummaryMatchesReference(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		recordings := randomRecordings(random, plainKinds)
		marks, phases := randomPhases(random)
		c := openWith(t, marks, cutAtRandom(random, recordings)...)
		for _, shape := range shapes {
			fromNs := random.Int64N(lengthNs - 5*second)
			toNs := fromNs + 3*second + random.Int64N(lengthNs/2)
			for _, row := range must(c.Summarize(t.Context(), query.Selection{From: at(fromNs), To: at(toNs)}, shape, percentiles...))(t) {
				holdToReference(t, recordings, row, []stretch{{from: epoch + fromNs, to: epoch + toNs}})
			}
			shape.ByPhase = true
			for _, row := range must(c.Summarize(t.Context(), query.Selection{}, shape, percentiles...))(t) {
				holdToReference(t, recordings, row, phases[row.Phase])
			}
		}
	})
}

func TestGridMatchesReference(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		recordings := randomRecordings(random, plainKinds)
		c := open(t, cutAtRandom(random, recordings)...)
		start, end := c.Span()
		for _, shape := range shapes {
			grid := must(c.Grid(t.Context(), query.Selection{}, shape))(t)
			var members [][][]stretch
			for _, s := range grid.Series {
				_, intervals := membersOf(recordings, s)
				members = append(members, intervals)
			}
			stepNs := int64(grid.Step)
			ns := start.UnixNano() / stepNs * stepNs
			check(t, grid.Rows(t.Context(), func(row query.GridRow) error {
				if row.Time.UnixNano() != ns || t.Failed() {
					return fmt.Errorf("%+v: stopped at the row of %d, expecting %d", shape, row.Time.UnixNano(), ns)
				}
				for i, rate := range row.Rates {
					wantNear(t, grid.Series[i].Counter, rate, naiveWindow(members[i], stretch{from: ns, to: ns + stepNs}).rate, exactly)
				}
				ns += stepNs
				return nil
			}))
			if ns < end.UnixNano() {
				t.Errorf("%+v: the rows end %d ns early", shape, end.UnixNano()-ns)
			}
		}
	})
}

func TestTimelineMatchesReference(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		recordings := randomRecordings(random, plainKinds)
		c := open(t, cutAtRandom(random, recordings)...)
		for _, width := range []time.Duration{0, 700 * time.Millisecond} {
			lines := map[*query.Series][]query.Window{}
			check(t, c.Timeline(t.Context(), query.Selection{}, query.Shape{}, width, func(s *query.Series, w query.Window) { lines[s] = append(lines[s], w) }))
			if len(lines) != 4*len(plainKinds) {
				t.Fatalf("%d series", len(lines))
			}
			for s, windows := range lines {
				_, members := membersOf(recordings, *s)
				seconds := 0.0
				for i, w := range windows {
					want := naiveStatistics(naiveLevels(members[0], []stretch{{from: w.Start.UnixNano(), to: w.End.UnixNano()}}), nil)
					wantNear(t, "min", w.Min, want.min, exactly)
					wantNear(t, "mean", w.Mean, want.mean, exactly)
					wantNear(t, "max", w.Max, want.max, exactly)
					if seconds += w.Seconds; i > 0 && w.Start.Before(windows[i-1].End) || width == 0 && w.Min != w.Max {
						t.Errorf("window %d of width %v is %+v", i, width, w)
					}
				}
				wantNear(t, "seconds", seconds, naiveStatistics(naiveLevels(members[0], []stretch{{to: math.MaxInt64}}), nil).seconds, exactly)
			}
		}
	})
}

var sameAnswer = cmp.Options{cmpopts.EquateNaNs(), cmpopts.EquateApprox(exactly, 0), cmp.Comparer(func(a, b *big.Int) bool { return a.String() == b.String() })}

func TestAnswerDoesNotDependOnCuts(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		recordings := randomRecordings(random, allKinds)
		whole, cut := open(t, recordings...), open(t, cutAtRandom(random, recordings)...)
		for _, shape := range shapes {
			want := must(whole.Summarize(t.Context(), query.Selection{}, shape, percentiles...))(t)
			if diff := cmp.Diff(want, must(cut.Summarize(t.Context(), query.Selection{}, shape, percentiles...))(t), sameAnswer); diff != "" {
				t.Errorf("%+v:\n%s", shape, diff)
			}
		}
		selection, threshold := query.Selection{Counters: []string{"wide", "slow"}}, query.Threshold{Kind: query.UnitsPerSecond, Value: 1e6}
		want, _ := burstsOf(t, whole, selection, threshold)
		got, _ := burstsOf(t, cut, selection, threshold)
		if diff := cmp.Diff(want, got, sameAnswer); diff != "" || len(got) == 0 {
			t.Errorf("%d bursts:\n%s", len(got), diff)
		}
	})
}

func TestPhasesAddUpToTheWhole(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		marks, phases := randomPhases(random)
		c := openWith(t, marks, cutAtRandom(random, randomRecordings(random, allKinds))...)
		rest := map[string]*query.Row{}
		for _, row := range must(c.Summarize(t.Context(), query.Selection{}, query.Shape{}))(t) {
			rest[row.Host+row.Device+row.Counter] = &row
		}
		var phaseZ []query.Row
		for _, row := range must(c.Summarize(t.Context(), query.Selection{}, query.Shape{ByPhase: true}, percentiles...))(t) {
			whole := rest[row.Host+row.Device+row.Counter]
			if whole.Samples, whole.Seconds = whole.Samples-row.Samples, whole.Seconds-row.Seconds; row.Delta != nil {
				whole.Delta.Sub(whole.Delta, row.Delta)
			}
			if row.Phase == "z" {
				row.Phase = ""
				phaseZ = append(phaseZ, row)
			}
		}
		for name, r := range rest {
			if r.Samples != 0 || math.Abs(r.Seconds) > exactly || r.Delta != nil && r.Delta.Sign() != 0 {
				t.Errorf("%s: the phases leave %d samples, %v s and %v", name, r.Samples, r.Seconds, r.Delta)
			}
		}
		// These read only around the phase.
		z := phases["z"][0]
		for _, selection := range []query.Selection{{Phase: "z"}, {From: time.Unix(0, z.from), To: time.Unix(0, z.to)}} {
			if diff := cmp.Diff(phaseZ, must(c.Summarize(t.Context(), selection, query.Shape{}, percentiles...))(t), sameAnswer); diff != "" {
				t.Errorf("%+v is not that part of the whole:\n%s", selection, diff)
			}
		}
	})
}

// A counter that always changes sooner than it claims has its changes joined in pairs.
func TestRangeJoinsChangesAsTheWholeDoes(t *testing.T) {
	series := txBytes("d", sampled(0, 30*second, 5*ms, func(ns int64) uint64 { return uint64(ns / (30 * ms) * (ns / (30 * ms))) }))
	series.RefreshNs = 50 * ms
	for fromNs := 20 * second; fromNs < 26*second; fromNs += second {
		c := openWith(t, []schema.Mark{{TimeNs: epoch + fromNs, Name: "x"}}, recordingOf("a", 5*ms, series))
		want := must(c.Summarize(t.Context(), query.Selection{}, query.Shape{ByPhase: true}))(t)[1:]
		if diff := cmp.Diff(want, must(c.Summarize(t.Context(), query.Selection{Phase: "x"}, query.Shape{ByPhase: true}))(t), sameAnswer); diff != "" {
			t.Error(diff)
		}
	}
}
