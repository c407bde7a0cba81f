package capture

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/storage"
	"github.com/rdmarec/rdmarec/internal/storage/bucket"
	"github.com/rdmarec/rdmarec/internal/usage"
)

// A listing holds a capture's files, each once.
type listing struct {
	samples, marks []storage.File
	problems       []samples.Problem
	// listedAt is set if a path is a bucket's.
	listedAt time.Time
	seen     map[string]bool
}

// Find returns the sample files, finished or not, that the paths name or hold
// at any depth, and the folders that it could not read.
func Find(ctx context.Context, paths []string) ([]string, []samples.Problem, error) {
	if slices.ContainsFunc(paths, bucket.IsURL) {
		return nil, nil, usage.Errorf("a bucket can only be read: copy its files into a folder first")
	}
	l, err := find(ctx, paths)
	return lists.Map(l.samples, storage.File.Path), l.problems, err
}

func find(ctx context.Context, paths []string) (listing, error) {
	l := listing{seen: map[string]bool{}}
	for _, path := range paths {
		if bucket.IsURL(path) {
			if err := l.addBucket(ctx, path); err != nil {
				return l, err
			}
			continue
		}
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return l, fmt.Errorf("%s does not exist: name a folder that rdmarec record wrote, or a file in it", path)
		case err != nil:
			return l, samples.Problem{Path: path, Err: err}
		case info.IsDir():
			l.walk(ctx, path)
		case capfile.IsMarks(path):
			l.add(&l.marks, path, resolve(path))
		default:
			l.add(&l.samples, path, resolve(path))
			l.addMarksBeside(path)
		}
	}
	l.seen = nil
	return l, ctx.Err()
}

// isNew guards against loops of links, and against reading a file twice.
func (l *listing) isNew(key string) bool {
	known := l.seen[key]
	l.seen[key] = true
	return !known
}

// resolve returns the one path that all paths to a file have.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return path
}

func (l *listing) add(list *[]storage.File, path, resolved string) {
	if l.isNew(resolved) {
		*list = append(*list, localFile{storage.Local(path)})
	}
}

// A localFile may be finished, and so renamed, after it was listed.
type localFile struct{ storage.Local }

func (f localFile) Open() (storage.Reader, error) {
	r, err := f.Local.Open()
	if errors.Is(err, fs.ErrNotExist) && capfile.IsUnfinished(f.Path()) {
		return storage.Local(capfile.FinishedPath(f.Path())).Open()
	}
	return r, err
}

func (l *listing) walk(ctx context.Context, dir string) {
	resolvedDir := resolve(dir)
	if ctx.Err() != nil || !l.isNew(resolvedDir) {
		return
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		l.problems = append(l.problems, samples.Problem{Path: dir, Err: err})
	}
	for _, entry := range entries {
		path, resolved := filepath.Join(dir, entry.Name()), filepath.Join(resolvedDir, entry.Name())
		if entry.Type()&fs.ModeSymlink != 0 {
			resolved = resolve(path)
		}
		switch {
		case isFolder(path, entry):
			// Hidden folders hold snapshots and checkpoints: copies of the same rows.
			if !strings.HasPrefix(entry.Name(), ".") {
				l.walk(ctx, path)
			}
		case capfile.IsFinished(path), capfile.IsUnfinished(path):
			l.add(&l.samples, path, resolved)
		case capfile.IsMarks(path):
			l.add(&l.marks, path, resolved)
		}
	}
}

func isFolder(path string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isEmptyFolder passes over marks, which a job may set before its first samples are written.
func isEmptyFolder(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return !capfile.IsMarks(e.Name()) && !capfile.IsUnfinished(e.Name())
	})
}

// addMarksBeside gives a single file the phases of its capture.
func (l *listing) addMarksBeside(path string) {
	dir := filepath.Dir(path)
	if !l.isNew("marks of " + resolve(dir)) {
		return
	}
	entries, _ := os.ReadDir(dir) // the file may be readable where its folder is not
	for _, entry := range entries {
		if capfile.IsMarks(entry.Name()) {
			marks := filepath.Join(dir, entry.Name())
			l.add(&l.marks, marks, resolve(marks))
		}
	}
}
