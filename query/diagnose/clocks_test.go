package diagnose_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/lab"
	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func withClockOff(t *testing.T, path, host string, ahead time.Duration) *diagnose.Loop {
	t.Helper()
	l, err := diagnose.StepsWithClockOff(t.Context(), openCapture(t, path), host, ahead)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestAClockThatIsOffChangesNoVerdict(t *testing.T) {
	for _, c := range []struct {
		capture string
		ahead   time.Duration
		want    string
	}{
		{"healthy", 300 * time.Millisecond, "clock [node0]"},
		{"stall", -1500 * time.Millisecond, "stall [node0], clock [node0]"},
		{"late-host", 70 * time.Millisecond, "late-host [node0], clock [node0]"},
	} {
		var found []string
		for _, f := range withClockOff(t, filepath.Join("testdata", c.capture), "node0", c.ahead).Findings {
			found = append(found, fmt.Sprint(f.Kind, " ", f.Hosts))
			if f.Kind == diagnose.Clock && (f.Job.Amount-c.ahead).Abs() > 5*time.Millisecond {
				t.Errorf("%s: the clock is found %v ahead, not %v", c.capture, f.Job.Amount, c.ahead)
			}
		}
		if got := strings.Join(found, ", "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.capture, got, c.want)
		}
	}
}

// The lab's hosts share one clock. Here one of them is put off by any amount.
func TestStoredJobsWithAClockThatIsOff(t *testing.T) {
	folder := testenv.Setting(t, "RDMAREC_LAB", "a folder with the lab's stored jobs: cases, shapes and other")
	cases, err := lab.Load(filepath.Join(folder, "cases"), filepath.Join(folder, "shapes"))
	if err != nil {
		t.Fatal(err)
	}
	offsets := []time.Duration{10, -30, 70, -300, 1500, -20, 4000, -180_000, 130}
	right, wrong := 0, 0
	for i, c := range cases {
		host, ahead := fmt.Sprint("node", i%c.Hosts), offsets[i%len(offsets)]*time.Millisecond
		c.Loop = withClockOff(t, c.Path, host, ahead)
		falseClock := slices.ContainsFunc(c.Loop.Findings, func(f diagnose.Finding) bool {
			return f.Kind == diagnose.Clock && (f.Hosts[0] != host || (f.Job.Amount-ahead).Abs() > 2*c.Loop.Resolution)
		})
		isDoubt := func(f diagnose.Finding) bool { return f.Kind == diagnose.NoVerdict }
		doubts := slices.ContainsFunc(c.Loop.Findings, isDoubt)
		c.Loop.Findings = slices.DeleteFunc(c.Loop.Findings, isDoubt)
		switch {
		case falseClock || lab.ScoreOf(cases[i:i+1]).Wrong > 0 || c.Cost >= 0.08 && !doubts && c.Loop.Alike():
			wrong++
			t.Logf("wrong with %s %v ahead (false clock: %v): %s", host, ahead, falseClock, c)
		case c.Fault == "none" && !doubts || c.Hit() != nil:
			right++
		default:
			t.Logf("no name with %s %v ahead (doubts: %v): %s", host, ahead, doubts, c)
		}
	}
	if 25*wrong > len(cases) || 3*right < 2*len(cases) {
		t.Errorf("of %d runs, %d are wrong and %d right", len(cases), wrong, right)
	}
}
