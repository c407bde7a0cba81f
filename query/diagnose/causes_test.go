package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A wrappedJob has four hosts. Each of its 30 steps computes for 100 ms, and then all send for 100 ms
// at once, so that the traffic shows nobody waiting. Times are in milliseconds.
type wrappedJob struct {
	// pauseMs of silence come before step 20, and silentMs after the last step.
	pauseMs, silentMs int64
	// signal is at 1, or counts all of the time, on node2 during those.
	signal string
	// exits has when each host's command ends, from the start of the last silence, and how. Without it none does.
	exits [][2]int64
}

func (w wrappedJob) record(t *testing.T) *query.Capture {
	const epochNs, steps, stepMs, pauseAt = int64(1_800_000_000e9), 30, 200, 20 * 200
	dir, lastSilence := t.TempDir(), steps*stepMs+w.pauseMs
	for host := range 4 {
		r := capturetest.Recording{
			Recording: schema.Recording{Host: fmt.Sprint("node", host), Command: []string{"train"}},
			Streams:   []schema.Stream{{Device: "mlx5_0/1", IntervalNs: 1e6}, {ID: 1, Device: "host", IntervalNs: 1e8}},
		}
		endMs := lastSilence + w.silentMs
		if w.exits != nil {
			endMs = lastSilence + w.exits[host][0]
			r.Events = []schema.Event{{TimeNs: epochNs + endMs*1e6, Kind: schema.CommandExited, Status: int(w.exits[host][1])}}
		}
		isSilence := func(ms int64) bool { return ms >= pauseAt && ms < pauseAt+w.pauseMs || ms >= lastSilence }
		add := func(facts schema.Series, everyMs int64, level func(ms int64) uint64) {
			s, total := capturetest.Series{Series: facts}, uint64(0)
			for ms := int64(0); ms <= endMs; ms += everyMs {
				value := total
				if total += level(ms) * uint64(everyMs) * 1000; facts.Kind == schema.Gauge {
					value = level(ms)
				}
				s.Samples = append(s.Samples, capturetest.Sample{TimeNs: epochNs + ms*1e6, Value: value})
			}
			r.Series = append(r.Series, s)
		}
		for _, counter := range []string{"tx_bytes", "rx_bytes"} {
			add(schema.Series{Device: "mlx5_0/1", Counter: counter, Kind: schema.Counter, Group: schema.Traffic, Unit: schema.Bytes}, 1, func(ms int64) uint64 {
				if isSilence(ms) || ms%stepMs < stepMs/2 {
					return 0
				}
				return 10_000
			})
		}
		for _, counter := range []string{hostsignal.Stopped, hostsignal.IOWait} {
			facts, _ := hostsignal.Describe("host", counter)
			facts.Stream = 1
			add(facts, 100, func(ms int64) uint64 {
				if host == 2 && counter == w.signal && isSilence(ms) {
					return 1
				}
				return 0
			})
		}
		capturetest.Write(t, dir, r)
	}
	c, err := query.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestWhatOnlyCommandsAndSignalsShow(t *testing.T) {
	all := func(ms, status int64) [][2]int64 {
		return [][2]int64{{ms, status}, {ms, status}, {ms, status}, {ms, status}}
	}
	for name, c := range map[string]struct {
		job  wrappedJob
		want string
	}{
		"it ends well":                   {wrappedJob{exits: all(300, 0)}, ""},
		"it writes its results for long": {wrappedJob{signal: hostsignal.IOWait, exits: all(70_000, 0)}, ""},
		"it fails to write them":         {wrappedJob{exits: all(5000, 1)}, ""},
		"one host is still writing them": {wrappedJob{exits: [][2]int64{{300, 0}, {300, 0}, {9000, 143}, {300, 0}}}, ""},
		"it is cancelled":                {wrappedJob{exits: all(50, 143)}, ""},
		"it is cancelled, and dawdles":   {wrappedJob{exits: [][2]int64{{800, 1}, {700, 1}, {100, 1}, {900, 1}}}, ""},

		"a deadlock is cancelled":       {wrappedJob{exits: all(5000, 143)}, "hang [] "},
		"a deadlock times out":          {wrappedJob{exits: all(70_000, 1)}, "hang [] "},
		"a deadlock outlasts the files": {wrappedJob{silentMs: 5000}, "hang [] "},
		"a rank is stopped":             {wrappedJob{silentMs: 1500, signal: hostsignal.Stopped}, "hang [node2] stopped"},
		"a rank is killed, and all die": {wrappedJob{exits: [][2]int64{{40, 1}, {90, 1}, {30, 137}, {20, 1}}}, "hang [node2] exited"},
		"a stall has no culprit":        {wrappedJob{pauseMs: 2000, exits: all(300, 0)}, "stall [] "},
		"storage names it":              {wrappedJob{pauseMs: 2000, signal: hostsignal.IOWait, exits: all(300, 0)}, "stall [node2] io-wait"},
	} {
		t.Run(name, func(t *testing.T) {
			capture := c.job.record(t)
			selections := []query.Selection{{}}
			if _, end := capture.Span(); strings.HasPrefix(c.want, "hang") && c.job.silentMs > 0 {
				selections = append(selections, query.Selection{From: end.Add(-time.Second)})
			}
			for _, selection := range selections {
				l, err := Steps(t.Context(), capture, selection)
				if err != nil {
					t.Fatal(err)
				}
				var got []string
				for _, f := range l.Findings {
					got = append(got, fmt.Sprintf("%s %v %s", f.Kind, f.Hosts, f.Job.Cause.Kind))
				}
				if strings.Join(got, ", ") != c.want {
					t.Errorf("from %v: got %q, want %q", selection.From, got, c.want)
				}
			}
		})
	}
}
