package samples

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/rdmarec/rdmarec/schema"
)

// MaxSeries is the most series that a capture's recordings may have together.
const MaxSeries = 4_000_000

// A Set is what a source held at one time, without the rows. It must not be changed.
type Set struct {
	Source
	// Recordings are ordered by host and start.
	Recordings []*Recording
	// Marks are in time order.
	Marks []schema.Mark
	// Results are the rows of benchmarks among them.
	Results []schema.Result
	// Problems are the files that could not be read, and are passed over. Of an
	// unfinished file that is damaged, the part before the damage is used.
	Problems []Problem
	// BadMarks are the lines of marks files that are passed over.
	BadMarks []Problem
	// Outside spans the recordings that were left out as not needed.
	Outside Extent
}

// A Source is where a set came from.
type Source interface {
	// Refresh returns a newer snapshot. It reads only what was added.
	Refresh(ctx context.Context) (*Set, error)
	// Verify checks the rows that the selections need. It returns the set without all that has been found
	// damaged so far, which its Problems name, so that none of it adds to an answer. If there is none,
	// that is the same set. It calls selectionOf from one goroutine, perhaps several times.
	Verify(ctx context.Context, selectionOf func(*Recording) Selection) (*Set, error)
}

// A Problem is a part of the input that could not be read.
type Problem struct {
	Path string
	Err  error
}

func (p Problem) Error() string {
	cause := p.Err
	if inner, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = inner.Err // it would repeat the path
	}
	return p.Path + ": " + cause.Error()
}

func (p Problem) Unwrap() error { return p.Err }

// Extent sums up the spans of recordings.
type Extent struct{ set, unset Span }

// Add takes a recording's span.
func (e *Extent) Add(span Span) {
	const year2000Ns = 946_684_800e9
	if span.LastNs < year2000Ns {
		e.unset.Extend(span)
	} else {
		e.set.Extend(span)
	}
}

// Span leaves out the recordings from before the year 2000 if others are later: their hosts' clocks were never set.
func (e Extent) Span() Span { return cmp.Or(e.set, e.unset) }

// Span returns that of the whole capture, as [Extent.Span] does, even if some recordings were left out.
func (s *Set) Span() Span {
	extent := s.Outside
	for _, r := range s.Recordings {
		extent.Add(r.Span)
	}
	return extent.Span()
}
