package verdict

import (
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func TestACauseIsInTheSummaryAndHasAKey(t *testing.T) {
	for _, c := range []struct {
		cause         diagnose.Cause
		sentence, key string
	}{
		{diagnose.Cause{}, `less time.",`, `"cause":null`},
		{diagnose.Cause{Kind: diagnose.CPUWait, Own: 3 * time.Second, Peers: time.Second / 4, Over: 8 * time.Second},
			"Its threads, summed, waited for a CPU for 3.00 s in those 8.00 s, where its peers' median is 250 ms.", `"cause":"cpu-wait"`},
		{diagnose.Cause{Alike: []diagnose.CauseKind{diagnose.IOWait, diagnose.CPUWait}},
			"Nothing sets it apart from its peers in storage and CPU wait: look at the job itself.", `"cause":null`},
		{diagnose.Cause{Alike: []diagnose.CauseKind{diagnose.IOWait}, TooSmall: []diagnose.CauseKind{diagnose.CPUWait}},
			"The hosts differ in CPU wait, which does not explain it, and nothing sets it apart in storage.", `"cause":null`},
	} {
		f := diagnose.Finding{Kind: diagnose.LateHost, Hosts: []string{"node2"}, Job: &diagnose.JobEvidence{Cause: c.cause}}
		var out strings.Builder
		if err := Print(&out, table.JSON, &diagnose.Diagnosis{Findings: []diagnose.Finding{f}}, false); err != nil {
			t.Fatal(err)
		}
		if got := strings.ReplaceAll(out.String(), `": `, `":`); !strings.Contains(got, c.sentence) || !strings.Contains(got, c.key) {
			t.Errorf("got %s, want %s and %s", got, c.sentence, c.key)
		}
	}
}
