package metrics

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func TestJobsAndSettledFindingsAreGivenWhileFresh(t *testing.T) {
	now := time.Now()
	job := &diagnose.Job{Hosts: []diagnose.Host{{Name: "n1"}, {Name: "n2"}}, Ports: []diagnose.JobPort{{Port: diagnose.Port{Host: "n1", Device: "nic/1"}}}}
	view := &live.View{Diagnosis: &live.Diagnosis{
		Freshness: live.Freshness{Expires: now.Add(time.Second)},
		Jobs:      []live.Job{{Job: job, Step: 47 * time.Second, Silent: time.Hour}},
		Findings:  []diagnose.Finding{{Kind: diagnose.NoVerdict}},
		Settled:   []diagnose.Finding{{Kind: diagnose.Hang}, {Kind: diagnose.Stall, Hosts: []string{"n1", "n2"}}, {Kind: diagnose.Stall, Hosts: []string{"n2"}}},
	}}
	scrape := func() (lines []string) {
		families, _ := Gatherer(func() *live.View { return view }, func() time.Time { return now }).Gather()
		for _, f := range families {
			for _, m := range f.Metric {
				lines = append(lines, fmt.Sprint(f.GetName(), " ", m.Label[0].GetValue(), " ", m.Label[1].GetValue(), " ", m.Gauge.GetValue()))
			}
		}
		return lines
	}
	want := []string{
		"rdmarec_finding  hang 1", "rdmarec_finding n1 stall 1", "rdmarec_finding n2 stall 1",
		"rdmarec_job_silent_seconds nic/1 n[1-2] 3600", "rdmarec_job_step_seconds nic/1 n[1-2] 47",
	}
	if got := scrape(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if now = now.Add(time.Second); len(scrape()) > 0 {
		t.Errorf("once stale, got %q", scrape())
	}
}
