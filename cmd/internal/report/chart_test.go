package report

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

const day, spikeAt = 24 * time.Hour, 15 * time.Hour

// spike is 190 Gb/s for 2 ms, and 10 Gb/s at all other times.
func spike(at time.Duration) float64 {
	if at >= spikeAt && at < spikeAt+2*time.Millisecond {
		return 190 * fleettest.Gbps
	}
	return 10 * fleettest.Gbps
}

// writeDay samples at 1 kHz only around the spike, to be quick.
func writeDay(t *testing.T) (dir string) {
	const slow = 200 * time.Millisecond
	times := slices.Concat(fleettest.Every(slow, 0, spikeAt-time.Second-slow), fleettest.Every(time.Millisecond, spikeAt-time.Second, spikeAt+time.Second), fleettest.Every(slow, spikeAt+time.Second+slow, day))
	dir = t.TempDir()
	capturetest.Write(t, dir, capturetest.Recording{
		Ports:  []schema.Port{{Device: "sim0/1", BitsPerSecond: 200e9}},
		Series: []capturetest.Series{fleettest.Sampled(fleettest.TxBytes, "sim0/1", times, spike)},
	})
	return dir
}

func TestCoarseningKeepsExtremesAndMean(t *testing.T) {
	r := reportOf(t, writeDay(t), query.Selection{})
	before := r.grid.count
	_, _, err := r.pack(1)
	check(t, err)
	const mean = 10e9 + 180e9*0.002/86400
	if c := r.lines[0].cells; before < 10_000 || len(c) != 1 || c[0].min != 10e9 || c[0].max != 190e9 || math.Abs(float64(c[0].mean)/mean-1) > 1e-6 {
		t.Errorf("%d windows became %+v", before, c)
	}
}

func TestNoiseIsCoarsenedUntilItFits(t *testing.T) {
	r := reportOf(t, fleettest.Fleet{Hosts: 2, Ports: 1}.Write(t), query.Selection{})
	r.grid = newGrid(fleettest.Epoch, fleettest.Epoch.Add(1000*time.Second), r.lines)
	random := rand.New(rand.NewPCG(1, 2))
	for _, l := range r.lines {
		for i := range l.cells {
			l.cells[i] = cell{1, random.Float32(), 1 + random.Float32(), 2 + random.Float32(), 0}
		}
	}
	const most = 100_000
	described, codes, err := r.pack(most)
	check(t, err)
	if size := len(described) + len(codes); size > most || size < most/3 {
		t.Errorf("packed into %d bytes, where %d are allowed", size, most)
	}
}

func TestBurstsAreTheLargestAndTheHighest(t *testing.T) {
	// The burst in second k lasts 10(k+1) ms. The first and smallest is the highest.
	dir := fleettest.Fleet{Hosts: 1, Ports: 1, Interval: 10 * time.Millisecond, Length: 15 * time.Second, NIC: func(_, _ int, n *fleettest.NIC) {
		n.Tx = func(at time.Duration) float64 {
			switch {
			case at == 0:
				return 199 * fleettest.Gbps
			case at%time.Second <= at/time.Second*10*time.Millisecond:
				return 150 * fleettest.Gbps
			}
			return 0
		}
	}}.Write(t)
	r := reportOf(t, dir, query.Selection{})
	var starts []int
	for _, b := range r.bursts.largest {
		starts = append(starts, int(b.Start.Sub(fleettest.Epoch)/time.Second))
	}
	if want := []int{14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 0}; r.bursts.count != 15 || !slices.Equal(starts, want) {
		t.Errorf("of %d bursts, kept those at %v s", r.bursts.count, starts)
	}
}

func TestALongBurstKeepsItsEnds(t *testing.T) {
	const start, end = 30 * time.Second, 90 * time.Second
	dir := fleettest.Fleet{Hosts: 1, Ports: 1, Interval: time.Millisecond, Length: 2 * time.Minute, NIC: func(_, _ int, n *fleettest.NIC) {
		n.Tx = func(at time.Duration) float64 {
			if at >= start && at < end {
				return 150 * fleettest.Gbps
			}
			return fleettest.Gbps
		}
	}}.Write(t)
	r := reportOf(t, dir, query.Selection{})
	if len(r.bursts.largest) != 1 || !r.bursts.largest[0].edgesOnly {
		t.Fatalf("the bursts are %+v", r.bursts.largest)
	}
	var steps [][]code
	for _, s := range r.bursts.largest[0].line.stretches {
		if steps = append(steps, slices.Compact(s.Rates)); slices.Max(s.LengthsNs) != 1e6 || len(s.LengthsNs) > mostBurstSamples {
			t.Errorf("a stretch has %d intervals of up to %d ns", len(s.LengthsNs), slices.Max(s.LengthsNs))
		}
	}
	low, high := encode(1e9), encode(150e9)
	if diff := cmp.Diff([][]code{{low, high}, {high, low}}, steps); diff != "" {
		t.Error(diff)
	}
}

func TestNamesThatLookLikeGlobsAreDrawn(t *testing.T) {
	names := []string{`!a`, `b[`, `c*`, `d\`, `e?`}
	var recording capturetest.Recording
	for _, name := range names {
		recording.Series = append(recording.Series, fleettest.Sampled(schema.Series{Counter: name}, "dev", fleettest.Every(time.Second, 0, 3*time.Second), fleettest.Steady(5)))
	}
	dir := t.TempDir()
	capturetest.Write(t, dir, recording)
	drawn := lists.Filter(reportOf(t, dir, query.Selection{}).lines, func(l *line) bool { return len(l.stretches) == 1 })
	if len(drawn) != len(names) {
		t.Errorf("%d of %d series are drawn", len(drawn), len(names))
	}
}

func TestCodesKeepThreeDigits(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	rates := []float64{1, 999.4, 999.6, 1000, 1e15, 0.001, 1.5e29}
	for range 1000 {
		rates = append(rates, math.Pow(10, random.Float64()*50-20))
	}
	for _, rate := range rates {
		n := int(encode(rate) - firstRate)
		got := strconv.FormatFloat(float64(100+n%900)*math.Pow10(n/900-32), 'e', 2, 64)
		if want := strconv.FormatFloat(rate, 'e', 2, 64); got != want {
			t.Errorf("%v comes back as %s", rate, got)
		}
	}
}

func TestAStepEvensOutTheRates(t *testing.T) {
	c, err := query.Open(t.Context(), lateRing(2*time.Second).Write(t))
	check(t, err)
	r, err := read(t.Context(), c, query.Selection{Hosts: []string{"node01"}, Counters: []string{"tx_bytes"}}, query.Shape{Step: 200 * time.Millisecond})
	check(t, err)
	// Each window holds 60 ms at 160 Gb/s.
	if rates := slices.Compact(r.lines[0].stretches[0].Rates); !slices.Equal(rates, []code{encode(48e9)}) {
		t.Errorf("the rates have the codes %v", rates)
	}
}

func TestALongJobKeepsItsTellingSteps(t *testing.T) {
	// Of 700 steps, one takes 300 ms and not 200.
	const length, pausedAt = 140 * time.Second, 100 * time.Second
	ring := lateRing(length)
	usual := ring.NIC
	ring.NIC = func(host, port int, n *fleettest.NIC) {
		usual(host, port, n)
		paused := func(rate fleettest.Rate) fleettest.Rate {
			return func(at time.Duration) float64 { return rate(max(min(at, pausedAt), at-100*time.Millisecond)) }
		}
		n.Tx, n.Rx = paused(n.Tx), paused(n.Rx)
	}
	ring.Recording = func(_ int, r *capturetest.Recording) { r.Series = r.Series[:2] }
	steps := reportOf(t, ring.Write(t), query.Selection{}).jobData[0]
	detailed := lists.Filter(steps.Bars, func(b *barData) bool { return b.Rows != nil })
	if len(steps.Bars) < 698 || len(detailed) != 20 || steps.Bars[steps.First-1].Rows == nil {
		t.Fatalf("of %d steps, %d are kept in detail", len(steps.Bars), len(detailed))
	}
	if !slices.ContainsFunc(detailed, func(b *barData) bool { return b.Length > 0.29 && slices.Max(b.Rows[0]) == encode(160e9) }) {
		t.Error("the slowest step is not among them")
	}
}
