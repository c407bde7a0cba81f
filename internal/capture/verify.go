package capture

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/rdmarec/rdmarec/internal/capfile"
)

// Verify checks the pages that the selections need, and every byte of the row
// groups if all series are selected. It moves damaged files to Problems and
// makes the recordings anew without them, so that none adds to an answer.
// It calls selectionOf from one goroutine, perhaps several times.
func (s *Set) Verify(ctx context.Context, selectionOf func(*Recording) Selection) error {
	for {
		var walkers []*walker
		for _, recording := range s.Recordings {
			if !recording.Foreign { // Load has read those whole
				walkers = append(walkers, newWalker(recording, selectionOf(recording)))
			}
		}
		var mu sync.Mutex
		before := len(s.rejected)
		err := inParallel(ctx, walkers, func(ctx context.Context, w *walker) error {
			damaged, err := w.verify(ctx)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(s.rejected, damaged)
			return err
		})
		if err != nil || len(s.rejected) == before {
			return cmp.Or(err, s.checkReadable())
		}
		if err := s.load(ctx); err != nil {
			return err
		}
	}
}

func (w *walker) verify(ctx context.Context) (damaged map[string]error, err error) {
	defer w.close()
	damaged = map[string]error{}
	check := func(decoder *capfile.Decoder, _ capfile.GroupEntry) error {
		if len(w.selection.Series) == len(w.recording.Series) {
			return decoder.VerifyAll()
		}
		return decoder.Verify(w.wants)
	}
	for ctx.Err() == nil {
		more, err := w.step(func() {}, check)
		if problem, ok := errors.AsType[Problem](err); ok {
			damaged[problem.Path] = problem.Err
			w.next = position{file: w.opened + 1}
		} else if !more {
			break
		}
	}
	return damaged, ctx.Err()
}
