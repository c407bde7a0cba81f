package sink

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/schema"
)

// Options say when files are finished and deleted. The zero value is ready to use.
type Options struct {
	// Rotate is the time that a file covers. The default is five minutes.
	Rotate time.Duration
	// RotateSize is the bytes of rows that a file holds. The default is 256 MiB.
	RotateSize int64
	// KeepSize and KeepAge, if set, bound this host's files in the folder, also
	// of recordings that are over: the oldest are deleted. Files then rotate at a
	// quarter of the bound, or sooner.
	KeepSize int64
	KeepAge  time.Duration
	// Warn is told when the disk fails, when it works again, when the file being written
	// is deleted, and of the first file that is not kept.
	// The sink's own goroutine calls it, so it must not block.
	Warn func(message string)
}

const (
	defaultRotate     = 5 * time.Minute
	defaultRotateSize = 256 << 20
	maxQueuedBytes    = 32 << 20
	// bytesForStream is about what a stream's counts and port take in a waiting commit.
	bytesForStream = 512
)

// A Sink is a [schema.Writer] for one recording.
type Sink struct {
	encoder *capfile.Encoder
	// counts holds those of each stream at the last commit.
	counts map[int]schema.Counts
	// setStreams holds the IDs of the last commit's streams of per-QP sets.
	setStreams []int
	store      *store
	// retryAfter is the pause before a failed write is tried again.
	retryAfter time.Duration

	mu          sync.Mutex
	queue       []*commit
	queuedBytes int64
	fatal       error

	queued, stored chan struct{}
	closing, done  chan struct{}
	closeOnce      sync.Once
	closeErr       error
	bytesWritten   atomic.Int64
}

// A commit is a row group, with counts that cover just the time since the last.
type commit struct {
	group    *capfile.Group
	progress schema.Progress
	queuedAt time.Time
	// endsFile marks a place in the queue at which the file is finished. It has no rows.
	endsFile bool
}

func (c *commit) size() int64 {
	return c.group.Size() + bytesForStream*int64(1+len(c.progress.Streams)+len(c.progress.Events))
}

// endNs is the time of the last row, unless a driver has put that in the future.
func (c *commit) endNs() int64 { return min(c.group.Span().LastNs, c.group.Ticks().LastNs) }

// New makes the folder if need be, and checks that it can be written.
// The sink adds files to those that are there, and never overwrites one. It leaves
// 10 GiB of the disk free, or half of what is free now if that is less, unless
// [Options.KeepSize] asks for more.
func New(dir string, options Options) (*Sink, error) {
	if options.Rotate < 0 || options.RotateSize < 0 || options.KeepSize < 0 || options.KeepAge < 0 {
		return nil, usage.Errorf("a time or size to rotate at or to keep is negative")
	}
	if err := prepareFolder(dir); err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w: choose another folder", dir, withoutPath(err))
	}
	return start(dir, options, osDisk{}, time.Second), nil
}

func prepareFolder(dir string) error {
	if err := makeFolder(dir); err != nil {
		return err
	}
	probe, err := os.CreateTemp(dir, ".probe-*")
	if err != nil {
		return err
	}
	probe.Close()
	return os.Remove(probe.Name())
}

func start(dir string, options Options, d disk, retryAfter time.Duration) *Sink {
	options.Rotate, options.RotateSize = cmp.Or(options.Rotate, defaultRotate), cmp.Or(options.RotateSize, defaultRotateSize)
	if options.KeepAge > 0 {
		options.Rotate = min(options.Rotate, options.KeepAge/4)
	}
	if options.KeepSize > 0 {
		options.RotateSize = min(options.RotateSize, options.KeepSize/4)
	}
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	s := &Sink{
		encoder: capfile.NewEncoder(), counts: map[int]schema.Counts{}, retryAfter: retryAfter,
		queued: make(chan struct{}, 1), stored: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	s.store = &store{dir: dir, options: options, disk: d, written: &s.bytesWritten, room: d.room(dir)}
	go s.run()
	return s
}

// Write encodes a batch. It does not touch the disk.
func (s *Sink) Write(batch *schema.Batch) error {
	if isClosed(s.closing) {
		return ErrClosed
	}
	return s.encoder.Add(batch)
}

// Commit queues the rows since the last commit as a row group. If too much is
// then waiting for the disk, it waits too, until ctx ends.
func (s *Sink) Commit(ctx context.Context, progress schema.Progress) error {
	if isClosed(s.closing) {
		return ErrClosed
	}
	c := &commit{s.encoder.Cut(&progress.Recording), s.sinceLastCommit(progress), time.Now(), false}
	s.enqueue(c)
	for {
		s.mu.Lock()
		full, err := s.queuedBytes > maxQueuedBytes, s.fatal
		s.mu.Unlock()
		if !full || err != nil {
			return err
		}
		select {
		case <-s.stored:
		case <-s.closing:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Sink) enqueue(c *commit) {
	s.mu.Lock()
	s.queue, s.queuedBytes = append(s.queue, c), s.queuedBytes+c.size()
	s.mu.Unlock()
	signal(s.queued)
}

// FinishFile ends the current file after the commits so far, so that other
// Parquet readers can open them. Later commits go to a new file. It does not
// wait for the disk, and any goroutine may call it.
func (s *Sink) FinishFile() {
	s.enqueue(&commit{group: &capfile.Group{}, queuedAt: time.Now(), endsFile: true})
}

func (s *Sink) sinceLastCommit(p schema.Progress) schema.Progress {
	p.Ports, p.Streams, p.Events = slices.Clone(p.Ports), slices.Clone(p.Streams), slices.Clone(p.Events)
	for i := range p.Streams {
		stream := &p.Streams[i]
		stream.Counts, s.counts[stream.ID] = stream.Sub(s.counts[stream.ID]), stream.Counts
	}
	s.forgetEndedSets(p)
	return p
}

// forgetEndedSets drops the counts of the per-QP sets that have gone. A port may
// return, with counts that go on from where they were. A set never does.
func (s *Sink) forgetEndedSets(p schema.Progress) {
	isSet, current := map[string]bool{}, map[int]bool{}
	for _, port := range p.Ports {
		if port.QPSet != nil {
			isSet[port.Device] = true
		}
	}
	for _, stream := range p.Streams {
		if isSet[stream.Device] {
			current[stream.ID] = true
		}
	}
	for _, id := range s.setStreams {
		if !current[id] {
			delete(s.counts, id)
		}
	}
	s.setStreams = slices.Collect(maps.Keys(current))
}

// Backlog returns how long the oldest commit that is not yet on the disk has
// waited, or 0 if there is none. Any goroutine may call it.
func (s *Sink) Backlog() time.Duration {
	if c := s.oldest(); c != nil {
		return time.Since(c.queuedAt)
	}
	return 0
}

// BytesWritten returns how much has reached the disk. Any goroutine may call it.
func (s *Sink) BytesWritten() int64 { return s.bytesWritten.Load() }

// Close stores what has been committed, and finishes the last file. If the disk
// still fails, the error says what is lost.
func (s *Sink) Close() error {
	s.closeOnce.Do(func() { close(s.closing) })
	<-s.done
	return s.closeErr
}
