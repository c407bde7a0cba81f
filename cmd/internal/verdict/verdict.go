// Package verdict puts the findings of package diagnose into words, the same for the
// terminal, the report and a trace. Names from a capture come out safe to print.
package verdict

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

// Summary says in one sentence what was found, with the strongest evidence.
func Summary(f *diagnose.Finding) string { return sentences(f)[0] }

// Details returns the sentences that follow the summary where there is room.
func Details(f *diagnose.Finding) []string { return sentences(f)[1:] }

// sentences returns the summary, then the details.
func sentences(f *diagnose.Finding) []string {
	if f.Job != nil {
		return jobSentences(f)
	}
	ports := Some(f.Ports, PortName)
	switch f.Kind {
	case diagnose.Congestion, diagnose.Errors:
		return outlierSentences(f)
	case diagnose.Setup:
		return []string{fmt.Sprintf("%s %s set up unlike most peers: %s.", ports, verb(len(f.Ports), "is", "are"), strings.Join(lists.Map(f.Setup, difference), "; "))}
	case diagnose.Change:
		return []string{Some(f.Events, happening) + "."}
	case diagnose.Saturated:
		stuck := Some(f.Counters, func(c diagnose.CounterEvidence) string { return Where(c.Rows) })
		return []string{
			fmt.Sprintf("%s %s stuck at the highest value.", stuck, verb(len(f.Counters), "is", "are")),
			"Such a counter counts nothing more until it is cleared, so its silence is no sign of health.",
		}
	case diagnose.Clock:
		return []string{strayClock(f)}
	case diagnose.Gaps:
		return []string{gap(f)}
	case diagnose.Unreadable:
		return unreadable(f.Problems)
	}
	return []string{string(f.Kind) + " on " + Some(f.Hosts, Name) + "."}
}

func outlierSentences(f *diagnose.Finding) []string {
	n, first := len(f.Ports), f.Counters[0]
	what := string(f.Kind)
	if first.Rows[0].Group == schema.Corrections {
		what = "FEC corrections"
	}
	claim, all := fmt.Sprintf("%s more %s than %s peers", verb(n, "has", "have"), what, verb(n, "its", "their")), lists.Map(f.Counters, contrast)
	switch {
	case first.Peers > 0:
	case f.Kind == diagnose.Congestion:
		claim, all = verb(n, "is", "are")+" paused for much of the time", lists.Map(f.Counters, func(c diagnose.CounterEvidence) string { return rise(c) + "." })
		if n > 1 {
			all = append(all, "None stands out, so look at what they share: the switches, their settings for PFC and ECN, or the job's pattern.")
		}
	default:
		claim = "counted errors"
	}
	all[0] = Some(f.Ports, PortName) + " " + claim + ": " + all[0]
	return all
}

// rise says what a counter did on the worst port.
func rise(c diagnose.CounterEvidence) string {
	worst := &c.Rows[0]
	rise := Name(worst.Counter) + " rose by " + show.Delta(worst.Unit, worst.Delta)
	if worst.Unit != schema.Bytes && worst.Full() > 0 {
		rise += " (" + show.Rate(&worst.Series, worst.Mean) + " of the time)"
	}
	if len(c.Rows) > 1 {
		rise += " on the worst, " + PortName(diagnose.Port{Host: worst.Host, Device: worst.Device})
	}
	return rise
}

func contrast(c diagnose.CounterEvidence) string {
	rise, others := rise(c), text.Counted(c.Peers, "peer")
	switch {
	case c.Peers == 0:
		return rise + ", with too few peers to tell whether that is usual."
	case c.PeerMax == 0:
		return rise + ", and not at all on " + others + "."
	case c.PeerMedian == 0:
		return rise + ", and not at all on at least half of " + others + "."
	}
	times := text.Count(int64(min(math.Round(c.Rows[0].Mean/c.PeerMedian), 1e18)))
	return fmt.Sprintf("%s, at %s times the %s of %s.", rise, times, verb(c.Peers, "rate", "median rate"), others)
}

func difference(e diagnose.SetupEvidence) string {
	fact := factOf(e.Fact)
	return fmt.Sprintf("the %s is %s, not %s", fact.Name, fact.Value(e.Odd), fact.Value(e.Usual))
}

func happening(e diagnose.Event) string {
	what := "changed (" + Name(e.Detail) + ")"
	if e.Kind == schema.DeviceRemoved {
		what = "was removed"
	}
	return fmt.Sprintf("%s %s by %s", PortName(diagnose.Port{Host: e.Host, Device: e.Device}), what, when.Format(time.Unix(0, e.TimeNs), 0))
}

func strayClock(f *diagnose.Finding) string {
	const day, year = 24 * time.Hour, 8766 * time.Hour
	apart := text.Duration(f.Apart.Abs())
	if d := f.Apart.Abs(); d >= 2*year {
		apart = text.Counted(int(d/year), "year")
	} else if d >= 2*day {
		apart = text.Counted(int(d/day), "day")
	}
	side := "after"
	if f.Apart < 0 {
		side = "before"
	}
	n := len(f.Hosts)
	return fmt.Sprintf("%s %s recorded %s %s the other hosts: %s wrong, or %s to another run.",
		Some(f.Hosts, Name), verb(n, "was", "were"), apart, side, verb(n, "its clock is", "their clocks are"), verb(n, "it belongs", "they belong"))
}

func gap(f *diagnose.Finding) string {
	hosts := Some(f.Hosts, Name)
	switch f.Gap.Cause {
	case diagnose.MissingFiles:
		return "Files are missing from the middle of the recording on " + hosts + "."
	case diagnose.NoEnd:
		return "The recording has no proper end on " + hosts + ": it was killed, or lacks its last file."
	case diagnose.ShortRecording:
		return "The recording starts late or ends early, by over a tenth of the time, on " + hosts + "."
	}
	sentence := "Samples are missing on " + hosts + ", so a burst may be flattened or lost"
	if c := f.Gap.Counts; c.Reads < c.Deadlines || c.Dropped+c.Failed > 0 {
		sentence += fmt.Sprintf(": of %s planned reads, %s were missed, %s dropped and %s failed",
			text.Count(c.Deadlines), text.Count(c.Missed), text.Count(c.Dropped), text.Count(c.Failed))
	}
	return sentence + "."
}

func unreadable(problems []error) []string {
	const most = 20
	all := lists.Map(problems[:min(len(problems), most)], func(err error) string { return text.Shorten(err.Error(), 1000) })
	all[0] = fmt.Sprintf("Part of the capture could not be read, and is left out (%s): %s", text.Counted(len(problems), "problem"), all[0])
	if len(problems) > most {
		all = append(all, fmt.Sprintf("rdmarec info names %d more.", len(problems)-most))
	}
	return all
}

// Where names one counter on some ports: "symbol_error on node1 mlx5_0/1", or "symbol_error on 12 ports".
func Where(same []query.Row) string {
	if len(same) == 1 {
		return Name(same[0].Counter) + " on " + PortName(diagnose.Port{Host: same[0].Host, Device: same[0].Device})
	}
	return Name(same[0].Counter) + " on " + text.Counted(len(same), "port")
}
