package trace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A track is one series in the viewer.
type track struct {
	pid   int64
	head  []byte
	scale float64
	// value is the one that the viewer holds. It is NaN before the first.
	value float64
}

type trackKey struct{ host, port, counter string }

func keyOf(s *query.Series) trackKey {
	port := slices.Concat([]string{s.Device, s.Recording}, text.Pairs(s.Labels))
	if s.Device == query.Summed {
		port[0] = "all devices"
	}
	return trackKey{s.Host, strings.Join(slices.DeleteFunc(port, func(part string) bool { return part == "" }), " "), s.Counter}
}

// counters writes a process for each host. It leaves out the minor rows, as the table
// of query does, but an idle port's bytes are worth seeing.
func (w *writer) counters(ctx context.Context, c *query.Capture, r Request, shown, whole span, result *Result) error {
	selection, shape := r.Selection, r.Shape
	selection.From, selection.To, shape.ByPhase = shown.start, shown.end, false
	rows, err := c.Summarize(ctx, selection, shape)
	if err != nil {
		return err
	}
	w.hostIDs = w.hosts(rows)
	rows = slices.DeleteFunc(rows, func(row query.Row) bool { return row.Minor() && !row.IsThroughput() })
	tracks, bitsUnit := map[trackKey]*track{}, unitOfBits(rows)
	// Each counter keeps its own pace: one that refreshes slowly must not blur the others.
	paces := map[string]time.Duration{}
	for i := range rows {
		row, key := &rows[i], keyOf(&rows[i].Series)
		u := unitOf(&row.Series, bitsUnit)
		tracks[key] = &track{w.hostIDs[row.Host], counterHead(w.hostIDs[row.Host], labelled(key.port+" "+key.counter, row.Simulated), u.name), u.scale, math.NaN()}
		paces[row.Counter] = max(paces[row.Counter], cmp.Or(shape.Step, row.Resolution), time.Microsecond)
	}
	least, wanted := fittingStep(rows, paces, r.MostValues)
	if least > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("the step is %v, since %s values would be too many for the viewer: select fewer counters or less time for a finer one",
			least, text.SI(wanted, "")))
	}
	byStep := map[time.Duration][]string{}
	for counter, pace := range paces {
		byStep[max(pace, least)] = append(byStep[max(pace, least)], globSigns.ReplaceAllString(counter, `\$0`))
	}
	for _, step := range slices.Sorted(maps.Keys(byStep)) {
		selection.Counters, shape.Step, result.Step = byStep[step], step, cmp.Or(result.Step, step)
		grid, err := c.Grid(ctx, selection, shape)
		if err != nil {
			return err
		}
		if err := w.grid(ctx, grid, tracks, shown, whole); err != nil {
			return err
		}
	}
	result.Tracks = len(tracks)
	return w.err
}

var globSigns = regexp.MustCompile(`[\\*?[!]`)

func (w *writer) hosts(rows []query.Row) (pids map[string]int64) {
	pids, simulated := map[string]int64{}, map[string]bool{}
	for _, row := range rows {
		simulated[row.Host] = simulated[row.Host] || row.Simulated
	}
	for _, row := range rows {
		if name := row.Host; pids[name] == 0 {
			if name == query.Summed {
				name = "all hosts"
			}
			pids[row.Host] = w.newProcess(labelled(name, simulated[row.Host]))
		}
	}
	return pids
}

// fittingStep returns the shortest round step at which the tracks have at most
// that many values, or 0 if they fit as they are. wanted is how many they have then.
func fittingStep(rows []query.Row, paces map[string]time.Duration, most int) (least time.Duration, wanted float64) {
	count := func(least time.Duration) (values float64) {
		for i := range rows {
			row := &rows[i]
			step := max(paces[row.Counter], least).Seconds()
			// Only changes are written: two for each interval in which a counter moved, at most.
			changes := row.Seconds / step
			if row.Kind != schema.Gauge {
				changes = min(changes, 2*row.ActiveSeconds/min(step, max(row.Resolution.Seconds(), 1e-6)))
			} else if row.Min == row.Max {
				changes = 0
			}
			values += changes
		}
		return values
	}
	if wanted = count(0); wanted <= float64(most) {
		return 0, wanted
	}
	for decade := time.Microsecond; ; decade *= 10 {
		for _, step := range []time.Duration{decade, 2 * decade, 5 * decade} {
			if count(step) <= float64(most) || step > time.Hour {
				return step, wanted
			}
		}
	}
}

type unit struct {
	name  string
	scale float64
}

// unitOfBits picks one unit for all tracks of bytes, so that they can be compared.
func unitOfBits(rows []query.Row) unit {
	for i := range rows {
		if row := &rows[i]; row.Unit == schema.Bytes && row.Kind != schema.Gauge && row.Max*8 >= 2e9 {
			return unit{"Gb/s", 8e-9}
		}
	}
	return unit{"Mb/s", 8e-6}
}

func unitOf(s *query.Series, bits unit) unit {
	switch {
	case s.Kind == schema.Gauge:
		return unit{cmp.Or(string(s.Unit), "value"), 1}
	case s.Unit == schema.Bytes:
		return bits
	case s.Full() > 0:
		return unit{"% of time", 100 / s.Full()}
	}
	return unit{"per second", 1}
}
