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
	found, err := find(ctx, paths)
	if err != nil {
		return nil, err
	}
	s := &Set{found: found, rejected: map[string]error{}}
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	if len(s.Recordings) == 0 {
		return nil, NoSamples(paths)
	}
	s.Marks, s.Results, s.BadMarks = readMarks(found.marks, s.Recordings)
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

	mu sync.Mutex
	// own holds the paths of each recording's files by number. A number can have
	// several: an unfinished file and its recovered copy.
	own        map[recordingKey]map[int][]string
	foreign    []*foreign.File
	recordings []*Recording
	problems   []Problem
}

type recordingKey struct{ host, id string }

func (s *Set) load(ctx context.Context) error {
	l := &loader{own: map[recordingKey]map[int][]string{}, problems: slices.Clone(s.found.problems)}
	err := inParallel(ctx, s.found.samples, func(ctx context.Context, path string) error {
		if err, rejected := s.rejected[path]; rejected {
			l.report(path, err)
		} else {
			l.report(path, l.identify(ctx, path))
		}
		return nil
	})
	if err == nil {
		err = inParallel(ctx, slices.Collect(maps.Values(l.own)), l.sumUp)
	}
	if err != nil {
		return err
	}
	l.addForeign()
	slices.SortFunc(l.recordings, func(a, b *Recording) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.StartNs, b.StartNs), cmp.Compare(a.ID, b.ID))
	})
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

// open follows an unfinished file that has been finished since it was listed.
func open(path string) (*capfile.Reader, error) {
	r, err := capfile.Open(path)
	if errors.Is(err, fs.ErrNotExist) && capfile.IsUnfinished(path) {
		return capfile.Open(capfile.FinishedPath(path))
	}
	return r, err
}

func (l *loader) identify(ctx context.Context, path string) error {
	r, err := open(path)
	switch {
	case capfile.IsUnfinished(path) && errors.Is(err, capfile.ErrEmpty):
		return nil
	case errors.Is(err, capfile.ErrForeign):
		file, err := foreign.Read(ctx, path)
		if err == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.foreign = append(l.foreign, file)
		}
		return err
	case err != nil:
		return err
	}
	defer r.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	key := recordingKey{r.Header.Recording.Host, r.Header.Recording.ID}
	if l.own[key] == nil {
		l.own[key] = map[int][]string{}
	}
	l.own[key][r.Header.FileNumber] = append(l.own[key][r.Header.FileNumber], path)
	return nil
}

func (l *loader) sumUp(ctx context.Context, files map[int][]string) error {
	sum := newSum()
	for _, number := range slices.Sorted(maps.Keys(files)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		file, contents := l.longest(files[number])
		if file == nil {
			continue
		}
		before := len(sum.Series)
		sum.addFile(file, contents)
		if l.series.Add(int64(len(sum.Series)-before)) > MaxSeries {
			return fmt.Errorf("the capture has over %d series: name only some of its files", MaxSeries)
		}
	}
	if len(sum.Files) > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.recordings = append(l.recordings, sum.Recording)
	}
	return nil
}

// longest picks among files of one number: the most commits, and then a finished one.
func (l *loader) longest(paths []string) (best *File, bestContents *capfile.Contents) {
	slices.Sort(paths)
	for _, path := range paths {
		file, contents, err := readContents(path)
		l.report(path, err)
		if file == nil {
			continue
		}
		if best == nil || len(contents.Groups) > len(bestContents.Groups) ||
			len(contents.Groups) == len(bestContents.Groups) && best.Unfinished {
			best, bestContents = file, contents
		}
	}
	return best, bestContents
}

// readContents returns both a file and an error if just its beginning is whole.
func readContents(path string) (*File, *capfile.Contents, error) {
	r, err := open(path)
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	file := &File{Path: path, Size: r.Size(), Number: r.Header.FileNumber, Unfinished: capfile.IsUnfinished(path)}
	if !file.Unfinished {
		contents, err := r.Contents()
		if err != nil {
			return nil, nil, err
		}
		return file, contents, nil
	}
	ledger, ending, err := r.Replay()
	if err != nil {
		return nil, nil, err
	}
	if ending == capfile.Damaged {
		err = fmt.Errorf("it is damaged at byte %d: only what comes before is used", ledger.Size)
	}
	file.groups = ledger.Groups
	return file, &ledger.Contents, err
}
