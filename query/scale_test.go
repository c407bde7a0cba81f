package query_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

const minute = 60 * second

// writeHours writes an hour of a steady counter as 60 files, named by their own times.
func writeHours(t *testing.T, dir, host string, startNs int64, change func(*capturetest.Recording)) []string {
	r := capturetest.Recording{Recording: schema.Recording{Host: host, ID: fmt.Sprintf("%x", host)}, Streams: []schema.Stream{{IntervalNs: second}},
		Series: []capturetest.Series{txBytes("a/1", sampled(startNs, startNs+60*minute-second, second, func(ns int64) uint64 { return uint64(ns - startNs) }))}}
	for ns := startNs + minute; ns < startNs+60*minute; ns += minute {
		r.FileCuts = append(r.FileCuts, epoch+ns)
	}
	if change != nil {
		change(&r)
	}
	return capturetest.Write(t, dir, r)
}

func TestOnlyNeededFilesAreOpened(t *testing.T) {
	dir := t.TempDir()
	early, wanted := writeHours(t, dir, "early", 0, nil), writeHours(t, dir, "_rack 1/é", 10*minute, nil)
	// Opening any of these would be a problem.
	for _, path := range slices.Concat(early[1:59], wanted[1:18], wanted[23:59]) {
		check(t, os.WriteFile(path, []byte("PAR1 and no more"), 0o666))
	}
	selectionIn := func(start, _ time.Time) query.Selection {
		return query.Selection{Hosts: []string{"_rack 1/é"}, From: start.Add(30 * time.Minute), To: start.Add(31 * time.Minute)}
	}
	c := must(query.OpenSelected(t.Context(), selectionIn, dir))(t)
	if start, end := c.Span(); !start.Equal(at(0)) || !end.Equal(at(70*minute-second)) {
		t.Errorf("the capture runs from %v to %v, want those of both hosts", start, end)
	}
	rows := must(c.Summarize(t.Context(), selectionIn(c.Span()), query.Shape{}))(t)
	if len(rows) != 1 || rows[0].Delta.Int64() != minute || rows[0].Samples != 60 || rows[0].Notes != nil {
		t.Errorf("the rows are %+v, want one with a minute's increase", rows)
	}
	if problems, missing := c.Problems(), c.Recordings()[0].MissingFiles(); problems != nil || missing != 0 {
		t.Errorf("problems %v and %d missing files, want none", problems, missing)
	}
}

func TestSkippingFilesChangesNoAnswer(t *testing.T) {
	rename := func(from, to string, which func([]string) []string) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			for _, path := range which(writeHours(t, dir, "node1", 0, nil)) {
				check(t, os.Rename(path, filepath.Join(dir, strings.Replace(filepath.Base(path), from, to, 1))))
			}
		}
	}
	all, middle := func(paths []string) []string { return paths }, func(paths []string) []string { return paths[30:31] }
	with := func(change func(*capturetest.Recording)) func(*testing.T, string) {
		return func(t *testing.T, dir string) { writeHours(t, dir, "node1", 0, change) }
	}
	for name, write := range map[string]func(*testing.T, string){
		"plain":                    with(nil),
		"unfinished":               with(func(r *capturetest.Recording) { r.Unfinished = true }),
		"all under another's name": rename("node1", "node7", all),
		"one under another's name": rename("node1", "node7", middle),
		"one under no such name":   rename("Z-", "", middle),
		"all under another year":   rename("-2027", "-2031", all),
		"one under another year":   rename("-2027", "-2031", middle),
		"a counter that fell silent": with(func(r *capturetest.Recording) {
			silent := txBytes("b/1", slices.Delete(slices.Clone(r.Series[0].Samples), 20*60, 40*60))
			r.Series = append(r.Series, silent)
		}),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir)
			writeHours(t, dir, "node2", 0, nil)
			selection := query.Selection{Hosts: []string{"node1"}, From: at(30*minute + 500*ms), To: at(31*minute + 500*ms)}
			c := must(query.OpenSelected(t.Context(), func(_, _ time.Time) query.Selection { return selection }, dir))(t)
			got := must(c.Summarize(t.Context(), selection, query.Shape{}))(t)
			want := must(must(query.Open(t.Context(), dir))(t).Summarize(t.Context(), selection, query.Shape{}))(t)
			if !reflect.DeepEqual(got, want) || got[len(got)-1].Delta.Int64() != minute {
				t.Errorf("the rows are %+v, want %+v, with a minute's increase", got, want)
			}
		})
	}
}

func TestAHostAt1970HarmsNoOther(t *testing.T) {
	dir := t.TempDir()
	writeHours(t, dir, "right", 0, nil)
	writeHours(t, dir, "unset", minute-epoch, nil)
	selectionIn := func(start, _ time.Time) query.Selection { return query.Selection{From: start.Add(time.Second)} }
	for _, c := range []*query.Capture{must(query.Open(t.Context(), dir))(t), must(query.OpenSelected(t.Context(), selectionIn, dir))(t)} {
		rows := must(c.Summarize(t.Context(), selectionIn(c.Span()), query.Shape{}))(t)
		if len(rows) != 1 || rows[0].Host != "right" || rows[0].Delta.Int64() != 60*minute-2*second {
			t.Errorf("the rows are %+v, want all but the first second of the right host", rows)
		}
	}
}

func TestManyHostsInStepHoldFewFilesOpen(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it counts descriptors in /proc")
	}
	const hosts = 200
	var recordings []capturetest.Recording
	for host := range hosts {
		recordings = append(recordings, recordingOf(fmt.Sprint("node", host), 100*ms, txBytes("a/1", sampled(0, 4*second, 100*ms, steady))))
		recordings[host].GroupCuts = recordings[host].GroupCuts[:3]
	}
	grid := must(open(t, recordings...).Grid(t.Context(), query.Selection{}, query.Shape{SumHosts: true}))(t)
	rows := 0
	check(t, grid.Rows(t.Context(), func(row query.GridRow) error {
		if open := len(must(os.ReadDir("/proc/self/fd"))(t)); open > hosts/2 {
			t.Fatalf("%d files are open", open)
		}
		rows++
		wantNear(t, "the sum", row.Rates[0], hosts*1e9, exactly)
		return nil
	}))
	if rows != 40 {
		t.Errorf("%d rows, want 40", rows)
	}
}

// withPhases has 5,000 phases of a millisecond. Of its counters, the first rises by n in phase n.
func withPhases(t *testing.T, counters int) *query.Capture {
	dir := t.TempDir()
	r := recordingOf("node1", ms, txBytes("a/1", sampled(0, 5*second, ms, func(ns int64) uint64 { return uint64(ns / ms * (ns/ms - 1) / 2) })))
	for i := 1; i < counters; i++ {
		r.Series = append(r.Series, txBytes(fmt.Sprintf("b%d/1", i), sampled(0, 5*second, 5*second, func(int64) uint64 { return 7 })))
	}
	capturetest.Write(t, dir, r)
	var marks strings.Builder
	for i := range int64(5000) {
		fmt.Fprintf(&marks, `{"time_ns":%d,"name":"p%d"}`+"\n", epoch+i*ms, i)
	}
	check(t, os.WriteFile(filepath.Join(dir, "_marks-node1.jsonl"), []byte(marks.String()), 0o666))
	return must(query.Open(t.Context(), dir))(t)
}

func TestTheTopOfManyPhases(t *testing.T) {
	top := query.Top{Most: 3, Compare: func(a, b *query.Row) int { return cmp.Compare(b.Mean, a.Mean) }}
	var got []string
	for _, row := range must(withPhases(t, 20).Summarize(t.Context(), query.Selection{}, query.Shape{ByPhase: true, Top: top}))(t) {
		got = append(got, fmt.Sprint(row.Device, " ", row.Phase, " ", row.Delta))
	}
	if want := []string{"a/1 p4999 4999", "a/1 p4998 4998", "a/1 p4997 4997"}; !slices.Equal(got, want) {
		t.Errorf("the top rows are %q, want %q", got, want)
	}
}

func TestTooManyRowsAreRefused(t *testing.T) {
	_, err := withPhases(t, 801).Summarize(t.Context(), query.Selection{}, query.Shape{ByPhase: true})
	if err == nil || !strings.Contains(err.Error(), "4005000 rows") {
		t.Errorf("the error is %v, want a refusal of 4005000 rows", err)
	}
}

func TestRowsOfAWideCaptureAreInOrder(t *testing.T) {
	const hosts, counters = 12, 2000
	var recordings []capturetest.Recording
	for host := range hosts {
		r := recordingOf(fmt.Sprint("node", host), second)
		for i := range counters {
			s := txBytes(fmt.Sprintf("d%d/1", i/2), sampled(0, second, second, func(ns int64) uint64 { return uint64(ns / second * int64(host*counters+i)) }))
			if i%2 == 1 {
				s.Counter, s.Group = "symbol_error", schema.Errors
			}
			r.Series = append(r.Series, s)
		}
		r.GroupCuts, recordings = nil, append(recordings, r)
	}
	rows := must(open(t, recordings...).Summarize(t.Context(), query.Selection{}, query.Shape{}))(t)
	if len(rows) != hosts*counters {
		t.Fatalf("%d rows, want %d", len(rows), hosts*counters)
	}
	for i, row := range rows {
		// Traffic has the even increases, and errors follow with the odd ones.
		if want := int64(i%(len(rows)/2)*2 + i/(len(rows)/2)); row.Delta.Int64() != want {
			t.Fatalf("row %d is %s %s %s, with %v, want %d", i, row.Host, row.Device, row.Counter, row.Delta, want)
		}
	}
}
