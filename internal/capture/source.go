package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/capture/foreign"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/storage"
	"github.com/rdmarec/rdmarec/schema"
)

// A source is what one path held when it was read. Snapshots share it for as
// long as the file stays the same, and only its memo changes.
type source struct {
	path string
	file storage.File
	// version is nil if the file could not be looked at.
	version *storage.Version
	// err may stand beside commits, if just the file's beginning is whole.
	err     error
	foreign *foreign.File

	schema.Metadata
	samples.Span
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
	samples.Span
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
func (l *loader) readSource(ctx context.Context, file storage.File, before *source) *source {
	s := &source{path: file.Path(), file: file}
	if version, err := file.Stat(); err == nil { // opening it gives the error
		s.version = &version
	}
	same := before != nil && before.version != nil && s.version != nil && before.version.SameFile(*s.version)
	if same && before.path == s.path && before.version.Equal(*s.version) && (before.err == nil || before.memo != nil) {
		return before
	}
	if s.version != nil {
		prefetchFooter(file, s.version.Size)
	}
	r, err := capfile.OpenFile(file)
	switch {
	case capfile.IsUnfinished(s.path) && errors.Is(err, capfile.ErrEmpty):
	case errors.Is(err, capfile.ErrForeign):
		l.decoding <- struct{}{}
		s.foreign, s.err = foreign.Read(ctx, file)
		<-l.decoding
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
	if c.LastNs >= samples.MaxNs {
		return samples.ErrTime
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
