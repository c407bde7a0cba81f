// Package report writes a capture's findings and charts as one HTML file that
// needs nothing else.
//
// Every rate comes from package query. The text of the page is laid out here;
// the script in the folder page draws the charts. Nothing that grows with the
// capture is kept without a bound, so the file stays small enough to send.
package report

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/query"
)

// A report holds what has been read of a capture.
type report struct {
	capture   *query.Capture
	selection query.Selection
	covered   query.Coverage
	// origin is the capture's start, from which the page counts time, as --from does.
	origin time.Time
	ports  []*port
	phases []query.Phase

	// findings are about the fabric, and flaws about the capture itself.
	findings, flaws []*finding
	notes           []string

	lines  []*line
	grid   *grid
	bursts burstList
}

// Write reads the selected part of a capture and writes its report.
func Write(ctx context.Context, w io.Writer, c *query.Capture, selection query.Selection) error {
	r, err := read(ctx, c, selection)
	if err != nil {
		return err
	}
	return r.write(w)
}

func read(ctx context.Context, c *query.Capture, selection query.Selection) (*report, error) {
	rows, err := c.Summarize(ctx, selection, query.Shape{}, percentiles()...)
	if err != nil {
		return nil, err
	}
	r := &report{capture: c, selection: selection}
	if r.covered, err = c.Coverage(selection); err != nil {
		return nil, err
	}
	r.origin, _ = c.Span()
	r.ports, r.phases = portsOf(r.covered, rows), c.Phases()

	r.findOutliers()
	r.findOddFacts()
	r.findChanges()
	r.findSaturation()
	r.chooseLines()
	if err := r.readLines(ctx); err != nil {
		return nil, err
	}
	if err := r.readBursts(ctx); err != nil {
		return nil, err
	}
	r.findFlaws() // last, as any read may find damage
	return r, nil
}

// offset returns a time as the page has it: in seconds since the origin.
func (r *report) offset(t time.Time) float64 { return t.Sub(r.origin).Seconds() }

// plain makes a name from the capture fit to show. The page escapes it.
func plain(name string) string { return shorten(name, 200) }

func shorten(s string, most int) string {
	if runes := []rune(s); len(runes) > most {
		s = string(runes[:most]) + "…"
	}
	return text.Safe(s)
}

// some lists the first few items, and counts the rest.
func some[T any](items []T, name func(T) string) string {
	const most = 3
	var names []string
	for _, item := range items[:min(len(items), most)] {
		names = append(names, name(item))
	}
	if len(items) > most {
		names = append(names, text.Count(int64(len(items)-most))+" more")
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

// groupBy keeps the order of the items, and puts groups in that of their first items.
func groupBy[T any, K comparable](items []T, keyOf func(T) K) [][]T {
	var groups [][]T
	places := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], item)
	}
	return groups
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
