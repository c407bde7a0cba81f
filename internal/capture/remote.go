package capture

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/storage"
	"github.com/rdmarec/rdmarec/internal/storage/bucket"
)

const (
	// relistAfter spares a bucket that is being followed: each list is paid for, and uploads are rare.
	relistAfter = 15 * time.Second
	// remoteFilesAtOnce is more than the CPUs, since most of the time goes into waiting.
	remoteFilesAtOnce = 32
	mostAheadBytes    = 32 << 20
	historyAheadBytes = 4 << 20
)

func (l *listing) addBucket(ctx context.Context, url string) error {
	found, err := bucket.List(ctx, url, capfile.MarksPrefix)
	if err != nil {
		return err
	}
	l.listedAt = time.Now()
	if found.Named != nil {
		found.Files = append(found.Files, found.Named)
	}
	for _, file := range found.Files {
		path := file.Path()
		switch {
		case capfile.IsMarks(path) && l.isNew(path):
			l.marks = append(l.marks, file)
		case (file == found.Named || capfile.IsFinished(path) || capfile.IsUnfinished(path)) && l.isNew(path):
			l.samples = append(l.samples, file)
		}
	}
	return nil
}

func (s *snapshot) filesAtOnce() int {
	if s.listedAt.IsZero() {
		return runtime.GOMAXPROCS(0)
	}
	return max(runtime.GOMAXPROCS(0), remoteFilesAtOnce)
}

// remoteErr returns the failure of any of the files' stores. Unlike a damaged file, it cannot be passed over.
func remoteErr(files ...storage.File) error {
	for _, file := range files {
		if remote, ok := file.(storage.Remote); ok && remote.Err() != nil {
			return remote.Err()
		}
	}
	return nil
}

func (s *snapshot) remoteErr() error {
	for _, source := range s.sources {
		if err := remoteErr(source.file); err != nil {
			return err
		}
	}
	return nil
}

func prefetch(file storage.File, offset, length int64) {
	if remote, ok := file.(storage.Remote); ok {
		remote.Prefetch(offset, length)
	}
}

// prefetchFooter guesses the footer's length, which spares the two requests that would find it out.
func prefetchFooter(file storage.File, size int64) {
	if size < 256<<10 {
		return // opening it fetches as much
	}
	guess := min(size/32, 512<<10)
	prefetch(file, size-guess, guess)
}

// A readAhead is shared by the recordings of a snapshot.
type readAhead struct {
	recordings []*recording
	// bytes is how far each fetches ahead, so that those read side by side do not crowd each other out.
	bytes int64
	// ranges holds those for which readChanges has run.
	ranges sync.Map
}

func (s *snapshot) newReadAhead() *readAhead {
	if s.listedAt.IsZero() || len(s.own) == 0 {
		return nil
	}
	return &readAhead{recordings: slices.Clone(s.own), bytes: min(max(256<<20/int64(len(s.own)), 64<<10), mostAheadBytes)}
}

// readChanges reads those of all recordings at once, since a query asks for one after the other.
func (a *readAhead) readChanges(fromNs, toNs int64) {
	if _, done := a.ranges.LoadOrStore([2]int64{fromNs, toNs}, true); done {
		return
	}
	var sources []*source
	for _, r := range a.recordings {
		for _, f := range r.files {
			if f.LastNs >= fromNs && f.FirstNs < toNs {
				sources = append(sources, f.source)
			}
		}
	}
	// A store that fails, or whose context ends, also fails the reads that follow.
	_ = inParallel(context.Background(), remoteFilesAtOnce, sources, func(_ context.Context, s *source) error {
		s.changes()
		return remoteErr(s.file)
	})
}

// prefetch asks for the selection's next commits, also in the files after the open one.
func (w *walker) prefetch() {
	open, groups := w.file().source, w.groups[w.next.group:]
	if w.recording.ahead == nil || groups[0].Offset() < w.prefetchAt {
		return
	}
	start, left := groups[0].Offset(), w.recording.ahead.bytes
	w.prefetchAt = start + left/4
	end := open.size
	// A series is read up to its first row past the range.
	past := slices.IndexFunc(groups, func(g capfile.GroupEntry) bool { return g.Rows > 0 && g.FirstNs > w.selection.ToNs })
	if past >= 0 && past+1 < len(groups) {
		end = groups[past+1].Offset()
	}
	prefetch(open.file, start, min(end-start, left))
	left -= end - start
	for _, next := range w.recording.files[w.opened+1:] {
		if left <= 0 || next.LastNs > w.selection.ToNs {
			break
		}
		prefetch(next.source.file, 0, left)
		left -= next.source.size
	}
}
