package live_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/ringjob"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/sink"
)

// A haltingJob is a ring of four hosts that runs some steps, and then stands still.
type haltingJob struct {
	// slower stretches the ring's steps of 100 ms.
	slower, steps int64
	// With waitsFor, the others begin the next step, and node2 does not. The job goes on after pause, if that is set.
	waitsFor bool
	pause    time.Duration
	// wrapped gives the recordings a command, and storage a second port that is busy while the job stands still.
	wrapped, storage bool
	// writes has node2 wait for its disk meanwhile.
	writes    bool
	hangAfter time.Duration
}

// start returns the cluster, and when the job falls silent.
func (j haltingJob) start(t *testing.T) (*cluster, time.Time) {
	c := newCluster(t, query.Selection{}, live.Options{Window: time.Second, Diagnose: true, HangAfter: j.hangAfter})
	ring, beganNs := ringjob.New(ringjob.Job{Hosts: 4, Late: none, Slow: none, Stall: 2}), c.now.UnixNano()
	sent := func(ns int64) uint64 {
		return ring.Sent(0, ns) + ring.Sent(1, ns) + ring.Sent(2, ns) + ring.Sent(3, ns)
	}
	// The ring's own clock stops with the last traffic before its stall, or a computing time earlier.
	haltNs := 5000 * ms
	for sent(haltNs-ms) == sent(haltNs) || sent(haltNs) != sent(haltNs+500*ms) {
		haltNs += ms
	}
	for !j.waitsFor && ring.Sent(2, haltNs-ms) == ring.Sent(2, haltNs) {
		haltNs -= ms
	}
	firstNs := haltNs - j.steps*100*ms
	silentNs := beganNs + (haltNs-firstNs)*j.slower
	ringTime := func(ns int64) int64 {
		if j.pause > 0 && ns > silentNs+int64(j.pause) {
			return haltNs + 950*ms + (ns-silentNs-int64(j.pause))/j.slower
		}
		return min(firstNs+(ns-beganNs)/j.slower, haltNs)
	}
	for rank := range 4 {
		counters := []counter{
			bytesOf("nic/1", "tx_bytes", func(ns int64) uint64 { return ring.Sent(rank, ringTime(ns)) }),
			bytesOf("nic/1", "rx_bytes", func(ns int64) uint64 { return ring.Received(rank, ringTime(ns)) }),
		}
		if j.storage {
			counters = append(counters,
				bytesOf("store/1", "tx_bytes", func(ns int64) uint64 { return uint64(max(ns-silentNs, 0)) }),
				bytesOf("store/1", "rx_bytes", steady(0)))
		}
		if j.writes {
			facts, _ := hostsignal.Describe(hostsignal.Device, hostsignal.IOWait)
			counters = append(counters, counter{facts, func(ns int64) uint64 {
				if rank != 2 {
					return 0
				}
				return uint64(max(ns-silentNs, 0) / 1000)
			}})
		}
		r := c.record(fmt.Sprint("node", rank), sink.Options{}, counters...)
		if r.intervalNs = min(2*j.slower, 100) * ms; j.wrapped {
			r.progress.Recording.Command = []string{"train"}
		}
	}
	return c, time.Unix(0, silentNs)
}

func hangs(v *live.View) (all []string) {
	for _, f := range v.Diagnosis.Settled {
		if f.Kind == diagnose.Hang {
			all = append(all, fmt.Sprint(f.Hosts))
		}
	}
	return all
}

// skip lets time pass, up to a moment, with a poll at least every 10 s.
func (c *cluster) skip(until time.Time, each func(*live.View)) {
	for c.now.Before(until) {
		c.now = c.now.Add(min(until.Sub(c.now).Truncate(time.Second), 9*time.Second))
		each(c.run(1))
	}
}

func TestAHangIsSettledOnTimeAndStays(t *testing.T) {
	for name, test := range map[string]struct {
		job   haltingJob
		after time.Duration
		want  string
	}{
		"soon":            {haltingJob{slower: 1, steps: 30, waitsFor: true, hangAfter: 5 * time.Second}, 5 * time.Second, "[node2]"},
		"by default":      {haltingJob{slower: 4, steps: 30, waitsFor: true}, time.Minute, "[node2]"},
		"late":            {haltingJob{slower: 4, steps: 30, waitsFor: true, hangAfter: 3 * time.Minute}, 3 * time.Minute, "[node2]"},
		"steps of 47 s":   {haltingJob{slower: 470, steps: 9, waitsFor: true}, 470 * time.Second, "[node2]"},
		"one host writes": {haltingJob{slower: 2, steps: 30, waitsFor: true, writes: true, hangAfter: 5 * time.Second}, 50 * time.Second, "[node2]"},
		"between steps":   {haltingJob{slower: 1, steps: 30, wrapped: true, hangAfter: 5 * time.Second}, 5 * time.Second, "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			c, silence := test.job.start(t)
			slack := 2*time.Second + test.after/50 // a step is 100 ms give or take 2%
			c.skip(silence.Add(test.after-slack), func(v *live.View) {
				if len(hangs(v)) > 0 {
					t.Fatalf("a hang after %v", c.now.Sub(silence))
				}
			})
			c.skip(silence.Add(test.after+slack), func(*live.View) {})
			stays := func(v *live.View) {
				if !slices.Equal(hangs(v), []string{test.want}) || len(v.Diagnosis.Jobs) != 1 {
					t.Fatalf("after %v, found %v in %d jobs", c.now.Sub(silence), said(v), len(v.Diagnosis.Jobs))
				}
				j, step := v.Diagnosis.Jobs[0], time.Duration(test.job.slower)*100*time.Millisecond
				if (j.Silent-c.now.Sub(silence)).Abs() > time.Second || (j.Step-step).Abs() > step/30 {
					t.Fatalf("after %v, a job with steps of %v is silent for %v", c.now.Sub(silence), j.Step, j.Silent)
				}
			}
			stays(c.poll())
			if test.job.slower > 100 {
				c.skip(c.now.Add(live.LookBack), stays)
				return
			}
			c.skip(c.now.Add(70*time.Second), stays)
		})
	}
}

func TestAHangIsFoundByOneWhoComesLate(t *testing.T) {
	c, silence := haltingJob{slower: 20, steps: 10, waitsFor: true}.start(t)
	c.now = silence.Add(20 * time.Minute).Truncate(time.Second)
	c.write()
	c.poll()
	if v := c.run(1); !slices.Equal(hangs(v), []string{"[node2]"}) {
		t.Errorf("found %v", said(v))
	}
}

func TestASilenceThatIsNoHang(t *testing.T) {
	for name, job := range map[string]haltingJob{
		"the job is done":              {slower: 2, steps: 30, hangAfter: 5 * time.Second},
		"it goes on":                   {slower: 2, steps: 30, waitsFor: true, pause: 55 * time.Second},
		"a checkpoint uses other NICs": {slower: 2, steps: 30, wrapped: true, storage: true, hangAfter: 5 * time.Second},
		"the others wait for that":     {slower: 2, steps: 30, waitsFor: true, wrapped: true, storage: true, hangAfter: 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			c, silence := job.start(t)
			c.skip(silence.Add(150*time.Second), func(v *live.View) {
				if len(hangs(v)) > 0 {
					t.Fatalf("a hang after %v", c.now.Sub(silence))
				}
			})
		})
	}
}

func TestAHangEndsWhenTheJobGoesOn(t *testing.T) {
	c, silence := haltingJob{slower: 4, steps: 20, waitsFor: true, pause: 100 * time.Second}.start(t)
	c.skip(silence.Add(95*time.Second), func(*live.View) {})
	if v := c.poll(); len(hangs(v)) != 1 {
		t.Fatalf("found %v", said(v))
	}
	if v := c.run(8); len(hangs(v)) != 0 || v.Diagnosis.Jobs[0].Silent > 2*time.Second {
		t.Errorf("found %v, and %+v", said(v), v.Diagnosis.Jobs)
	}
}

func TestNewsHasEachFindingOnce(t *testing.T) {
	finding := func(kind diagnose.Kind, host string, from, to int64) diagnose.Finding {
		return diagnose.Finding{Kind: kind, Hosts: []string{host}, Start: time.Unix(from, 0), End: time.Unix(to, 0)}
	}
	var news live.News
	for i, test := range []struct {
		findings []diagnose.Finding
		want     int
	}{
		{[]diagnose.Finding{finding(diagnose.LateHost, "a", 0, 60), finding(diagnose.Stall, "a", 10, 12), finding(diagnose.Stall, "a", 30, 32)}, 3},
		{[]diagnose.Finding{finding(diagnose.LateHost, "a", 2, 62), finding(diagnose.Stall, "a", 30, 32)}, 0},
		{nil, 0},
		{[]diagnose.Finding{finding(diagnose.LateHost, "a", 9, 69), finding(diagnose.LateHost, "b", 9, 69), finding(diagnose.Stall, "a", 60, 62)}, 2},
		{[]diagnose.Finding{finding(diagnose.LateHost, "a", 200, 260)}, 1},
	} {
		if got := news.Of(test.findings); len(got) != test.want {
			t.Errorf("diagnosis %d has the news %v", i, got)
		}
	}
}

func TestACaptureIsOverOnceItsRecordersHaveDied(t *testing.T) {
	c := newCluster(t, query.Selection{}, diagnosing)
	var ending live.Ending
	isOverIn := func(seconds int) (over bool) {
		for range seconds {
			over = ending.IsOver(c.run(1)) || over
		}
		return over
	}
	if isOverIn(40) {
		t.Error("it is over before it has begun")
	}
	first, second := c.record("a", sink.Options{}, tx(steady(1))), c.record("b", sink.Options{}, tx(steady(1)))
	isOverIn(2)
	if first.silent = true; isOverIn(40) {
		t.Error("it is over while one host records")
	}
	if second.silent = true; isOverIn(25) || !isOverIn(10) {
		t.Error("it is not over 30 s after the last sample")
	}
}
