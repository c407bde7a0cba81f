package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/ringjob"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
)

const (
	none = ringjob.None
	// quotaPipeline is a real job of three stages, whose node3 was under a CPU quota.
	quotaPipeline = "../../../query/diagnose/testdata/pipeline-quota"
)

// simulated records a job for 4 s. Its ranks run against the order of the hosts' names.
func simulated(job ringjob.Job) fleettest.Fleet {
	port := func(rank, gpu int) ringjob.Port { return ringjob.New(job).Port(rank, gpu) }
	if job.Stages > 0 {
		port = func(rank, _ int) ringjob.Port { return ringjob.NewPipeline(job).Port(rank) }
	}
	return fleettest.Fleet{Hosts: job.Hosts, Ports: max(job.GPUs, 1), Interval: time.Millisecond, Length: 4 * time.Second, NIC: func(host, gpu int, n *fleettest.NIC) {
		bytes := port(job.Hosts-host, gpu)
		rates := func(at time.Duration) (tx, rx float64) {
			ns := fleettest.Epoch.Add(at).UnixNano()
			sent, received := bytes(ns)
			laterSent, laterReceived := bytes(ns + 1e6)
			return float64(laterSent-sent) * 1000, float64(laterReceived-received) * 1000
		}
		n.Tx = func(at time.Duration) float64 { tx, _ := rates(at); return tx }
		n.Rx = func(at time.Duration) float64 { _, rx := rates(at); return rx }
	}}
}

// hungRing is lateRing, until node02 fails to join the step that starts at 3 s.
func hungRing() fleettest.Fleet {
	ring := lateRing(6 * time.Second)
	running := ring.NIC
	ring.NIC = func(host, port int, n *fleettest.NIC) {
		running(host, port, n)
		for _, rate := range []*fleettest.Rate{&n.Tx, &n.Rx} {
			usual := *rate
			*rate = func(at time.Duration) float64 {
				if at >= 3120*time.Millisecond {
					return 0
				}
				return usual(at)
			}
		}
	}
	return ring
}

// twoJobs has lateRing on node01 to node04. On the next three hosts, steps take 130 ms.
func twoJobs() fleettest.Fleet {
	fleet := lateRing(4050 * time.Millisecond)
	ring := fleet.NIC
	fleet.Hosts, fleet.NIC = 7, func(host, port int, n *fleettest.NIC) {
		if ring(host, port, n); host > 4 {
			n.Tx = func(at time.Duration) float64 { return float64(at.Milliseconds()%130/100) * 90 * fleettest.Gbps }
			n.Rx = n.Tx
		}
	}
	return fleet
}

func TestAStepShowsWhereTheDelayEnters(t *testing.T) {
	stages := []string{"stage 1 node05", "stage 1 node06", "stage 2 node03", "stage 2 node04", "stage 3 node01", "stage 3 node02"}
	for name, c := range map[string]struct {
		fleet fleettest.Fleet
		rows  []string
		// In the step that the page opens with, these rows hold the job up for so many milliseconds.
		delayed []int
		ms      float64
	}{
		// A forward pass takes 10 ms, and 30% longer on the late host. The last stage answers after both passes, which take 30 ms and 50% more.
		"a late host of a stage": {simulated(ringjob.Job{Hosts: 6, Stages: 3, Late: 2, Slow: none, Stall: none, Heavy: none}), stages, []int{3}, 3},
		"a slow stage":           {simulated(ringjob.Job{Hosts: 6, Stages: 3, Late: none, Slow: none, Stall: none, Heavy: 2}), stages, []int{4, 5}, 15},
		// The ring of sim1 leaves a host from GPU 0.
		"a late GPU": {
			simulated(ringjob.Job{Hosts: 4, GPUs: 3, Late: 2, LateGPU: 0, Slow: none, Stall: none}),
			[]string{"node01", "node02 sim0/1", "node02 sim1/1", "node02 sim2/1", "node03", "node04"}, []int{2}, 25,
		},
		"a stall": {simulated(ringjob.Job{Hosts: 3, Late: none, Slow: none, Stall: 0}), []string{"node01", "node02", "node03"}, []int{2}, 1000},
		"a hang":  {hungRing(), []string{"node01", "node02", "node03", "node04"}, []int{1}, 2890},
	} {
		job := reportOf(t, c.fleet.Write(t), query.Selection{}).jobData[0]
		if diff := cmp.Diff(c.rows, lists.Map(job.Rows, func(r rowData) string { return strings.TrimSpace(r.Role + " " + r.Name) })); diff != "" {
			t.Errorf("%s: the rows: %s", name, diff)
		}
		var delayed []int
		for _, d := range job.Bars[job.First-1].Delays {
			if delayed = append(delayed, d.Rows...); math.Abs(1000*(d.End-d.Due)-c.ms) > 1.5+0.1*c.ms {
				t.Errorf("%s: the delay is %+v, want %v ms", name, d, c.ms)
			}
		}
		if !slices.Equal(delayed, c.delayed) {
			t.Errorf("%s: the delay enters in rows %v, want %v", name, delayed, c.delayed)
		}
	}
}

func TestAHostThatWasNotJudgedIsNeitherBlamedNorCleared(t *testing.T) {
	r := reportOf(t, simulated(ringjob.Job{Hosts: 2, Stages: 2, Late: none, Slow: none, Stall: none, Heavy: none}).Write(t), query.Selection{})
	p := r.page()
	if len(p.Findings) != 1 || !p.Findings[0].Flaw() || p.Checks[0].Alike || r.ports[0].flagged || r.jobData[0].Rows[0].Flagged {
		t.Errorf("the page has the findings %+v and the checks %+v", p.Findings, p.Checks)
	}
	if remark := r.jobData[0].Remark; !strings.HasPrefix(remark, "Not judged for lateness: node01 and node02.") {
		t.Errorf("the step has the remark %q", remark)
	}
}

// isRed reports whether a colour is that of a delay, and not the tint before it.
func isRed(ink [4]int) bool { return ink[0] > 2*ink[2] && ink[3] > 128 }

func testEveryJob(b tab) {
	b.openReport(twoJobs().Write(b.t), query.Selection{})
	labels := b.each("#job-choice option", "e.textContent")
	other := slices.IndexFunc(labels, func(label string) bool { return strings.HasSuffix(label, "node05, node06 and node07") })
	if len(labels) != 2 || other < 0 || !strings.HasSuffix(labels[1-other], "node04, late-host") {
		b.t.Fatalf("the jobs are %q", labels)
	}
	wantStep := func(length string) {
		b.t.Helper()
		b.waitFor(`document.querySelector("#step-summary").textContent.includes("took ` + length + `")`)
	}
	wantStep("200 ms")
	// The others were ready at 100 ms, and node02 at 140 ms.
	if before, during := b.ink("#step-hosts", 6+30+4, 0.45, 0.46)[0], b.ink("#step-hosts", 6+30+4, 0.55, 0.56)[0]; isRed(before) || !isRed(during) {
		b.t.Errorf("node02 is drawn in %v at 90 ms, and in %v at 110 ms", before, during)
	}
	b.choose("#job-choice", fmt.Sprint(other+1))
	wantStep("130 ms")
	b.reload()
	wantStep("130 ms")
	b.moveTo(b.at("#step-hosts", 0.9, 0.2))
	b.wantPrefix("#step-hosts-readout", "node05, ")
	b.clickOn(".findings button")
	wantStep("200 ms")
}

func testHang(b tab) {
	b.openReport(hungRing().Write(b.t), query.Selection{})
	b.choose("#step-choice", "5")
	b.clickOn(".findings button")
	if summary, last := b.text("#step-summary"), b.text("#step-choice :last-child:checked"); !strings.HasSuffix(summary, " never ended: the job hung.") || !strings.HasSuffix(last, ": unfinished") {
		b.t.Errorf("Show leads to %q: %q", last, summary)
	}
	for row, want := range []bool{false, true, false, false} {
		if got := isRed(b.ink("#step-hosts", 6+30*row+4, 0.95, 0.96)[0]); got != want {
			b.t.Errorf("row %d is red: %v", row, got)
		}
	}
}

func testCause(b tab) {
	b.openReport(quotaPipeline, query.Selection{})
	b.wantTexts("#step-cause-name", "Cause: cpu-quota")
	// Only node3 has a quota, and it is held by that for part of the step.
	held := false
	for across := 0.1; across < 1; across += 0.1 {
		b.hover("#step-signal", across)
		readout := b.text("#step-hosts-readout")
		if held = held || strings.Contains(readout, "%"); !strings.Contains(readout, ": node3 ") || !strings.HasSuffix(readout, ", node2 0, node0 0, node1 0, node4 0, node5 0") {
			b.t.Errorf("the cursor reads %q", readout)
		}
	}
	if !held {
		b.t.Error("node3 is never drawn as throttled")
	}
}
