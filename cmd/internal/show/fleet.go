package show

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	// Beyond mostListedHosts, a table gives the spread in place of a row for each.
	mostListedHosts = 16
	// A screenful has about screenRows, and each of its tables fewRows.
	screenRows, fewRows = 30, 5
)

// spreadOfRows has a line for each counter: how its mean rate differs from port to port.
func spreadOfRows(shape query.Shape, rows []query.Row) (t *table.Text, groups int) {
	names := nameColumns(shape)[2:]
	names = slices.DeleteFunc(names, func(c rowColumn) bool { return c.Key == "recording" })
	t = table.NewText(append(keysOf(names), ">rows", ">lowest", "at", ">median", ">highest", "at", "notes")...)
	cellsOf := func(r *query.Row) []string {
		return lists.Map(names, func(c rowColumn) string { return c.Cell(r) })
	}
	alike := lists.GroupBy(lists.Pointers(rows), func(r *query.Row) string { return fmt.Sprintf("%q %s %s", cellsOf(r), r.Kind, r.Unit) })
	for _, same := range alike[:min(len(alike), screenRows)] {
		cells, notes := append(cellsOf(same[0]), text.Count(int64(len(same)))), map[query.Note]int{}
		for _, r := range same {
			for _, note := range r.Notes {
				notes[note]++
			}
		}
		delete(notes, query.NoteSimulated) // the headline says so
		if spread, known := lists.SpreadBy(same, func(r *query.Row) float64 { return r.Mean }); known {
			mean := func(r *query.Row) string { return Rate(&r.Series, r.Mean) }
			at := func(r *query.Row) string { return r.Host + " " + r.Device }
			cells = append(cells, mean(spread.Least), at(spread.Least), mean(spread.Median), mean(spread.Most), at(spread.Most))
		} else {
			cells = append(cells, unknown, "", unknown, unknown, "")
		}
		counted := lists.Map(slices.Sorted(maps.Keys(notes)), func(note query.Note) string { return text.Count(int64(notes[note])) + " " + string(note) })
		t.Add(append(cells, strings.Join(counted, ", "))...)
	}
	return t, len(alike)
}

// fleetTables sums up what info would list for each recording, port and stream.
func fleetTables(covered query.Coverage) []*table.Text {
	type hostPort struct {
		host string
		schema.Port
	}
	var ports []hostPort
	for _, r := range covered.Recordings {
		for _, p := range r.Ports {
			if p.QPSet == nil {
				ports = append(ports, hostPort{r.Host, p})
			}
		}
	}
	recordings := kindsTable(covered.Recordings, func(r query.Recording) (string, []string) {
		state := stateOf(r)
		if r.MissingFiles() > 0 {
			state += ", files missing"
		}
		return r.Host, []string{state, r.Kernel, r.Version, exitStatuses(r)}
	}, ">recordings", "state", "kernel", "rdmarec", "exit status")
	kinds := kindsTable(ports, func(p hostPort) (string, []string) {
		return p.host, []string{p.Driver, p.Firmware, p.State, speedCell(p.Port), positive(p.MTU)}
	}, ">ports", "driver", "firmware", "state", ">speed", ">mtu")
	return []*table.Text{spreadOfRecordings(covered.Recordings), recordings, kinds, worstStreams(covered)}
}

func spreadOfRecordings(recordings []query.Recording) *table.Text {
	t := table.NewText("recordings", ">least", "on", ">median", ">most", "on")
	add := func(name string, of func(query.Recording) int64, cell func(int64) string) {
		spread, _ := lists.SpreadBy(recordings, func(r query.Recording) float64 { return float64(of(r)) })
		low, middle, high := spread.Least, spread.Median, spread.Most
		unlessUsual := func(r query.Recording) string {
			if cell(of(r)) == cell(of(middle)) {
				return ""
			}
			return r.Host
		}
		t.Add(name, cell(of(low)), unlessUsual(low), cell(of(middle)), cell(of(high)), unlessUsual(high))
	}
	add("start", func(r query.Recording) int64 { return cmp.Or(r.Start, time.Unix(0, r.StartNs)).UnixNano() },
		func(ns int64) string { return when.Format(time.Unix(0, ns), 0) })
	add("length", func(r query.Recording) int64 { return int64(r.End.Sub(r.Start)) }, func(ns int64) string { return text.Duration(time.Duration(ns)) })
	add("series", func(r query.Recording) int64 { return int64(len(r.Series)) }, text.Count)
	add("samples", func(r query.Recording) int64 { return r.Samples }, func(n int64) string { return text.SI(float64(n), "") })
	add("size", sizeOf, text.Size)
	return t
}

// kindsTable counts the items whose cells are equal. It gives the commonest kind and the rarest few.
func kindsTable[T any](items []T, describe func(T) (host string, cells []string), headings ...string) *table.Text {
	t := table.NewText(append(headings, "on")...)
	kinds := lists.GroupBy(items, func(item T) string { _, cells := describe(item); return fmt.Sprintf("%q", cells) })
	slices.SortStableFunc(kinds, func(a, b []T) int { return len(b) - len(a) })
	left := max(len(kinds)-fewRows, 0)
	for i, same := range kinds {
		if i > 0 && i <= left {
			continue
		}
		hosts := lists.Distinct(same, func(item T) string { host, _ := describe(item); return host })
		on := text.Counted(len(hosts), "host")
		if len(hosts) <= 3 {
			on = strings.Join(hosts, " ")
		}
		_, cells := describe(same[0])
		t.Add(slices.Concat([]string{text.Count(int64(len(same)))}, cells, []string{on})...)
	}
	if left > 0 {
		t.Add("", text.Counted(left, "more kind"))
	}
	return t
}

// worstStreams lists those that missed the largest share of their deadlines, if any did.
func worstStreams(covered query.Coverage) *table.Text {
	worst := lists.Filter(streamsOf(covered.Recordings), func(s stream) bool { return s.Reads < s.Deadlines })
	slices.SortStableFunc(worst, func(a, b stream) int { return cmp.Compare(a.ShareMet(), b.ShareMet()) })
	return streamsTable(covered, worst[:min(len(worst), fewRows)])
}
