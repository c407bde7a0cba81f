package lab

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

func storedCases(t *testing.T) (folder string, cases []Case) {
	folder = testenv.Setting(t, "RDMAREC_LAB_CASES", "a folder of jobs that .ci/lab/record-cases recorded")
	cases, err := Load(t.Context(), folder)
	if err != nil {
		t.Fatal(err)
	}
	return folder, cases
}

func checkTargets(t *testing.T, s Score, named float64) {
	t.Helper()
	t.Log(strings.Join(s.Misses, "\n"))
	if 100*s.RightSteps < 95*s.Runs || float64(s.Named) < named*float64(s.Faulty) || 50*s.Innocent > s.Runs {
		t.Errorf("of %d runs, %d have the right steps and %d blame the innocent; %d of %d culprits are named", s.Runs, s.RightSteps, s.Innocent, s.Named, s.Faulty)
	}
}

func TestStoredCases(t *testing.T) {
	_, cases := storedCases(t)
	checkTargets(t, ScoreOf(cases), 0.85)
}

// The lab's hosts share one clock. Here that of an innocent one is put ahead.
func TestStoredCasesWithAClockThatIsOff(t *testing.T) {
	folder, cases := storedCases(t)
	noticed := 0
	for i := range cases {
		c, skew := &cases[i], time.Duration(10+10*(i%3))*time.Millisecond
		host := c.Loop.Hosts[(c.Rank+1+i%(c.Hosts-1))%c.Hosts].Name
		c.Loop = skewed(t, filepath.Join(folder, c.Name), host, skew)
		c.Loop.Findings = slices.DeleteFunc(c.Loop.Findings, func(f diagnose.Finding) bool {
			right := f.Kind == diagnose.Clock && f.Hosts[0] == host && (f.Job.Amount-skew).Abs() <= c.Loop.Resolution
			if right {
				noticed++
			}
			return right
		})
	}
	checkTargets(t, ScoreOf(cases), 0.85)
	if noticed < len(cases)*3/4 {
		t.Errorf("the clock was noticed in %d of %d runs", noticed, len(cases))
	}
}

func skewed(t *testing.T, path, host string, ahead time.Duration) *diagnose.Loop {
	capture, err := query.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	grid, err := capture.Grid(t.Context(), query.Selection{Counters: []string{"net.?x_bytes"}}, query.Shape{})
	if err != nil {
		t.Fatal(err)
	}
	whole := query.GridBlock{Rates: make([][]float64, len(grid.Series))}
	err = grid.Blocks(t.Context(), func(block query.GridBlock) error {
		whole.Time = cmp.Or(whole.Time, block.Time)
		for i, rates := range block.Rates {
			whole.Rates[i] = append(whole.Rates[i], rates...)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	bins := len(whole.Rates[0])
	for i, s := range grid.Series {
		if s.Host == host {
			whole.Rates[i] = append(slices.Repeat([]float64{math.NaN()}, int(ahead/grid.Step)), whole.Rates[i]...)[:bins]
		}
	}
	return diagnose.StepsIn(grid.Series, grid.Step, time.Duration(bins)*grid.Step, slices.Values([]query.GridBlock{whole}))
}
