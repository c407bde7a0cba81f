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
		return printStreams(w, format, covered.Recordings)
	}
	var tables []*table.Text
	var footer []string
	if all || len(covered.Hosts) <= mostListedHosts {
		tables = append(tables, recordingsTable(covered), detailsTable(covered), portsTable(covered), streamsTable(covered, covered.Recordings), phasesTable(c, math.MaxInt))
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
			t.Add(hostCell(covered, r.Host), recordingCell(covered, r), r.Kernel, r.Version, strings.Join(labels, " "), strings.Join(r.Command, " "), exitStatuses(r))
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

func seriesByStream(r query.Recording) map[int]int {
	counts := map[int]int{}
	for _, s := range r.Series {
		counts[s.Stream]++
	}
	return counts
}

func streamsTable(covered query.Coverage, recordings []query.Recording) *table.Text {
	t := table.NewText("host", "recording", "device", "source", ">series", ">interval", ">a read", ">deadlines", ">met", ">missed", ">dropped", ">failed")
	for _, r := range recordings {
		series := seriesByStream(r)
		for _, s := range r.Streams {
			t.Add(hostCell(covered, r.Host), recordingCell(covered, r), s.Device, s.Source, text.Count(int64(series[s.ID])),
				text.Duration(time.Duration(s.IntervalNs)), text.Duration(time.Duration(s.UsualReadNs)), text.Count(s.Deadlines),
				percent(float64(s.Reads)/float64(s.Deadlines)), text.Count(s.Missed), text.Count(s.Dropped), text.Count(s.Failed))
		}
	}
	t.Fit(tableWidth, "series", "a read", "deadlines")
	return t
}

func phasesTable(c *query.Capture, most int) *table.Text {
	t := table.NewText("phase", ">first at", ">times", ">length")
	if len(c.Marks()) == 0 {
		return t
	}
	start, _ := c.Span()
	var firsts []query.Phase
	times, lengths := map[string]int64{}, map[string]time.Duration{}
	for _, p := range c.Phases() {
		if times[p.Name]++; times[p.Name] == 1 {
			firsts = append(firsts, p)
		}
		lengths[p.Name] += p.End.Sub(p.Start)
	}
	for _, p := range firsts[:min(len(firsts), most)] {
		t.Add(cmp.Or(p.Name, unknown), offset(p.Start.Sub(start)), text.Count(times[p.Name]), text.Duration(lengths[p.Name]))
	}
	if len(firsts) > most {
		t.Add(text.Counted(len(firsts)-most, "more phase"))
	}
	return t
}

// offset writes a time since the capture's start as --from takes it.
func offset(d time.Duration) string { return fmt.Sprintf("%.3fs", d.Seconds()) }

func printStreams(w io.Writer, format table.Format, recordings []query.Recording) error {
	records := table.NewRecords(w, format,
		"host", "recording", "start", "end", "state", "files", "unfinished_files", "missing_files", "bytes", "samples",
		"command", "labels", "kernel", "version",
		"device", "source", "series", "interval_seconds", "read_seconds", "deadlines", "reads", "missed", "dropped", "failed",
		"driver", "firmware", "guid", "port_state", "link_layer", "bits_per_second", "width", "mtu", "interface", "pci_address", "pci_link")
	for _, r := range recordings {
		recording := []any{
			r.Host, table.Known(r.ID), r.Start, r.End, stateOf(r), len(r.Files), unfinishedFiles(r), r.MissingFiles(), sizeOf(r), r.Samples,
			r.Command, r.Labels, table.Known(r.Kernel), table.Known(r.Version),
		}
		series := seriesByStream(r)
		for _, s := range r.Streams {
			var port schema.Port
			if i := slices.IndexFunc(r.Ports, func(p schema.Port) bool { return p.Device == s.Device }); i >= 0 {
				port = r.Ports[i]
			}
			stream := []any{s.Device, s.Source, series[s.ID], float64(s.IntervalNs) / 1e9, float64(s.UsualReadNs) / 1e9, s.Deadlines, s.Reads, s.Missed, s.Dropped, s.Failed}
			if err := records.Write(slices.Concat(recording, stream, PortValues(port))...); err != nil {
				return err
			}
		}
		if len(r.Streams) == 0 {
			stream := []any{2: len(r.Series), 9: nil}
			if err := records.Write(slices.Concat(recording, stream, PortValues(schema.Port{}))...); err != nil {
				return err
			}
		}
	}
	return records.Close()
}

// PortValues returns a port's facts as cells of CSV or JSON, from driver to pci_link.
func PortValues(p schema.Port) []any {
	return []any{
		table.Known(p.Driver), table.Known(p.Firmware), table.Known(p.GUID), table.Known(p.State), table.Known(p.LinkLayer), table.Known(p.BitsPerSecond),
		table.Known(p.Width), table.Known(p.MTU), table.Known(p.Interface), table.Known(p.PCIAddress), table.Known(p.PCILink),
	}
}
