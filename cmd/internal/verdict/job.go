package verdict

import (
	"fmt"
	"math"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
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
		evidence, doubt = lateHost(f)
	case diagnose.SlowStage:
		evidence, doubt = slowStage(f)
	case diagnose.Uneven:
		evidence = fmt.Sprintf("Who is last keeps changing, and a step waits %s for the slowest", text.Duration(job.Amount))
		doubt = "No host is at fault. Look at the data, such as the lengths of sequences, or at the garbage collector."
	case diagnose.SlowLink:
		evidence, doubt = slowLink(f)
	case diagnose.Stall, diagnose.Hang:
		evidence, doubt = stall(f)
	case diagnose.UnusedPort:
		evidence, doubt = unusedPort(f)
	case diagnose.NoVerdict:
		evidence, doubt = noVerdict(f)
	default:
		evidence = fmt.Sprintf("%d steps from %s took %s longer than those before", job.Steps, when.Format(f.Start, 0), text.Duration(job.Amount))
		doubt = "No host was found late and no link slow, so the cause is likely common to all hosts."
		if len(f.Hosts) == 1 {
			evidence += ", because of " + Name(f.Hosts[0])
		}
	}
	said := []string{evidence + "."}
	if f.Kind != diagnose.Hang && !math.IsNaN(f.Cost) {
		least := ""
		if f.CostAtLeast {
			least = "at least "
		}
		said[0] = fmt.Sprintf("%s; without that the job would take %s%s less time.", evidence, least, text.Percent(f.Cost))
	}
	why, advice := causeSentence(f)
	if why != "" {
		said[0] += " " + why
	}
	if advice != "" {
		doubt = advice
	}
	if job.Unseen {
		doubt = "The cause may be a host that the selection left out, whose file is unreadable, or whose clock is far off. Diagnose all hosts of the job."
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

func lateHost(f *diagnose.Finding) (evidence, doubt string) {
	job, who := f.Job, anyOf(f.Hosts, Name)
	if len(f.Hosts) == 1 && len(f.Devices) > 0 {
		who += ", on " + Some(f.Devices, Name) + ","
	}
	evidence = fmt.Sprintf("%s joins %s after the others in %d of %d steps", who, text.Duration(job.Amount), job.Steps, job.OfSteps)
	if job.Stage > 0 {
		evidence = fmt.Sprintf("%s holds a microbatch for %s where the other hosts of stage %d take %s, in %d of %d steps",
			who, text.Duration(job.Usual+job.Amount), job.Stage, text.Duration(job.Usual), job.Steps, job.OfSteps)
	}
	if len(f.Hosts) > 1 {
		doubt = "They start to send at the same moment: all may be late, or the others may wait for one. A higher --rate may tell them apart."
	}
	return evidence, doubt
}

func slowStage(f *diagnose.Finding) (evidence, doubt string) {
	job := f.Job
	evidence = fmt.Sprintf("Stage %d of the pipeline (%s) computes for %s on a microbatch where the others take %s",
		job.Stage, Some(f.Hosts, Name), text.Duration(job.Usual+job.Amount), text.Duration(job.Usual))
	if len(f.Hosts) == 1 {
		return evidence + ", and as it has one host, that host may be slow", "Look at how the model is split, or give the stage to another host."
	}
	return evidence, "Its hosts are alike, so look at how the model is split."
}

func unusedPort(f *diagnose.Finding) (evidence, doubt string) {
	fate := "carries none of the job's traffic"
	if f.Job.Missing {
		fate = "is missing, or was not recorded"
	}
	return fmt.Sprintf("%s %s, though most other hosts use theirs", anyOf(f.Ports[:1], PortName)+more(len(f.Ports)-1), fate),
		"Check its link, and the job's choice of NICs, such as NCCL_IB_HCA."
}

func more(ports int) string {
	if ports == 0 {
		return ""
	}
	return fmt.Sprintf(", like %s of that host,", text.Counted(ports, "other port"))
}

func noVerdict(f *diagnose.Finding) (evidence, doubt string) {
	evidence = Some(f.Hosts, Name) + " could not be judged: "
	switch f.Job.Doubt {
	case diagnose.NoSteps:
		return evidence + "the traffic pauses as a job's does, but no pattern comes back five times", "Record for longer, or at a higher --rate."
	case diagnose.OneHost:
		return evidence + "no other host was seen in the job", "Record all its hosts, and check their clocks."
	case diagnose.Tangled:
		return evidence + "they take turns as a pipeline's stages do, but what repeats may be only its microbatches", "Diagnose five whole steps or more."
	case diagnose.NoPeers:
		return evidence + "in a pipeline of two stages, no other host does the same work", "Compare the run with a good one by rdmarec diff."
	case diagnose.ClockUnknown:
		return evidence + "the clock of " + Some(f.Job.OffClocks, Name) + " seems to be off, and the traffic does not show by how much", "Run chrony or PTP there."
	}
	return evidence + "computing could be told from waiting in under half of the steps", "Check for gaps in the recordings, or record at a higher --rate."
}

func slowLink(f *diagnose.Finding) (evidence, doubt string) {
	links := f.Job.Links
	rates := fmt.Sprintf("at most %s where its peers reach %s", text.SI(8*f.Job.Rate, "b/s"), text.SI(8*f.Job.PeerRate, "b/s"))
	if f.Job.OfSteps > 0 {
		rates += fmt.Sprintf(", in %d of %d steps", f.Job.Steps, f.Job.OfSteps)
	}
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
	case f.Job.BetweenSteps && len(f.Hosts) == 0:
		evidence = fmt.Sprintf("The job fell silent at %s with its command unfinished, and stayed so for the %s that followed", at, length)
	case f.Job.BetweenSteps:
		return fmt.Sprintf("%s brought the job to a halt at %s, and it was silent for the %s that followed", Name(f.Hosts[0]), at, length), ""
	case len(f.Hosts) == 0 && f.Kind == diagnose.Hang:
		evidence = fmt.Sprintf("The job hung in the middle of a step at %s, and was silent for the %s that followed", at, length)
	case len(f.Hosts) == 0:
		evidence = fmt.Sprintf("The job stood still for %s at %s", length, at)
	case f.Kind == diagnose.Hang:
		return fmt.Sprintf("%s never joined the step due at %s, and the job was silent for the %s that followed", anyOf(f.Hosts, Name), at, length), ""
	case f.Job.Steps > 1:
		return fmt.Sprintf("%s kept the others waiting for %s in all, in %d steps running from %s", anyOf(f.Hosts, Name), length, f.Job.Steps, at), ""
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
	return fmt.Sprintf("No steps: the traffic has no pattern that comes back after equal bytes, five times or more. Steps under %s need a higher --rate.", text.Duration(10*l.Resolution))
}
