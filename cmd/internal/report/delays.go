package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

// A delay is where a finding enters a step.
type delay struct {
	diagnose.Delay
	finding *diagnose.Finding
}

// delayData counts its times from the step's start.
type delayData struct {
	// Rows are the places of the culprit's rows. There are none if no host is named.
	Rows  []int   `json:"rows"`
	Start float64 `json:"start"`
	Due   float64 `json:"due"`
	End   float64 `json:"end"`
	Label string  `json:"label"`
}

// signalData is the series that shows a finding's cause, during a step.
type signalData struct {
	Cause  string `json:"cause"`
	Series string `json:"series"`
	Unit   string `json:"unit"`
	// Values has equal columns of the step's time for each of Hosts, of which the first is the culprit.
	Hosts  []string `json:"hosts"`
	Values [][]code `json:"values"`
}

func (j *job) placeDelays() {
	j.delays = map[int][]delay{}
	for _, f := range j.findings {
		for _, d := range f.Delays() {
			middle := d.Due.Add(d.End.Sub(d.Due) / 2)
			i, _ := slices.BinarySearchFunc(j.steps, middle, func(s diagnose.Step, t time.Time) int { return s.End.Compare(t) })
			if f.Kind == diagnose.Hang {
				i = len(j.Steps)
			}
			j.delays[i] = append(j.delays[i], delay{d, f})
		}
	}
}

func holdsIn(f *diagnose.Finding, s diagnose.Step) bool {
	return s.End.After(f.Start) && s.Start.Before(f.End)
}

// blamed returns how long a step waited for a host that a finding names.
func (j *job) blamed(step int) (longest time.Duration) {
	s := j.steps[step]
	for _, f := range j.findings {
		// Some host is always last. A slow stage's hosts wait for each other no more than others do.
		if f.Kind != diagnose.SlowStage && f.Kind != diagnose.UnusedPort && holdsIn(f, s) && slices.Contains(f.Hosts, s.LastHost) {
			longest = s.Wait
		}
	}
	for _, d := range j.delays[step] {
		if f := d.finding; len(f.Hosts) > 0 && (f.Kind == diagnose.Stall || f.Kind == diagnose.Hang) {
			longest = max(longest, min(d.End.Sub(d.Due), s.End.Sub(d.Due)))
		}
	}
	return longest
}

func (j *job) delayData(d delay, s diagnose.Step) delayData {
	since := func(t time.Time) float64 { return t.Sub(s.Start).Seconds() }
	drawn := delayData{Rows: []int{}, Start: since(d.Start), Due: since(d.Due), End: since(d.End), Label: d.label()}
	for i, r := range j.rows {
		if r.isNamedBy(d.finding) && (d.Host == "" || d.Host == r.host()) {
			drawn.Rows = append(drawn.Rows, i)
		}
	}
	return drawn
}

func (d delay) label() string {
	length, f := text.Duration(d.End.Sub(d.Due)), d.finding
	switch {
	case f.Kind == diagnose.Hang:
		return "the job is silent for " + length
	case f.Kind == diagnose.Stall:
		return "the job stands still for " + length
	case f.Kind == diagnose.SlowStage:
		return "about " + length + " longer"
	case f.Job.Stage == 0 && d.End.Sub(d.Due) < f.Job.Amount/2:
		return length + " late for this burst"
	}
	return length + " late"
}

// explained returns the finding whose cause is drawn under a step, or nil. Under
// a step that was spared it is the costliest, so that the two can be compared.
func (j *job) explained(step int) *diagnose.Finding {
	here := lists.Map(j.delays[step], func(d delay) *diagnose.Finding { return d.finding })
	for _, f := range slices.Concat(here, j.findings) {
		if f.Job.Cause.Kind != "" {
			return f
		}
	}
	return nil
}

// readSignals returns the series of a cause in some steps, on its host and on a few others, first those of its role.
func (r *report) readSignals(ctx context.Context, j *job, steps []diagnose.Step, cause diagnose.Cause) ([]*signalData, error) {
	const mostHosts, columns = 8, 200
	role := j.rows[max(slices.IndexFunc(j.rows, func(r stepRow) bool { return r.host() == cause.Host }), 0)].role
	peers := lists.Map(slices.Concat(lists.Filter(j.rows, func(r stepRow) bool { return r.role == role }), j.rows), stepRow.host)
	hosts := lists.Distinct(append([]string{cause.Host}, peers...), func(host string) string { return host })
	hosts = hosts[:min(len(hosts), mostHosts)]
	values, err := r.diagnosis.Loop.Signal(ctx, r.capture, steps, hosts, cause.Device, cause.Counter, columns)
	unit, factor := "", 1.0
	if facts, _ := hostsignal.Describe(cause.Device, cause.Counter); facts.Unit == schema.Microseconds {
		unit, factor = "%", 100/1e6
	}
	series := verdict.Name(cause.Counter)
	if cause.Device != hostsignal.Device {
		series = fmt.Sprintf("%s of %s", series, verdict.Name(cause.Device))
	}
	return lists.Map(values, func(step [][]float64) *signalData {
		return &signalData{string(cause.Kind), series, unit, lists.Map(hosts, verdict.Name), encodeRows(step, factor)}
	}), err
}
