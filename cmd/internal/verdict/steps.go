package verdict

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// Steps prints a job's loop.
type Steps struct {
	Format table.Format
	// ByHost gives a row to each host, and not to each step. All keeps a table from leaving rows out.
	ByHost, All bool
}

// Print prints the loop of a capture that began at origin.
func (s Steps) Print(w io.Writer, covered query.Coverage, origin time.Time, l *diagnose.Loop) error {
	switch {
	case s.Format != table.Table && s.ByHost:
		return hostColumns(l).Write(w, s.Format, hostsOf(l))
	case s.Format != table.Table:
		return stepColumns(l, origin).Write(w, s.Format, l.Steps)
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s\n\n", show.Headline(covered))
	if len(l.Steps) == 0 {
		fmt.Fprintln(out, NoSteps(l))
		return out.Flush()
	}
	if err := loopTable(l).Print(out); err != nil {
		return err
	}
	fmt.Fprintln(out)
	rows, footer := s.stepTable(l, origin)
	if s.ByHost {
		rows, footer = s.hostTable(l)
	}
	err := rows.Print(out)
	fmt.Fprintf(out, "\n%s\n", footer)
	return cmp.Or(err, out.Flush())
}

func stepColumns(l *diagnose.Loop, origin time.Time) table.Columns[diagnose.Step] {
	type step = diagnose.Step
	return withJob(l, func(s step) int { return s.Job }, table.Columns[step]{
		table.Figure("step", ">step", func(s step) int { return s.Number }, strconv.Itoa),
		table.Figure("start", ">start", func(s step) time.Time { return s.Start }, func(t time.Time) string { return show.Offset(t.Sub(origin)) }),
		table.Field("end", func(s step) time.Time { return s.End }),
		table.Figure("seconds", ">length", step.Length, text.Duration),
		table.Field("network_seconds", func(s step) time.Duration { return s.Network }).Shown(">on network", func(s step) string { return share(s.Network, s.Length()) }),
		table.Figure("bytes", ">sent", func(s step) int64 { return s.Bytes }, func(bytes int64) string { return text.SI(float64(bytes), "B") }),
		table.Fact("last_host", func(s step) string { return s.LastHost }).Shown("last host", func(s step) string { return s.LastHost }),
		table.Fact("wait_seconds", func(s step) time.Duration { return s.Wait }).Shown(">others waited", func(s step) string { return durationIfAny(s.Wait) }),
		table.Field("simulated", func(step) bool { return l.Simulated }),
	})
}

func hostColumns(l *diagnose.Loop) table.Columns[diagnose.Host] {
	type host = diagnose.Host
	role := table.Field("role", func(h host) int { return h.Role })
	if slices.ContainsFunc(l.Jobs, func(j *diagnose.Job) bool { return j.Roles > 1 }) {
		role = role.Shown(">role", func(h host) string { return strconv.Itoa(h.Role) })
	}
	return withJob(l, func(h host) int { return h.Job }, table.Columns[host]{
		table.Name("host", func(h host) string { return h.Name }),
		table.Figure("late_seconds", ">joins", func(h host) time.Duration { return h.Late }, func(d time.Duration) string { return cmp.Or(signed(d), "0") }),
		table.Figure("last_steps", ">last in", func(h host) int { return h.Last }, func(n int) string { return text.Counted(n, "step") }),
		table.Figure("wait_seconds", ">others waited", func(h host) time.Duration { return h.Wait }, durationIfAny),
		table.Figure("tx_rate", ">sends at", func(h host) float64 { return h.TxRate }, bitRate),
		table.Figure("rx_rate", ">receives at", func(h host) float64 { return h.RxRate }, bitRate),
		table.Figure("clock_offset_seconds", ">clock", func(h host) time.Duration { return h.ClockOffset }, signed),
		table.Field("simulated", func(host) bool { return l.Simulated }),
		role,
	})
}

// withJob adds the job's number to some columns. People get it first, and only if there are several jobs.
func withJob[Row any](l *diagnose.Loop, job func(Row) int, columns table.Columns[Row]) table.Columns[Row] {
	if len(l.Jobs) > 1 {
		columns = slices.Insert(columns, 0, table.Remark(">job", func(r Row) string { return strconv.Itoa(job(r)) }))
	}
	return append(columns, table.Field("job", job))
}

func hasSteps(j *diagnose.Job) bool { return len(j.Steps) > 0 }

func hostsOf(l *diagnose.Loop) (hosts []diagnose.Host) {
	for _, j := range lists.Filter(l.Jobs, hasSteps) {
		hosts = append(hosts, j.Hosts...)
	}
	return hosts
}

func loopTable(l *diagnose.Loop) *table.Text {
	type job = *diagnose.Job
	stepTime := func(heading string, percentile float64) table.Column[job] {
		return table.Remark(heading, func(j job) string { return text.Duration(j.StepTime(percentile)) })
	}
	return withJob(l, func(j job) int { return j.Number }, table.Columns[job]{
		table.Remark(">steps", func(j job) string { return text.Count(int64(len(j.Steps))) }),
		table.Remark(">hosts", func(j job) string { return text.Count(int64(len(j.Hosts))) }),
		stepTime(">shortest", 0), stepTime(">median", 50), stepTime(">p90", 90), stepTime(">longest", 100),
		table.Remark(">on network", func(j job) string {
			length, network, _ := j.MeanStep()
			return share(network, length)
		}),
		table.Remark(">sent a step", func(j job) string {
			_, _, bytes := j.MeanStep()
			return text.SI(bytes, "B")
		}),
	}).Text(lists.Filter(l.Jobs, hasSteps))
}

func (s Steps) stepTable(l *diagnose.Loop, origin time.Time) (t *table.Text, footer string) {
	const slowest = 5
	steps := slices.Clone(l.Steps)
	footer = "Starts count from the capture's start, as --from does."
	if !s.All && len(steps) > slowest {
		slices.SortStableFunc(steps, func(a, b diagnose.Step) int { return cmp.Compare(b.Length(), a.Length()) })
		steps, footer = steps[:slowest], "These are the slowest steps; --all lists every one.\n"+footer
	}
	return stepColumns(l, origin).Text(steps), footer
}

func (s Steps) hostTable(l *diagnose.Loop) (t *table.Text, footer string) {
	const most = 16
	hosts := hostsOf(l)
	footer = "Joins count from those of a host's role. Some host is always last: diagnose says if one is late."
	if !s.All && len(hosts) > most {
		slices.SortStableFunc(hosts, func(a, b diagnose.Host) int { return cmp.Or(cmp.Compare(b.Wait, a.Wait), cmp.Compare(b.Late, a.Late)) })
		hosts, footer = hosts[:most], "The others waited longest for these hosts; --all lists every one.\n"+footer
	}
	return hostColumns(l).Text(hosts), footer
}

func share(part, whole time.Duration) string { return text.Percent(part.Seconds() / whole.Seconds()) }

func bitRate(bytesPerSecond float64) string {
	if bytesPerSecond > 0 {
		return text.SI(8*bytesPerSecond, "b/s")
	}
	return "-"
}

func durationIfAny(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return text.Duration(d)
}

func signed(d time.Duration) string {
	if d > 0 {
		return "+" + text.Duration(d)
	} else if d < 0 {
		return "-" + text.Duration(-d)
	}
	return ""
}
