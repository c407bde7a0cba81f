package diagnose

import (
	"context"
	"errors"
	"math"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// ErrNoResults says that no benchmark printed a row in the selected time, or that its output was not watched.
var ErrNoResults = errors.New("the capture holds no results of a benchmark")

// The notes of a [SweepRow], which may also have [query.NoteGaps] and [query.NoteSimulated].
const (
	// NoteTooShort says that the row, or its traffic, lasted too few samples to give a rate.
	NoteTooShort query.Note = "too-short"
	// NoteWarmUp says that the row also holds the benchmark's warm-up over all sizes.
	NoteWarmUp query.Note = "warm-up"
	// NoteNoBytes says that no selected port counted bytes during the row. Soft-RoCE counts only packets.
	NoteNoBytes query.Note = "no-bytes"
	// NoteNoTraffic says that all selected ports together carried under half of one message, so that it went another way.
	NoteNoTraffic query.Note = "no-traffic"
	// NoteReceived says that the selected ports mostly received, so that the wire rate is of that.
	NoteReceived query.Note = "received"
	// NoteWrong says that the benchmark found wrong values among those that arrived.
	NoteWrong query.Note = "wrong"
	// NoteAllSizes says that a perftest server printed only this row, which holds every size if its client ran with -a.
	NoteAllSizes query.Note = "all-sizes"
	// NoteConcurrent says that another test ran at the same time, whose traffic the row may hold too.
	NoteConcurrent query.Note = "concurrent"
)

// A SweepRow is a row that a benchmark printed, beside what the ports carried since the row before it.
// What is unknown is NaN.
type SweepRow struct {
	schema.Result
	// Run is the same for the rows of one test's pass through rising sizes. It counts from 1.
	Run int
	// ReportedRate is the benchmark's own figure in bytes a second, if that is a bandwidth.
	ReportedRate float64
	// Bytes and Packets are what all selected ports sent.
	Bytes, Packets float64
	// WireRate is in bytes a second: that of the median busy port, while it sent.
	WireRate float64
	// HostRate is the same for the median busy host, through all its busy Ports.
	HostRate float64
	Ports    int
	// BothWaysRate adds that host's other direction, if the benchmark's figure does.
	BothWaysRate float64
	// Resolution is the sampling interval or refresh time of the median port.
	Resolution time.Duration
	// Slowest is the one link that was clearly slower than its peers, at SlowestRate. It is nil
	// if there was none, or if the counters cannot tell which of the Suspects slowed the others.
	Slowest     *Link
	SlowestRate float64
	Suspects    []Link
	// Moved has the congestion and error counters that rose, added up over the ports, errors first.
	// Near has those that rose around the row, and were read too slowly to tell more.
	Moved, Near []query.Movement
	Notes       []query.Note
}

// Sweep returns a row for each of the capture's results that ends in the selected time. It reads
// the ports' bytes whichever counters the selection names: those only limit Moved and Near.
func Sweep(ctx context.Context, c *query.Capture, selection query.Selection) ([]SweepRow, error) {
	covered, err := c.Coverage(selection)
	if err != nil {
		return nil, err
	}
	s := newSweep(c.Results(), selection)
	if len(s.rows) == 0 {
		return nil, ErrNoResults
	}
	// A row is measured whole, even if the selected time cuts it.
	selection.Phase, selection.From, selection.To = "", time.Time{}, time.Time{}
	printed := lists.Map(s.rows, func(r SweepRow) schema.Result { return r.Result })
	traffic, err := s.readTraffic(ctx, c, selection)
	if err != nil {
		return nil, err
	}
	if err := s.readTrouble(ctx, c, selection); err != nil {
		return nil, err
	}
	for i := range s.rows {
		row := &s.rows[i]
		if row.measure(s.lanes[i]); covered.Simulated {
			row.Notes = append(row.Notes, query.NoteSimulated)
		}
		if math.IsNaN(row.WireRate) {
			continue
		}
		if err := row.findSlowest(ctx, c, traffic, busyAmong(s.lanes[i])); err != nil {
			return nil, err
		}
	}
	if err := s.readHosts(ctx, c, traffic); err != nil {
		return nil, err
	}
	for i, result := range printed {
		s.rows[i].Result = result
	}
	return s.rows, nil
}

type sweep struct {
	// rows are in the order of their lines. Those of two benchmarks may overlap.
	rows []SweepRow
	// perftests has each run of perftest, with the rows that are not selected.
	perftests map[int]*perftestRun
	// For each row, earliestNs has the earliest start of it and those after it, and latestNs the latest end of it and those before.
	earliestNs, latestNs []int64
	lanes                [][]lane
}

func newSweep(results []schema.Result, selection query.Selection) *sweep {
	s := &sweep{perftests: map[int]*perftestRun{}}
	for _, row := range rowsOf(results) {
		if row.Benchmark == "perftest" {
			s.notePerftest(row)
		}
		if end := time.Unix(0, row.EndNs); end.After(selection.From) && (selection.To.IsZero() || !end.After(selection.To)) &&
			(selection.Phase == "" || selection.Phase == strconv.FormatInt(row.Size, 10)) {
			s.rows = append(s.rows, row)
		}
	}
	s.lanes = make([][]lane, len(s.rows))
	return s
}

// index prepares for overlaps, once the rows' times are settled.
func (s *sweep) index() {
	s.earliestNs, s.latestNs = make([]int64, len(s.rows)), make([]int64, len(s.rows))
	for i, row := range s.rows {
		s.latestNs[i] = max(row.EndNs, s.latestNs[max(i-1, 0)])
	}
	earliestNs := int64(math.MaxInt64)
	for i, row := range slices.Backward(s.rows) {
		earliestNs = min(earliestNs, row.StartNs)
		s.earliestNs[i] = earliestNs
	}
}

// overlaps calls visit with each row that shares time with a window, and the seconds that they share.
func (s *sweep) overlaps(w query.Window, visit func(row int, seconds float64)) {
	startNs, endNs := w.Start.UnixNano(), w.End.UnixNano()
	first := sort.Search(len(s.rows), func(i int) bool { return s.latestNs[i] > startNs })
	for i := first; i < len(s.rows) && s.earliestNs[i] < endNs; i++ {
		if ns := min(endNs, s.rows[i].EndNs) - max(startNs, s.rows[i].StartNs); ns > 0 {
			visit(i, float64(ns)/1e9)
		}
	}
}

// readTraffic fills in the lanes and packets, and returns the selection of the counters that it read.
func (s *sweep) readTraffic(ctx context.Context, c *query.Capture, selection query.Selection) (query.Selection, error) {
	selection.Counters = nil
	covered, err := coverDevices(c, selection)
	if err != nil {
		return selection, err
	}
	ports := carriers(covered)
	for _, names := range ports {
		selection.Counters = append(selection.Counters, names...)
	}
	slices.Sort(selection.Counters)
	if selection.Counters = slices.Compact(selection.Counters); len(selection.Counters) == 0 {
		s.index()
		return selection, nil
	}
	if err := s.cutWhereIdle(ctx, c, selection, covered.Start); err != nil {
		return selection, err
	}
	s.index()
	own := lists.Map(s.rows, func(r SweepRow) map[Port]bool { return r.ownPorts(ports) })
	meters := map[*query.Series]map[int]*meter{}
	finish := func(series *query.Series, beforeNs int64) {
		for i, m := range meters[series] {
			if s.rows[i].EndNs <= beforeNs {
				s.lanes[i] = append(s.lanes[i], m.lane(series))
				delete(meters[series], i)
			}
		}
	}
	err = c.Timeline(ctx, selection, query.Shape{}, 0, func(series *query.Series, w query.Window) {
		if !slices.Contains(ports[Port{series.Host, series.Device}], series.Counter) {
			return
		}
		if meters[series] == nil {
			meters[series] = map[int]*meter{}
		}
		s.overlaps(w, func(i int, seconds float64) {
			if own[i] != nil && !own[i][Port{series.Host, series.Device}] {
				return
			}
			if row := &s.rows[i]; series.Direction() == "" {
				if math.IsNaN(row.Packets) {
					row.Packets = 0
				}
				row.Packets, row.Resolution = row.Packets+w.Mean*seconds, series.Resolution
				return
			}
			if meters[series][i] == nil {
				meters[series][i] = new(meter)
			}
			meters[series][i].add(w.Mean, seconds)
			if w.Seconds > smoothedSamples*series.Resolution.Seconds() {
				meters[series][i].smeared += w.Mean * seconds
			}
			if s.rows[i].EndNs <= w.End.UnixNano() {
				finish(series, s.rows[i].EndNs)
			}
		})
	})
	for series := range meters {
		finish(series, math.MaxInt64)
	}
	return selection, err
}

// carriers returns the counters of traffic to read on each port, so that nothing counts twice.
func carriers(covered query.Coverage) map[Port][]string {
	ports := map[Port][]string{}
	for _, r := range covered.Recordings {
		all := lists.Map(r.Series, func(s schema.Series) query.Series {
			perQP := slices.ContainsFunc(r.Ports, func(p schema.Port) bool { return p.Device == s.Device && p.QPSet != nil })
			return query.Series{Host: r.Host, Device: s.Device, Counter: s.Counter, PerQP: perQP}
		})
		var places []int
		for _, p := range query.BytesOfPorts(all) {
			if !p.Repeats {
				places = append(places, p.Tx, p.Rx)
			}
		}
		packets := "net.tx_packets"
		if slices.ContainsFunc(all, func(s query.Series) bool { return s.Counter == "tx_packets" }) {
			packets = "tx_packets"
		}
		for i, s := range all {
			if port := (Port{s.Host, s.Device}); slices.Contains(places, i) || s.Counter == packets && !s.PerQP {
				ports[port] = append(ports[port], s.Counter)
			}
		}
	}
	return ports
}

func (r *SweepRow) seconds() float64 { return float64(r.EndNs-r.StartNs) / 1e9 }
