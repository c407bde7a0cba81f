package live_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/internal/ringjob"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

const none = ringjob.None

var diagnosing = live.Options{Window: 5 * time.Second, Diagnose: true}

func startJob(t *testing.T, job ringjob.Job, ports int) *cluster {
	c, ring := newCluster(t, query.Selection{}, diagnosing), ringjob.New(job)
	for rank := range job.Hosts {
		var counters []counter
		for port := range ports {
			device := fmt.Sprintf("nic%d/1", port)
			counters = append(counters,
				bytesOf(device, "tx_bytes", func(ns int64) uint64 { return ring.Sent(rank, ns) }),
				bytesOf(device, "rx_bytes", func(ns int64) uint64 { return ring.Received(rank, ns) }))
		}
		c.record(fmt.Sprint("node", rank), sink.Options{}, counters...)
	}
	return c
}

func said(v *live.View) (all []string) {
	for _, f := range v.Diagnosis.Findings {
		all = append(all, fmt.Sprint(f.Kind, f.Hosts))
	}
	return all
}

func TestTheLateHostIsNamed(t *testing.T) {
	for _, ports := range []int{1, 17} { // 68 ports are kept at a coarser pace
		t.Run(fmt.Sprint(ports, " ports"), func(t *testing.T) {
			v := startJob(t, ringjob.Job{Hosts: 4, Late: 2, Slow: none, Stall: none}, ports).run(5)
			if got := said(v); !slices.Equal(got, []string{"late-host[node2]"}) {
				t.Errorf("found %v", got)
			}
			if silent := v.Diagnosis.Jobs[0].Silent; silent > ringjob.Compute+ringjob.Lateness {
				t.Errorf("the job is silent for %v", silent)
			}
			want := ringjob.Compute + ringjob.Lateness + ringjob.StepBytes/ringjob.LinkRate
			if got := v.Diagnosis.Loop.StepTime(50); (got - want).Abs() > 3*time.Millisecond {
				t.Errorf("a step takes %v, want %v", got, want)
			}
		})
	}
}

func TestAHostWhoseDataIsLateOrOldIsNotBlamed(t *testing.T) {
	c := startJob(t, ringjob.Job{Hosts: 4, Late: none, Slow: none, Stall: none}, 1)
	c.recorders[1].lagNs = 1700 * ms
	c.run(3)
	for second := range 80 {
		c.recorders[3].silent = second > 5
		v := c.run(1)
		blamed := slices.DeleteFunc(said(v), func(finding string) bool { return finding == "no-verdict[node3]" })
		if len(blamed) > 0 || second > 2 && len(v.Diagnosis.Loop.Steps) == 0 {
			t.Fatalf("after %d s: %d steps, and the findings %v", second, len(v.Diagnosis.Loop.Steps), said(v))
		}
	}
}

func TestNoOtherHostIsBlamedOnceTheCulpritsRecorderHasDied(t *testing.T) {
	for name, job := range map[string]ringjob.Job{
		"late": {Hosts: 4, Late: 2, Slow: none, Stall: none},
		"slow": {Hosts: 4, Late: none, Slow: 2, Stall: none},
	} {
		t.Run(name, func(t *testing.T) {
			c := startJob(t, job, 1)
			c.run(5)
			c.recorders[2].silent = true
			for second := range 70 {
				for _, f := range c.run(1).Diagnosis.Findings {
					if len(f.Hosts) > 0 && !slices.Contains(f.Hosts, "node2") {
						t.Fatalf("after %d s: %s on %v", second, f.Kind, f.Hosts)
					}
				}
			}
		})
	}
}

func TestNeitherCorrectionsNorAFalseReadingAreErrors(t *testing.T) {
	c := newCluster(t, query.Selection{}, diagnosing)
	fallNs := c.now.UnixNano() + 2000*ms
	c.record("node1", sink.Options{}, tx(steady(1)),
		counter{schema.Series{Device: "nic/1", Counter: "eth.rx_corrected_bits_phy", Group: schema.Errors}, func(ns int64) uint64 { return uint64(ns / ms) }},
		counter{schema.Series{Device: "nic/1", Counter: "symbol_error", Group: schema.Errors}, func(ns int64) uint64 {
			if ns == fallNs {
				return 0
			}
			return 500
		}}).intervalNs = 1000 * ms
	v := c.run(8)
	port := v.Hosts[0].Ports[0]
	if _, _, errors := live.Trouble([]*live.Port{port}, c.now); errors.Counter != "symbol_error" || errors.Totals.Increase != 0 || len(said(v)) > 0 {
		t.Errorf("%s rose by %g, and the findings are %v", errors.Counter, errors.Totals.Increase, said(v))
	}
	if s := port.Series[0]; s.Group != schema.Corrections || s.Totals.Increase == 0 {
		t.Errorf("the corrections are %+v", s)
	}
}

func TestAnErrorIsFoundForAMinute(t *testing.T) {
	c := newCluster(t, query.Selection{}, diagnosing)
	atNs := c.now.UnixNano() + 1500*ms
	for host := range 3 {
		errors := counter{schema.Series{Device: "nic/1", Counter: "symbol_error", Kind: schema.Counter, Group: schema.Errors}, func(ns int64) uint64 {
			if host == 1 && ns > atNs {
				return 40
			}
			return 0
		}}
		c.record(fmt.Sprint("node", host), sink.Options{}, tx(steady(1)), errors).intervalNs = 100 * ms
	}
	v := c.run(50)
	if f := v.Diagnosis.Findings; len(f) != 1 || f[0].Kind != diagnose.Errors || f[0].Hosts[0] != "node1" || f[0].Counters[0].Rows[0].Delta.Int64() != 40 {
		t.Errorf("found %+v", f)
	}
	if got := said(c.run(16)); len(got) > 0 {
		t.Errorf("over a minute later, found %v", got)
	}
}
