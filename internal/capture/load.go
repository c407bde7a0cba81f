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
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/capture/foreign"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/storage"
)

// A snapshot is what some paths held at one time. It is the [samples.Source] of its set.
type snapshot struct {
	set *samples.Set
	// own are those of the set's recordings that rdmarec wrote.
	own []*recording

	paths []string
	// unlisted are the folders that could not be read.
	unlisted []samples.Problem
	sources  []*source
	// skipped counts the files of each recording that a scope has left out.
	skipped map[recordingKey]int
	// listedAt is set if a path is a bucket's.
	listedAt time.Time
}

// Load reads the footers and marks of the files that the paths name or hold.
// It fails if they hold no file that can be read.
func Load(ctx context.Context, paths []string) (*samples.Set, error) {
	return (&snapshot{paths: slices.Clone(paths)}).Refresh(ctx)
}

// Refresh opens only the files that are new or have grown, and of those reads only what was added.
func (s *snapshot) Refresh(ctx context.Context) (*samples.Set, error) {
	if time.Since(s.listedAt) < relistAfter && s.remoteErr() == nil {
		return s.set, nil
	}
	found, err := find(ctx, s.paths)
	if err != nil {
		return nil, err
	}
	before := make(map[string]*source, len(s.sources))
	for _, source := range s.sources {
		if remoteErr(source.file) != nil {
			continue
		}
		if finished := capfile.FinishedPath(source.path); before[finished] == nil {
			before[finished] = source
		}
		before[source.path] = source
	}
	s = &snapshot{paths: s.paths, unlisted: found.problems, listedAt: found.listedAt}
	l := s.newLoader()
	if s.sources, err = l.readSources(ctx, found.samples, before); err != nil {
		return nil, err
	}
	return s.finish(ctx, l, found.marks, samples.Extent{})
}

func (l *loader) readSources(ctx context.Context, files []storage.File, before map[string]*source) (sources []*source, err error) {
	err = inParallel(ctx, l.atOnce, files, func(ctx context.Context, file storage.File) error {
		source := l.readSource(ctx, file, before[file.Path()])
		l.mu.Lock()
		defer l.mu.Unlock()
		sources = append(sources, source)
		return remoteErr(file)
	})
	return sources, err
}

// finish makes a set of the sources and some marks files.
func (s *snapshot) finish(ctx context.Context, l *loader, marks []storage.File, outside samples.Extent) (*samples.Set, error) {
	slices.SortFunc(s.sources, func(a, b *source) int { return cmp.Compare(a.path, b.path) })
	if err := s.assemble(ctx, l, samples.Set{Outside: outside}); err != nil {
		return nil, err
	}
	if len(s.set.Recordings) == 0 {
		return nil, NoSamples(s.paths)
	}
	for _, file := range marks {
		prefetch(file, 0, maxMarksBytes)
	}
	s.set.Marks, s.set.Results, s.set.BadMarks = readMarks(marks, s.set.Recordings)
	if err := cmp.Or(remoteErr(marks...), s.remoteErr()); err != nil {
		return nil, err
	}
	return s.set, nil
}

// ErrNoSamples is wrapped by the errors of [NoSamples].
var ErrNoSamples = errors.New("holds no samples")

// NoSamples is the error for paths that hold no capture.
func NoSamples(paths []string) error {
	if len(paths) == 1 && isEmptyFolder(paths[0]) {
		return fmt.Errorf("%s %w yet: a running recorder writes its first after a second", paths[0], ErrNoSamples)
	}
	return fmt.Errorf("%s %w: name a folder that rdmarec record wrote, or a file in it", strings.Join(paths, ", "), ErrNoSamples)
}

// A loader sorts files into recordings. Its methods may run at once.
type loader struct {
	series atomic.Int64
	lists  capfile.SeriesLists
	// atOnce is how many files it reads at a time, and decoding has a token for each of another writer's.
	atOnce   int
	decoding chan struct{}

	mu sync.Mutex
	// own holds each recording's files by number.
	own        map[recordingKey]map[int]*source
	recordings []*recording
	problems   []samples.Problem
}

func (s *snapshot) newLoader() *loader {
	return &loader{atOnce: s.filesAtOnce(), decoding: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

type recordingKey struct{ host, id string }

// assemble sorts the sources into the recordings and problems of a set that is otherwise like the one given. It reads no file.
func (s *snapshot) assemble(ctx context.Context, l *loader, set samples.Set) error {
	s.set, set.Source = &set, s
	l.own, l.problems = map[recordingKey]map[int]*source{}, slices.Clone(s.unlisted)
	var others []*foreign.File
	for _, source := range s.sources {
		damage := source.damage()
		l.report(source.path, cmp.Or(damage, source.err))
		if source.foreign != nil {
			others = append(others, source.foreign)
		} else if source.memo != nil && damage == nil {
			l.addOwn(source)
		}
	}
	if err := inParallel(ctx, runtime.GOMAXPROCS(0), slices.Collect(maps.Values(l.own)), l.sumUp); err != nil {
		return err
	}
	isOwn := func(host, id string) bool { return l.own[recordingKey{host, id}] != nil }
	set.Recordings, set.Problems = foreign.Recordings(others, isOwn, int(l.series.Load()))
	s.own = l.recordings
	ahead := s.newReadAhead()
	for _, r := range s.own {
		r.Skipped = s.skipped[recordingKey{r.Host, r.ID}]
		r.ahead = ahead
		set.Recordings = append(set.Recordings, r.Recording)
	}
	slices.SortFunc(set.Recordings, samples.ByHost)
	for _, recordings := range lists.GroupBy(set.Recordings, func(r *samples.Recording) string { return r.Host }) {
		tellMachinesApart(recordings)
	}
	slices.SortFunc(set.Recordings, samples.ByHost)
	set.Problems = append(set.Problems, l.problems...)
	slices.SortFunc(set.Problems, func(a, b samples.Problem) int { return cmp.Compare(a.Path, b.Path) })
	return s.checkReadable()
}

// checkReadable fails if every file is damaged.
func (s *snapshot) checkReadable() error {
	problems := s.set.Problems
	switch {
	case len(s.set.Recordings) > 0 || len(problems) == 0:
		return nil
	case len(problems) == 1:
		return problems[0]
	}
	return fmt.Errorf("none of the %d files can be read; the first is %w", len(problems), problems[0])
}

func inParallel[T any](ctx context.Context, atOnce int, items []T, do func(context.Context, T) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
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
	l.problems = append(l.problems, samples.Problem{Path: path, Err: err})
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
		if l.series.Add(int64(len(sum.Series)-before)) > samples.MaxSeries {
			return fmt.Errorf("the capture has over %d series: name only some of its files", samples.MaxSeries)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recordings = append(l.recordings, sum.recording)
	return nil
}
