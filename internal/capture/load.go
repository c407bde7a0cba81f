package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/capture/foreign"
)

// MaxSeries is the most series that a capture's recordings may have together.
const MaxSeries = 4_000_000

// Load reads the footers and marks of the files that the paths name or hold.
// It fails if they hold no file that can be read.
func Load(ctx context.Context, paths []string) (*Set, error) {
	return (&Set{paths: slices.Clone(paths)}).Refresh(ctx)
}

// Refresh returns a snapshot of what the same paths hold now. It opens only the
// files that are new or have grown, and of those reads only what was added.
func (s *Set) Refresh(ctx context.Context) (*Set, error) {
	found, err := find(ctx, s.paths)
	if err != nil {
		return nil, err
	}
	before := make(map[string]*source, len(s.sources))
	for _, source := range s.sources {
		if finished := capfile.FinishedPath(source.path); before[finished] == nil {
			before[finished] = source
		}
		before[source.path] = source
	}
	s = &Set{paths: s.paths, unlisted: found.problems}
	l := new(loader)
	if s.sources, err = l.readSources(ctx, found.samples, before); err != nil {
		return nil, err
	}
	return s.finish(ctx, l, found.marks)
}

func (l *loader) readSources(ctx context.Context, paths []string, before map[string]*source) (sources []*source, err error) {
	err = inParallel(ctx, paths, func(ctx context.Context, path string) error {
		source := l.readSource(ctx, path, before[path])
		l.mu.Lock()
		defer l.mu.Unlock()
		sources = append(sources, source)
		return nil
	})
	return sources, err
}

// finish makes a snapshot of the sources and some marks files.
func (s *Set) finish(ctx context.Context, l *loader, marks []string) (*Set, error) {
	slices.SortFunc(s.sources, func(a, b *source) int { return cmp.Compare(a.path, b.path) })
	if err := s.assemble(ctx, l); err != nil {
		return nil, err
	}
	if len(s.Recordings) == 0 {
		return nil, NoSamples(s.paths)
	}
	s.Marks, s.Results, s.BadMarks = readMarks(marks, s.Recordings)
	return s, nil
}

// NoSamples is the error for paths that hold no capture.
func NoSamples(paths []string) error {
	if len(paths) == 1 && isEmptyFolder(paths[0]) {
		return fmt.Errorf("%s holds no samples yet: a running recorder writes its first after a second", paths[0])
	}
	return fmt.Errorf("%s holds no samples: name a folder that rdmarec record wrote, or a file in it", strings.Join(paths, ", "))
}

// A loader sorts files into recordings. Its methods may run at once.
type loader struct {
	series atomic.Int64
	lists  capfile.SeriesLists

	mu sync.Mutex
	// own holds each recording's files by number.
	own        map[recordingKey]map[int]*source
	foreign    []*foreign.File
	recordings []*Recording
	problems   []Problem
}

type recordingKey struct{ host, id string }

// assemble sorts the sources into recordings and problems. It reads no file.
func (s *Set) assemble(ctx context.Context, l *loader) error {
	l.own, l.problems = map[recordingKey]map[int]*source{}, slices.Clone(s.unlisted)
	for _, source := range s.sources {
		damage := source.damage()
		l.report(source.path, cmp.Or(damage, source.err))
		if source.foreign != nil {
			l.foreign = append(l.foreign, source.foreign)
		} else if source.memo != nil && damage == nil {
			l.addOwn(source)
		}
	}
	if err := inParallel(ctx, slices.Collect(maps.Values(l.own)), l.sumUp); err != nil {
		return err
	}
	l.addForeign()
	byHost := func(a, b *Recording) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.StartNs, b.StartNs), cmp.Compare(a.ID, b.ID))
	}
	slices.SortFunc(l.recordings, byHost)
	hosts := map[string][]*Recording{}
	for _, r := range l.recordings {
		r.Skipped = s.skipped[recordingKey{r.Host, r.ID}]
		hosts[r.Host] = append(hosts[r.Host], r)
	}
	for _, recordings := range hosts {
		tellMachinesApart(recordings)
	}
	slices.SortFunc(l.recordings, byHost)
	slices.SortFunc(l.problems, func(a, b Problem) int { return cmp.Compare(a.Path, b.Path) })
	s.Recordings, s.Problems = l.recordings, l.problems
	return s.checkReadable()
}

// checkReadable fails if every file is damaged.
func (s *Set) checkReadable() error {
	switch {
	case len(s.Recordings) > 0 || len(s.Problems) == 0:
		return nil
	case len(s.Problems) == 1:
		return s.Problems[0]
	}
	return fmt.Errorf("none of the %d files can be read; the first is %w", len(s.Problems), s.Problems[0])
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, item := range items {
		if inner.Err() == nil {
			group.Go(func() error { return do(inner, item) })
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// report notes a file's error. A file that a live recorder has deleted since
// it was listed is no longer part of the capture.
func (l *loader) report(path string, err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) && isGone(path) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.problems = append(l.problems, Problem{path, err})
}

// isGone tells a deleted file from a link that leads nowhere.
func isGone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// addOwn picks among files of one number, such as an unfinished file and its
// recovered copy: the most commits, and then a finished one.
func (l *loader) addOwn(s *source) {
	key := recordingKey{s.Recording.Host, s.Recording.ID}
	if l.own[key] == nil {
		l.own[key] = map[int]*source{}
	}
	if best := l.own[key][s.FileNumber]; best == nil || s.commits > best.commits || s.commits == best.commits && capfile.IsUnfinished(best.path) {
		l.own[key][s.FileNumber] = s
	}
}

func (l *loader) sumUp(_ context.Context, files map[int]*source) error {
	sum := newSum()
	for _, number := range slices.Sorted(maps.Keys(files)) {
		before := len(sum.Series)
		sum.addFile(files[number])
		if l.series.Add(int64(len(sum.Series)-before)) > MaxSeries {
			return fmt.Errorf("the capture has over %d series: name only some of its files", MaxSeries)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recordings = append(l.recordings, sum.Recording)
	return nil
}
