// Package lab scores diagnoses against the known truth of jobs that .ci/lab recorded.
package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// A Case is one recorded job: the truth about it, and what was found in its capture.
type Case struct {
	Name, Job, Fault, Library, Rate string
	Rank, Hosts                     int
	// Twin names the same job without the fault, if that was recorded.
	Twin      string
	StepEndNs []int64 `json:"step_end_ns"`

	Loop *diagnose.Loop `json:"-"`
}

var kindOfFault = map[string]diagnose.Kind{
	"late": diagnose.LateHost, "sometimes-late": diagnose.LateHost, "slow-tx": diagnose.SlowLink, "slow-rx": diagnose.SlowLink, "stall": diagnose.Stall,
}

// Load diagnoses every case in some folders. Each is a capture NAME beside its truth, NAME.json.
func Load(ctx context.Context, folders ...string) (cases []Case, err error) {
	for _, folder := range folders {
		truths, _ := filepath.Glob(filepath.Join(folder, "*.json"))
		for _, truth := range truths {
			c, err := load(ctx, truth)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", truth, err)
			}
			cases = append(cases, c)
		}
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("no cases in %s", strings.Join(folders, ", "))
	}
	return cases, nil
}

func load(ctx context.Context, truth string) (c Case, err error) {
	data, err := os.ReadFile(truth)
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal(data, &c); err != nil {
		return c, err
	}
	capture, err := query.Open(ctx, strings.TrimSuffix(truth, ".json"))
	if err != nil {
		return c, err
	}
	c.Loop, err = diagnose.Steps(ctx, capture, query.Selection{})
	return c, err
}

func (c *Case) culprit() string {
	if c.Fault == "none" {
		return ""
	}
	return fmt.Sprint("node", c.Rank)
}

func (c *Case) meanStepNs() float64 {
	return float64(c.StepEndNs[len(c.StepEndNs)-1]-c.StepEndNs[0]) / float64(len(c.StepEndNs)-1)
}

// stepError returns by what share the median step is off, or NaN if the count is off by more than 2.
func (c *Case) stepError() float64 {
	var lengths []int64
	for i := 1; i < len(c.StepEndNs); i++ {
		lengths = append(lengths, c.StepEndNs[i]-c.StepEndNs[i-1])
	}
	slices.Sort(lengths)
	if extra := len(c.Loop.Steps) - len(c.StepEndNs); extra < -2 || extra > 2 {
		return math.NaN()
	}
	return math.Abs(float64(c.Loop.StepTime(50))/float64(lengths[(len(lengths)-1)/2]) - 1)
}

// Hit returns the finding that names the culprit alone, under the right kind, or nil.
func (c *Case) Hit() *diagnose.Finding {
	for i, f := range c.Loop.Findings {
		if f.Kind == kindOfFault[c.Fault] && slices.Equal(f.Hosts, []string{c.culprit()}) {
			return &c.Loop.Findings[i]
		}
	}
	return nil
}

// blamesInnocent reports whether a finding names hosts, and not the culprit.
func (c *Case) blamesInnocent() bool {
	return slices.ContainsFunc(c.Loop.Findings, func(f diagnose.Finding) bool { return len(f.Hosts) > 0 && !slices.Contains(f.Hosts, c.culprit()) })
}

// A Score counts the runs in which each thing held.
type Score struct {
	// RightSteps have the count within 2 and the median length within 2%.
	// StepError is the mean share by which that length is off, where the count is right.
	Runs, RightSteps int
	StepError        float64
	// Named counts the Faulty runs that have a [Case.Hit], and Innocent all runs that name only innocent hosts in a finding.
	Faulty, Named, Innocent int
	// Costed counts the late hosts and slow links that were named and have a twin, and RightCost those whose cost is within 5 points.
	Costed, RightCost int
	// Misses has a line for each thing that did not hold.
	Misses []string
}

// ScoreOf scores some cases.
func ScoreOf(cases []Case) (s Score) {
	counted := 0
	for _, c := range cases {
		miss := func(format string, args ...any) {
			s.Misses = append(s.Misses, fmt.Sprintf("%s (%s %s on %d hosts at %s, fault %s %s): ", c.Name, c.Library, c.Job, c.Hosts, c.Rate, c.Fault, c.culprit())+fmt.Sprintf(format, args...))
		}
		s.Runs++
		stepError := c.stepError()
		if !math.IsNaN(stepError) {
			counted++
			s.StepError += (stepError - s.StepError) / float64(counted)
		}
		if stepError <= 0.02 {
			s.RightSteps++
		} else {
			miss("%d steps of %v, off by %.1f%%", len(c.Loop.Steps), c.Loop.StepTime(50), 100*stepError)
		}
		if c.blamesInnocent() {
			s.Innocent++
			miss("BLAMES THE INNOCENT: %s", c.findings())
		}
		if c.Fault == "none" {
			continue
		}
		s.Faulty++
		hit := c.Hit()
		if hit == nil {
			miss("not named: %s", c.findings())
			continue
		}
		s.Named++
		if twin := slices.IndexFunc(cases, func(other Case) bool { return other.Name == c.Twin }); twin >= 0 && c.Fault != "stall" {
			s.Costed++
			if truth := 1 - cases[twin].meanStepNs()/c.meanStepNs(); math.Abs(hit.Cost-truth) <= 0.05 {
				s.RightCost++
			} else {
				miss("cost %.1f%%, not %.1f%%", 100*hit.Cost, 100*truth)
			}
		}
	}
	return s
}

func (c *Case) findings() string {
	var found []string
	for _, f := range c.Loop.Findings {
		found = append(found, fmt.Sprintf("%s %v of %v in %d steps", f.Kind, f.Hosts, f.Job.Amount, f.Job.Steps))
	}
	return fmt.Sprint(found)
}
