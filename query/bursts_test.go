package query_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// burstsOf returns the bursts series by series.
func burstsOf(t *testing.T, c *query.Capture, selection query.Selection, threshold query.Threshold) (bursts []query.Burst, summaries []query.BurstSummary) {
	t.Helper()
	summaries = must(c.BurstsWith(t.Context(), selection, query.BurstOptions{Threshold: threshold}, func(b query.Burst) error {
		bursts = append(bursts, b)
		return nil
	}))(t)
	slices.SortStableFunc(bursts, func(a, b query.Burst) int {
		return strings.Compare(a.Series.Host+a.Series.Device+a.Series.Counter, b.Series.Host+b.Series.Device+b.Series.Counter)
	})
	return bursts, summaries
}

// burstyPort sends 8 Gb/s for 2 ms in every 100 ms, from 10 ms on, for 3 s.
func burstyPort(bitsPerSecond int64) capturetest.Recording {
	other := func(device, counter string, group schema.Group, stream int, samples []capturetest.Sample) capturetest.Series {
		return capturetest.Series{Series: schema.Series{Device: device, Counter: counter, Group: group, Unit: schema.Packets, Stream: stream}, Samples: samples}
	}
	r := recordingOf("a", ms,
		txBytes("d", sampled(0, 3*second, ms, bursting(10*ms, 2*ms, 100*ms))),
		other("d", "pauses", schema.Congestion, 0, sampled(0, 3*second, ms, bursting(11*ms, ms, 200*ms))),
		other("d", "just_after", schema.Congestion, 0, sampled(0, 3*second, ms, bursting(12*ms, ms, 100*ms))),
		other("d", "slow_errors", schema.Errors, 1, sampled(0, 3*second, second, bursting(1500*ms, 1, 10*second))),
		other("d", "no_group", "", 0, sampled(0, 3*second, ms, steady)),
		other("e", "other_port", schema.Errors, 0, sampled(0, 3*second, ms, steady)))
	r.Streams = append(r.Streams, schema.Stream{ID: 1, IntervalNs: second})
	r.Ports = []schema.Port{{Device: "d", BitsPerSecond: bitsPerSecond}}
	return r
}

func TestBurstsAndWhatMovedWithThem(t *testing.T) {
	c := openWith(t, []schema.Mark{{TimeNs: epoch + 2*second, Name: "late"}}, burstyPort(10e9))
	bursts, summaries := burstsOf(t, c, query.Selection{}, query.Threshold{})
	if len(bursts) != 30 || len(summaries) != 1 {
		t.Fatalf("%d bursts in %d series, want 30 in 1", len(bursts), len(summaries))
	}
	for i, b := range bursts {
		moved, near, phase := "[]", "[]", ""
		if i%2 == 0 {
			moved = "[{pauses packets 1000000}]"
		}
		switch i / 10 {
		case 1:
			near = "[{slow_errors packets 1}]"
		case 2:
			phase = "late"
		}
		got := fmt.Sprintln(b.Start.Sub(at(0)), b.End.Sub(b.Start), b.Peak, b.Delta, b.Phase, b.Moved, b.Near)
		if want := fmt.Sprintln(time.Duration(10*ms+int64(i)*100*ms), "2ms", 1e9, 2000000, phase, moved, near); got != want {
			t.Errorf("got  %swant %s", got, want)
		}
	}
	s := summaries[0]
	if got, want := fmt.Sprint(s.Threshold, s.Count, s.Shortest, s.Mean, s.Longest, s.TimeShare, s.DeltaShare), "6.25e+08 30 2ms 2ms 2ms 0.02 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestThresholds(t *testing.T) {
	linked, linkless := open(t, burstyPort(10e9)), open(t, burstyPort(0))
	for _, c := range []struct {
		capture   *query.Capture
		selection query.Selection
		threshold query.Threshold
		rate      float64
		count     int64
	}{
		{linkless, query.Selection{}, query.Threshold{}, 0.5e9, 30},
		{linked, query.Selection{Counters: []string{"pauses"}}, query.Threshold{}, 0.5e9, 15},
		{linked, query.Selection{}, query.Threshold{Kind: query.ShareOfFull, Value: 0.9}, 1.125e9, 0},
		{linked, query.Selection{}, query.Threshold{Kind: query.BitsPerSecond, Value: 4e9, Below: true}, 0.5e9, 31},
		{linked, query.Selection{From: at(111 * ms), To: at(311 * ms)}, query.Threshold{Kind: query.UnitsPerSecond}, 0, 3},
	} {
		if _, s := burstsOf(t, c.capture, c.selection, c.threshold); s[0].Threshold != c.rate || s[0].Count != c.count {
			t.Errorf("%+v: %d beyond %v, want %d beyond %v", c.threshold, s[0].Count, s[0].Threshold, c.count, c.rate)
		}
	}
	bits := query.Threshold{Kind: query.BitsPerSecond, Value: 1}
	if _, s := burstsOf(t, linked, query.Selection{Counters: []string{"tx_bytes", "pauses"}}, bits); s[0].Count != 30 || !math.IsNaN(s[1].Threshold) {
		t.Errorf("bits a second apply to packets: %+v", s)
	}
	if _, err := linkless.BurstsWith(t.Context(), query.Selection{}, query.BurstOptions{Threshold: query.Threshold{Kind: query.ShareOfFull, Value: 0.5}}, nil); !usage.Is(err) {
		t.Errorf("a share of an unknown speed gives %v", err)
	}
}

func TestBurstOptions(t *testing.T) {
	c, above := open(t, burstyPort(10e9)), query.Threshold{Kind: query.UnitsPerSecond, Value: 1e8}
	for _, test := range []struct {
		options query.BurstOptions
		// want has the number of bursts, and the first one's length, peak, increase and what moved with it.
		want string
	}{
		{query.BurstOptions{Join: 97 * time.Millisecond, MinLength: 2 * time.Millisecond}, "30 2ms 1e+09 2000000 [{pauses packets 1000000}]"},
		{query.BurstOptions{MinLength: 3 * time.Millisecond}, "0"},
		{query.BurstOptions{Join: 98 * time.Millisecond, MinLength: time.Second},
			"1 2.902s 1e+09 60000000 [{just_after packets 29000000} {pauses packets 15000000} {slow_errors packets 1}]"},
		{query.BurstOptions{Step: 10 * time.Millisecond}, "30 10ms 2e+08 2000000 [{just_after packets 1000000} {pauses packets 1000000}]"},
		{query.BurstOptions{Step: 10 * time.Millisecond, Join: 90 * time.Millisecond},
			"1 2.91s 2e+08 60000000 [{just_after packets 30000000} {pauses packets 15000000} {slow_errors packets 1}]"},
		{query.BurstOptions{Step: 700 * time.Millisecond}, "0"},
	} {
		var first string
		test.options.Threshold = above
		summaries := must(c.BurstsWith(t.Context(), query.Selection{}, test.options, func(b query.Burst) error {
			if first == "" {
				first = fmt.Sprintf(" %v %.4g %v %v", b.End.Sub(b.Start), b.Peak, b.Delta, b.Moved)
			}
			return nil
		}))(t)
		if got := fmt.Sprint(summaries[0].Count) + first; got != test.want {
			t.Errorf("%+v:\ngot  %s\nwant %s", test.options, got, test.want)
		}
	}
}
