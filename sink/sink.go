package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	// KeepSize and KeepAge, if set, bound this host's files in the folder, of
	// earlier recordings too: the oldest are deleted. Files then rotate at a
	// quarter of the bound, or sooner.
	KeepSize int64
	KeepAge  time.Duration
	// Warn is told when the disk fails, and when it works again. It is called
	// from the sink's own goroutine.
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
	store  *store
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
// The sink adds files to those that are there, and never overwrites one.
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

func withoutPath(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	if inner, ok := errors.AsType[*os.LinkError](err); ok {
		return inner.Err
	}
	return err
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
	s.store = &store{dir: dir, options: options, disk: d, written: &s.bytesWritten}
	go s.run()
	return s
}

// Write encodes a batch. It does not touch the disk.
func (s *Sink) Write(batch *schema.Batch) error { return s.encoder.Add(batch) }

// Commit queues the rows since the last commit as a row group. If too much is
// then waiting for the disk, it waits too, until ctx ends.
func (s *Sink) Commit(ctx context.Context, progress schema.Progress) error {
	if isClosed(s.closing) {
		return errors.New("the sink is closed")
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
func (s *Sink) FinishFile() { s.enqueue(&commit{group: &capfile.Group{}, endsFile: true}) }

func (s *Sink) sinceLastCommit(p schema.Progress) schema.Progress {
	p.Ports, p.Streams, p.Events = slices.Clone(p.Ports), slices.Clone(p.Streams), slices.Clone(p.Events)
	for i := range p.Streams {
		stream := &p.Streams[i]
		stream.Counts, s.counts[stream.ID] = stream.Sub(s.counts[stream.ID]), stream.Counts
	}
	return p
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

func (s *Sink) run() {
	defer close(s.done)
	for {
		closing := isClosed(s.closing)
		if c := s.oldest(); c != nil {
			if err := s.insist(func() error { return s.store.append(c) }); err != nil {
				s.giveUp(err)
				return
			}
			s.dequeue()
			continue
		}
		if closing {
			s.closeErr = s.finish(true)
			return
		}
		select {
		case <-s.queued:
		case <-s.closing:
		}
	}
}

func (s *Sink) oldest() *commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return nil
	}
	return s.queue[0]
}

func (s *Sink) dequeue() {
	s.mu.Lock()
	s.queuedBytes -= s.queue[0].size()
	s.queue = slices.Delete(s.queue, 0, 1)
	s.mu.Unlock()
	signal(s.stored)
}

// insist repeats a step until it works. Once the sink is closing it tries only
// a few more times, and without a pause.
func (s *Sink) insist(step func() error) error {
	const triesWhenClosing = 2 * failuresToAbandon
	warned, triesLeft := false, triesWhenClosing
	for {
		err := step()
		switch {
		case err == nil && warned:
			s.store.options.Warn(fmt.Sprintf("writing to %s works again", s.store.dir))
			return nil
		case err == nil, errors.Is(err, capfile.ErrFull):
			return err
		case isClosed(s.closing):
			if triesLeft--; triesLeft == 0 {
				return err
			}
			continue
		case !warned:
			warned = true
			s.store.options.Warn(fmt.Sprintf("cannot write to %s: %v: what is stored is safe; new samples wait in memory, up to %d MiB, and are then dropped and counted",
				s.store.dir, withoutPath(err), maxQueuedBytes>>20))
		}
		select {
		case <-time.After(s.retryAfter):
		case <-s.closing:
		}
	}
}

func (s *Sink) giveUp(cause error) {
	s.mu.Lock()
	s.fatal = cause
	s.mu.Unlock()
	signal(s.stored)
	finishErr := s.finish(false)
	<-s.closing

	var lost capfile.Span
	s.mu.Lock()
	for _, c := range s.queue {
		lost.Extend(c.group.Ticks())
	}
	s.mu.Unlock()
	s.closeErr = fmt.Errorf("cannot write to %s: %w: the last %d samples, of %s, are lost", s.store.dir, withoutPath(cause),
		lost.Rows, time.Duration(lost.LastNs-lost.FirstNs).Round(time.Millisecond))
	if finishErr != nil {
		s.closeErr = fmt.Errorf("%w; %s", s.closeErr, unfinishedAdvice)
	}
}

const unfinishedAdvice = "the last file is whole but unfinished: rdmarec reads it, and rdmarec recover finishes it for other readers"

func (s *Sink) finish(last bool) error {
	if err := s.insist(func() error { return s.store.finish(last) }); err != nil {
		s.store.abandon()
		return fmt.Errorf("cannot write to %s: %w: %s", s.store.dir, withoutPath(err), unfinishedAdvice)
	}
	return nil
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func isClosed(channel chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
