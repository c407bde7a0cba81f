package query

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/internal/storage/bucket"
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
	scope := capture.Scope{
		Hosts: func(host string) bool { return hosts.Match(host) },
		Range: func(whole samples.Span) (fromNs, toNs int64) {
			selection := selectionIn(times(whole))
			return boundNs(selection.From, 0), boundNs(selection.To, axis.MaxNs)
		},
	}
	set, err := capture.LoadScope(ctx, paths, scope)
	c := newCapture(set)
	if err == nil {
		_, err = c.newFilter(selectionIn(c.Span()), false)
	}
	// A name may match only in the files left out, and an error should speak of the whole capture.
	switch {
	case err == nil:
		return c, nil
	case !slices.ContainsFunc(paths, bucket.IsURL):
		return Open(ctx, paths...)
	case set == nil && !errors.Is(err, capture.ErrNoSamples):
		return nil, err
	}
	// From a bucket, the footers of a week would be too dear for a mistyped name.
	scope.Outline = true
	if set, err = capture.LoadScope(ctx, paths, scope); err != nil {
		return nil, err
	}
	return newCapture(set), nil
}
