package lab

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// A Score counts the runs in which each thing held.
type Score struct {
	// RightSteps have each job's count within 2, and its median length within 3%.
	Runs, RightSteps int
	// Wrong counts the runs in which a finding names only innocent hosts, or a healthy job has any.
	Wrong int
	// Faulty counts the runs whose fault costs 8% or more, or an unknown share, and Named those that have a [Case.Hit].
	Faulty, Named int
	// Costed counts the hits whose true cost is known. RightCost are within 5 points of it, and Bounds say rightly that they are lower bounds.
	Costed, RightCost, Bounds int
	// Misses has a line for each thing that did not hold.
	Misses []string
}

var kindOfFault = map[string]diagnose.Kind{
	"late": diagnose.LateHost, "sometimes-late": diagnose.LateHost, "late-host": diagnose.LateHost, "late-gpu": diagnose.LateHost,
	"slow-tx": diagnose.SlowLink, "slow-rx": diagnose.SlowLink, "stall": diagnose.Stall, "hang": diagnose.Hang,
	"heavy-stage": diagnose.SlowStage, "uneven": diagnose.Uneven,
}

// Hit returns the finding that names the culprits alone, under the right kind, or nil.
func (c *Case) Hit() *diagnose.Finding {
	for i, f := range c.Loop.Findings {
		// A stage with one host cannot be told from that host.
		sameKind := f.Kind == kindOfFault[c.Fault] || f.Kind == diagnose.SlowStage && kindOfFault[c.Fault] == diagnose.LateHost
		if sameKind && slices.Equal(slices.Sorted(slices.Values(f.Hosts)), slices.Sorted(slices.Values(c.Culprits))) {
			return &c.Loop.Findings[i]
		}
	}
	return nil
}

func (c *Case) isWrong() bool {
	guilty := func(host string) bool { return slices.Contains(c.Culprits, host) }
	return slices.ContainsFunc(c.Loop.Findings, func(f diagnose.Finding) bool {
		return !f.Kind.IsAboutCapture() && (c.Fault == "none" || f.Kind != diagnose.NoVerdict && len(f.Hosts) > 0 && !slices.ContainsFunc(f.Hosts, guilty))
	})
}

func (c *Case) hasRightSteps() bool {
	truths := lists.Filter([][]int64{c.StepEndNs, c.SecondStepEndNs}, func(ends []int64) bool { return ends != nil })
	return len(c.Loop.Jobs) == len(truths) && !slices.ContainsFunc(truths, func(ends []int64) bool {
		var lengths []int64
		for i := 1; i < len(ends); i++ {
			lengths = append(lengths, ends[i]-ends[i-1])
		}
		slices.Sort(lengths)
		median := float64(lengths[(len(lengths)-1)/2]+lengths[len(lengths)/2]) / 2
		return !slices.ContainsFunc(c.Loop.Jobs, func(j *diagnose.Job) bool {
			return math.Abs(float64(len(j.Steps)-len(ends))) <= 2 && math.Abs(float64(j.StepTime(50))/median-1) <= 0.03
		})
	})
}

// ScoreOf scores some cases that have been diagnosed.
func ScoreOf(cases []*Case) (s Score) {
	for _, c := range cases {
		miss := func(what string) { s.Misses = append(s.Misses, what+": "+c.String()) }
		s.Runs++
		if c.hasRightSteps() {
			s.RightSteps++
		} else {
			miss("steps")
		}
		if c.isWrong() {
			s.Wrong++
			miss("WRONG")
		}
		hit := c.Hit()
		if c.Fault != "none" && (c.Cost == 0 || c.Cost >= 0.08) {
			s.Faulty++
			if hit != nil {
				s.Named++
			} else {
				miss("not named")
			}
		}
		if hit == nil || c.Cost == 0 {
			continue
		}
		s.Costed++
		switch {
		case math.Abs(hit.Cost-c.Cost) <= 0.05:
			s.RightCost++
		case hit.CostAtLeast && hit.Cost < c.Cost:
			s.Bounds++
		default:
			miss("cost")
		}
	}
	return s
}

func (s Score) String() string {
	return fmt.Sprintf("%d runs: %d wrong, %d with the right steps; %d of %d faults named; of %d costs, %d within 5 points and %d true lower bounds",
		s.Runs, s.Wrong, s.RightSteps, s.Named, s.Faulty, s.Costed, s.RightCost, s.Bounds)
}

// String sets the truth beside what was found.
func (c *Case) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s is %s%s with %d steps of %.0f ms and %s %v at %.0f%%; found", c.Name, c.Job, c.Schedule, len(c.faultyEnds()), c.meanStepNs()/1e6, c.Fault, c.Culprits, 100*c.Cost)
	for _, j := range c.Loop.Jobs {
		fmt.Fprintf(&b, " %d steps of %.0f ms on %d hosts in %d roles,", len(j.Steps), j.StepTime(50).Seconds()*1e3, len(j.Hosts), j.Roles)
	}
	for _, f := range c.Loop.Findings {
		if f.Kind != diagnose.Clock {
			fmt.Fprintf(&b, " %s %v %s%.0f%%", f.Kind, f.Hosts, map[bool]string{true: "over "}[f.CostAtLeast]+string(f.Job.Doubt), 100*f.Cost)
		}
	}
	return b.String()
}
