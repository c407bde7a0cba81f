package show

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// A screen holds so many series of three lines, or so many lines of a spread and the worst few series.
const mostPairs, mostSpreadLines, worstFew = 12, 10, 5

func (d *Diff) phaseCell(name string) string {
	if !d.ByPhase {
		return ""
	}
	return cmp.Or(name, unknown)
}

func secondsCell(seconds float64) string {
	if math.IsNaN(seconds) {
		return unknown
	}
	return text.Duration(time.Duration(math.Round(seconds * 1e9)))
}

func (d *Diff) timingTable(timings []diagnose.Timing) (tables []*table.Text, footer []string) {
	const mostPhases = 32 // which holds a sweep from 1 byte to 1 GiB
	if !d.All && len(timings) > mostPhases {
		footer = append(footer, fmt.Sprintf("--all shows the times of %s.", text.Counted(len(timings)-mostPhases, "more phase")))
		timings = timings[:mostPhases]
	}
	if slices.ContainsFunc(timings, diagnose.Timing.StepsDiffer) {
		footer = append(footer, "The steps move other bytes in the two runs, so they are not compared.")
	}
	t := table.NewText("phase", "", ">before", ">after", ">change")
	for _, timing := range timings {
		phase := d.phaseCell(timing.Phase)
		for i, f := range []diagnose.Figure{timing.Duration, timing.Step, timing.MedianStep} {
			if !math.IsNaN(f.Before) || !math.IsNaN(f.After) {
				t.Add(phase, []string{"duration", "step", "step.median"}[i], secondsCell(f.Before), secondsCell(f.After), changeCell(f.Change))
			}
			phase = ""
		}
	}
	return []*table.Text{t}, footer
}

// changeSpreadTable has a line for each counter, with the spread of the changes of its means.
func changeSpreadTable(pairs []diagnose.Pair) *table.Text {
	t := table.NewText("counter", ">series", ">median before", ">median after", ">least change", ">median", ">most")
	counters := lists.GroupBy(pairs, func(p diagnose.Pair) string { return p.Counter })
	for _, alike := range counters[:min(len(counters), mostSpreadLines)] {
		s, changes := &alike[0].Series, lists.SpreadOf(alike, func(p diagnose.Pair) float64 { return p.Mean.ChangePerHost })
		before, after := lists.SpreadOf(alike, func(p diagnose.Pair) float64 { return p.Mean.Before }), lists.SpreadOf(alike, func(p diagnose.Pair) float64 { return p.Mean.After })
		t.Add(s.Counter, text.Count(int64(len(alike))), Rate(s, before.Median), Rate(s, after.Median), changeCell(changes.Least), changeCell(changes.Median), changeCell(changes.Most))
	}
	if more := len(counters) - mostSpreadLines; more > 0 {
		t.Add(fmt.Sprintf("and %d more", more))
	}
	return t
}

// Verdict says in a line whether a run passed its rules. If it did not, it names just those that it failed.
func Verdict(judgements []diagnose.Judgement, simulated bool) string {
	word := "PASS"
	if failed := lists.Filter(judgements, func(j diagnose.Judgement) bool { return j.Failed > 0 }); len(failed) > 0 {
		word, judgements = "FAIL", failed
	}
	if simulated {
		word += " (simulated)"
	}
	return text.Safe(word + ": " + strings.Join(lists.Map(judgements, judgementWords), "; "))
}

func judgementWords(j diagnose.Judgement) string {
	e, value := j.Worst, secondsCell
	if e.IsRate {
		value = func(x float64) string { return Rate(e.Series, x) }
	} else if e.Series != nil {
		value = func(x float64) string { return amount(e.Series.Unit, x) }
	}
	words := []string{value(e.After)}
	if !math.IsNaN(e.Before) {
		change := changeCell(e.ChangePerHost)
		if change != changeCell(e.Change) {
			change += " per host"
		}
		words = []string{value(e.Before), "to", value(e.After) + ",", change}
	}
	if e.Series != nil && e.Series.Device != "" {
		words = append(words, "in", e.Series.Counter, "of", strings.TrimLeft(e.Series.Host+" "+e.Series.Device, "* "))
	}
	if e.Phase != "" {
		words = append(words, "during", e.Phase)
	}
	evidence := strings.Join(words, " ")
	if j.Failed == 0 {
		return fmt.Sprintf("not %s (%s)", j.Rule, evidence)
	}
	if j.Failed > 1 {
		evidence += fmt.Sprintf(", and %d more of %d", j.Failed-1, j.Judged)
	}
	return fmt.Sprintf("%s (%s)", j.Rule, evidence)
}
