package live_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

var fiveSeconds = live.Options{Window: 5 * time.Second}

func tx(at func(int64) uint64) counter { return bytesOf("nic/1", "tx_bytes", at) }

func txOf(v *live.View, host int) *live.Series { return v.Hosts[host].Ports[0].Tx }

func TestFiguresHoldThroughRotationAndDeletion(t *testing.T) {
	c := newCluster(t, query.Selection{}, fiveSeconds)
	if v := c.poll(); len(v.Problems) != 1 || !strings.Contains(v.Problems[0].Error(), "no samples yet") {
		t.Errorf("an empty folder has the problems %v", v.Problems)
	}
	c.record("node1", sink.Options{Rotate: 2 * time.Second}, tx(bursty))
	var v *live.View
	for range 6 {
		v = c.run(3)
		finished, _ := filepath.Glob(filepath.Join(c.dir, "*.parquet"))
		for i := 0; i < len(finished)-1; i++ {
			c.check(os.Remove(finished[i]))
		}
	}
	s := txOf(v, 0)
	near(t, "the peak", s.Window.Peak, 23e9)
	near(t, "the mean", s.Window.Mean, 3.68e9)
	near(t, "the total", s.Totals.Increase, 18*3.68e9)
	near(t, "the time above half the link", s.Totals.BusySeconds[0], 18*0.08)
	near(t, "the time above 90% of the link", s.Totals.BusySeconds[1], 18*0.08)
	if len(v.Problems) > 0 {
		t.Errorf("problems: %v", v.Problems)
	}
}

func TestTotalsRiseEvenlyAndNeverFall(t *testing.T) {
	c := newCluster(t, query.Selection{}, fiveSeconds)
	start, before := c.now, 0.0
	r := c.record("node1", sink.Options{}, tx(steady(1)))
	for second := range 30 {
		r.lagNs, r.silent = int64(second%3)*400*ms, second > 12 && second < 20 // the lumps are of unequal size, and then held up
		s := txOf(c.run(1), 0)
		for now := c.now; now.Sub(c.now) < time.Second; now = now.Add(70 * time.Millisecond) {
			got := s.TotalsAt(now).Increase
			if got < before {
				t.Fatalf("after %v, the total fell from %g to %g", now.Sub(start), before, got)
			}
			if before = got; second > 2 && second < 12 || second > 22 {
				near(t, "the total", got, float64(now.Sub(start)-2*time.Second))
			}
		}
	}
}

func TestAPeakLeavesTheWindow(t *testing.T) {
	c := newCluster(t, query.Selection{}, fiveSeconds)
	burstNs := c.now.UnixNano() + 1500*ms
	c.record("node1", sink.Options{}, tx(func(ns int64) uint64 { return uint64(20 * min(max(ns-burstNs, 0), ms)) }))
	near(t, "the peak after 4.5 s", txOf(c.run(6), 0).Window.Peak, 20e9)
	s := txOf(c.run(2), 0)
	near(t, "the peak after 6.5 s", s.Window.Peak, 0)
	near(t, "the minute's peak", s.Minute.Peak, 20e9)
	near(t, "the minute's mean", s.Minute.Mean, 20e6/8)
	near(t, "the time above half the link", s.Totals.BusySeconds[0], 0.001)
	near(t, "the time above 90% of the link", s.Totals.BusySeconds[1], 0)
}

func TestWhatCameBeforeTheStartHasAPeakButNoTotal(t *testing.T) {
	c := newCluster(t, query.Selection{}, live.Options{Window: time.Minute})
	start := c.now
	c.now = start.Add(-20 * time.Second)
	c.record("node1", sink.Options{}, tx(func(ns int64) uint64 { return uint64(3 * min(ns, start.UnixNano()-10_000*ms)) }))
	for range 22 {
		c.write()
	}
	s := txOf(c.poll(), 0)
	near(t, "the peak", s.Window.Peak, 3e9)
	near(t, "the total", s.Totals.Increase, 0)
}

func TestHostsJoinDieReturnAndEnd(t *testing.T) {
	c := newCluster(t, query.Selection{}, fiveSeconds)
	c.record("node10", sink.Options{}, tx(steady(1)))
	c.run(2)
	dying := c.record("node2", sink.Options{}, tx(steady(2)))
	v := c.run(3)
	if v.Hosts[0].Name != "node2" || v.Hosts[0].Stale(c.now) || !txOf(v, 1).Stale(c.now.Add(6*time.Second)) {
		t.Fatalf("node2 must be first and live, and a view must expire by itself: %+v", v.Hosts[0])
	}
	dying.silent = true
	v = c.run(6)
	if !v.Hosts[0].Stale(c.now) || v.Hosts[0].Ended || v.Hosts[1].Stale(c.now) {
		t.Errorf("just node2 must be stale: %+v, %+v", v.Hosts[0], v.Hosts[1])
	}
	near(t, "the age", c.now.Sub(v.Hosts[0].Last).Seconds(), 6)

	second := c.record("node2", sink.Options{}, tx(steady(4)))
	v = c.run(2)
	near(t, "the mean, without the time that has no samples", txOf(v, 0).Window.Mean, 4e9)
	near(t, "the total of both recordings", txOf(v, 0).Totals.Increase, 3*2e9+2*4e9)
	c.check(second.files.Close())
	if h := c.poll().Hosts[0]; !h.Ended || !h.Stale(c.now) {
		t.Errorf("after the end: %+v", h)
	}
}

func TestOfTwoRecordingsAtOnceTheEarlierCountsUntilItStops(t *testing.T) {
	for name, stop := range map[string]func(*recorder) error{
		"it ends": func(r *recorder) error { return r.files.Close() },
		"it dies": func(*recorder) error { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, query.Selection{}, fiveSeconds)
			coarse := c.record("node1", sink.Options{}, tx(bursty))
			coarse.intervalNs = 100 * ms
			c.run(3)
			c.record("node1", sink.Options{}, tx(bursty))
			near(t, "the coarse peak", txOf(c.run(8), 0).Window.Peak, 3.68e9)
			coarse.silent = true
			c.check(stop(coarse))
			s := txOf(c.run(9), 0)
			near(t, "the fine peak", s.Window.Peak, 23e9)
			near(t, "the total", s.Totals.Increase, 20*3.68e9)
		})
	}
}

func TestARecordingFromTheFutureHidesNoLiveOne(t *testing.T) {
	for name, test := range map[string]struct {
		ahead            time.Duration
		ends, seenBefore bool
	}{
		"an hour, ended":               {time.Hour, true, false},
		"an hour, ended, seen running": {time.Hour, true, true},
		"a year, killed":               {365 * 24 * time.Hour, false, false},
		"half a minute, seen running":  {30 * time.Second, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, query.Selection{}, live.Options{Window: 5 * time.Second, Diagnose: true})
			wrong := c.record("node1", sink.Options{}, tx(steady(7)))
			wrong.aheadNs = int64(test.ahead)
			for range 3 {
				if c.write(); test.seenBefore {
					c.poll()
				}
			}
			if wrong.silent = true; test.ends {
				c.check(wrong.files.Close())
			}
			before := txOf(c.poll(), 0).Totals.Increase
			c.record("node1", sink.Options{}, tx(steady(2)))
			v := c.run(10)
			near(t, "the mean", txOf(v, 0).Window.Mean, 2e9)
			near(t, "the total", txOf(v, 0).Totals.Increase-before, 10*2e9)
			if h := v.Hosts[0]; h.Stale(c.now) || h.Behind != 0 || len(v.Problems) != 1 || !strings.Contains(v.Problems[0].Error(), "node1: recording id0 is left out") {
				t.Errorf("got the host %+v and the problems %v", h, v.Problems)
			}
		})
	}
}

func TestAClockThatIsOffIsNoOldData(t *testing.T) {
	c := newCluster(t, query.Selection{}, fiveSeconds)
	for i, name := range []string{"ahead", "behind"} {
		c.record(name, sink.Options{}, tx(steady(1))).aheadNs = int64(1-2*i) * int64(time.Hour)
	}
	v := c.run(5)
	for i, h := range v.Hosts {
		if near(t, h.Name+"'s hours behind", h.Behind.Hours(), float64(2*i-1)); h.Stale(c.now) {
			t.Errorf("%s is stale", h.Name)
		}
		near(t, h.Name+"'s mean", txOf(v, i).Window.Mean, 1e9)
		c.recorders[i].silent = true
	}
	for _, h := range c.run(6).Hosts {
		if !h.Stale(c.now) {
			t.Errorf("%s is not stale 6 s after its last sample", h.Name)
		}
	}
}

func TestAResetIsNoPeak(t *testing.T) {
	c := newCluster(t, query.Selection{}, fiveSeconds)
	c.record("node1", sink.Options{}, tx(func(ns int64) uint64 { return uint64(2 * (ns % (1500 * ms))) }))
	s := txOf(c.run(8), 0)
	near(t, "the peak", s.Window.Peak, 2e9)
	near(t, "the mean", s.Window.Mean, 2e9)
}

func TestAPortThatHasGoneGoesStaleAndIsThenForgotten(t *testing.T) {
	c := newCluster(t, query.Selection{}, fiveSeconds)
	r := c.record("node1", sink.Options{}, tx(steady(1)), bytesOf("other/1", "tx_bytes", steady(1)))
	r.intervalNs = 100 * ms
	c.run(2)
	r.counters = r.counters[:1]
	if ports := c.run(6).Hosts[0].Ports; ports[0].Stale(c.now) || !ports[1].Stale(c.now) {
		t.Errorf("just the second port must be stale: %+v, %+v", ports[0], ports[1])
	}
	if ports := c.run(62).Hosts[0].Ports; len(ports) != 1 {
		t.Errorf("%d ports are left", len(ports))
	}
}

func TestSelection(t *testing.T) {
	c := newCluster(t, query.Selection{Hosts: []string{"node[1-2]"}, Counters: []string{"tx_bytes"}, Labels: []string{"job=a*"}},
		live.Options{Window: time.Second, LinkBitsPerSecond: 16e9})
	record := func(host, job string) {
		r := c.record(host, sink.Options{}, bytesOf("eth0", "net.tx_bytes", steady(2)), bytesOf("eth0", "net.rx_bytes", steady(2)))
		r.progress.Recording.Labels = map[string]string{"job": job}
	}
	record("node3", "a1")
	if v := c.run(1); len(v.Hosts) != 0 || len(v.Problems) != 1 || !strings.Contains(v.Problems[0].Error(), "node3") {
		t.Errorf("got the hosts %v and the problems %v", v.Hosts, v.Problems)
	}
	record("node1", "b")
	record("node2", "a2")
	v := c.run(2)
	if len(v.Hosts) != 1 || v.Hosts[0].Name != "node2" || len(v.Hosts[0].Ports[0].Series) != 1 {
		t.Fatalf("got the hosts %+v", v.Hosts)
	}
	near(t, "the time above 90% of the link that was given", txOf(v, 0).Totals.BusySeconds[1], 2)
}

func TestADamagedFileAddsNothing(t *testing.T) {
	c := newCluster(t, query.Selection{}, fiveSeconds)
	c.record("node1", sink.Options{}, tx(steady(1)))
	damaged := c.record("node2", sink.Options{}, tx(bursty))
	c.write()
	c.check(damaged.files.Close())
	damaged.silent = true
	paths, _ := filepath.Glob(filepath.Join(c.dir, "node2*.parquet"))
	data, err := os.ReadFile(paths[0])
	c.check(err)
	data[len(data)/4] ^= 1
	c.check(os.WriteFile(paths[0], data, 0o666))
	v := c.run(2)
	if len(v.Hosts) != 1 || len(v.Problems) != 1 || !strings.Contains(v.Problems[0].Error(), paths[0]) {
		t.Errorf("got %d hosts and the problems %v", len(v.Hosts), v.Problems)
	}
}

func TestAReceiverGivesTheSameFigures(t *testing.T) {
	var v *live.View
	receiver := live.NewReceiver(live.Options{Window: 5 * time.Second, Details: true, Diagnose: true}, func(latest *live.View) { v = latest })
	gauge := counter{schema.Series{Device: "nic/1", Counter: "queue", Kind: schema.Gauge}, func(int64) uint64 { return 7 }}
	r := &recorder{counters: []counter{tx(bursty), gauge}, intervalNs: ms, nextNs: time.Now().Truncate(time.Second).UnixNano()}
	for range 8 {
		if err := r.commit(receiver, r.nextNs+1000*ms); err != nil {
			t.Fatal(err)
		}
	}
	s := txOf(v, 0)
	near(t, "the peak", s.Window.Peak, 23e9)
	near(t, "the total", s.Totals.Increase, 8*3.68e9)
	near(t, "the gauge", v.Hosts[0].Ports[0].Series[0].Window.Mean, 7)
	near(t, "the last whole second", s.History[59], 3.68e9)
	if !math.IsNaN(s.History[0]) {
		t.Errorf("a second before the first sample has the rate %g", s.History[0])
	}
}

func TestAReceiverRemembersAPortThatWentSilentAndWhatHappened(t *testing.T) {
	var v *live.View
	receiver := live.NewReceiver(live.Options{Window: 5 * time.Second, Diagnose: true}, func(latest *live.View) { v = latest })
	all := []counter{tx(steady(1)), bytesOf("other/1", "tx_bytes", steady(1))}
	r := &recorder{intervalNs: 10 * ms, nextNs: time.Now().UnixNano()}
	for second := range 30 {
		r.counters, r.progress.Events = all, nil
		if second >= 3 && second < 25 {
			r.counters = all[:1]
		}
		if second == 3 {
			r.progress.Events = []schema.Event{{TimeNs: r.nextNs, Kind: schema.PortChanged, Device: "nic/1"}}
		}
		if err := r.commit(receiver, r.nextNs+1000*ms); err != nil {
			t.Fatal(err)
		}
		if ports := v.Hosts[0].Ports; len(ports) != 2 || second == 20 && !ports[1].Stale(v.Time) {
			t.Fatalf("after %d s, the ports are %+v", second, ports)
		}
		if second == 28 {
			time.Sleep(2 * time.Second) // until the next diagnosis is due
		}
	}
	near(t, "the total, with what it sent in silence", v.Hosts[0].Ports[1].Tx.Totals.Increase, 30e9)
	if got := said(v); len(got) != 1 || !strings.HasPrefix(got[0], "change") {
		t.Errorf("found %v", got)
	}
}
