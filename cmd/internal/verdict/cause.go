package verdict

import (
	"fmt"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// causeWords says how to speak of each kind: in a list of what was looked at, as what befell a host, and what to do about it.
var causeWords = map[diagnose.CauseKind]struct{ topic, happened, advice string }{
	diagnose.CPUWait:      {"CPU wait", "Its threads, summed, waited for a CPU", "Look for other processes on its cores, and at how the ranks are pinned."},
	diagnose.CPUQuota:     {"CPU quota", "A CPU quota held it back, summed over CPUs,", "Look at the CPU limit of its cgroup or container."},
	diagnose.IOWait:       {"storage", "It was blocked on storage", "Look at its disks and mounts."},
	diagnose.Memory:       {"memory", "It stalled for lack of memory", "Look at its memory limit, and at what else uses memory there."},
	diagnose.GPUThrottled: {"GPU throttling", "", "Look at that GPU's cooling and power."},
	diagnose.Stopped:      {"stopped processes", "A process of it was stopped", "Look for who sent SIGSTOP, or for a debugger."},
	diagnose.Exited:       {"exits", "", "Look at its log, and in its kernel's for the OOM killer."},
}

// causeSentence says why a finding's host was late, or what was looked at. It is empty if no signal could be compared.
func causeSentence(f *diagnose.Finding) (evidence, advice string) {
	c := &f.Job.Cause
	words := causeWords[c.Kind]
	switch {
	case c.Exit != nil:
		return exitSentence(c), words.advice
	case c.GPU != nil:
		return gpuSentence(c), words.advice
	case c.Kind != "":
		peers := text.Duration(c.Peers)
		if c.Peers == 0 {
			peers = "0"
		}
		// Without a command there is only the whole host's pressure.
		if c.Counter == hostsignal.CPUPressure {
			words.happened = "Some task on it waited for a CPU"
		}
		return fmt.Sprintf("%s for %s in those %s, where its peers' median is %s.",
			words.happened, text.Duration(c.Own), text.Duration(c.Over), peers), words.advice
	}
	topics := func(kinds []diagnose.CauseKind) string {
		return listed(lists.Map(kinds, func(k diagnose.CauseKind) string { return causeWords[k].topic }))
	}
	whom := [...]string{"any host", "it", "any of them"}[min(len(f.Hosts), 2)]
	switch {
	case len(c.Alike)+len(c.TooSmall) == 0:
		return "", ""
	case len(c.TooSmall) == 0 && len(f.Job.Moved) > 0: // the network's counters point elsewhere
		return fmt.Sprintf("Nothing sets %s apart from its peers in %s.", whom, topics(c.Alike)), ""
	case len(c.TooSmall) == 0:
		return fmt.Sprintf("Nothing sets %s apart from its peers in %s: look at the job itself.", whom, topics(c.Alike)), ""
	case len(c.Alike) == 0:
		return fmt.Sprintf("The hosts differ in %s, which does not explain it.", topics(c.TooSmall)), ""
	}
	return fmt.Sprintf("The hosts differ in %s, which does not explain it, and nothing sets %s apart in %s.", topics(c.TooSmall), whom, topics(c.Alike)), ""
}

func exitSentence(c *diagnose.Cause) string {
	how := fmt.Sprintf("exited with status %d", c.Exit.Status)
	if c.Exit.Status < 0 {
		how = "ended"
	} else if signal := hostsignal.SignalOf(c.Exit.Status); signal != 0 {
		how = fmt.Sprintf("was killed by signal %d", signal)
	}
	others := "and none ended on another host"
	if c.Exit.Lead >= time.Millisecond {
		others = text.Duration(c.Exit.Lead) + " before any other host's"
	} else if c.Exit.Lead > 0 {
		others = "as the other hosts' ended without such a signal"
	}
	return fmt.Sprintf("A process of it %s at %s, %s.", how, when.Format(c.Exit.Time, 3), others)
}

func gpuSentence(c *diagnose.Cause) string {
	who, why := Name(c.Device), ""
	if len(c.GPU.NearestPorts) > 0 {
		who += ", nearest to " + Some(c.GPU.NearestPorts, Name) + ","
	}
	if reason, known := strings.CutPrefix(c.Counter, hostsignal.GPUThrottledBy); known {
		why = " by " + strings.ReplaceAll(Name(reason), "_", " ")
	}
	return fmt.Sprintf("Its %s was throttled%s for %s in those %s, and ran at %.0f MHz where the job's GPUs' median is %.0f MHz.",
		who, why, text.Duration(c.Own), text.Duration(c.Over), c.GPU.MHz, c.GPU.PeersMHz)
}
