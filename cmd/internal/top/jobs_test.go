package top

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func TestEachJobHasItsLineAndEachHostItsVerdict(t *testing.T) {
	v := fleet(7, 1)
	l := v.Diagnosis.Loop
	for i, hosts := range [][]diagnose.Host{{{Name: "node0"}, {Name: "node1"}}, {{Name: "node2"}, {Name: "node3"}, {Name: "node4"}}} {
		step := diagnose.Step{Start: noon, End: noon.Add(time.Duration(i+1) * 200 * time.Millisecond)}
		l.Steps = append(l.Steps, step)
		l.Jobs = append(l.Jobs, &diagnose.Job{Number: i + 1, Hosts: hosts, Steps: l.Steps[i:], Pipeline: i == 1, Roles: 2*i + 1})
		v.Diagnosis.Jobs = append(v.Diagnosis.Jobs, live.Job{Job: l.Jobs[i], Step: step.Length(), Silent: time.Duration(i) * 9 * time.Second})
	}
	v.Diagnosis.Findings = []diagnose.Finding{
		{Kind: diagnose.LateHost, Hosts: []string{"node1"}, Cost: 0.1, CostAtLeast: true, Job: &diagnose.JobEvidence{Number: 1, Cause: diagnose.Cause{Kind: diagnose.CPUQuota}}},
		{Kind: diagnose.SlowStage, Hosts: []string{"node2", "node3"}, Job: &diagnose.JobEvidence{Number: 2}},
		{Kind: diagnose.Hang, Hosts: []string{"node3", "node4"}, Job: &diagnose.JobEvidence{Number: 2}},
		{Kind: diagnose.NoVerdict, Hosts: []string{"node5", "node6"}, Cost: math.NaN(), Job: &diagnose.JobEvidence{Number: 2}},
	}
	var out strings.Builder
	if err := Print(&out, v, 5*time.Second, noon); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"Job 1, on node0 and node1: A step takes 200 ms", "Job 2, on node2, node3 and node4: A step of 3 stages takes 400 ms", "No traffic for 9s.",
		"late-host in job 1: node1", "at least 10.0% less", "CPU quota",
		"late-host (cpu-quota) node2", "slow-stage node3", "slow-stage, hang? node4", "hang? node0", "no-verdict node6",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, &out)
		}
	}
	// A minute into the hang, only the first job is in the last diagnosis.
	l.Jobs = l.Jobs[:1]
	wantStarts(t, jobLines(v.Diagnosis), "On node0 and node1: A step", "On node2, node3 and node4: A step")
}
