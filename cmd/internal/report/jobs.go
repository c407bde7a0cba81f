package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

const mostJobs = 50

// A job is one whose steps are drawn.
type job struct {
	*diagnose.Job
	// findings are those that accuse it, the costliest first.
	findings []*diagnose.Finding
	// steps are its own, and after a hang the start of the one that never ended.
	steps []diagnose.Step
	rows  []stepRow
	// delays holds those that enter each step, by its index.
	delays map[int][]delay
}

// A stepRow is a host's ports of one role, or a port of a host of which a finding names only some.
type stepRow struct {
	name    string
	role    int
	ports   []diagnose.Port
	flagged bool
}

func (r stepRow) host() string { return r.ports[0].Host }

func (r stepRow) isNamedBy(f *diagnose.Finding) bool {
	isNamed := func(p diagnose.Port) bool { return slices.Contains(f.Ports, p) }
	return slices.Contains(f.Hosts, r.host()) && (len(f.Ports) == 0 || slices.ContainsFunc(r.ports, isNamed))
}

// jobData is what the script draws of a job. page/data.js has the same types.
type jobData struct {
	Number   int       `json:"number"`
	Label    string    `json:"label"`
	Pipeline bool      `json:"pipeline"`
	Rows     []rowData `json:"rows"`
	// Count includes a step that never ended.
	Count  int     `json:"count"`
	Median float64 `json:"median"`
	// Bars has every step or, of very many, one of each few: the slowest, unless another is drawn in detail.
	Bars []*barData `json:"bars"`
	// First is the number of the step to start with.
	First int `json:"first"`
	// Remark says what a reader of the rows must know.
	Remark string `json:"remark"`
}

type rowData struct {
	Name string `json:"name"`
	Host string `json:"host"`
	// Role is empty if the job has only one.
	Role    string `json:"role"`
	Ports   int    `json:"ports"`
	Flagged bool   `json:"flagged"`
}

// layOutJobs chooses the jobs to draw: first those with the costliest findings, then those with the most steps.
func (r *report) layOutJobs() {
	loop := r.diagnosis.Loop
	byFindings := lists.Map(loop.Findings, func(f diagnose.Finding) *diagnose.Job { return loop.Jobs[f.Job.Number-1] })
	bySteps := slices.SortedStableFunc(slices.Values(loop.Jobs), func(a, b *diagnose.Job) int { return len(b.Steps) - len(a.Steps) })
	all := lists.Distinct(slices.Concat(byFindings, bySteps), func(j *diagnose.Job) *diagnose.Job { return j })
	all = lists.Filter(all, func(j *diagnose.Job) bool { return len(j.Steps) > 0 })
	if len(all) > mostJobs {
		r.note("Of %d jobs with steps, the charts show %d: first those with findings. Choose others with --host, --label, or --from and --to.", len(all), mostJobs)
	}
	for _, found := range all[:min(len(all), mostJobs)] {
		j := &job{Job: found, steps: found.Steps}
		j.findings = lists.Filter(lists.Pointers(loop.FindingsOf(found)), verdict.Accuses)
		j.addUnfinishedStep()
		j.layOutRows()
		j.placeDelays()
		r.jobs = append(r.jobs, j)
	}
}

// addUnfinishedStep shows only the first part of a hang's silence, which may be hours long.
func (j *job) addUnfinishedStep() {
	i := slices.IndexFunc(j.findings, func(f *diagnose.Finding) bool { return f.Kind == diagnose.Hang })
	if i < 0 {
		return
	}
	hang, last := j.findings[i], j.Steps[len(j.Steps)-1]
	end := slices.MinFunc([]time.Time{hang.End, hang.Start.Add(j.StepTime(50) * 3 / 2)}, time.Time.Compare)
	if end.After(last.End) {
		j.steps = append(slices.Clip(j.steps), diagnose.Step{Job: j.Number, Number: last.Number + 1, Start: last.End, End: end})
	}
}

// layOutRows puts the hosts in the order of their roles.
func (j *job) layOutRows() {
	// More rows than these would only crowd the chart, as when a whole rail is named.
	const mostSplit = 4
	split := map[string]bool{}
	for _, f := range j.findings {
		for _, p := range f.Ports {
			split[p.Host] = split[p.Host] || len(f.Hosts) <= mostSplit
		}
	}
	type place struct {
		host string
		role int
	}
	for _, same := range lists.GroupBy(j.Ports, func(p diagnose.JobPort) place { return place{p.Host, p.Role} }) {
		host, role := same[0].Host, same[0].Role
		ports := lists.Map(same, func(p diagnose.JobPort) diagnose.Port { return p.Port })
		if !split[host] || len(ports) == 1 {
			j.rows = append(j.rows, stepRow{name: verdict.Name(host), role: role, ports: ports})
			continue
		}
		for i, p := range ports {
			j.rows = append(j.rows, stepRow{name: verdict.PortName(p), role: role, ports: ports[i : i+1]})
		}
	}
	slices.SortStableFunc(j.rows, func(a, b stepRow) int { return cmp.Compare(a.role, b.role) })
	for i, one := range j.rows {
		j.rows[i].flagged = slices.ContainsFunc(j.findings, one.isNamedBy)
	}
}

func (r *report) readJobs(ctx context.Context) error {
	for _, j := range r.jobs {
		d := &jobData{
			Number: j.Number, Pipeline: j.Pipeline, Rows: lists.Map(j.rows, j.rowData), Count: len(j.steps), Median: j.StepTime(50).Seconds(),
			Label: j.label(r.since(j.Start)), Remark: j.remark(r.diagnosis.Loop.Resolution),
		}
		if err := r.readBars(ctx, j, d); err != nil {
			return err
		}
		r.jobData = append(r.jobData, d)
	}
	return nil
}

func (j *job) rowData(r stepRow) rowData {
	d := rowData{Name: r.name, Host: verdict.Name(r.host()), Ports: len(r.ports), Flagged: r.flagged}
	if j.Pipeline {
		d.Role = fmt.Sprint("stage ", r.role)
	} else if j.Roles > 1 {
		d.Role = fmt.Sprint("role ", r.role)
	}
	return d
}

func (j *job) label(start string) string {
	label := fmt.Sprintf("Job %d: %s from %s on %s", j.Number, text.Counted(len(j.Steps), "step"), start, text.Shorten(verdict.Some(j.Hosts, hostName), 60))
	if len(j.findings) > 0 {
		label += ", " + verdict.Tag(j.findings[0])
	}
	return label
}

func hostName(h diagnose.Host) string { return verdict.Name(h.Name) }

func (j *job) remark(resolution time.Duration) (remark string) {
	if unjudged := lists.Filter(j.Hosts, func(h diagnose.Host) bool { return !h.Judged.Lateness }); len(unjudged) > 0 {
		remark = "Not judged for lateness: " + verdict.Some(unjudged, hostName) + ". "
	}
	if slices.ContainsFunc(j.findings, func(f *diagnose.Finding) bool { return f.Job.Stage > 0 }) {
		remark += "The delay is marked where it enters, on the first microbatch. "
	}
	if slices.ContainsFunc(j.Hosts, func(h diagnose.Host) bool { return h.ClockOffset.Abs() >= resolution }) {
		remark += "Each row is moved by the offset of its host's clock."
	}
	return remark
}
