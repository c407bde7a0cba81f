package show

import (
	"maps"
	"path"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/query"
)

// Headline says in a line what an answer covers: "train job=7 on 4 hosts, 8.76 s from ...".
func Headline(c query.Coverage) string {
	line := strings.TrimSuffix(Subject(c)+", "+Extent(c), ", ")
	if c.Simulated {
		return "simulated: " + line
	}
	return line
}

// Subject names the job, as far as it is known, and its hosts.
func Subject(c query.Coverage) string {
	subject := text.Counted(len(c.Hosts), "host")
	if len(c.Hosts) == 1 {
		subject = c.Hosts[0]
	}
	if job := jobName(c.Recordings); job != "" {
		subject = job + " on " + subject
	}
	return text.Safe(subject)
}

// Extent gives the time that is covered. It speaks of the recorder's deadlines only if samples are missing.
func Extent(c query.Coverage) string {
	var parts []string
	if !c.Start.IsZero() {
		parts = append(parts, text.Duration(c.End.Sub(c.Start))+" from "+when.Format(c.Start, 0))
	}
	if c.Counts.LacksSamples() {
		parts = append(parts, text.Percent(c.Counts.ShareMet())+" of deadlines met")
	}
	return strings.Join(parts, ", ")
}

// jobName gives the program and the labels that all recordings share. It leaves
// out the program's arguments, which may hold secrets.
func jobName(recordings []query.Recording) string {
	const longest = 24 // which leaves the rest of a headline its room in the table's width
	if len(recordings) == 0 {
		return ""
	}
	program, labels := programOf(recordings[0]), maps.Clone(recordings[0].Labels)
	for _, r := range recordings {
		if programOf(r) != program {
			program = ""
		}
		maps.DeleteFunc(labels, func(key, value string) bool { return r.Labels[key] != value })
	}
	name := text.Shorten(program, longest)
	for _, label := range text.Pairs(labels) {
		if longer := strings.TrimSpace(name + " " + label); len(longer) <= longest {
			name = longer
		}
	}
	return name
}

func programOf(r query.Recording) string {
	if len(r.Command) == 0 {
		return ""
	}
	return path.Base(r.Command[0])
}
