package show

import (
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A stream is a row of info: a stream with its recording and its port. A recording that has no streams gets one without a source.
type stream struct {
	schema.Stream
	recording *query.Recording
	port      schema.Port
	series    int
}

func streamsOf(recordings []query.Recording) (all []stream) {
	for _, r := range lists.Pointers(recordings) {
		series := map[int]int{}
		for _, s := range r.Series {
			series[s.Stream]++
		}
		for _, s := range r.Streams {
			row := stream{Stream: s, recording: r, series: series[s.ID]}
			if i := slices.IndexFunc(r.Ports, func(p schema.Port) bool { return p.Device == s.Device }); i >= 0 {
				row.port = r.Ports[i]
			}
			all = append(all, row)
		}
		if len(r.Streams) == 0 {
			all = append(all, stream{recording: r, series: len(r.Series)})
		}
	}
	return all
}

func (s stream) exists() bool { return len(s.recording.Streams) > 0 }

// streamFigure returns a column that is null for a recording without streams.
func streamFigure[V any](key, heading string, value func(stream) V, format func(V) string) table.Column[stream] {
	c := table.Figure(key, heading, value, format)
	c.Value = func(s stream) any {
		if !s.exists() {
			return nil
		}
		return value(s)
	}
	return c
}

func streamColumns(covered query.Coverage) table.Columns[stream] {
	return append(table.Columns[stream]{
		table.Field("host", func(s stream) string { return s.recording.Host }).Shown("host", func(s stream) string { return hostCell(covered, s.recording.Host) }),
		table.Fact("recording", func(s stream) string { return s.recording.ID }).Shown("recording", func(s stream) string { return recordingCell(covered, *s.recording) }),
		table.Field("start", func(s stream) time.Time { return s.recording.Start }),
		table.Field("end", func(s stream) time.Time { return s.recording.End }),
		table.Field("state", func(s stream) string { return stateOf(*s.recording) }),
		table.Field("files", func(s stream) int { return len(s.recording.Files) }),
		table.Field("unfinished_files", func(s stream) int { return unfinishedFiles(*s.recording) }),
		table.Field("missing_files", func(s stream) int { return s.recording.MissingFiles() }),
		table.Field("bytes", func(s stream) int64 { return sizeOf(*s.recording) }),
		table.Field("samples", func(s stream) int64 { return s.recording.Samples }),
		table.Field("command", func(s stream) []string { return s.recording.ShownCommand() }),
		table.Field("labels", func(s stream) map[string]string { return s.recording.Labels }),
		table.Fact("kernel", func(s stream) string { return s.recording.Kernel }),
		table.Fact("version", func(s stream) string { return s.recording.Version }),
		table.Name("device", func(s stream) string { return s.Device }),
		table.Name("source", func(s stream) string { return s.Source }),
		table.Figure("series", ">series", func(s stream) int64 { return int64(s.series) }, text.Count),
		streamFigure("interval_seconds", ">interval", func(s stream) time.Duration { return time.Duration(s.IntervalNs) }, text.Duration),
		streamFigure("read_seconds", ">a read", func(s stream) time.Duration { return time.Duration(s.UsualReadNs) }, text.Duration),
		streamFigure("deadlines", ">deadlines", func(s stream) int64 { return s.Deadlines }, text.Count),
		streamFigure("reads", "", func(s stream) int64 { return s.Reads }, nil).Shown(">met", func(s stream) string { return percent(s.ShareMet()) }),
		streamFigure("missed", ">missed", func(s stream) int64 { return s.Missed }, text.Count),
		streamFigure("dropped", ">dropped", func(s stream) int64 { return s.Dropped }, text.Count),
		streamFigure("failed", ">failed", func(s stream) int64 { return s.Failed }, text.Count),
	}, PortColumns("port_state", func(s stream) schema.Port { return s.port })...)
}

func streamsTable(covered query.Coverage, streams []stream) *table.Text {
	t := streamColumns(covered).Text(lists.Filter(streams, stream.exists))
	t.Fit(tableWidth, "series", "a read", "deadlines")
	return t
}

// PortColumns returns a port's facts for CSV and JSON, from driver to pci_link.
func PortColumns[Row any](stateKey string, port func(Row) schema.Port) table.Columns[Row] {
	return table.Columns[Row]{
		table.Fact("driver", func(r Row) string { return port(r).Driver }),
		table.Fact("firmware", func(r Row) string { return port(r).Firmware }),
		table.Fact("guid", func(r Row) string { return port(r).GUID }),
		table.Fact(stateKey, func(r Row) string { return port(r).State }),
		table.Fact("link_layer", func(r Row) string { return port(r).LinkLayer }),
		table.Fact("bits_per_second", func(r Row) int64 { return port(r).BitsPerSecond }),
		table.Fact("width", func(r Row) int { return port(r).Width }),
		table.Fact("mtu", func(r Row) int { return port(r).MTU }),
		table.Fact("interface", func(r Row) string { return port(r).Interface }),
		table.Fact("pci_address", func(r Row) string { return port(r).PCIAddress }),
		table.Fact("pci_link", func(r Row) string { return port(r).PCILink }),
	}
}
