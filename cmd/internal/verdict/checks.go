package verdict

import (
	"fmt"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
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
