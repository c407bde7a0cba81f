package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// A Check says what was compared in one respect, and what could not be.
type Check struct {
	// Topic is a word in lower case, such as "congestion".
	Topic, Sentence string
	// Alike is set if something was compared, and all of it was found alike.
	Alike bool
}

// Checks says how far a diagnosis reached.
func Checks(d *diagnose.Diagnosis) []Check {
	checks := jobChecks(d)
	for _, kind := range []diagnose.Kind{diagnose.Congestion, diagnose.Errors, diagnose.Setup} {
		checks = append(checks, portCheck(kind, d.Checks[kind]))
	}
	return checks
}

// jobChecks says what was compared in each job, and what could not be. No host is called fine unless it was judged.
func jobChecks(d *diagnose.Diagnosis) (checks []Check) {
	const mostJobs = 6
	l := d.Loop
	if len(l.Jobs) == 0 {
		return []Check{{Topic: "steps", Sentence: NoSteps(l)}}
	}
	inJobs := map[string]bool{}
	for _, j := range l.Jobs {
		for _, h := range j.Hosts {
			inJobs[h.Name] = true
		}
		if check := jobCheck(l, j); len(checks) < mostJobs {
			checks = append(checks, check)
		}
	}
	last := &checks[len(checks)-1]
	if len(l.Jobs) > mostJobs {
		last.Sentence += fmt.Sprintf(" rdmarec jobs lists all %d jobs.", len(l.Jobs))
	}
	if outside := lists.Filter(d.Covered.Hosts, func(host string) bool { return !inJobs[host] }); len(outside) > 0 {
		last.Sentence += " In no job, and so not judged: " + Some(outside, Name) + "."
	}
	return checks
}

func jobCheck(l *diagnose.Loop, j *diagnose.Job) Check {
	check, hosts := Check{Topic: "steps"}, text.Counted(len(j.Hosts), "host")
	if len(l.Jobs) > 1 {
		check.Topic, hosts = fmt.Sprint("job ", j.Number), Some(j.Hosts, func(h diagnose.Host) string { return Name(h.Name) })
	}
	if j.Pipeline {
		hosts += ", in a pipeline of " + text.Counted(j.Roles, "stage")
	}
	said := []string{fmt.Sprintf("%s of %s on %s.", text.Counted(len(j.Steps), "step"), text.Duration(j.StepTime(50)), hosts)}
	if len(j.Steps) == 0 {
		said[0] = NoSteps(l)
	}
	timed := !slices.ContainsFunc(j.Hosts, func(h diagnose.Host) bool { return !h.Judged.Lateness })
	links := "No link is slower than the others."
	if slices.ContainsFunc(j.Hosts, func(h diagnose.Host) bool { return !h.Judged.Links }) {
		links = "The transfers are too short to show a slow link at this rate."
	}
	switch {
	case slices.ContainsFunc(l.FindingsOf(j), func(f diagnose.Finding) bool { return !f.Kind.IsAboutCapture() }):
	case len(j.Hosts) == 1:
		said = append(said, "One host cannot show who is late: record all hosts of the job.")
	case !timed:
		said = append(said, links)
	case j.ShowsWaits():
		check.Alike = true
		said = append(said, fmt.Sprintf("No host is late, at a resolution of %s.", text.Duration(l.Resolution)), links)
		if j.Pipeline && j.Roles < 3 {
			said = append(said, "Two stages cannot be compared with each other.")
		}
	default:
		said = append(said, "All start to send together. Either none is late, or each waits in silence for the last; a higher --rate may tell.", links)
	}
	check.Sentence = strings.Join(said, " ")
	return check
}

func portCheck(kind diagnose.Kind, c diagnose.Check) Check {
	name, lacking := Name, "no such counters"
	if kind == diagnose.Setup {
		name, lacking = func(key string) string { return factOf(key).Name }, "no known link or firmware"
	}
	check := Check{Topic: string(kind), Alike: c.Alike}
	ports := text.Counted(c.Compared, "port")
	var said []string
	switch {
	case c.Compared == 0:
	case len(c.Uneven) > 0:
		said = append(said, fmt.Sprintf("%s were compared. They differ in %s, but the counters do not say which are at fault.", ports, Some(c.Uneven, name)))
	case c.Alike:
		said = append(said, ports+" were compared, and are alike.")
	default:
		said = append(said, ports+" were compared.")
	}
	if len(c.Widespread) > 0 {
		said = append(said, Some(c.Widespread, Name)+" rose on ports that do not stand out from their peers.")
	}
	var skipped []string
	skip := func(ports int, why string) {
		if ports > 0 {
			skipped = append(skipped, text.Counted(ports, "port")+" with "+why)
		}
	}
	skip(c.Unknown, lacking)
	skip(c.Alone, "no peer of the same kind")
	skip(c.Idle, "next to no traffic")
	if len(skipped) > 0 {
		said = append(said, "Not compared: "+strings.Join(skipped, ", ")+".")
	} else if c.Compared == 0 {
		said = append(said, "Not compared: per-QP counter sets have no peers.")
	}
	check.Sentence = strings.Join(said, " ")
	return check
}
