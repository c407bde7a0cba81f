package capture

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/capture/foreign"
	"github.com/rdmarec/rdmarec/schema"
)

// MaxNs is later than any sample, and leaves room to add to it. No sample is before 0.
const MaxNs = 1 << 62

var errTime = errors.New("its time_ns must be nanoseconds since 1970, and before the year 2116")

// A source is what one path held when it was read. Snapshots share it for as
// long as the file stays the same, and only its memo changes.
type source struct {
	path string
	info fs.FileInfo
	// err may stand beside commits, if just the file's beginning is whole.
	err     error
	foreign *foreign.File

	schema.Metadata
	Span
	size    int64
	spans   []repeatedSpan
	commits int
	// groups is kept only for an unfinished file, which has no table of them.
	groups []capfile.GroupEntry
	// memo is set for a file of rdmarec's own that has something to read.
	memo *memo
}

// A repeatedSpan is that of some series in a row. Those of one stream mostly have the same.
type repeatedSpan struct {
	Span
	series int
}

// A memo holds what has been learnt of one file, as it grows and once it is finished.
type memo struct {
	mu sync.Mutex
	// ledger stands at the end of what has been read of an unfinished file.
	ledger *capfile.Ledger
	checks
	history
}

// readSource reads a file's footer. If before is what the file held earlier, it reads only what is new.
func (l *loader) readSource(ctx context.Context, path string, before *source) *source {
	info, _ := os.Stat(path) // opening it gives the error
	same := before != nil && before.info != nil && info != nil && os.SameFile(before.info, info)
	if same && before.path == path && before.info.Size() == info.Size() && before.info.ModTime().Equal(info.ModTime()) && (before.err == nil || before.memo != nil) {
		return before
	}
	s := &source{path: path, info: info}
	r, err := open(path)
	switch {
	case capfile.IsUnfinished(path) && errors.Is(err, capfile.ErrEmpty):
	case errors.Is(err, capfile.ErrForeign):
		if file, err := foreign.Read(ctx, path); err != nil {
			s.err = err
		} else if s.foreign = file; file.LastNs >= MaxNs {
			s.foreign, s.err = nil, errTime
		}
	case err != nil:
		s.err = err
	default:
		defer r.Close()
		known := new(memo)
		if same && before.memo != nil && capfile.IsUnfinished(before.path) && before.size <= r.Size() &&
			before.Recording.ID == r.Header.Recording.ID && before.FileNumber == r.Header.FileNumber {
			known = before.memo
		}
		r.Lists = &l.lists
		s.err = s.readContents(r, known)
	}
	return s
}

// open follows an unfinished file that has been finished since it was listed.
func open(path string) (*capfile.Reader, error) {
	r, err := capfile.Open(path)
	if errors.Is(err, fs.ErrNotExist) && capfile.IsUnfinished(path) {
		return capfile.Open(capfile.FinishedPath(path))
	}
	return r, err
}

func (s *source) readContents(r *capfile.Reader, m *memo) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var c *capfile.Contents
	if capfile.IsUnfinished(s.path) {
		var ending capfile.Ending
		if m.ledger, ending, err = r.Resume(m.ledger); err != nil {
			return err
		}
		if ending == capfile.Damaged {
			err = fmt.Errorf("it is damaged at byte %d: only what comes before is used", m.ledger.Size)
		}
		c, s.groups, m.replayed = &m.ledger.Contents, m.ledger.Groups, len(m.ledger.Groups)
	} else {
		m.ledger = nil
		if c, err = r.Contents(); err != nil {
			return err
		}
	}
	if c.LastNs >= MaxNs {
		return errTime
	}
	s.Metadata, s.Span, s.size, s.commits, s.memo = c.Metadata, c.Span, r.Size(), len(c.Groups), m
	s.Ports, s.Streams = slices.Clone(c.Ports), slices.Clone(c.Streams) // a ledger changes these in place
	for _, span := range c.Spans {
		if n := len(s.spans); n == 0 || s.spans[n-1].Span != span {
			s.spans = append(s.spans, repeatedSpan{Span: span})
		}
		s.spans[len(s.spans)-1].series++
	}
	return err
}

// damage returns what verifying has found, if anything.
func (s *source) damage() error {
	if s.memo == nil {
		return nil
	}
	s.memo.mu.Lock()
	defer s.memo.mu.Unlock()
	return s.memo.damage
}
