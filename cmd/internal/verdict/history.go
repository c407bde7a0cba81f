package verdict

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// History prints what ran in a capture.
type History struct {
	Format table.Format
	// ByHost gives a row to each host, and not to each job. All keeps a table from leaving rows out.
	ByHost, All bool
	// Args name the capture and its selection, but for the time, to another command.
	Args []string
	// HostArgs are the user's own choice of hosts.
	HostArgs []string
}

const mostHistoryRows = 20

// Print prints the jobs of a loop.
func (h History) Print(w io.Writer, covered query.Coverage, l *diagnose.Loop) error {
	jobs := l.Summaries(covered)
	switch {
	case h.Format != table.Table && h.ByHost:
		return historyColumns(l).Write(w, h.Format, diagnose.ByHost(jobs))
	case h.Format != table.Table:
		return jobColumns(l).Write(w, h.Format, jobs)
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s\n\n", show.Headline(covered))
	if len(jobs) == 0 {
		fmt.Fprintln(out, NoJobs(l))
		return out.Flush()
	}
	rows, footer := h.jobTable(covered, l, jobs)
	if h.ByHost {
		rows, footer = h.hostTable(l, diagnose.ByHost(jobs))
	}
	err := rows.Print(out)
	fmt.Fprintf(out, "\n%s\n", footer)
	return cmp.Or(err, out.Flush())
}

// NoJobs says why a loop has no jobs.
func NoJobs(l *diagnose.Loop) string {
	if l.Absence == diagnose.NoLoop {
		return "No jobs: the selected ports carried only small messages, or a steady flow."
	}
	return strings.Replace(NoSteps(l), "No steps", "No jobs", 1)
}

func costliest(j diagnose.JobSummary) *diagnose.Finding {
	if len(j.Findings) == 0 {
		return &diagnose.Finding{Cost: math.NaN()}
	}
	return &j.Findings[0]
}

func jobColumns(l *diagnose.Loop) table.Columns[diagnose.JobSummary] {
	type job = diagnose.JobSummary
	hostList := func(names []string) string { return text.Shorten(selector.HostList(names), 20) }
	return table.Columns[job]{
		table.Figure("job", ">job", func(j job) int { return j.Number }, strconv.Itoa),
		table.Figure("start", "start", func(j job) time.Time { return j.Start }, func(t time.Time) string { return t.Local().Format("01-02 15:04:05") }),
		table.Field("end", func(j job) time.Time { return j.End }).Shown(">length", func(j job) string {
			if j.Running {
				return "≥" + text.Duration(j.End.Sub(j.Start))
			}
			return text.Duration(j.End.Sub(j.Start))
		}),
		table.Figure("hosts", "hosts", job.HostNames, hostList),
		table.Figure("steps", ">steps", func(j job) int { return len(j.Steps) }, func(n int) string { return text.Count(int64(n)) }),
		table.Fact("step_seconds", func(j job) time.Duration { return j.StepTime(50) }).Shown(">step", func(j job) string { return durationIfAny(j.StepTime(50)) }),
		table.Field("bytes", func(j job) int64 { return j.Bytes }),
		table.Field("roles", func(j job) int { return j.Roles }),
		table.Field("labels", func(j job) map[string]string { return j.Labels }),
		table.Name("kind", func(j job) string { return string(costliest(j).Kind) }).Shown("finding", func(j job) string { return string(costliest(j).Kind) }),
		table.Figure("culprits", "culprits", func(j job) []string { return costliest(j).Culprits() }, hostList),
		table.Field("cost", func(j job) float64 { return costliest(j).Cost }).Shown(">cost", func(j job) string { return Cost(costliest(j)) }),
		table.Field("cost_at_least", func(j job) bool { return costliest(j).CostAtLeast }),
		table.Field("running", func(j job) bool { return j.Running }),
		table.Field("simulated", func(job) bool { return l.Simulated }),
	}
}

func historyColumns(l *diagnose.Loop) table.Columns[diagnose.HostHistory] {
	type host = diagnose.HostHistory
	return table.Columns[host]{
		table.Name("host", func(h host) string { return h.Host }),
		table.Figure("jobs", ">jobs", func(h host) int { return h.Jobs }, strconv.Itoa),
		table.Figure("blamed", ">blamed in", func(h host) int { return h.Blamed }, strconv.Itoa),
		table.Figure("lost_seconds", ">jobs lost", func(h host) time.Duration { return h.Lost }, durationIfAny),
		table.Figure("judged", ">judged in", func(h host) int { return h.Judged }, strconv.Itoa),
		table.Field("simulated", func(host) bool { return l.Simulated }),
	}
}

func (h History) jobTable(covered query.Coverage, l *diagnose.Loop, jobs []diagnose.JobSummary) (t *table.Text, footer string) {
	byCost := func(a, b diagnose.JobSummary) int { return cmp.Compare(costliest(b).Cost, costliest(a).Cost) }
	if !h.All && len(jobs) > mostHistoryRows {
		footer = fmt.Sprintf("These are the costliest of %s; --all lists every one.\n", text.Counted(len(jobs), "job"))
		jobs = slices.SortedStableFunc(slices.Values(jobs), byCost)[:mostHistoryRows]
		slices.SortFunc(jobs, func(a, b diagnose.JobSummary) int { return a.Number - b.Number })
	}
	worst := slices.MinFunc(jobs, byCost)
	footer += fmt.Sprintf("Starts are in %s. To ask about job %d, or with report to draw it:\n  rdmarec diagnose %s",
		when.Zone(worst.Start), worst.Number, strings.Join(lists.Map(h.argsOf(covered, worst), shellWord), " "))
	return jobColumns(l).Text(jobs), footer
}

// argsOf selects one job. It keeps a few hosts that took no part, as diagnose would suspect those if they were left out.
func (h History) argsOf(covered query.Coverage, j diagnose.JobSummary) []string {
	const layout, few = "2006-01-02T15:04:05.999Z", 3
	meanwhile := lists.Filter(covered.Recordings, func(r query.Recording) bool { return r.Start.Before(j.To) && r.End.After(j.From) })
	hosts := h.HostArgs
	if len(lists.Distinct(meanwhile, func(r query.Recording) string { return r.Host }))-len(j.Hosts) > few {
		hosts = []string{"--host", selector.HostList(j.HostNames())}
	}
	return slices.Concat(h.Args, hosts, []string{"--from", j.From.UTC().Format(layout), "--to", j.To.UTC().Format(layout)})
}

var plainWord = regexp.MustCompile(`^[\w./:=@,+-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(text.Safe(word), "'", `'\''`) + "'"
}

func (h History) hostTable(l *diagnose.Loop, hosts []diagnose.HostHistory) (t *table.Text, footer string) {
	footer = "A host is blamed in a job if a finding names it alone. Where it was not judged, it is not cleared."
	if !h.All && len(hosts) > mostHistoryRows {
		footer = fmt.Sprintf("These are the worst of %s; --all lists every one.\n%s", text.Counted(len(hosts), "host"), footer)
		hosts = hosts[:mostHistoryRows]
	}
	return historyColumns(l).Text(hosts), footer
}
