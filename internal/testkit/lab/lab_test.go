package lab

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func stored(t *testing.T, name string) string {
	return filepath.Join(testenv.Setting(t, "RDMAREC_LAB", "a folder with the lab's stored jobs: cases, shapes and other"), name)
}

func diagnosed(t *testing.T, c *Case, err error) *Case {
	t.Helper()
	if err == nil {
		err = c.Diagnose(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func checkScore(t *testing.T, cases []*Case, namedPercent int) Score {
	t.Helper()
	s := ScoreOf(cases)
	t.Log(s, "\n", strings.Join(s.Misses, "\n"))
	if 50*s.Wrong > s.Runs || 100*s.RightSteps < 95*s.Runs || 100*s.Named < namedPercent*s.Faulty {
		t.Error("the score is too low")
	}
	return s
}

func TestStoredJobs(t *testing.T) {
	for folder, named := range map[string]int{"cases": 92, "shapes": 85} {
		t.Run(folder, func(t *testing.T) {
			cases, err := Load(stored(t, folder))
			if err != nil {
				t.Fatal(err)
			}
			s := checkScore(t, lists.Map(cases, func(c *Case) *Case { return diagnosed(t, c, nil) }), named)
			if 100*s.RightCost < 80*s.Costed {
				t.Error("too few costs are right")
			}
		})
	}
}

// isRightCost lets a lower bound be twice as far off.
func isRightCost(f diagnose.Finding, truth float64) bool {
	return math.Abs(f.Cost-truth) <= 0.05 || f.CostAtLeast && f.Cost < truth && f.Cost > truth-0.1
}

func TestOtherJobs(t *testing.T) {
	for name, want := range map[string]struct {
		steps    []int
		findings []string
		cost     float64
	}{
		"lammps":           {steps: []int{200}},
		"lammps-busy-cpu":  {[]int{200}, []string{"late-host [node1] in job 1"}, 0.41},
		"lammps-slow-link": {[]int{200}, []string{"slow-link [node1] in job 1"}, 0},
		"three-stalls":     {[]int{100}, []string{"stall [node2] in job 1"}, 0.22},
		"three-jobs":       {[]int{28, 40, 22}, []string{"late-host [node2] in job 1", "late-host [node2] in job 3"}, 0},
	} {
		l := diagnosed(t, &Case{Path: filepath.Join(stored(t, "other"), name)}, nil).Loop
		found := lists.Map(l.Findings, func(f diagnose.Finding) string { return fmt.Sprint(f.Kind, " ", f.Hosts, " in job ", f.Job.Number) })
		slices.Sort(found)
		steps := lists.Map(l.Jobs, func(j *diagnose.Job) int { return len(j.Steps) })
		if !slices.Equal(found, want.findings) || !slices.EqualFunc(steps, want.steps, func(a, b int) bool { return a >= b-2 && a <= b+2 }) {
			t.Errorf("%s: got %v steps and %v, want %v", name, steps, found, want)
		} else if want.cost > 0 && !isRightCost(l.Findings[0], want.cost) {
			t.Errorf("%s: the cost is %.2f, want %.2f", name, l.Findings[0].Cost, want.cost)
		}
	}
}

func TestRingModel(t *testing.T) {
	var cases []*Case
	for seed, fault := range slices.Repeat([]string{"none", "late-gpu", "late-host", "stall", "hang"}, 2) {
		c, err := Ring(t.TempDir(), fault, int64(seed), 16)
		cases = append(cases, diagnosed(t, c, err))
	}
	checkScore(t, cases, 100)
}

func TestByteDancesTimelines(t *testing.T) {
	folder := testenv.Setting(t, "RDMAREC_TIMELINES", "a folder with ByteDance's timelines of three training jobs")
	var cases []*Case
	for name, steps := range map[string]int{"ST": 16, "SE": 12, "AR": 7} {
		c, err := Replay(t.TempDir(), filepath.Join(folder, "timeline-"+name+".json.gz"), 1, steps)
		cases = append(cases, diagnosed(t, c, err))
	}
	checkScore(t, cases, 100)

	// With too few steps, the microbatches are all that repeats.
	for _, c := range cases {
		capture, err := query.Open(t.Context(), c.Path)
		if err != nil {
			t.Fatal(err)
		}
		_, end := capture.Span()
		for _, steps := range []float64{1.3, 3.2} {
			from := end.Add(-time.Duration(steps * c.meanStepNs()))
			if c.Loop, err = diagnose.Steps(t.Context(), capture, query.Selection{From: from}); err != nil || c.isWrong() || c.Loop.Alike() {
				t.Errorf("in its last %v steps, %s: %v", steps, c, err)
			}
		}
	}
}

func TestDiffComparesLikeSteps(t *testing.T) {
	run := func(name string) diagnose.Run {
		capture, err := query.Open(t.Context(), filepath.Join(stored(t, "other"), name))
		if err != nil {
			t.Fatal(err)
		}
		return diagnose.Run{Capture: capture}
	}
	// Both ran 200 steps: in 12.7 s and in 22.1 s.
	c, err := diagnose.Compare(t.Context(), run("lammps"), run("lammps-slow-link"), query.Shape{})
	if err != nil || math.Abs(c.Timings[0].Step.Change-0.74) > 0.03 {
		t.Errorf("got %+v, %v", c.Timings, err)
	}
	if c, err = diagnose.Compare(t.Context(), run("lammps"), run("three-stalls"), query.Shape{}); err != nil || !math.IsNaN(c.Timings[0].Step.Change) {
		t.Errorf("steps of other bytes are compared: %+v, %v", c.Timings, err)
	}
}
