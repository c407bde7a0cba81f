// Package lab scores diagnoses against the known truth of jobs that .ci/lab recorded, or that a model wrote.
package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// A Case is one job: the truth about it, and what was found in its capture.
type Case struct {
	Name, Job, Schedule, Fault string
	Rank, Hosts, Stages        int
	// Culprits is set by the models. In the lab, they follow from the rank or the stages.
	Culprits []string
	// Twin names the same job without the fault, against which Cost is measured unless the truth gives it.
	Twin string
	Cost float64
	// If two jobs ran at once, the fault is in the second.
	StepEndNs       []int64 `json:"step_end_ns"`
	SecondStepEndNs []int64 `json:"second_job_step_end_ns"`

	Path string         `json:"-"`
	Loop *diagnose.Loop `json:"-"`
}

// Load reads the truths in some folders. Each is a file NAME.json beside the capture NAME.
func Load(folders ...string) (cases []*Case, err error) {
	for _, folder := range folders {
		truths, _ := filepath.Glob(filepath.Join(folder, "*.json"))
		for _, truth := range truths {
			c := &Case{Path: strings.TrimSuffix(truth, ".json")}
			data, err := os.ReadFile(truth)
			if err == nil {
				err = json.Unmarshal(data, c)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", truth, err)
			}
			c.Name = filepath.Base(c.Path)
			c.complete(cases)
			cases = append(cases, c)
		}
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("no cases in %s", strings.Join(folders, ", "))
	}
	return cases, nil
}

// complete works out the culprits and the cost.
func (c *Case) complete(earlier []*Case) {
	switch {
	case c.Culprits != nil || c.Fault == "none" || c.Fault == "uneven":
	case c.Fault == "heavy-stage":
		for rank := c.Hosts - c.Hosts/c.Stages; rank < c.Hosts; rank++ {
			c.Culprits = append(c.Culprits, fmt.Sprint("node", rank))
		}
	default:
		c.Culprits = []string{fmt.Sprint("node", c.Rank)}
	}
	for _, twin := range earlier {
		if twin.Name == c.Twin && c.Fault != "hang" {
			c.Cost = 1 - twin.meanStepNs()/c.meanStepNs()
		}
	}
}

func (c *Case) faultyEnds() []int64 {
	if c.SecondStepEndNs != nil {
		return c.SecondStepEndNs
	}
	return c.StepEndNs
}

func (c *Case) meanStepNs() float64 {
	ends := c.faultyEnds()
	return float64(ends[len(ends)-1]-ends[0]) / float64(len(ends)-1)
}

// Diagnose looks at the case's capture.
func (c *Case) Diagnose(ctx context.Context) error {
	capture, err := query.Open(ctx, c.Path)
	if err != nil {
		return err
	}
	c.Loop, err = diagnose.Steps(ctx, capture, query.Selection{})
	return err
}
