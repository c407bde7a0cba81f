package show

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// Info prints what a capture holds. CSV and JSON have a row for each stream.
// A table of many hosts gives their spread, unless all are asked for.
func Info(w io.Writer, format table.Format, c *query.Capture, all bool) error {
	covered := wholeOf(c)
	if format != table.Table {
		return streamColumns(covered).Write(w, format, streamsOf(covered.Recordings))
	}
	var tables []*table.Text
	var footer []string
	if all || len(covered.Hosts) <= mostListedHosts {
		tables = append(tables, recordingsTable(covered), detailsTable(covered), portsTable(covered), streamsTable(covered, streamsOf(covered.Recordings)), phasesTable(c, math.MaxInt))
	} else {
		tables, footer = append(fleetTables(covered), phasesTable(c, fewRows)), []string{"--all lists every recording, port, stream and phase."}
	}
	events := 0
	for _, r := range covered.Recordings {
		events += len(r.Events)
	}
	if events > 0 {
		footer = append(footer, "--events lists "+text.Counted(events, "event")+".")
	}
	if slices.ContainsFunc(covered.Recordings, func(r query.Recording) bool { return unfinishedFiles(r) > 0 }) {
		footer = append(footer, "Other programs do not see an unfinished file. If its recorder has gone, run rdmarec recover.")
	}
	return printPage(w, Headline(covered), tables, footer)
}

// wholeOf also covers the recordings and streams that have no samples.
func wholeOf(c *query.Capture) query.Coverage {
	whole := query.Coverage{Recordings: c.Recordings()}
	whole.Start, whole.End = c.Span()
	for _, r := range whole.Recordings {
		whole.Hosts, whole.Simulated = append(whole.Hosts, r.Host), whole.Simulated || r.Simulated
		for _, s := range r.Streams {
			whole.Counts = whole.Counts.Add(s.Counts)
		}
	}
	whole.Hosts = slices.Compact(whole.Hosts)
	return whole
}

func sizeOf(r query.Recording) (bytes int64) {
	for _, f := range r.Files {
		bytes += f.Size
	}
	return bytes
}

func unfinishedFiles(r query.Recording) (n int) {
	for _, f := range r.Files {
		if f.Unfinished {
			n++
		}
	}
	return n
}

func stateOf(r query.Recording) string {
	switch {
	case r.Foreign:
		return "foreign"
	case unfinishedFiles(r) > 0:
		return "unfinished"
	case r.Ended:
		return "ended"
	}
	return "cut-short"
}

// recordingCell is empty, and so its column left out, where the host tells the recordings apart.
func recordingCell(covered query.Coverage, r query.Recording) string {
	if len(covered.Recordings) == len(covered.Hosts) {
		return ""
	}
	return r.ID
}

func recordingsTable(covered query.Coverage) *table.Text {
	t := table.NewText("host", "recording", "start", ">length", ">series", ">samples", ">files", ">size", "state")
	for _, r := range covered.Recordings {
		files := text.Count(int64(len(r.Files)))
		if missing := r.MissingFiles(); missing > 0 {
			files += " of " + text.Count(int64(len(r.Files)+missing))
		}
		t.Add(r.Host, r.ID, when.Format(cmp.Or(r.Start, time.Unix(0, r.StartNs)), 0), text.Duration(r.End.Sub(r.Start)),
			text.Count(int64(len(r.Series))), text.SI(float64(r.Samples), ""), files, text.Size(sizeOf(r)), stateOf(r))
	}
	return t
}

func detailsTable(covered query.Coverage) *table.Text {
	t := table.NewText("host", "recording", "kernel", "rdmarec", "labels", "command", "exit status")
	for _, r := range covered.Recordings {
		labels := text.Pairs(r.Labels)
		if r.Kernel != "" || len(labels)+len(r.Command) > 0 {
			t.Add(hostCell(covered, r.Host), recordingCell(covered, r), r.Kernel, r.Version, strings.Join(labels, " "), strings.Join(r.ShownCommand(), " "), exitStatuses(r))
		}
	}
	t.Fit(tableWidth, "rdmarec", "kernel")
	return t
}

// exitStatuses gives each status once, since a host's ranks share a recording.
func exitStatuses(r query.Recording) string {
	var statuses []string
	for _, event := range r.Events {
		if status := fmt.Sprint(event.Status); event.Kind == schema.CommandExited && !slices.Contains(statuses, status) {
			statuses = append(statuses, status)
		}
	}
	return strings.Join(statuses, ", ")
}

func positive(n int) string { return strings.TrimPrefix(fmt.Sprint(n), "0") }

func speedCell(p schema.Port) string {
	if p.BitsPerSecond <= 0 {
		return ""
	}
	return text.SI(float64(p.BitsPerSecond), "b/s")
}

func portsTable(covered query.Coverage) *table.Text {
	t := table.NewText("host", "recording", "device", "driver", "firmware", "state", ">speed", ">lanes", ">mtu", "interface", "pci", "pci link", "queue pairs of")
	for _, r := range covered.Recordings {
		for _, p := range r.Ports {
			var owner string
			if p.QPSet != nil {
				owner = strings.Join(strings.Fields(p.QPSet.Command+" "+positive(p.QPSet.PID)+" "+p.QPSet.QPType), " ")
			}
			t.Add(hostCell(covered, r.Host), recordingCell(covered, r), p.Device, p.Driver, p.Firmware, p.State,
				speedCell(p), positive(p.Width), positive(p.MTU), p.Interface, p.PCIAddress, p.PCILink, owner)
		}
	}
	t.Fit(tableWidth, "pci", "interface", "lanes", "pci link", "firmware")
	return t
}

func phasesTable(c *query.Capture, most int) *table.Text {
	t := table.NewText("phase", ">first at", ">times", ">length")
	if len(c.Marks()) == 0 {
		return t
	}
	start, _ := c.Span()
	totals := query.TotalPhases(c.Phases())
	for _, p := range totals[:min(len(totals), most)] {
		t.Add(cmp.Or(p.First.Name, unknown), Offset(p.First.Start.Sub(start)), text.Count(int64(p.Times)), text.Duration(p.Length))
	}
	if len(totals) > most {
		t.Add(text.Counted(len(totals)-most, "more phase"))
	}
	return t
}

// Offset writes a time since the capture's start as --from takes it.
func Offset(d time.Duration) string { return fmt.Sprintf("%.3fs", d.Seconds()) }
