package query

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/query/internal/axis"
)

// OpenSelected is [Open] for one selection, and does not open the files that it can
// tell lie outside its hosts and time. It gives selectionIn the capture's [Capture.Span],
// perhaps several times. Use the result only for that selection, or parts of it.
func OpenSelected(ctx context.Context, selectionIn func(start, end time.Time) Selection, paths ...string) (*Capture, error) {
	// Which fields are set does not depend on the span.
	sample := selectionIn(time.Unix(1, 0), time.Unix(2, 0))
	hosts, err := selector.NewHosts(sample.Hosts)
	// Machines that share a name get their @ only once all are loaded.
	if err != nil || len(sample.Hosts) == 0 && sample.From.IsZero() && sample.To.IsZero() ||
		slices.ContainsFunc(sample.Hosts, func(glob string) bool { return strings.Contains(glob, "@") }) {
		return Open(ctx, paths...)
	}
	set, err := capture.LoadScope(ctx, paths, capture.Scope{
		Hosts: func(host string) bool { return hosts.Match(host) },
		Range: func(whole samples.Span) (fromNs, toNs int64) {
			selection := selectionIn(times(whole))
			return boundNs(selection.From, 0), boundNs(selection.To, axis.MaxNs)
		},
	})
	c := newCapture(set)
	if err == nil {
		_, err = c.newFilter(selectionIn(c.Span()), false)
	}
	// A name may match only in the files left out, and an error should speak of the whole capture.
	if err != nil {
		return Open(ctx, paths...)
	}
	return c, nil
}
