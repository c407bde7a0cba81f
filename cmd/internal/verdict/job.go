package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// jobSentences returns the summary of a finding that has evidence from the job's steps, then its details.
func jobSentences(f *diagnose.Finding) []string {
	job := f.Job
	if f.Kind == diagnose.Clock {
		return clockSentences(f)
	}
	var evidence, doubt string
	switch f.Kind {
	case diagnose.LateHost:
		evidence = fmt.Sprintf("%s joins %s after the others in %d of %d steps", anyOf(f.Hosts, Name), text.Duration(job.Amount), job.Steps, job.OfSteps)
		if len(f.Hosts) > 1 {
			doubt = "They start to send at the same moment: all may be late, or the others may wait for one. A higher --rate may tell them apart."
		}
	case diagnose.SlowLink:
		evidence, doubt = slowLink(f)
	case diagnose.Stall:
		evidence, doubt = stall(f)
	default:
		evidence = fmt.Sprintf("%d steps from %s took %s longer than those before", job.Steps, when.Format(f.Start, 0), text.Duration(job.Amount))
		doubt = "No host joined late and no link was slow, so the cause is likely common to all hosts."
	}
	said := []string{fmt.Sprintf("%s; without that the job would take %s less time.", evidence, text.Percent(f.Cost))}
	if job.Hang {
		said[0] = evidence + "."
	}
	if job.Unseen {
		doubt = "The cause may be a host that the selection left out, or whose file is unreadable. Diagnose all hosts of the job."
	}
	if doubt != "" {
		said = append(said, doubt)
	}
	if len(job.Moved) > 0 {
		said = append(said, "With it rose "+Some(job.Moved, func(r query.Row) string {
			return fmt.Sprintf("%s on %s (+%s)", Name(r.Counter), PortName(diagnose.Port{Host: r.Host, Device: r.Device}), show.Delta(r.Unit, r.Delta))
		})+".")
	}
	return said
}

// anyOf names the one item, or those of which at least one is meant.
func anyOf[T any](items []T, name func(T) string) string {
	switch len(items) {
	case 0:
		return "A host"
	case 1:
		return name(items[0])
	}
	return "At least one of " + Some(items, name)
}

func slowLink(f *diagnose.Finding) (evidence, doubt string) {
	links := f.Job.Links
	rates := fmt.Sprintf("at most %s where its peers reach %s, in %d of %d steps",
		text.SI(8*f.Job.Rate, "b/s"), text.SI(8*f.Job.PeerRate, "b/s"), f.Job.Steps, f.Job.OfSteps)
	switch {
	case f.Job.Claimed:
		return fmt.Sprintf("%s %s full at %s, which holds back peers whose links have %s", Some(f.Ports, PortName), verb(len(f.Ports), "is", "are"),
			text.SI(8*f.Job.Rate, "b/s"), text.SI(8*f.Job.PeerRate, "b/s")), ""
	case links[0].Host == "":
		return fmt.Sprintf("The rail of %s carries %s", Name(links[0].Device), rates),
			"Back-pressure slows all its links alike. Their pause counters, or perftest between pairs of hosts, can show which is at fault."
	case len(links) == 1:
		return fmt.Sprintf("%s %s %s", PortName(links[0].Port), direction(links[0], "sends", "receives"), rates), ""
	}
	return anyOf(links, func(l diagnose.Link) string { return PortName(l.Port) + " (" + direction(l, "tx", "rx") + ")" }) + " carries " + rates,
		"A slow receiver holds its sender back, so the bytes look alike at both ends. If the sender is paused, suspect the receiver or the switch."
}

func direction(l diagnose.Link, tx, rx string) string {
	switch {
	case l.Tx && l.Rx:
		return tx + " and " + rx
	case l.Tx:
		return tx
	}
	return rx
}

func stall(f *diagnose.Finding) (evidence, doubt string) {
	length, at := text.Duration(f.Job.Amount), when.Format(f.Start, 3)
	switch {
	case len(f.Hosts) == 0 && f.Job.Hang:
		evidence = fmt.Sprintf("The job hung in the middle of a step at %s, and was silent for the %s that followed", at, length)
	case len(f.Hosts) == 0:
		evidence = fmt.Sprintf("The job stood still for %s at %s", length, at)
	case f.Job.Hang:
		return fmt.Sprintf("%s never joined the step due at %s, and the job was silent for the %s that followed", anyOf(f.Hosts, Name), at, length), ""
	default:
		return fmt.Sprintf("%s kept the others waiting for %s at %s", anyOf(f.Hosts, Name), length, at), ""
	}
	return evidence, "No host was seen to wait for another, so the counters cannot tell who stopped. A higher --rate, or the job's own logs, may."
}

func clockSentences(f *diagnose.Finding) []string {
	side := "ahead of"
	if f.Job.Amount < 0 {
		side = "behind"
	}
	offset := text.Duration(f.Job.Amount.Abs())
	if len(f.Hosts) > 1 {
		return []string{fmt.Sprintf("The clocks of %s are %s apart, by their traffic; the steps allow for that.", Some(f.Hosts, Name), offset)}
	}
	said := []string{fmt.Sprintf("The clock of %s is %s %s the median host's, by its traffic; the steps allow for that.", Name(f.Hosts[0]), offset, side)}
	switch clock := f.Job.Clock; {
	case clock == nil:
	case clock.Synchronized:
		said = append(said, fmt.Sprintf("Its kernel takes it to be right within %s. Check its time source.", text.Duration(time.Duration(clock.MaxErrorNs))))
	default:
		said = append(said, "Its kernel says that no time service keeps it. Run chrony or PTP there.")
	}
	return said
}

// NoSteps says why a loop has no steps, and what would help.
func NoSteps(l *diagnose.Loop) string {
	switch l.Absence {
	case diagnose.NoBytes:
		return "No steps: no selected port has counters of the bytes that it sends and receives."
	case diagnose.NoTraffic:
		return "No steps: the selected ports carried no traffic."
	case diagnose.TooCoarse:
		return fmt.Sprintf("No steps: the bytes were read, or refresh, only every %s, which shows no step shorter than %s. Record at a higher --rate if the NIC allows.",
			text.Duration(l.Resolution), text.Duration(10*l.Resolution))
	}
	return fmt.Sprintf("No steps: the traffic has no pause that comes back after equal bytes, five times or more. Steps under %s need a higher --rate.", text.Duration(10*l.Resolution))
}

// jobChecks says what was compared in the job's steps, and what could not be.
func jobChecks(d *diagnose.Diagnosis) []Check {
	l := d.Loop
	if len(l.Steps) == 0 {
		return []Check{{Topic: "steps", Sentence: NoSteps(l)}}
	}
	said := []string{fmt.Sprintf("%s of %s on %s.", text.Counted(len(l.Steps), "step"), text.Duration(l.StepTime(50)), text.Counted(len(l.Hosts), "host"))}
	switch {
	case len(l.Hosts) == 1:
		said = append(said, "One host cannot show who is late: record all hosts of the job.")
	case slices.ContainsFunc(l.Findings, func(f diagnose.Finding) bool { return !f.Kind.IsAboutCapture() }):
	case l.Alike():
		said = append(said, fmt.Sprintf("No host is late, at a resolution of %s, and no link is slower than the others.", text.Duration(l.Resolution)))
	default:
		said = append(said, "All start to send together. Either none is late, or each waits in silence for the last; a higher --rate may tell.")
	}
	inLoop := map[string]bool{}
	for _, h := range l.Hosts {
		inLoop[h.Name] = true
	}
	if outside := lists.Filter(d.Covered.Hosts, func(host string) bool { return !inLoop[host] }); len(outside) > 0 {
		said = append(said, "Not in this loop: "+Some(outside, Name)+".")
	}
	return []Check{{Topic: "steps", Sentence: strings.Join(said, " "), Alike: l.Alike()}}
}
