package capture

import (
	"context"
	"errors"
	"math/big"
	"slices"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/samples"
)

// checks holds what verifying has found of one file.
type checks struct {
	damage error
	// The first replayed commits were checked whole while the file was unfinished.
	replayed int
	// verified has a bit for each commit, by the series whose pages were checked.
	verified map[string]*big.Int
}

// allSeries is the key of the commits of which every byte was checked.
const allSeries = ""

// Verify checks the pages that the selections need, and every byte of the row groups if all series are selected.
func (s *snapshot) Verify(ctx context.Context, selectionOf func(*samples.Recording) samples.Selection) (*samples.Set, error) {
	for {
		var walkers []*walker
		for _, r := range s.own {
			walkers = append(walkers, newWalker(r, selectionOf(r.Recording)))
		}
		if err := inParallel(ctx, s.filesAtOnce(), walkers, func(ctx context.Context, w *walker) error { return w.verify(ctx) }); err != nil {
			return s.set, err
		}
		if !slices.ContainsFunc(s.own, (*recording).isDamaged) {
			return s.set, s.checkReadable()
		}
		sound := *s
		s = &sound
		// Other queries go on with the new snapshot, so no caller may cut it short.
		if err := s.assemble(context.Background(), new(loader), *s.set); err != nil {
			return s.set, err
		}
	}
}

func (r *recording) isDamaged() bool {
	return slices.ContainsFunc(r.files, func(f *file) bool { return f.source.damage() != nil })
}

func (w *walker) verify(ctx context.Context) error {
	defer w.close()
	for ctx.Err() == nil {
		more, err := w.step(func() {}, w.verifyGroup)
		if problem, ok := errors.AsType[samples.Problem](err); ok {
			if err := remoteErr(w.file().source.file); err != nil {
				return err
			}
			m := w.file().source.memo
			m.mu.Lock()
			m.damage = problem.Err
			m.mu.Unlock()
			w.next = position{file: w.opened + 1}
		} else if !more {
			break
		}
	}
	return ctx.Err()
}

func (w *walker) verifyGroup(decoder *capfile.Decoder, _ capfile.GroupEntry) (err error) {
	m, commit := w.file().source.memo, w.next.group-1
	if m.isVerified(w.wanted, commit) {
		return nil
	}
	if w.wanted == allSeries {
		err = decoder.VerifyAll()
	} else {
		err = decoder.Verify(func(run *capfile.Run) bool { return w.slot(run) >= 0 })
	}
	if err == nil {
		m.setVerified(w.wanted, commit)
	}
	return err
}

func (m *memo) isVerified(key string, commit int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	has := func(key string) bool { return m.verified[key] != nil && m.verified[key].Bit(commit) == 1 }
	return commit < m.replayed || has(allSeries) || has(key)
}

func (m *memo) setVerified(key string, commit int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.verified == nil {
		m.verified = map[string]*big.Int{}
	}
	if m.verified[key] == nil {
		m.verified[key] = new(big.Int)
	}
	m.verified[key].SetBit(m.verified[key], commit, 1)
}
