package query_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// parseSamples reads MILLISECONDS:VALUE, with /MILLISECONDS for a slow read and ! for a restart.
func parseSamples(t *testing.T, text string) (samples []capturetest.Sample) {
	for word := range strings.FieldsSeq(text) {
		word, restart := strings.CutPrefix(word, "!")
		fields := append(strings.FieldsFunc(word, func(r rune) bool { return r == ':' || r == '/' }), "0")
		number := func(i int) uint64 { return must(strconv.ParseUint(fields[i], 10, 64))(t) }
		samples = append(samples, capturetest.Sample{TimeNs: epoch + int64(number(0))*ms, Value: number(1), ReadNs: int64(number(2)) * ms, Restart: restart})
	}
	return samples
}

func TestRules(t *testing.T) {
	wraps32 := schema.Series{Bits: 32, Overflow: schema.Wraps}
	sticks8 := schema.Series{Bits: 8, Overflow: schema.Sticks}
	slow := schema.Series{RefreshNs: 2 * second}
	for _, c := range []struct {
		name    string
		facts   schema.Series
		samples string // read once a second
		want    string // samples, seconds, delta, min, mean, max, notes
	}{
		{"the true time counts", schema.Series{}, "0:0 1250:1000", "2 1.25 1000 800 800 800 []"},
		{"one sample", schema.Series{}, "0:5", "1 0 0 NaN NaN NaN []"},
		{"a wrap", wraps32, "0:4294967290 1000:4", "2 1 10 10 10 10 [wrapped]"},
		{"a wrap too fast to be one", wraps32, "0:3809045607 1:0", "2 0 0 NaN NaN NaN [reset]"},
		{"a reset", schema.Series{}, "0:8999999000 1000:9000000000 2000:100 3000:600", "4 2 1500 500 750 1000 [reset]"},
		{"a fall by one", schema.Series{}, "0:9000000000 1000:8999999999", "2 0 0 NaN NaN NaN [reset]"},
		{"across the top bit", schema.Series{}, "0:9223372036854775807 1000:9223372036854775809", "2 1 2 2 2 2 []"},
		{"a delta beyond 64 bits", schema.Series{}, "0:1 1000:10000000000000000001 2000:0 7000:0 8000:10000000000000000000", "5 7 20000000000000000000 0 2.8571429e+18 1e+19 [reset gaps]"},
		{"a false zero", schema.Series{}, "0:1000000000000 1000:0 2000:1000000000250", "3 2 250 125 125 125 [false-reading]"},
		{"false zeros", schema.Series{}, "0:1000000000000 1000:0 2000:0 3000:0 4000:1000000000400", "5 4 400 100 100 100 [false-reading]"},
		{"false zeros for long", schema.Series{}, "0:999999999990 1000:1000000000000 2000:0 3000:0 4000:0 5000:0 6000:0 7000:1000000000002", "8 5 12 0 2 10 [reset false-reading]"},
		{"a false top", schema.Series{}, "0:500 1000:18446744073709551615 2000:700", "3 2 200 100 100 100 [false-reading]"},
		{"a false top and a false zero", schema.Series{}, "0:500 1000:9000000000000 2000:0 3000:9000000000000 4000:900", "5 4 400 100 100 100 [false-reading]"},
		{"a jump that stays", schema.Series{}, "0:0 1000:1000000000000 2000:1000000000000", "3 2 1000000000000 0 5e+11 1e+12 []"},
		{"a reset that is soon made up for", schema.Series{}, "0:1000 1000:0 2000:5000", "3 1 5000 5000 5000 5000 [reset]"},
		{"a late read, then one on time", schema.Series{}, "0:0 1490:100 1500:200 2490:300", "4 2.49 300 67.114094 120.48193 200 []"},
		{"a last read just after another", schema.Series{}, "0:0 1000:100 2000:200 2001:300", "4 2.001 300 100 149.92504 199.8002 []"},
		{"a recording shorter than its interval", schema.Series{}, "0:0 200:100", "2 0.2 100 500 500 500 []"},
		{"saturated throughout", sticks8, "0:255 1000:255 2000:255", "3 0 0 NaN NaN NaN [saturated]"},
		{"saturating", sticks8, "0:200 1000:250 2000:255 3000:255", "4 1 55 50 50 50 [saturated]"},
		{"repeats", schema.Series{DriverTime: true}, "0:0 0:0 5000:50 5000:50 10000:100", "3 10 100 10 10 10 []"},
		{"missed reads", schema.Series{}, "0:0 1000:10 9000:170", "3 9 170 10 18.888889 20 [gaps]"},
		{"a restart", schema.Series{}, "0:0 1000:10 !2000:5000 3000:5010", "4 2 20 10 10 10 [gaps]"},
		{"a stall is passed over", schema.Series{}, "0:0 1000:19/1000 2000:20", "3 2 20 10 10 10 []"},
		{"a stall at the end", schema.Series{}, "0:0 1000:10 2000:29/1000", "3 1 29 10 10 10 []"},
		{"a gauge", schema.Series{Kind: schema.Gauge}, "0:5 1000:1 2000:3", "3 2 <nil> 1 2.5 5 []"},
		{"a gauge read once", schema.Series{Kind: schema.Gauge}, "0:5 0:5", "1 1e-09 <nil> 5 5 5 []"},
		{"a gauge below zero", schema.Series{Kind: schema.Gauge}, "0:18446744073709551612 1000:2", "2 1 <nil> -4 -1 2 []"},
		{"from change to change", slow, "0:0 1000:20 2000:20 3000:40 4000:40 5000:60 6000:60", "7 4 60 10 10 10 [slow-refresh]"},
		{"a change after idling", slow, "0:0 1000:0 2000:0 3000:0 4000:0 5000:0 6000:20", "7 6 20 0 3.3333333 10 [slow-refresh]"},
		{"the driver's time beats the refresh time", schema.Series{RefreshNs: 2 * second, DriverTime: true}, "0:0 1000:0 2000:20", "3 2 20 0 10 20 []"},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.facts.Device, c.facts.Counter = "d", "c"
			r := onlyRow(t, open(t, recordingOf("a", second, capturetest.Series{Series: c.facts, Samples: parseSamples(t, c.samples)})), query.Shape{})
			if got := fmt.Sprintf("%d %g %v %.8g %.8g %.8g %v", r.Samples, r.Seconds, r.Delta, r.Min, r.Mean, r.Max, r.Notes); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestOneSample(t *testing.T) {
	series := txBytes("d", parseSamples(t, "0:5"))
	if r := onlyRow(t, open(t, recordingOf("a", second, series)), query.Shape{}); r.Idle() {
		t.Error("a counter that was read once is taken for idle")
	}
	series.Kind = schema.Gauge
	if r := onlyRow(t, open(t, recordingOf("a", second, series)), query.Shape{Step: time.Second}); r.Mean != 5 {
		t.Errorf("a gauge that was read once has the mean %v", r.Mean)
	}
}

// refreshing shows a flow as a driver would that fetches it every periodNs, give or take jitterNs.
func refreshing(random *rand.Rand, flow func(int64) uint64, periodNs, jitterNs int64) func(int64) uint64 {
	fetchedNs, nextNs := int64(0), periodNs
	return func(ns int64) uint64 {
		for nextNs <= ns {
			fetchedNs, nextNs = nextNs, nextNs+periodNs-jitterNs+random.Int64N(2*jitterNs+1)
		}
		return flow(fetchedNs)
	}
}

func TestSlowRefreshLooksSteady(t *testing.T) {
	for _, c := range []struct {
		claimedNs, realNs, jitterNs int64
		missed                      bool
		tolerance                   float64
	}{
		{100 * ms, 100 * ms, 10 * ms, false, 0.05},
		{12 * ms, 16 * ms, ms / 2, false, 0.10},
		{20 * ms, 12 * ms, ms / 2, false, 0.10},
		{12 * ms, 16 * ms, ms / 2, true, 0.10},
	} {
		for seed := range uint64(4) {
			random := rand.New(rand.NewPCG(seed, 1))
			series := txBytes("d", sampled(random.Int64N(c.realNs), 10*second, ms, refreshing(random, steady, c.realNs, c.jitterNs)))
			series.RefreshNs = c.claimedNs
			for i := 100; c.missed && i+50 < len(series.Samples); i += 333 {
				series.Samples = slices.Delete(series.Samples, i, i+1+random.IntN(40))
			}
			r := onlyRow(t, open(t, recordingOf("a", ms, series)), query.Shape{})
			for name, rate := range map[string]float64{"min": r.Min, "p50": r.Percentiles[0], "p99": r.Percentiles[1], "max": r.Max} {
				wantNear(t, fmt.Sprintf("%+v: %s", c, name), rate, 1e9, c.tolerance)
			}
			wantNear(t, "seconds", r.Seconds, 10, 0.05)
		}
	}
}

func TestSlowRefreshMakesNoSpikeAfterIdling(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	series := txBytes("d", sampled(0, 10*second, ms, refreshing(random, bursting(0, 200*ms, 503*ms), 16*ms, ms/2)))
	series.RefreshNs = 12 * ms
	r := onlyRow(t, open(t, recordingOf("a", ms, series)), query.Shape{})
	wantNear(t, "max", r.Max, 1e9, 0.15)
	wantNear(t, "p50", r.Percentiles[0], 0, 0)
	wantNear(t, "active seconds", r.ActiveSeconds, 4, 0.1)
}

func TestStallMakesNoSpike(t *testing.T) {
	// The value may be from any moment of the stalled read, whose middle is its time.
	for _, takenAfterNs := range []int64{0, 10 * ms, 20 * ms} {
		var samples []capturetest.Sample
		for i, ns := 0, int64(0); ns < 10*second; i, ns = i+1, ns+ms {
			s := capturetest.Sample{TimeNs: epoch + ns, Value: steady(ns)}
			if i%200 == 0 {
				s = capturetest.Sample{TimeNs: epoch + ns + 10*ms, ReadNs: 20 * ms, Value: steady(ns + takenAfterNs)}
				ns += 20 * ms
			}
			samples = append(samples, s)
		}
		r := onlyRow(t, open(t, recordingOf("a", ms, txBytes("d", samples))), query.Shape{})
		wantNear(t, "max", r.Max, 1e9, 0.1+exactly)
		wantNear(t, "min", r.Min, 1e9, 0.1+exactly)
	}
}

func TestGapsAreLongOrMany(t *testing.T) {
	for _, c := range []struct {
		everyMs, missedMs, fromMs, toMs int64
		want                            bool
	}{{1000, 10, 0, 10_000, false}, {100, 10, 0, 10_000, true}, {9000, 100, 0, 10_000, true}, {1000, 10, 990, 1020, true}} {
		samples := slices.DeleteFunc(sampled(0, 10*second, ms, steady), func(s capturetest.Sample) bool {
			since := (s.TimeNs - epoch) / ms % c.everyMs
			return since > 0 && since <= c.missedMs
		})
		selection := query.Selection{From: at(c.fromMs * ms), To: at(c.toMs * ms)}
		rows := must(open(t, recordingOf("a", ms, txBytes("d", samples))).Summarize(t.Context(), selection, query.Shape{}))(t)
		if slices.Contains(rows[0].Notes, query.NoteGaps) != c.want {
			t.Errorf("%+v has the notes %v", c, rows[0].Notes)
		}
	}
}

func TestSumTakesPercentilesAfterAdding(t *testing.T) {
	c := open(t, recordingOf("a", ms,
		txBytes("d0", sampled(0, 5*second, ms, bursting(0, 10*ms, 100*ms))),
		txBytes("d1", sampled(0, 5*second, ms, bursting(50*ms, 10*ms, 100*ms)))))
	r := onlyRow(t, c, query.Shape{SumDevices: true})
	wantNear(t, "p99", r.Percentiles[1], 1e9, 0.005)
	wantNear(t, "mean", r.Mean, 0.2e9, exactly)
	if r.Step != time.Millisecond || r.Device != query.Summed || r.Delta.Int64() != 1e9 {
		t.Errorf("got %+v", r)
	}
}

func TestSumOfHostsThatDifferInStartAndPace(t *testing.T) {
	c := open(t,
		recordingOf("a", ms, txBytes("d", sampled(0, 4*second, ms, steady))),
		recordingOf("b", 100*ms, txBytes("d", sampled(3*second, 4*second, 100*ms, steady))))
	r := onlyRow(t, c, query.Shape{SumHosts: true})
	if got, want := fmt.Sprint(r.Step, r.Delta, r.Seconds, r.Min, r.Mean, r.Max, r.Notes), "100ms 5000000000 4 1e+09 1.25e+09 2e+09 [partial]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSumOfHostsThatStartAMomentApart(t *testing.T) {
	var recordings []capturetest.Recording
	for _, runNs := range []int64{0, 10 * second} {
		for host, lagNs := range map[string]int64{"a": 0, "b": 30 * ms} {
			r := recordingOf(host, ms, txBytes("d", sampled(runNs+lagNs, runNs+lagNs+2*second, ms, steady)))
			r.ID = fmt.Sprint(host, runNs)
			recordings = append(recordings, r)
		}
	}
	c := open(t, recordings...)
	for _, step := range []time.Duration{0, 100 * time.Millisecond, time.Hour} {
		r := onlyRow(t, c, query.Shape{SumHosts: true, Step: step})
		if got, want := fmt.Sprint(r.Delta, r.Seconds, r.Min, r.Max, r.Notes), "8000000000 3.94 2e+09 2e+09 [gaps]"; got != want {
			t.Errorf("step %v: got %s, want %s", step, got, want)
		}
	}
}

func TestGridWindowHoldsEveryRunOfASum(t *testing.T) {
	var recordings []capturetest.Recording
	for run := range int64(2) {
		samples := sampled(2*run*second, (2*run+1)*second, 100*ms, func(ns int64) uint64 { return uint64(ns * (run + 1)) })
		r := recordingOf("a", 100*ms, txBytes("d0", samples), txBytes("d1", samples))
		r.ID = fmt.Sprint("run", run)
		recordings = append(recordings, r)
	}
	grid := must(open(t, recordings...).Grid(t.Context(), query.Selection{}, query.Shape{SumDevices: true, Step: time.Minute}))(t)
	var rates []float64
	check(t, grid.Rows(t.Context(), func(row query.GridRow) error {
		rates = append(rates, row.Rates...)
		return nil
	}))
	if !slices.Equal(rates, []float64{3e9}) {
		t.Errorf("got %v, want the mean of 2e9 and 4e9", rates)
	}
}

func TestSumCountsTheLinkOfPerQPSetsOnce(t *testing.T) {
	samples := sampled(0, second, 100*ms, steady)
	recording := recordingOf("a", 100*ms, txBytes("d/1/set1", samples), txBytes("d/1/set2", samples))
	set := &schema.QPSet{Port: "d/1"}
	recording.Ports = []schema.Port{{Device: "d/1", BitsPerSecond: 100e9}, {Device: "d/1/set1", QPSet: set}, {Device: "d/1/set2", QPSet: set}}
	if r := onlyRow(t, open(t, recording), query.Shape{SumDevices: true}); r.LinkBitsPerSecond != 100e9 {
		t.Errorf("the link has %d b/s", r.LinkBitsPerSecond)
	}
}

// Every 100 ms hold one burst, at their start. The capture has 1 ms of a window at either end.
func TestSliverOfAWindowSetsNoExtreme(t *testing.T) {
	c := open(t, recordingOf("a", ms, txBytes("d", sampled(99*ms, 1001*ms, ms, bursting(0, 10*ms, 100*ms)))))
	r := onlyRow(t, c, query.Shape{Step: 100 * time.Millisecond})
	wantNear(t, "min", r.Min, 1e9*10/101, exactly)
	wantNear(t, "mean", r.Mean, 1e9*91/902, exactly)
	wantNear(t, "max", r.Max, 1e9*11/101, exactly)
}

func TestNoIntervalSpansAMissingFile(t *testing.T) {
	dir := t.TempDir()
	recording := recordingOf("a", 100*ms, txBytes("d", sampled(0, 3*second, 100*ms, steady)))
	recording.FileCuts = []int64{epoch + second + 1, epoch + 2*second}
	check(t, os.Remove(capturetest.Write(t, dir, recording)[1]))
	r := onlyRow(t, must(query.Open(t.Context(), dir))(t), query.Shape{})
	if got, want := fmt.Sprint(r.Delta, r.Seconds, r.Notes), "2000000000 2 [gaps]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTwoRecordingsOfOneSeries(t *testing.T) {
	for startNs, want := range map[int64]string{
		3 * second:  "4000000000 4 1e+09 [gaps]",
		1050 * ms:   "3050000000 3.05 1e+09 [overlap]",
		-1 * second: "3000000000 3 1e+09 [overlap]",
		0:           "2000000000 2 1e+09 [overlap]",
	} {
		value := func(ns int64) uint64 { return steady(ns + second) }
		other := recordingOf("a", 100*ms, txBytes("d", sampled(startNs, startNs+2*second, 100*ms, value)))
		other.ID = "other"
		c := open(t, recordingOf("a", 100*ms, txBytes("d", sampled(0, 2*second, 100*ms, value))), other)
		for _, shape := range []query.Shape{{}, {Step: 7 * time.Second}, {SumHosts: true}} {
			if r := onlyRow(t, c, shape); fmt.Sprint(r.Delta, r.Seconds, r.Max, r.Notes) != want {
				t.Errorf("from %d, %+v: got %+v, want %s", startNs, shape, r, want)
			}
		}
		if rows := must(c.Summarize(t.Context(), query.Selection{}, query.Shape{ByRecording: true}))(t); len(rows) != 2 || rows[1].Delta.Int64() != 2e9 {
			t.Errorf("by recording: %+v", rows)
		}
	}
}

func TestStepCuresARateAboveTheLinks(t *testing.T) {
	recording := recordingOf("a", ms, txBytes("d", sampled(0, second, ms, bursting(0, ms, 10*ms))))
	recording.Ports = []schema.Port{{Device: "d", BitsPerSecond: 0.8e9}}
	c := open(t, recording)
	for step, want := range map[time.Duration]bool{0: true, 10 * time.Millisecond: false} {
		if r := onlyRow(t, c, query.Shape{Step: step}); slices.Contains(r.Notes, query.NoteAboveLinkSpeed) != want {
			t.Errorf("step %v: max %v has notes %v", step, r.Max, r.Notes)
		}
	}
}

func TestRareIncreaseMakesNoSpikeInShortWindows(t *testing.T) {
	r := onlyRow(t, open(t, recordingOf("a", second, txBytes("d", parseSamples(t, "0:0 1000:1")))), query.Shape{Step: time.Microsecond})
	wantNear(t, "max", r.Max, 1, exactly)
	wantNear(t, "active seconds", r.ActiveSeconds, 1, exactly)
}

func TestPercentileAtATie(t *testing.T) {
	c := open(t, recordingOf("a", ms, txBytes("d", sampled(0, second, ms, bursting(0, ms, second)))))
	got := must(c.Summarize(t.Context(), query.Selection{}, query.Shape{}, 0, 99.9, 99.91, 100))(t)[0].Percentiles
	if want := []float64{0, 0, 1e9, 1e9}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := c.Summarize(t.Context(), query.Selection{}, query.Shape{}, math.NaN()); err == nil {
		t.Error("NaN is taken for a percentile")
	}
}
