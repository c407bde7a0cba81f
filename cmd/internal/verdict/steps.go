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
		return hostRecords(w, s.Format, l)
	case s.Format != table.Table:
		return stepRecords(w, s.Format, l)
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

func stepRecords(w io.Writer, format table.Format, l *diagnose.Loop) error {
	records := table.NewRecords(w, format, "step", "start", "end", "seconds", "network_seconds", "bytes", "last_host", "wait_seconds", "simulated")
	for i, s := range l.Steps {
		err := records.Write(i+1, s.Start, s.End, s.Length().Seconds(), s.Network.Seconds(), s.Bytes, table.Known(s.LastHost), table.Known(s.Wait.Seconds()), l.Simulated)
		if err != nil {
			return err
		}
	}
	return records.Close()
}

func hostRecords(w io.Writer, format table.Format, l *diagnose.Loop) error {
	records := table.NewRecords(w, format, "host", "late_seconds", "last_steps", "wait_seconds", "tx_rate", "rx_rate", "clock_offset_seconds", "simulated")
	for _, h := range l.Hosts {
		if err := records.Write(h.Name, h.Late.Seconds(), h.Last, h.Wait.Seconds(), h.TxRate, h.RxRate, h.ClockOffset.Seconds(), l.Simulated); err != nil {
			return err
		}
	}
	return records.Close()
}

func loopTable(l *diagnose.Loop) *table.Text {
	var all, network time.Duration
	var bytes float64
	for _, s := range l.Steps {
		all, network, bytes = all+s.Length(), network+s.Network, bytes+float64(s.Bytes)
	}
	t := table.NewText(">steps", ">hosts", ">shortest", ">median", ">p90", ">longest", ">on network", ">sent a step")
	t.Add(text.Count(int64(len(l.Steps))), text.Count(int64(len(l.Hosts))),
		text.Duration(l.StepTime(0)), text.Duration(l.StepTime(50)), text.Duration(l.StepTime(90)), text.Duration(l.StepTime(100)),
		text.Percent(network.Seconds()/all.Seconds()), text.SI(bytes/float64(len(l.Steps)), "B"))
	return t
}

func (s Steps) stepTable(l *diagnose.Loop, origin time.Time) (t *table.Text, footer string) {
	const slowest = 5
	order := make([]int, len(l.Steps))
	for i := range order {
		order[i] = i
	}
	footer = "Starts count from the capture's start, as --from does."
	if !s.All && len(order) > slowest {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(l.Steps[b].Length(), l.Steps[a].Length()) })
		order, footer = order[:slowest], "These are the slowest steps; --all lists every one.\n"+footer
	}
	t = table.NewText(">step", ">start", ">length", ">on network", ">sent", "last host", ">others waited")
	for _, i := range order {
		step := l.Steps[i]
		t.Add(strconv.Itoa(i+1), fmt.Sprintf("%.3fs", step.Start.Sub(origin).Seconds()), text.Duration(step.Length()),
			text.Percent(step.Network.Seconds()/step.Length().Seconds()), text.SI(float64(step.Bytes), "B"), step.LastHost, durationIfAny(step.Wait))
	}
	return t, footer
}

func (s Steps) hostTable(l *diagnose.Loop) (t *table.Text, footer string) {
	const most = 16
	hosts := slices.Clone(l.Hosts)
	footer = "Joins count from the median host's. Some host is always last: diagnose says whether one is late."
	if !s.All && len(hosts) > most {
		slices.SortStableFunc(hosts, func(a, b diagnose.Host) int { return cmp.Or(cmp.Compare(b.Wait, a.Wait), cmp.Compare(b.Late, a.Late)) })
		hosts, footer = hosts[:most], "The others waited longest for these hosts; --all lists every one.\n"+footer
	}
	t = table.NewText("host", ">joins", ">last in", ">others waited", ">sends at", ">receives at", ">clock")
	for _, h := range hosts {
		t.Add(h.Name, cmp.Or(signed(h.Late), "0"), text.Counted(h.Last, "step"), durationIfAny(h.Wait), bitRate(h.TxRate), bitRate(h.RxRate), signed(h.ClockOffset))
	}
	return t, footer
}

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
