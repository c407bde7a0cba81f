package query_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// changingPort carries 100 Gb/s on a link of 200 until untilNs, and then has other facts.
func changingPort(untilNs int64, then schema.Port, bytesPerNsThen uint64) capturetest.Recording {
	r := recordingOf("a", 10*ms, txBytes("d", sampled(0, 6*second, 10*ms, func(ns int64) uint64 {
		return uint64(min(ns, untilNs))*25/2 + uint64(max(ns-untilNs, 0))*bytesPerNsThen
	})))
	r.GroupCuts, r.Ports = r.GroupCuts[:5], []schema.Port{{Device: "d", State: "ACTIVE", BitsPerSecond: 200e9}}
	r.Commit = func(endNs int64, p *schema.Progress) {
		if endNs > epoch+untilNs && p.Ports[0] != then {
			p.Ports[0], p.Events = then, []schema.Event{{TimeNs: epoch + untilNs, Kind: schema.PortChanged, Device: "d"}}
		}
	}
	return r
}

func TestLinkThatGoesDown(t *testing.T) {
	r := changingPort(3500*ms, schema.Port{Device: "d", State: "DOWN", BitsPerSecond: 40e9}, 0)
	for _, cuts := range [][]int64{nil, {epoch + 2*second, epoch + 4*second}} {
		r.FileCuts = cuts
		c := open(t, r)
		for to, want := range map[int64]string{2 * second: "0.5 [] ACTIVE 0", 3400 * ms: "0.5 [] ACTIVE 0", 5 * second: "0.35 [] DOWN 1"} {
			row, covered := must(c.Summarize(t.Context(), query.Selection{To: at(to)}, query.Shape{}))(t)[0], must(c.Coverage(query.Selection{To: at(to)}))(t).Recordings[0]
			if got := fmt.Sprintf("%.6g %v %s %d", row.Mean/row.Full(), row.Notes, covered.Ports[0].State, len(covered.Events)); got != want {
				t.Errorf("to %d, files cut at %v: got %s, want %s", to, cuts, got, want)
			}
		}
	}
}

func TestLinkThatSlowsDown(t *testing.T) {
	// It then carries 40 Gb/s, or 56, on a link of 50.
	for bytesPerNs, above := range map[uint64]bool{5: false, 7: true} {
		marks := []schema.Mark{{TimeNs: epoch + 3*second, Name: "slow"}}
		c := openWith(t, marks, changingPort(3*second, schema.Port{Device: "d", State: "ACTIVE", BitsPerSecond: 50e9}, bytesPerNs))
		if r := onlyRow(t, c, query.Shape{}); r.LinkBitsPerSecond != 125e9 || slices.Contains(r.Notes, query.NoteAboveLinkSpeed) != above {
			t.Errorf("the whole has a link of %d and the notes %v", r.LinkBitsPerSecond, r.Notes)
		}
		if rows := must(c.Summarize(t.Context(), query.Selection{}, query.Shape{ByPhase: true}))(t); rows[0].LinkBitsPerSecond != 200e9 || rows[1].LinkBitsPerSecond != 50e9 {
			t.Errorf("the phases are %+v", rows)
		}
		bursts, _ := burstsOf(t, c, query.Selection{}, query.Threshold{Kind: query.ShareOfFull, Value: 0.75})
		if len(bursts) != 1 || !bursts[0].Start.Equal(at(3*second)) || bursts[0].Threshold != 0.75*50e9/8 {
			t.Errorf("the bursts above 75%% are %+v", bursts)
		}
		c.UseLinkSpeed(400e9)
		if r := onlyRow(t, c, query.Shape{}); r.LinkBitsPerSecond != 400e9 || len(r.Notes) > 0 {
			t.Errorf("overridden, it has a link of %d and the notes %v", r.LinkBitsPerSecond, r.Notes)
		}
	}
}

func TestPaceThatChanges(t *testing.T) {
	samples := slices.Concat(sampled(0, 2400*ms, ms, steady), sampled(3*second, 6*second, second, steady), sampled(6700*ms, 9*second, ms, steady))
	r := recordingOf("a", ms, txBytes("d", samples))
	r.Commit = func(endNs int64, p *schema.Progress) {
		if p.Streams[0].IntervalNs = ms; endNs > epoch+2400*ms && endNs <= epoch+6*second {
			p.Streams[0].IntervalNs = second
		}
	}
	r.GroupCuts = r.GroupCuts[:9]
	c := open(t, r)
	if row := onlyRow(t, c, query.Shape{}); fmt.Sprint(row.Seconds, row.Min, row.Max, row.Notes, row.Resolution) != "9 1e+09 1e+09 [] 1s" {
		t.Errorf("got %+v", row)
	}
	for _, selection := range []query.Selection{{To: at(2 * second)}, {From: at(7 * second)}} {
		if row := must(c.Summarize(t.Context(), selection, query.Shape{}))(t)[0]; row.Resolution != time.Millisecond {
			t.Errorf("%+v has a resolution of %v", selection, row.Resolution)
		}
	}
}

// An answer waits for the samples that settle it, so the range ends well before the shorter capture does.
func TestLaterCommitsChangeNoEarlierAnswer(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		const cutNs = 30 * second
		long, seed := randomRecordings(random, append([]schema.Series{{Counter: "tx_bytes", Bits: 40, Group: schema.Traffic, Unit: schema.Bytes}}, allKinds...)), random.Uint64()
		var short []capturetest.Recording
		for i := range long {
			r := &long[i]
			r.GroupCuts, r.FileCuts, r.Unfinished = recordingOf("", 0).GroupCuts[:40], []int64{epoch + (5+random.Int64N(30))*second}, true
			r.Commit = func(endNs int64, p *schema.Progress) {
				facts := rand.New(rand.NewPCG(seed, uint64(min(endNs, epoch+41*second)/(3*second))))
				p.Streams[0].IntervalNs, p.Streams[0].UsualReadNs = paceNs<<facts.IntN(4)/2, facts.Int64N(paceNs)
				p.Ports = []schema.Port{{Device: "d0", BitsPerSecond: 1e9 << facts.IntN(8), State: []string{"ACTIVE", "ACTIVE", "DOWN"}[facts.IntN(3)]}}
				p.Events = []schema.Event{{TimeNs: min(endNs, epoch+41*second) - second/2, Kind: schema.PortChanged, Device: "d0"}}
			}
			prefix := *r
			prefix.GroupCuts, prefix.Series = r.GroupCuts[:cutNs/second], nil
			for _, s := range r.Series {
				s.Samples = slices.DeleteFunc(slices.Clone(s.Samples), func(s capturetest.Sample) bool { return s.TimeNs >= epoch+cutNs })
				prefix.Series = append(prefix.Series, s)
			}
			short = append(short, prefix)
		}
		before, after := open(t, short...), open(t, long...)
		selection := query.Selection{From: at(random.Int64N(8 * second)), To: at(10*second + random.Int64N(4*second))}
		answers := func(c *query.Capture) (all []any) {
			for _, shape := range []query.Shape{{}, {SumDevices: true}, {SumHosts: true, Step: time.Second}} {
				all = append(all, must(c.Summarize(t.Context(), selection, shape, percentiles...))(t))
			}
			bursts, summaries := burstsOf(t, c, selection, query.Threshold{})
			return append(all, bursts, summaries, must(c.Coverage(selection))(t).Recordings[0].Ports)
		}
		if diff := cmp.Diff(answers(before), answers(after), sameAnswer); diff != "" {
			t.Errorf("-before +after:\n%s", diff)
		}
	})
}

func TestUnknownRateIsNotZero(t *testing.T) {
	for _, later := range []uint64{0, 1} {
		series := txBytes("d", sampled(0, 20*second, 100*ms, func(ns int64) uint64 { return uint64(min(ns/second, 1)*1000) + later*uint64(ns/(15*second)) }))
		series.RefreshNs = 2 * second
		for _, shape := range []query.Shape{{}, {Step: time.Second}} {
			r := onlyRow(t, open(t, recordingOf("a", 100*ms, series)), shape)
			if r.Delta.Uint64() != 1000+later || !math.IsNaN(r.Mean) || !math.IsNaN(r.Max) || !slices.Contains(r.Notes, query.NoteUnknownRate) {
				t.Errorf("got %+v", r)
			}
		}
	}
}

func TestFileFromTheFarFutureIsPassedOver(t *testing.T) {
	samples := sampled(0, second, 100*ms, steady)
	c := open(t, recordingOf("a", 100*ms, txBytes("d", samples)), recordingOf("b", 100*ms, txBytes("d", append(samples[:2:2], capturetest.Sample{TimeNs: 1<<62 + 1}))))
	if r, problems := onlyRow(t, c, query.Shape{}), c.Problems(); r.Host != "a" || len(problems) != 1 || !strings.Contains(problems[0].Error(), "2116") {
		t.Errorf("got %+v and %v", r, problems)
	}
}

func TestMachinesWithOneName(t *testing.T) {
	machine := func(id, guid string, startNs int64, bytes uint64) capturetest.Recording {
		r := recordingOf("localhost", second, txBytes("d", []capturetest.Sample{{TimeNs: epoch + startNs}, {TimeNs: epoch + startNs + second, Value: bytes}}))
		r.ID, r.Ports = id, []schema.Port{{Device: "d", GUID: guid}}
		return r
	}
	for want, recordings := range map[string][]capturetest.Recording{
		"localhost@0a01 1500 localhost@0a02 2000 ": {machine("x", "0a:01", 0, 1000), machine("y", "0a:02", ms, 2000), machine("z", "0a:01", 5*second, 500)},
		"localhost 3000 ":                          {machine("x", "0a:01", 0, 1000), machine("y", "0a:02", 5*second, 2000)}, // a NIC was replaced
	} {
		got := ""
		for _, r := range must(open(t, recordings...).Summarize(t.Context(), query.Selection{Hosts: []string{"localhost"}}, query.Shape{}))(t) {
			got += fmt.Sprint(r.Host, " ", r.Delta, " ")
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestInterfaceBytesServeForAPorts(t *testing.T) {
	port, netdev := txBytes("d", sampled(0, second, 100*ms, steady)), txBytes("eth0", sampled(0, second, 100*ms, steady))
	netdev.Counter = "net.tx_bytes"
	c := open(t, recordingOf("both", 100*ms, port, netdev), recordingOf("netdev", 100*ms, netdev))
	for want, devices := range map[string][]string{"both tx_bytes netdev net.tx_bytes ": nil, "both net.tx_bytes netdev net.tx_bytes ": {"eth0"}} {
		got := ""
		for _, r := range must(c.Summarize(t.Context(), query.Selection{Devices: devices, Counters: []string{"tx_bytes"}}, query.Shape{}))(t) {
			got += r.Host + " " + r.Counter + " "
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMissedReadsMakeUncertain(t *testing.T) {
	c := open(t, recordingOf("a", ms, txBytes("d", slices.Delete(sampled(0, second, ms, bursting(0, 10*ms, 100*ms)), 200, 210))))
	var uncertain []time.Duration
	bursts, _ := burstsOf(t, c, query.Selection{}, query.Threshold{})
	for _, b := range bursts {
		if b.Uncertain {
			uncertain = append(uncertain, b.Start.Sub(at(0)))
		}
	}
	check(t, c.Timeline(t.Context(), query.Selection{}, query.Shape{}, 0, func(_ *query.Series, w query.Window) {
		if w.Uncertain {
			uncertain = append(uncertain, w.Start.Sub(at(0)))
		}
	}))
	if got := fmt.Sprint(uncertain); got != "[199ms 199ms]" {
		t.Errorf("bursts, then windows, are uncertain at %s", got)
	}
}

func TestErrorsCanBeTold(t *testing.T) {
	c := open(t, burstyPort(0))
	for want, selection := range map[error]query.Selection{
		query.ErrNoMatch: {Hosts: []string{"b"}}, query.ErrEmptyRange: {From: at(1), To: at(1)}, query.ErrNoPhase: {Phase: "x"},
		query.ErrNoSamples: {From: at(time.Hour.Nanoseconds())}, query.ErrNoLinkSpeed: {},
	} {
		if _, err := c.BurstsWith(t.Context(), selection, query.BurstOptions{Threshold: query.Threshold{Kind: query.ShareOfFull, Value: 1}}, nil); !errors.Is(err, want) || strings.Contains(err.Error(), "--") {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
